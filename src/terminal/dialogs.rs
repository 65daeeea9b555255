//! Following the dialog on the screen, so that an answer reaches the dialog that it was meant for and no other.

use std::time::{Duration, Instant};

use super::look::{Dialog, Look};
use super::protocol::Event;
use crate::harness::Profile;
use crate::keys::Key;
use crate::wire::Choice;

/// A dialog is announced once it has been there this long: by then it is fully drawn, and accepts keys.
const TIME_TO_DRAW: Duration = Duration::from_millis(400);

/// A dialog that is still there this long after its answer is left to the person. The program may have yet to read
/// that answer, and would then give a second one to whatever it asks next.
const ANSWER_TIME: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Dialogs {
    last_id: u64,
    shown: Option<(Dialog, Stage)>,
    times_asked: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Appeared(Instant),
    Announced { answerable: bool },
    Answered(Instant),
}

impl Dialogs {
    /// Whether a dialog has been announced, and nobody has answered it yet.
    pub fn is_waiting(&self) -> bool {
        matches!(self.shown, Some((_, Stage::Announced { .. })))
    }

    pub fn follow(&mut self, look: &Look, profile: &Profile, now: Instant) -> Option<Event> {
        let dialog = look.dialog.as_ref();
        let is_asked_again = look.times_asked > self.times_asked;
        if is_asked_again || dialog != self.shown.as_ref().map(|(shown, _)| shown) {
            let gone = if self.is_waiting() { Some(Event::DialogGone { id: self.last_id }) } else { None };
            self.shown = dialog.map(|dialog| (dialog.clone(), Stage::Appeared(now)));
            self.times_asked = look.times_asked;
            return gone;
        }
        let (dialog, stage) = self.shown.as_mut()?;
        let permission = dialog.permission.and_then(|index| profile.permission.get(index));
        let answerable = match *stage {
            Stage::Appeared(at) if now >= at + TIME_TO_DRAW => permission.is_some(),
            Stage::Answered(at) if now >= at + ANSWER_TIME => false,
            _ => return None,
        };
        *stage = Stage::Announced { answerable };
        self.last_id += 1;
        Some(Event::Dialog {
            id: self.last_id,
            kind: permission.map_or("dialog", |permission| &permission.kind).into(),
            title: dialog.title.clone(),
            answerable,
        })
    }

    /// The keys to press, if that dialog is still the one on the screen.
    pub fn answer<'a>(&mut self, id: u64, choice: Choice, profile: &'a Profile, now: Instant) -> Option<&'a [Key]> {
        let (dialog, stage) = self.shown.as_mut()?;
        if id != self.last_id || *stage != (Stage::Announced { answerable: true }) {
            return None;
        }
        let permission = profile.permission.get(dialog.permission?)?;
        *stage = Stage::Answered(now);
        Some(match choice {
            Choice::AllowAlways if dialog.offers_always => &permission.always,
            Choice::Allow | Choice::AllowAlways => &permission.allow,
            Choice::Deny => &permission.deny,
        })
    }
}

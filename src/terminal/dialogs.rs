//! Following the dialog on the screen, so that an answer reaches the dialog that it was meant for and no other.

use std::time::{Duration, Instant};

use super::keys::Key;
use super::look::Dialog;
use super::protocol::Event;
use crate::harness::Profile;
use crate::wire::Choice;

/// A dialog is announced once it has been there this long: it is whole by then, and takes keys.
const DRAWN: Duration = Duration::from_millis(400);

/// A dialog that is still there this long after its answer is a second one like it, or did not take the keys.
const ANSWER_TIME: Duration = Duration::from_secs(5);

/// After this many answers that changed nothing, a dialog is left to the person.
const MOST_ANSWERS: u8 = 3;

#[derive(Default)]
pub struct Dialogs {
    last_id: u64,
    shown: Option<(Dialog, Stage)>,
    answers: u8,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Appeared(Instant),
    Announced,
    Answered(Instant),
}

impl Dialogs {
    /// Nothing more happens until someone answers.
    pub fn is_waiting(&self) -> bool {
        matches!(self.shown, Some((_, Stage::Announced)))
    }

    pub fn follow(&mut self, dialog: Option<&Dialog>, profile: &Profile, now: Instant) -> Option<Event> {
        if dialog != self.shown.as_ref().map(|(shown, _)| shown) {
            let gone = self.is_waiting().then_some(Event::DialogGone { id: self.last_id });
            self.shown = dialog.map(|dialog| (dialog.clone(), Stage::Appeared(now)));
            self.answers = 0;
            return gone;
        }
        let (dialog, stage) = self.shown.as_mut()?;
        match *stage {
            Stage::Appeared(at) if now >= at + DRAWN => {}
            Stage::Answered(at) if now >= at + ANSWER_TIME => {}
            _ => return None,
        }
        *stage = Stage::Announced;
        self.last_id += 1;
        let permission = dialog.permission.and_then(|index| profile.permission.get(index));
        Some(Event::Dialog {
            id: self.last_id,
            kind: permission.map_or("dialog", |permission| &permission.kind).into(),
            title: dialog.title.clone(),
            answerable: permission.is_some() && self.answers < MOST_ANSWERS,
        })
    }

    /// The keys to press, if that dialog is still the one on the screen.
    pub fn answer<'a>(&mut self, id: u64, choice: Choice, profile: &'a Profile, now: Instant) -> Option<&'a [Key]> {
        let (dialog, stage) =
            self.shown.as_mut().filter(|(_, stage)| *stage == Stage::Announced && id == self.last_id)?;
        let permission = profile.permission.get(dialog.permission?)?;
        *stage = Stage::Answered(now);
        self.answers = self.answers.saturating_add(1);
        Some(match choice {
            Choice::AllowAlways if dialog.offers_always => &permission.always,
            Choice::Allow | Choice::AllowAlways => &permission.allow,
            Choice::Deny => &permission.deny,
        })
    }
}

//! Following the dialog on the screen, so that an answer reaches the dialog that it was meant for and no other.

use std::time::{Duration, Instant};

use super::look::{Dialog, Look};
use super::protocol::Event;
use super::request::{Fit, Matched, Request, Requests};
use crate::api::wire::{Action, Choice, ToolKind};
use crate::base::keys::Key;
use crate::config::Profile;

/// A dialog is announced once it has been there this long: by then it is fully drawn, and accepts keys.
const TIME_TO_DRAW: Duration = Duration::from_millis(400);

/// Unless a request fits it exactly, a dialog waits this long for its hook.
const TIME_FOR_HOOK: Duration = Duration::from_millis(1500);

/// A dialog that is still there this long after its answer is left to the person. The program may have yet to read
/// that answer, and would then give a second one to whatever it asks next.
const ANSWER_TIME: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Dialogs {
    last_id: u64,
    shown: Option<(Dialog, Stage)>,
    times_asked: usize,
    pub requests: Requests,
    /// The request that the shown dialog was announced with, until it is answered.
    request: Option<Request>,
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
        self.requests.forget_expired(now);
        let dialog = look.dialog.as_ref();
        let is_asked_again = look.times_asked > self.times_asked;
        if is_asked_again || dialog != self.shown.as_ref().map(|(shown, _)| shown) || self.has_late_request(profile) {
            let gone = if self.is_waiting() { Some(Event::DialogGone { id: self.last_id }) } else { None };
            if let Some(request) = self.request.take() {
                self.requests.give_back(request, now);
            }
            self.shown = dialog.map(|dialog| (dialog.clone(), Stage::Appeared(now)));
            self.times_asked = look.times_asked;
            return gone;
        }
        let (dialog, stage) = self.shown.as_ref()?;
        let answerable = match *stage {
            Stage::Appeared(at) if now >= at + TIME_TO_DRAW => {
                let matched = self.matched(profile);
                let is_certain = matched.as_ref().is_some_and(|matched| matched.fit == Fit::Exact);
                if profile.hook_gives_requests && dialog.permission.is_some() && !is_certain && now < at + TIME_FOR_HOOK
                {
                    return None;
                }
                self.request = matched.and_then(|matched| self.requests.take(&matched));
                dialog.permission.is_some()
            }
            Stage::Answered(at) if now >= at + ANSWER_TIME => false,
            _ => return None,
        };
        self.announce(answerable, profile)
    }

    fn matched(&self, profile: &Profile) -> Option<Matched> {
        let (dialog, _) = self.shown.as_ref()?;
        let permission = profile.permission.get(dialog.permission?)?;
        self.requests.find(&ToolKind::from_word(&permission.kind), dialog.subject.as_ref())
    }

    /// Whether the dialog was announced without its request, which has come since. It is then announced again,
    /// so that rules can judge the request.
    fn has_late_request(&self, profile: &Profile) -> bool {
        let is_open = matches!(self.shown, Some((_, Stage::Announced { answerable: true })));
        is_open && self.request.is_none() && self.matched(profile).is_some()
    }

    fn announce(&mut self, answerable: bool, profile: &Profile) -> Option<Event> {
        let (dialog, stage) = self.shown.as_mut()?;
        *stage = Stage::Announced { answerable };
        self.last_id += 1;
        let permission = dialog.permission.and_then(|index| profile.permission.get(index));
        let kind = ToolKind::from_word(permission.map_or("dialog", |permission| &permission.kind));
        let (kind, input) = match (&self.request, &dialog.path) {
            (Some(request), _) if request.action.command.is_some() => (ToolKind::Execute, Some(request.action.clone())),
            (Some(request), _) => (kind, Some(request.action.clone())),
            (None, Some(path)) => (kind, Some(Action { paths: vec![path.into()], ..Action::default() })),
            (None, None) if !profile.hook_gives_requests => (kind, None),
            // A deny rule might apply to it. It counts as a command that cannot be read, which no policy then allows.
            (None, None) if matches!(kind, ToolKind::Other | ToolKind::Fetch) => (ToolKind::Execute, None),
            // A program asks about a read only if that leaves its folders, and this one's path is not known.
            (None, None) if kind.reads_files() => (kind, Some(Action { truncated: true, ..Action::default() })),
            (None, None) => (kind, None),
        };
        let (kind, title) = (kind.to_string(), dialog.title.clone());
        Some(Event::Dialog { id: self.last_id, kind, title, answerable, input: input.map(Box::new) })
    }

    /// The keys to press, if that dialog is still the one on the screen. An agent's own "always" is never chosen, since
    /// it writes settings that other sessions read.
    pub fn answer<'a>(&mut self, id: u64, choice: Choice, profile: &'a Profile, now: Instant) -> Option<&'a [Key]> {
        let (dialog, stage) = self.shown.as_mut()?;
        if id != self.last_id || *stage != (Stage::Announced { answerable: true }) {
            return None;
        }
        let permission = profile.permission.get(dialog.permission?)?;
        *stage = Stage::Answered(now);
        self.request = None;
        Some(match choice {
            Choice::Allow | Choice::AllowAlways => &permission.allow,
            Choice::Deny => &permission.deny,
        })
    }
}

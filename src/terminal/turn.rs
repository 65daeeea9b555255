//! One turn in a terminal, and the rules for when it is over.

use std::time::{Duration, Instant};

use super::fingerprint::Fingerprint;
use super::hook::Hooks;
use super::look::Look;
use super::protocol::{End, PromptToType};
use super::reply::Anchor;
use super::screen::Screen;
use crate::error::{Code, Error};
use crate::harness::Profile;
use crate::harness::values::Pattern;
use crate::harvest::{self, Nonce, Occasion, Reading};
use crate::text;
use crate::wire::Channel;

/// How long a screen has to stay as it is. The less else there is to go by, the longer.
mod calm {
    use std::time::Duration;

    pub const AFTER_HOOK: Duration = Duration::from_millis(100);
    pub const STATED: Duration = Duration::from_millis(400);
    pub const UNSTATED: Duration = Duration::from_millis(1500);
    pub const UNPROVEN: Duration = Duration::from_secs(3);
    pub const WITHOUT_HOOK: Duration = Duration::from_secs(10);
}

/// A program that is still busy this long after the cancel keys gets them again.
const CANCEL_AGAIN: Duration = Duration::from_secs(3);

pub struct ScreenTurn {
    /// `None` if the person started it.
    pub number: Option<u64>,
    pub anchor: Anchor,
    pub hooks: Hooks,
    nonce: Option<Nonce>,
    has_footer: bool,
    is_command: bool,
    steered: bool,
    cancel: Cancel,
    /// What the screen shows, and since when.
    substance: Option<(u64, Instant)>,
    /// The program has been seen busy with it.
    pub worked: bool,
    pub signalled: bool,
    /// When the cancel keys were pressed, by the person or to deny something, unless the program went on regardless.
    pub interrupted: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq)]
enum Cancel {
    No,
    Wanted,
    Pressed(Instant),
}

impl ScreenTurn {
    /// `typed` is the prompt as it goes to the program. There is no `prompt` where the person typed it.
    pub fn new(prompt: Option<&PromptToType>, typed: &str, screen: &Screen, profile: &Profile) -> Self {
        let nonce = prompt.and_then(|prompt| prompt.nonce);
        Self {
            number: prompt.map(|prompt| prompt.turn),
            anchor: Anchor::new(screen, profile, typed, nonce),
            hooks: Hooks::new(typed, prompt.is_some()),
            nonce,
            has_footer: prompt.is_some_and(|prompt| prompt.footer.is_some()),
            is_command: typed.starts_with('/'),
            steered: false,
            cancel: Cancel::No,
            substance: None,
            worked: false,
            signalled: false,
            interrupted: None,
        }
    }

    pub fn watch(&mut self, look: &Look, profile: &Profile, now: Instant) {
        // Without a `busy` pattern, the only sign of work is that `ready` went away.
        self.worked |= look.busy || (profile.busy.is_none() && !look.ready);
        self.substance = self.substance.filter(|(shown, _)| *shown == look.substance).or(Some((look.substance, now)));
        self.interrupted.take_if(|at| look.busy && now >= *at + CANCEL_AGAIN);
    }

    pub fn awaited_signal(&self) -> Option<Nonce> {
        self.nonce.filter(|_| !self.signalled)
    }

    /// If the turn was just ending, the program runs the text as a new one, which is then waited for as part of this.
    pub fn steer(&mut self, typed: &str) {
        self.anchor.steer(typed);
        self.hooks.steer(typed);
        self.steered = true;
    }

    /// The person has entered a line. Unless it answers or steers this turn, the program runs it as the next.
    pub fn person_enters(&mut self, line: &str, look: &Look, profile: &Profile, now: Instant) {
        if self.anchor.is_answer(line, look) {
            return;
        }
        // Programs may hide `busy` while a reply streams. If that reply was the last, its hook still comes first.
        let streams = profile.hook && self.substance.is_some_and(|(_, since)| now < since + calm::UNSTATED);
        let steers = profile.steers && (look.busy || streams || !self.worked);
        self.hooks.person_enters(steers);
        if !steers {
            self.anchor.end_at(line);
        }
    }

    /// A hook in doubt is this turn's if it has the nonce, or if the screen shows its text as this turn's.
    pub fn prove_hooks(&mut self, screen: &Screen, profile: &Profile) {
        self.hooks.prove(|message| {
            self.nonce.is_some_and(|nonce| message.contains(&nonce.to_string()))
                || self.anchor.shows(&Fingerprint::of(message), screen, profile)
        });
    }

    pub fn awaits_hook(&self, profile: &Profile) -> bool {
        profile.hook && (self.worked || !self.is_command)
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel != Cancel::No
    }

    pub fn takes_steers(&self) -> bool {
        self.cancel == Cancel::No && !self.hooks.ended
    }

    pub fn cancel(&mut self) {
        if self.cancel == Cancel::No {
            self.cancel = Cancel::Wanted;
        }
    }

    /// Whether to press the cancel keys now. At an idle prompt they mean something else, such as quitting.
    pub fn presses_cancel(&mut self, look: &Look, profile: &Profile, now: Instant) -> bool {
        let at_work = look.busy || look.dialog.is_some() || !look.ready;
        let presses = match self.cancel {
            Cancel::No => false,
            Cancel::Wanted => at_work || (profile.busy.is_none() && profile.ready.is_none()),
            Cancel::Pressed(at) => at_work && now >= at + CANCEL_AGAIN,
        };
        if presses {
            self.cancel = Cancel::Pressed(now);
        }
        presses
    }

    /// The reply and the ending, once the turn is over. `quiet` is how long the screen has been as it is.
    pub fn end(&self, look: &Look, quiet: Duration, screen: &Screen, profile: &Profile) -> Option<(String, End)> {
        let after_hook = if self.steered { calm::UNSTATED } else { calm::AFTER_HOOK };
        if look.dialog.is_some() || look.busy || quiet < if self.hooks.ended { after_hook } else { calm::STATED } {
            return None;
        }
        if self.hooks.ended {
            let failure = self.hooks.error.as_ref().map(|why| End::Failed(Error::new(Code::AgentError, why)));
            return Some((self.hooks.reply.clone(), failure.unwrap_or(End::Finished)));
        }
        let idle_for = |span| look.ready && quiet >= span;
        let reply = self.reply(screen, profile);
        let awaits_hook = self.awaits_hook(profile);
        let end = match self.cancel {
            Cancel::Pressed(_) => look.ready.then_some(End::Cancelled)?,
            Cancel::Wanted => idle_for(calm::UNPROVEN).then_some(End::Cancelled)?,
            // Without a sign of being ready or busy, a pause may be the middle of the summary.
            Cancel::No if !awaits_hook && self.is_stated(&reply) => {
                let has_signs = profile.busy.is_some() || (profile.ready.is_some() && look.ready);
                (has_signs || quiet >= calm::UNSTATED).then_some(End::Finished)?
            }
            Cancel::No if self.interrupted.is_some() => idle_for(calm::UNSTATED).then_some(End::Cancelled)?,
            Cancel::No if self.is_command => idle_for(calm::UNPROVEN).then_some(End::Finished)?,
            Cancel::No if awaits_hook && self.signalled => idle_for(calm::UNPROVEN).then_some(End::Finished)?,
            Cancel::No if awaits_hook => idle_for(calm::WITHOUT_HOOK)
                .then(|| self.failure(Code::TerminalNoTurnEnd, "went idle without ending its turn", screen, profile))?,
            Cancel::No if self.worked && reply.is_empty() => idle_for(calm::UNPROVEN)
                .then(|| self.failure(Code::TerminalNoReply, "went idle without a reply", screen, profile))?,
            Cancel::No if self.worked => idle_for(calm::UNSTATED).then_some(End::Finished)?,
            // No outcome was asked for, so none is worth waiting for.
            Cancel::No if !self.has_footer && !reply.is_empty() => idle_for(calm::UNPROVEN).then_some(End::Finished)?,
            Cancel::No => return None,
        };
        // A program's own errors are no part of a reply, so the core would not see them.
        let is_error = |error: &Pattern| error.0.is_match(&self.anchor.after_echo(screen, profile));
        let failed = end == End::Finished && profile.error.as_ref().is_some_and(is_error);
        let end = if failed { self.failure(Code::AgentError, "reported an error", screen, profile) } else { end };
        // The screen hides code fences that the hook would have shown, so it cannot stand in for the hook's text.
        Some((if awaits_hook { self.hooks.reply.clone() } else { reply }, end))
    }

    /// The reply of a program that has exited, if it had ended its turn first.
    pub fn last_words(&self, screen: &Screen, profile: &Profile) -> Option<String> {
        if profile.hook {
            return (self.hooks.ended && self.hooks.error.is_none()).then(|| self.hooks.reply.clone());
        }
        Some(self.reply(screen, profile)).filter(|reply| self.is_stated(reply) && !self.is_cancelled())
    }

    pub fn reply(&self, screen: &Screen, profile: &Profile) -> String {
        let all = self.anchor.reply(screen, profile, self.worked);
        let Some(own) = self.anchor.reply_before_next(screen, profile, self.worked) else { return all };
        // Past the person's next prompt, only the nonce tells whose an outcome is.
        let has_nonce = matches!(self.read(&all).outcome, Some((Channel::Sentinel, _)));
        if has_nonce && !self.is_stated(&own) { all } else { own }
    }

    fn is_stated(&self, reply: &str) -> bool {
        self.signalled || self.read(reply).has_statement
    }

    fn read(&self, reply: &str) -> Reading {
        harvest::read(reply, Occasion { nonce: self.nonce, ..Occasion::default() }, None)
    }

    fn failure(&self, code: Code, what: &str, screen: &Screen, profile: &Profile) -> End {
        let shown = text::one_line(&self.anchor.after_echo(screen, profile));
        let reason = if shown.is_empty() { shown } else { format!("; it shows: {}", text::tail(&shown, 600)) };
        End::Failed(Error::new(code, format!("the agent {what}{reason}")))
    }
}

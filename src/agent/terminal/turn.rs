//! One turn in a terminal, and the rules for when it is over.

use std::time::{Duration, Instant};

use super::fingerprint::Fingerprint;
use super::hook::Hooks;
use super::look::Look;
use super::protocol::{End, PromptToType};
use super::reply::Anchor;
use super::screen::Screen;
use crate::api::wire::Channel;
use crate::base::error::{Code, Error};
use crate::base::text;
use crate::config::Profile;
use crate::config::values::Pattern;
use crate::core::reply::{self, Nonce, Occasion, Reading};

/// How long the screen must stay unchanged before a turn counts as over. The weaker the other evidence, the longer.
mod quiet_time {
    use std::time::Duration;

    pub const AFTER_HOOK: Duration = Duration::from_millis(100);
    pub const WITH_STATEMENT: Duration = Duration::from_millis(400);
    pub const WITHOUT_STATEMENT: Duration = Duration::from_millis(1500);
    pub const WITHOUT_EVIDENCE: Duration = Duration::from_secs(3);
    pub const WITHOUT_HOOK: Duration = Duration::from_secs(10);
}

/// A program that is still busy this long after the cancel keys gets them again.
const CANCEL_AGAIN: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct ScreenTurn {
    /// `None` if the person started it.
    pub number: Option<u64>,
    pub anchor: Anchor,
    pub hooks: Hooks,
    pub nonce: Option<Nonce>,
    has_footer: bool,
    is_command: bool,
    steered: bool,
    cancel: Cancel,
    /// The hash of what the screen shows, and the time since which it has shown that.
    content_hash: Option<(u64, Instant)>,
    /// The program has been seen busy with it.
    pub worked: bool,
    pub signalled: bool,
    /// When the cancel keys were pressed, by the person or to deny something, unless the program went on regardless.
    pub interrupted: Option<Instant>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Cancel {
    #[default]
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
            ..Self::default()
        }
    }

    pub fn watch(&mut self, look: &Look, profile: &Profile, now: Instant) {
        // Without a `busy` pattern, the only sign of work is that `ready` went away.
        self.worked |= look.busy || (profile.busy.is_none() && !look.ready);
        if self.content_hash.is_none_or(|(shown, _)| shown != look.content_hash) {
            self.content_hash = Some((look.content_hash, now));
        }
        if look.busy && self.interrupted.is_some_and(|at| now >= at + CANCEL_AGAIN) {
            self.interrupted = None;
        }
    }

    /// If the turn was just ending, the program runs the steer as a new turn, which counts as part of this one.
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
        let streams =
            profile.hook && self.content_hash.is_some_and(|(_, since)| now < since + quiet_time::WITHOUT_STATEMENT);
        let steers = profile.steers && (look.busy || streams || !self.worked);
        self.hooks.person_enters(steers);
        if !steers {
            self.anchor.end_at(line);
        }
    }

    /// A hook in doubt is this turn's if it has the nonce, or if the screen shows its text as this turn's.
    pub fn resolve_doubted_hooks(&mut self, screen: &Screen, profile: &Profile) {
        self.hooks.resolve_doubted(|message| {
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
        let after_hook = if self.steered { quiet_time::WITHOUT_STATEMENT } else { quiet_time::AFTER_HOOK };
        let least_quiet = if self.hooks.ended { after_hook } else { quiet_time::WITH_STATEMENT };
        if look.dialog.is_some() || look.busy || quiet < least_quiet {
            return None;
        }
        if self.hooks.ended {
            let failure = self.hooks.error.as_ref().map(|why| End::Failed(Error::new(Code::AgentError, why)));
            return Some((self.hooks.reply.clone(), failure.unwrap_or(End::Finished)));
        }
        let reply = self.reply(screen, profile);
        let awaits_hook = self.awaits_hook(profile);
        let end = self.end_by_screen(&reply, look, quiet, screen, profile)?;
        // A program's own errors are no part of a reply, so the core would not see them.
        let is_error = |error: &Pattern| error.0.is_match(&self.anchor.after_echo(screen, profile));
        let failed = end == End::Finished && profile.error.as_ref().is_some_and(is_error);
        let end = if failed { self.failure(Code::AgentError, "reported an error", screen, profile) } else { end };
        // The screen hides code fences that the hook would have shown, so it cannot stand in for the hook's text.
        Some((if awaits_hook { self.hooks.reply.clone() } else { reply }, end))
    }

    /// How a turn without a hook has ended, or `None` if it may still be running.
    fn end_by_screen(
        &self,
        reply: &str,
        look: &Look,
        quiet: Duration,
        screen: &Screen,
        profile: &Profile,
    ) -> Option<End> {
        let awaits_hook = self.awaits_hook(profile);
        if !self.is_cancelled() && !awaits_hook && self.is_stated(reply) {
            // Without a sign of being ready or busy, a pause may be the middle of the summary.
            let has_signs = profile.busy.is_some() || (profile.ready.is_some() && look.ready);
            return if has_signs || quiet >= quiet_time::WITHOUT_STATEMENT { Some(End::Finished) } else { None };
        }
        let when_idle_for = |needed: Duration, end: End| (look.ready && quiet >= needed).then_some(end);
        let fail_after = |needed: Duration, code: Code, what: &str| {
            (look.ready && quiet >= needed).then(|| self.failure(code, what, screen, profile))
        };
        match self.cancel {
            Cancel::Pressed(_) => when_idle_for(Duration::ZERO, End::Cancelled),
            Cancel::Wanted => when_idle_for(quiet_time::WITHOUT_EVIDENCE, End::Cancelled),
            _ if self.interrupted.is_some() => when_idle_for(quiet_time::WITHOUT_STATEMENT, End::Cancelled),
            _ if self.is_command => when_idle_for(quiet_time::WITHOUT_EVIDENCE, End::Finished),
            _ if awaits_hook && self.signalled => when_idle_for(quiet_time::WITHOUT_EVIDENCE, End::Finished),
            _ if awaits_hook => {
                fail_after(quiet_time::WITHOUT_HOOK, Code::TerminalNoTurnEnd, "went idle without ending its turn")
            }
            _ if self.worked && reply.is_empty() => {
                fail_after(quiet_time::WITHOUT_EVIDENCE, Code::TerminalNoReply, "went idle without a reply")
            }
            _ if self.worked => when_idle_for(quiet_time::WITHOUT_STATEMENT, End::Finished),
            // No outcome was asked for, so none is worth waiting for.
            _ if !self.has_footer && !reply.is_empty() => when_idle_for(quiet_time::WITHOUT_EVIDENCE, End::Finished),
            _ => None,
        }
    }

    /// The reply of a program that has exited, if it had ended its turn first.
    pub fn reply_at_exit(&self, screen: &Screen, profile: &Profile) -> Option<String> {
        if profile.hook {
            let has_ended_well = self.hooks.ended && self.hooks.error.is_none();
            return if has_ended_well { Some(self.hooks.reply.clone()) } else { None };
        }
        let reply = self.reply(screen, profile);
        if self.is_stated(&reply) && !self.is_cancelled() { Some(reply) } else { None }
    }

    pub fn reply(&self, screen: &Screen, profile: &Profile) -> String {
        let all = self.anchor.reply(screen, profile, self.worked);
        let Some(own) = self.anchor.reply_before_next(screen, profile, self.worked) else { return all };
        // An outcome after the echo of the person's next prompt is this turn's only if it has the nonce.
        let has_nonce = matches!(self.read(&all).outcome, Some((Channel::Sentinel, _)));
        if has_nonce && !self.is_stated(&own) { all } else { own }
    }

    fn is_stated(&self, reply: &str) -> bool {
        self.signalled || self.read(reply).has_statement
    }

    fn read(&self, reply: &str) -> Reading {
        reply::read(reply, Occasion { nonce: self.nonce, ..Occasion::default() }, None)
    }

    fn failure(&self, code: Code, what: &str, screen: &Screen, profile: &Profile) -> End {
        let shown = text::one_line(&self.anchor.after_echo(screen, profile));
        let reason = if shown.is_empty() { shown } else { format!("; it shows: {}", text::tail(&shown, 600)) };
        End::Failed(Error::new(code, format!("the agent {what}{reason}")))
    }
}

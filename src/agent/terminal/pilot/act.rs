//! What the pilot does after each look at the screen: it finishes what is under way, and then starts what waits.

use std::mem::take;
use std::time::{Duration, Instant};

use super::{Activity, LOOK_INTERVAL, MAX_BUSY_CHECKS, Pilot, Purpose, Waiting};
use crate::agent::terminal::fingerprint::letters_and_digits;
use crate::agent::terminal::protocol::{End, Event};
use crate::agent::terminal::turn::ScreenTurn;
use crate::agent::terminal::typing::{Paste, Step, Typing};
use crate::base::text;

/// The time between two looks while the screen is unchanged and the pilot waits for something.
const IDLE_LOOK_INTERVAL: Duration = Duration::from_millis(500);

/// Activity is reported no more often than this.
const ACTIVE_EVERY: Duration = Duration::from_secs(2);

/// A screen that has been as it is for this long has settled. Without a `ready` pattern that takes longer.
const SETTLED: Duration = Duration::from_millis(150);
const SETTLED_WITHOUT_PATTERN: Duration = Duration::from_millis(500);

/// A program that prints nothing at all counts as up after this long.
const SILENT_START: Duration = Duration::from_secs(3);

/// If the program is not busy this long after the person entered a line, that line was not a prompt.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// This much typed text is remembered, which is more than a screen can show.
const ECHO_BYTES: usize = 16 << 10;

impl Pilot {
    pub(super) fn act(&mut self, now: Instant) {
        if !self.is_up
            && (self.dialogs.is_waiting() || (self.look.dialog.is_none() && self.look.ready && self.is_settled(now)))
        {
            self.is_up = true;
            self.emit(Event::Ready);
        } else if !self.is_up
            && now >= self.last_change + IDLE_LOOK_INTERVAL
            && self.look.content_hash != self.activity.content_hash
        {
            self.activity.content_hash = self.look.content_hash;
            self.emit(Event::Unready(text::tail(&text::one_line(&self.look.text), 400).into()));
        }
        self.follow_entered(now);
        self.continue_typing(now);
        self.follow_turn(now);
        self.start_steer(now);
        self.start_prompt(now);
        if !self.held_keys.is_empty() {
            let keys = take(&mut self.held_keys);
            self.keys(&keys, now);
        }

        let is_changing =
            now < self.last_change + IDLE_LOOK_INTERVAL || (self.typing.is_some() && !self.dialogs.is_waiting());
        let awaits = self.turn.is_some() || self.waiting.is_some() || self.entered.is_some() || !self.is_up;
        let awaits = (awaits || self.look.dialog.is_some()) && !self.dialogs.is_waiting();
        let cancels = self.turn.as_ref().is_some_and(ScreenTurn::is_cancelled);
        self.deadline = if is_changing {
            Some(now + LOOK_INTERVAL)
        } else if awaits || cancels {
            Some(now + IDLE_LOOK_INTERVAL)
        } else {
            None
        };
    }

    fn is_settled(&self, now: Instant) -> bool {
        let needed = match self.profile.ready {
            Some(_) => SETTLED,
            None if self.look.text.is_empty() && !self.is_up => SILENT_START,
            None => SETTLED_WITHOUT_PATTERN,
        };
        now >= self.last_change + needed
    }

    /// A line that the person entered becomes a turn once the program works on it or answers it.
    fn follow_entered(&mut self, now: Instant) {
        let Some((line, turn)) = &self.entered else { return };
        let answered = || !turn.reply(&self.screen, &self.profile).is_empty();
        if !line.trim().is_empty() && (turn.worked || self.look.busy || answered()) {
            self.adopt_entered();
        } else if now >= self.last_change + BUSY_TIMEOUT || line.trim().is_empty() {
            self.entered = None;
        }
    }

    pub(super) fn adopt_entered(&mut self) {
        if let Some((line, turn)) = self.entered.take() {
            self.turn = Some(turn);
            self.emit(Event::Typed(line));
        }
    }

    fn start_prompt(&mut self, now: Instant) {
        let is_free = self.turn.is_none() && self.entered.is_none() && self.look.dialog.is_none();
        let is_idle = self.look.ready && !self.look.busy && self.is_settled(now);
        let is_warm = now >= self.started + self.profile.warm_up.0;
        if !(self.is_up && is_free && is_idle && is_warm) {
            return;
        }
        let Some(waiting) = &mut self.waiting else { return };
        // Text that the person did not type is the program's: a cancelled prompt, or a command that it refused.
        if self.look.has_input() && !self.draft.exists() && !waiting.cleared {
            waiting.cleared = true;
            return self.press(&self.profile.clear_keys.clone(), now);
        }
        if self.look.has_input() || self.draft.exists() {
            if now >= self.last_change + IDLE_LOOK_INTERVAL && !waiting.explained {
                waiting.explained = true;
                self.emit(Event::Note("the message waits until the draft in the terminal is sent or erased".into()));
            }
            // The time spent waiting for the person must not count towards the stall timeout.
            return self.show_activity(now);
        }
        let Some(Waiting { prompt, .. }) = self.waiting.take() else { return };
        match Paste::new(&prompt.text, prompt.footer.as_deref(), self.screen.cells().bracketed_paste(), &self.profile) {
            Ok(paste) => {
                self.turn = Some(ScreenTurn::new(Some(&prompt), &paste.text, &self.screen, &self.profile));
                self.start_typing(paste, Purpose::Prompt, now);
            }
            Err(error) => {
                self.emit(Event::Ended { turn: Some(prompt.turn), reply: String::new(), end: End::Failed(error) })
            }
        }
    }

    /// A steer waits until the program has begun on its prompt. If it cannot be typed then, it is declined.
    fn start_steer(&mut self, now: Instant) {
        while self.typing.is_none() {
            let is_running = self.turn.as_ref().is_some_and(|turn| turn.number.is_some() && turn.takes_steers());
            if is_running && !self.look.busy && !self.turn.as_ref().is_some_and(|turn| turn.worked) {
                return;
            }
            let Some((message, text)) = self.steers.pop_front() else { return };
            let is_free = self.look.dialog.is_none() && !self.look.has_input() && !self.draft.exists();
            let has_box = self.profile.input.is_none() || self.look.input.is_some();
            match Paste::new(&text, None, self.screen.cells().bracketed_paste(), &self.profile) {
                Ok(paste) if self.profile.steers && is_running && is_free && has_box && self.look.busy => {
                    let purpose = Purpose::Steer(message, paste.text.clone());
                    self.start_typing(paste, purpose, now);
                }
                _ => self.emit(Event::Steered { message, taken: false }),
            }
        }
    }

    fn start_typing(&mut self, paste: Paste, purpose: Purpose, now: Instant) {
        self.typing = Some((Typing::new(&paste, &self.look, now), purpose));
        let typed = std::mem::take(&mut self.typed) + &letters_and_digits(&String::from_utf8_lossy(&paste.bytes));
        self.typed = text::tail(&typed, ECHO_BYTES).into();
        self.actions.input.extend(paste.bytes);
        self.draft.stop_awaiting_echo();
        self.last_change = now;
    }

    fn continue_typing(&mut self, now: Instant) {
        let (Some((typing, purpose)), Some(turn)) = (&mut self.typing, &mut self.turn) else { return };
        let is_prompt = matches!(purpose, Purpose::Prompt);
        let is_first = !typing.has_entered();
        let echoed = || is_prompt && turn.anchor.is_echoed(&self.screen, &self.profile);
        let outcome = match typing.step(&self.look, now - self.last_change, echoed, now) {
            Step::Wait => return,
            Step::Enter => {
                match purpose {
                    Purpose::Steer(_, text) if is_first => turn.steer(text),
                    Purpose::Steer(..) => {}
                    Purpose::Prompt => self.busy_checks_left = MAX_BUSY_CHECKS,
                }
                self.last_change = now;
                return self.actions.input.push(b'\r');
            }
            Step::Submitted => Ok(()),
            Step::Failed(error) => Err(End::Failed(error)),
        };
        self.stop_typing(outcome, now);
    }

    fn stop_typing(&mut self, outcome: Result<(), End>, now: Instant) {
        let Some((_, purpose)) = self.typing.take() else { return };
        if outcome.is_err() && self.look.dialog.is_none() && self.look.input.as_deref() != Some("") {
            self.press(&self.profile.clear_keys.clone(), now);
        }
        match (purpose, outcome) {
            (Purpose::Prompt, Ok(())) => {}
            (Purpose::Prompt, Err(end)) => self.end_turn(String::new(), end),
            (Purpose::Steer(message, _), outcome) => {
                if outcome.is_err()
                    && let Some(turn) = &mut self.turn
                {
                    turn.hooks.withdraw_steer();
                }
                self.emit(Event::Steered { message, taken: outcome.is_ok() });
            }
        }
    }

    fn follow_turn(&mut self, now: Instant) {
        let Some(turn) = &mut self.turn else { return };
        if turn.presses_cancel(&self.look, &self.profile, now) {
            return self.press(&self.profile.cancel_keys.clone(), now);
        }
        if self.typing.is_none() {
            turn.watch(&self.look, &self.profile, now);
            turn.resolve_doubted_hooks(&self.screen, &self.profile);
            if let Some((reply, end)) = turn.end(&self.look, now - self.last_change, &self.screen, &self.profile) {
                return self.end_turn(reply, end);
            }
        }
        if self.look.content_hash != self.activity.content_hash {
            self.show_activity(now);
        }
    }

    fn show_activity(&mut self, now: Instant) {
        if now >= self.activity.at + (self.profile.stall_timeout.0 / 4).min(ACTIVE_EVERY) {
            self.activity = Activity { content_hash: self.look.content_hash, at: now };
            self.emit(Event::Active);
        }
    }

    pub(super) fn cancel(&mut self, number: Option<u64>, now: Instant) {
        if self.waiting.take_if(|waiting| Some(waiting.prompt.turn) == number).is_some() {
            return self.emit(Event::Ended { turn: number, reply: String::new(), end: End::Cancelled });
        }
        let Some(turn) = self.turn.as_mut().filter(|turn| turn.number == number) else { return };
        turn.cancel();
        if self.typing.as_ref().is_some_and(|(typing, _)| !typing.has_entered()) {
            self.stop_typing(Err(End::Cancelled), now);
        }
    }

    pub(super) fn end_turn(&mut self, reply: String, end: End) {
        if let Some(turn) = self.turn.take() {
            self.dialogs.requests = Default::default();
            self.owed_hooks = turn.hooks.owed(self.owed_hooks, turn.awaits_hook(&self.profile));
            if let Some(kind) = turn.hooks.error_kind {
                self.emit(Event::HookError(kind));
            }
            self.emit(Event::Ended { turn: turn.number, reply, end });
        }
    }
}

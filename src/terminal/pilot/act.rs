//! What the pilot does after a look: each step that is due, in an order in which one makes way for the next.

use std::mem::take;
use std::time::{Duration, Instant};

use super::{Activity, CLOSE_LOOKS, GLANCE, Pilot, Purpose, Waiting};
use crate::error::Error;
use crate::terminal::fingerprint::squeeze;
use crate::terminal::protocol::{End, Event};
use crate::terminal::turn::ScreenTurn;
use crate::terminal::typing::{Paste, Step, Typing};
use crate::text;

/// Between looks while nothing moves and something is awaited.
const VIGIL: Duration = Duration::from_millis(500);

/// Signs of life are reported no more often than this.
const ACTIVE_EVERY: Duration = Duration::from_secs(2);

/// A screen that has been as it is for this long has settled. Without a `ready` pattern that takes longer.
const SETTLED: Duration = Duration::from_millis(150);
const SETTLED_UNKNOWN: Duration = Duration::from_millis(500);

/// A program that prints nothing at all counts as up after this long.
const SILENT_START: Duration = Duration::from_secs(3);

/// What the person entered was no prompt, if the program has not got busy after this long.
const NO_PROMPT: Duration = Duration::from_secs(5);

/// More typed text than a screen can show.
const ECHO_BYTES: usize = 16 << 10;

impl Pilot {
    pub(super) fn act(&mut self, now: Instant) {
        if !self.is_up
            && (self.dialogs.is_waiting() || (self.look.dialog.is_none() && self.look.ready && self.is_settled(now)))
        {
            self.is_up = true;
            self.tell(Event::Ready);
        } else if !self.is_up && now >= self.stirred + VIGIL && self.look.substance != self.activity.substance {
            self.activity.substance = self.look.substance;
            self.tell(Event::Unready(text::tail(&text::one_line(&self.look.text), 400).into()));
        }
        self.follow_entered(now);
        self.go_on_typing(now);
        self.follow_turn(now);
        self.start_steer(now);
        self.start_prompt(now);
        if !self.held_keys.is_empty() {
            let keys = take(&mut self.held_keys);
            self.keys(&keys, now);
        }

        let moves = now < self.stirred + VIGIL || (self.typing.is_some() && !self.dialogs.is_waiting());
        let awaits = self.turn.is_some() || self.waiting.is_some() || self.entered.is_some() || !self.is_up;
        let awaits = (awaits || self.look.dialog.is_some()) && !self.dialogs.is_waiting();
        let cancels = self.turn.as_ref().is_some_and(ScreenTurn::is_cancelled);
        self.deadline = if moves { Some(now + GLANCE) } else { (awaits || cancels).then_some(now + VIGIL) };
    }

    fn is_settled(&self, now: Instant) -> bool {
        let needed = match self.profile.ready {
            Some(_) => SETTLED,
            None if self.look.text.is_empty() && !self.is_up => SILENT_START,
            None => SETTLED_UNKNOWN,
        };
        now >= self.stirred + needed
    }

    fn follow_entered(&mut self, now: Instant) {
        let Some((line, turn)) = &self.entered else { return };
        let answered = || !turn.reply(&self.screen, &self.profile).is_empty();
        if !line.trim().is_empty() && (turn.worked || self.look.busy || answered()) {
            self.adopt_entered();
        } else if now >= self.stirred + NO_PROMPT || line.trim().is_empty() {
            self.entered = None;
        }
    }

    pub(super) fn adopt_entered(&mut self) {
        if let Some((line, turn)) = self.entered.take() {
            self.turn = Some(turn);
            self.tell(Event::Typed(line));
        }
    }

    fn start_prompt(&mut self, now: Instant) {
        let is_free = self.turn.is_none() && self.entered.is_none() && self.look.dialog.is_none();
        let is_idle = self.look.ready && !self.look.busy && self.is_settled(now);
        let is_warm = now >= self.started + self.profile.warm_up.0;
        let Some(waiting) = self.waiting.as_mut().filter(|_| self.is_up && is_free && is_idle && is_warm) else {
            return;
        };
        // Text that the person did not type is the program's: a cancelled prompt, or a command that it refused.
        if self.look.has_input() && !self.draft.exists() && !std::mem::replace(&mut waiting.cleared, true) {
            return self.press(&self.profile.clear_keys.clone(), now);
        }
        if self.look.has_input() || self.draft.exists() {
            if now >= self.stirred + VIGIL && !std::mem::replace(&mut waiting.explained, true) {
                self.tell(Event::Note("the message waits until the draft in the terminal is sent or erased".into()));
            }
            // Waiting for the person is no stall.
            return self.show_activity(now);
        }
        let Some(Waiting { prompt, .. }) = self.waiting.take() else { return };
        match self.paste(&prompt.text, prompt.footer.as_deref()) {
            Ok(paste) => {
                self.turn = Some(ScreenTurn::new(Some(&prompt), &paste.text, &self.screen, &self.profile));
                self.start_typing(paste, Purpose::Prompt, now);
            }
            Err(error) => {
                self.tell(Event::Ended { turn: Some(prompt.turn), reply: String::new(), end: End::Failed(error) })
            }
        }
    }

    /// A steer waits for the prompt before it, and is declined for anything else in its way.
    fn start_steer(&mut self, now: Instant) {
        while self.typing.is_none() {
            let is_running = self.turn.as_ref().is_some_and(|turn| turn.number.is_some() && turn.takes_steers());
            if is_running && !self.look.busy && !self.turn.as_ref().is_some_and(|turn| turn.worked) {
                return;
            }
            let Some((message, text)) = self.steers.pop_front() else { return };
            let is_free = self.look.dialog.is_none() && !self.look.has_input() && !self.draft.exists();
            let has_box = self.profile.input.is_none() || self.look.input.is_some();
            match self.paste(&text, None) {
                Ok(paste) if self.profile.steers && is_running && is_free && has_box && self.look.busy => {
                    let purpose = Purpose::Steer(message, paste.text.clone());
                    self.start_typing(paste, purpose, now);
                }
                _ => self.tell(Event::Steered { message, taken: false }),
            }
        }
    }

    fn paste(&self, text: &str, footer: Option<&str>) -> Result<Paste, Error> {
        Paste::new(text, footer, self.screen.cells().bracketed_paste(), &self.profile)
    }

    fn start_typing(&mut self, paste: Paste, purpose: Purpose, now: Instant) {
        self.typing = Some((Typing::new(&paste, &self.look, now), purpose));
        let typed = std::mem::take(&mut self.typed) + &squeeze(&String::from_utf8_lossy(&paste.bytes));
        self.typed = text::tail(&typed, ECHO_BYTES).into();
        self.actions.input.extend(paste.bytes);
        self.draft.supersede();
        self.stirred = now;
    }

    fn go_on_typing(&mut self, now: Instant) {
        let (Some((typing, purpose)), Some(turn)) = (&mut self.typing, &mut self.turn) else { return };
        let is_prompt = matches!(purpose, Purpose::Prompt);
        let is_first = !typing.has_entered();
        let echoed = || is_prompt && turn.anchor.is_echoed(&self.screen, &self.profile);
        let outcome = match typing.step(&self.look, now - self.stirred, echoed, now) {
            Step::Wait => return,
            Step::Enter => {
                match purpose {
                    Purpose::Steer(_, text) if is_first => turn.steer(text),
                    Purpose::Steer(..) => {}
                    Purpose::Prompt => self.close_looks = CLOSE_LOOKS,
                }
                self.stirred = now;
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
                self.turn.iter_mut().filter(|_| outcome.is_err()).for_each(|turn| turn.hooks.unsteer());
                self.tell(Event::Steered { message, taken: outcome.is_ok() });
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
            turn.prove_hooks(&self.screen, &self.profile);
            if let Some((reply, end)) = turn.end(&self.look, now - self.stirred, &self.screen, &self.profile) {
                return self.end_turn(reply, end);
            }
        }
        if self.look.substance != self.activity.substance {
            self.show_activity(now);
        }
    }

    fn show_activity(&mut self, now: Instant) {
        if now >= self.activity.at + (self.profile.stall_timeout.0 / 4).min(ACTIVE_EVERY) {
            self.activity = Activity { substance: self.look.substance, at: now };
            self.tell(Event::Active);
        }
    }

    pub(super) fn cancel(&mut self, number: Option<u64>, now: Instant) {
        if self.waiting.take_if(|waiting| Some(waiting.prompt.turn) == number).is_some() {
            return self.tell(Event::Ended { turn: number, reply: String::new(), end: End::Cancelled });
        }
        let Some(turn) = self.turn.as_mut().filter(|turn| turn.number == number) else { return };
        turn.cancel();
        if self.typing.as_ref().is_some_and(|(typing, _)| !typing.has_entered()) {
            self.stop_typing(Err(End::Cancelled), now);
        }
    }

    pub(super) fn end_turn(&mut self, reply: String, end: End) {
        if let Some(turn) = self.turn.take() {
            self.owed_hooks = turn.hooks.owed(self.owed_hooks, turn.awaits_hook(&self.profile));
            self.tell(Event::Ended { turn: turn.number, reply, end });
        }
    }
}

//! The one that watches a program's screen and presses its keys. It does no I/O and reads no clock.
//!
//! It runs in the keeper, so nothing can come between its look at the screen and the keys that it decides on. Output
//! only sets a deadline; patterns run when that comes, however much output there was.

mod act;

use std::collections::VecDeque;
use std::mem::take;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::dialogs::Dialogs;
use super::draft::Draft;
use super::hook::Hook;
use super::look::{Finding, Look};
use super::protocol::{Command, End, Event, PromptToType};
use super::screen::{Mark, Screen, Size};
use super::turn::ScreenTurn;
use super::typing::Typing;
use crate::harness::Profile;
use crate::harvest::Nonce;
use crate::keys::{self, Key, Press};
use crate::wire::MessageId;

/// Between looks while something moves.
const GLANCE: Duration = Duration::from_millis(50);

/// After a prompt, this many pieces of output get a look of their own, to catch a `busy` that only flashes.
const CLOSE_LOOKS: u16 = 500;

/// What the pilot wants done.
#[derive(Debug, Default)]
pub struct Actions {
    pub input: Vec<u8>,
    pub events: Vec<Event>,
}

/// The screen, and what the pilot makes of it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Peek {
    pub text: String,
    pub size: Size,
    /// `dialog`, `busy`, `draft`, `ready` or `unknown`.
    pub state: String,
    pub patterns: Vec<Finding>,
}

pub struct Pilot {
    profile: Profile,
    screen: Screen,
    actions: Actions,
    started: Instant,
    deadline: Option<Instant>,

    look: Look,
    /// When the screen last changed, or a key was pressed that should change it.
    stirred: Instant,
    is_up: bool,
    context: Option<String>,
    dialogs: Dialogs,
    activity: Activity,
    close_looks: u16,

    waiting: Option<Waiting>,
    steers: VecDeque<(MessageId, String)>,
    typing: Option<(Typing, Purpose)>,
    turn: Option<ScreenTurn>,
    /// The end of all that has been typed, squeezed, since its echo may still be on the screen.
    typed: String,
    /// How many hooks may still come for prompts whose turns are over.
    owed_hooks: usize,

    draft: Draft,
    /// The person's keys, kept out of a text that is being typed.
    held_keys: Vec<u8>,
    /// What the person entered, until it shows whether that was a prompt.
    entered: Option<(String, ScreenTurn)>,
}

struct Waiting {
    prompt: PromptToType,
    cleared: bool,
    explained: bool,
}

enum Purpose {
    Prompt,
    Steer(MessageId, String),
}

/// The screen as it was when the hub was last told that it had changed.
struct Activity {
    substance: u64,
    at: Instant,
}

impl Pilot {
    pub fn new(profile: Profile, now: Instant) -> Self {
        let screen = Screen::new(Size::DETACHED);
        let look = Look::at(&screen, &profile, "");
        Self {
            activity: Activity { substance: look.substance, at: now },
            profile,
            screen,
            actions: Actions::default(),
            started: now,
            deadline: Some(now + GLANCE),
            look,
            stirred: now,
            is_up: false,
            context: None,
            dialogs: Dialogs::default(),
            close_looks: 0,
            waiting: None,
            steers: VecDeque::new(),
            typing: None,
            turn: None,
            typed: String::new(),
            owed_hooks: 0,
            draft: Draft::default(),
            held_keys: Vec::new(),
            entered: None,
        }
    }

    pub fn screen(&self) -> &Screen {
        &self.screen
    }

    /// When to call [`Self::tick`]. An idle pilot has none.
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    pub fn actions(&mut self) -> Actions {
        take(&mut self.actions)
    }

    /// The nonce of a signal file that would end the turn.
    pub fn awaited_signal(&self) -> Option<Nonce> {
        self.turn.as_ref()?.awaited_signal()
    }

    pub fn signalled(&mut self) {
        self.turn.iter_mut().for_each(|turn| turn.signalled = true);
    }

    pub fn output(&mut self, mut bytes: &[u8], now: Instant) {
        let watched = self.turn.as_mut().or(self.entered.as_mut().map(|(_, turn)| turn));
        if let Some(turn) = watched.filter(|_| self.profile.busy.is_some()) {
            while !turn.worked && self.close_looks > 0 && !bytes.is_empty() {
                let length = 1 + bytes[1..].iter().take_while(|byte| !b"\r\x1b\x08".contains(byte)).count();
                let piece;
                (piece, bytes) = bytes.split_at(length);
                self.screen.feed(piece, &mut self.actions.input);
                self.close_looks -= 1;
                turn.worked = Look::is_busy(&self.screen, &self.profile, &self.typed);
            }
        }
        self.screen.feed(bytes, &mut self.actions.input);
        self.draft.output(now);
        self.look_soon(now);
    }

    pub fn resize(&mut self, size: Size, now: Instant) {
        self.screen.resize(size);
        self.turn.iter_mut().for_each(|turn| turn.anchor.resized(size.columns));
        self.stirred = now;
        self.look_soon(now);
    }

    pub fn command(&mut self, command: Command, now: Instant) {
        self.observe(now);
        match command {
            Command::Prompt(prompt) => self.waiting = Some(Waiting { prompt, cleared: false, explained: false }),
            Command::Steer { message, text } => self.steers.push_back((message, text)),
            Command::Cancel { turn } => self.cancel(turn, now),
            Command::Answer { dialog, choice } => {
                if let Some(keys) = self.dialogs.answer(dialog, choice, &self.profile, now).map(<[Key]>::to_vec) {
                    self.turn
                        .iter_mut()
                        .for_each(|turn| turn.interrupted = (keys == self.profile.cancel_keys).then_some(now));
                    self.press(&keys, now);
                }
            }
        }
        self.act(now);
    }

    pub fn hook(&mut self, payload: &str, now: Instant) {
        let Ok(hook) = serde_json::from_str::<Hook>(payload) else { return };
        self.adopt_entered();
        if let Some(turn) = &mut self.turn {
            let id = hook.session_id.clone();
            if turn.hooks.take(hook, self.owed_hooks > 0) {
                self.know_context(id);
            }
        } else if hook.is_anonymous() {
            self.owed_hooks = self.owed_hooks.saturating_sub(1);
        }
        self.look_soon(now);
    }

    /// Keys that the person pressed.
    pub fn keys(&mut self, bytes: &[u8], now: Instant) {
        self.look_soon(now);
        if self.typing.is_some() && self.look.dialog.is_none() {
            return self.held_keys.extend(bytes);
        }
        self.actions.input.extend(bytes);
        for (_, press) in keys::presses(bytes) {
            if let (Press::Char('\x1b' | '\x03'), Some(turn)) = (press, &mut self.turn) {
                turn.interrupted = Some(now);
            }
            if press == Press::Char('\r') && !self.draft.is_pasting() {
                self.observe(now);
            }
            if self.look.dialog.is_some() {
                continue;
            }
            let Some(line) = self.draft.press(press, &self.look, now) else { continue };
            if let Some(turn) = &mut self.turn {
                turn.person_enters(&line, &self.look, &self.profile, now);
            } else if !line.starts_with(['/', '!']) {
                let turn = ScreenTurn::new(None, &line, &self.screen, &self.profile);
                (self.entered, self.close_looks, self.stirred) = (Some((line, turn)), CLOSE_LOOKS, now);
            }
        }
    }

    pub fn tick(&mut self, now: Instant) {
        self.observe(now);
        self.act(now);
    }

    /// The program has exited with success, so what it showed last is final.
    pub fn exited(&mut self, now: Instant) {
        self.observe(now);
        self.turn.iter_mut().for_each(|turn| turn.prove_hooks(&self.screen, &self.profile));
        let entered = self.typing.take().is_none_or(|(typing, _)| typing.has_entered());
        let end = self.turn.as_ref().filter(|_| entered).and_then(|turn| turn.last_words(&self.screen, &self.profile));
        if let Some(reply) = end {
            self.end_turn(reply, End::Finished);
        }
        self.deadline = None;
    }

    /// With `history`, the text starts with what has scrolled off.
    pub fn peek(&self, history: bool) -> Peek {
        let look = Look::at(&self.screen, &self.profile, &self.typed);
        let states = [
            ("dialog", look.dialog.is_some()),
            ("busy", look.busy),
            ("draft", self.draft.exists() || look.has_input()),
            ("ready", look.ready),
        ];
        Peek {
            state: states.into_iter().find(|(_, holds)| *holds).map_or("unknown", |(state, _)| state).into(),
            text: if history { self.screen.transcript(Mark::default()).trimmed() } else { look.text },
            size: self.screen.size(),
            patterns: Look::explain(&self.screen, &self.profile),
        }
    }

    fn look_soon(&mut self, now: Instant) {
        self.deadline = Some(self.deadline.map_or(now + GLANCE, |deadline| deadline.min(now + GLANCE)));
    }

    fn tell(&mut self, event: Event) {
        self.actions.events.push(event);
    }

    fn press(&mut self, keys: &[Key], now: Instant) {
        let application_cursor = self.screen.cells().application_cursor();
        self.actions.input.extend(keys.iter().flat_map(|key| key.bytes(application_cursor)));
        self.stirred = now;
    }

    fn observe(&mut self, now: Instant) {
        let mut look = Look::at(&self.screen, &self.profile, &self.typed);
        self.profile.resumed.take_if(|sign| sign.0.is_match(&self.screen.transcript(Mark::default()).text));
        look.ready &= self.profile.resumed.is_none();
        if look.differs(&self.look) {
            self.stirred = now;
        }
        self.look = look;
        self.draft.check(&self.look, now);
        self.actions.events.extend(self.dialogs.follow(&self.look, &self.profile, now));
        let shown = self.profile.context.as_ref().and_then(|pattern| pattern.0.captures(&self.look.text)?.get(1));
        // Only the first counts: later, a reply could show the like.
        self.know_context(shown.filter(|_| self.context.is_none()).map(|id| id.as_str().into()));
    }

    fn know_context(&mut self, id: Option<String>) {
        if let Some(id) = id.filter(|id| Some(id) != self.context.as_ref()) {
            self.context = Some(id.clone());
            self.tell(Event::Context(id));
        }
    }
}

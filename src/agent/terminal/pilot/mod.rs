//! The pilot watches a program's screen and presses its keys. It does no I/O and reads no clock.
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
use super::request::Request;
use super::screen::{Mark, Screen, Size};
use super::turn::ScreenTurn;
use super::typing::Typing;
use crate::api::wire::MessageId;
use crate::base::keys::{self, Key, Press};
use crate::config::Profile;
use crate::core::reply::Nonce;

/// The time between two looks at the screen while it is changing.
const LOOK_INTERVAL: Duration = Duration::from_millis(50);

/// After a prompt, the screen is checked after each of this many pieces of output, in case `busy` shows only briefly.
const MAX_BUSY_CHECKS: u16 = 500;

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
    pub screen: Screen,
    actions: Actions,
    started: Instant,
    deadline: Option<Instant>,

    look: Look,
    /// When the screen last changed, or a key was pressed that should change it.
    last_change: Instant,
    is_up: bool,
    context: Option<String>,
    dialogs: Dialogs,
    activity: Activity,
    busy_checks_left: u16,

    waiting: Option<Waiting>,
    steers: VecDeque<(MessageId, String)>,
    typing: Option<(Typing, Purpose)>,
    turn: Option<ScreenTurn>,
    /// The letters and digits that were typed last. They are kept because their echo may still be on the screen.
    typed: String,
    /// How many hooks may still come for prompts whose turns are over.
    owed_hooks: usize,
    has_timer: bool,
    is_watched: bool,

    draft: Draft,
    /// Keys that the person pressed while lanemux was typing. They are sent afterwards, so the two texts do not mix.
    held_keys: Vec<u8>,
    /// A line that the person entered, until it is clear whether the program took it as a prompt.
    entered: Option<(String, ScreenTurn)>,
}

struct Waiting {
    prompt: PromptToType,
    /// The keys that clear the input box have been pressed for this prompt.
    cleared: bool,
    /// The transcript has been told why this prompt waits.
    explained: bool,
}

/// What the text that is being typed is.
enum Purpose {
    Prompt,
    Steer(MessageId, String),
}

/// The screen as it was when the hub was last told that it had changed.
struct Activity {
    content_hash: u64,
    at: Instant,
}

impl Pilot {
    pub fn new(profile: Profile, now: Instant) -> Self {
        let screen = Screen::new(Size::DETACHED);
        let look = Look::at(&screen, &profile, "");
        Self {
            activity: Activity { content_hash: look.content_hash, at: now },
            profile,
            screen,
            actions: Actions::default(),
            started: now,
            deadline: Some(now + LOOK_INTERVAL),
            look,
            last_change: now,
            is_up: false,
            context: None,
            dialogs: Dialogs::default(),
            busy_checks_left: 0,
            waiting: None,
            steers: VecDeque::new(),
            typing: None,
            turn: None,
            typed: String::new(),
            owed_hooks: 0,
            has_timer: false,
            is_watched: false,
            draft: Draft::default(),
            held_keys: Vec::new(),
            entered: None,
        }
    }

    /// When to call [`Self::tick`]. It is `None` while the pilot is idle.
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    pub fn actions(&mut self) -> Actions {
        take(&mut self.actions)
    }

    /// The nonce of a signal file that would end the turn.
    pub fn awaited_signal(&self) -> Option<Nonce> {
        self.turn.as_ref().filter(|turn| !turn.signalled)?.nonce
    }

    pub fn signalled(&mut self) {
        if let Some(turn) = &mut self.turn {
            turn.signalled = true;
        }
    }

    pub fn output(&mut self, mut bytes: &[u8], now: Instant) {
        let watched = self.turn.as_mut().or(self.entered.as_mut().map(|(_, turn)| turn));
        if self.profile.busy.is_some()
            && let Some(turn) = watched
        {
            while !turn.worked && self.busy_checks_left > 0 && !bytes.is_empty() {
                let length = 1 + bytes[1..].iter().take_while(|byte| !b"\r\x1b\x08".contains(byte)).count();
                self.screen.feed(&bytes[..length], &mut self.actions.input);
                bytes = &bytes[length..];
                self.busy_checks_left -= 1;
                turn.worked = Look::is_busy(&self.screen, &self.profile, &self.typed);
            }
        }
        self.screen.feed(bytes, &mut self.actions.input);
        self.draft.output(now);
        self.look_soon(now);
    }

    pub fn resize(&mut self, size: Size, now: Instant) {
        self.screen.resize(size);
        if let Some(turn) = &mut self.turn {
            turn.anchor.resized(size.columns);
        }
        self.last_change = now;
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
                    if let Some(turn) = &mut self.turn {
                        turn.interrupted = if keys == self.profile.cancel_keys { Some(now) } else { None };
                    }
                    self.press(&keys, now);
                }
            }
        }
        self.act(now);
    }

    pub fn hook(&mut self, payload: &str, now: Instant) {
        if self.profile.hook_gives_requests
            && let Some(request) = Request::read(payload)
        {
            self.dialogs.requests.add(request, now);
        }
        let Ok(hook) = serde_json::from_str::<Hook>(payload) else { return };
        if let Some(has_timer) = hook.has_timer()
            && has_timer != self.has_timer
        {
            self.has_timer = has_timer;
            self.emit(Event::Timer(has_timer));
        }
        self.adopt_entered();
        if let Some(turn) = &mut self.turn {
            let id = hook.session_id.clone();
            if turn.hooks.take(hook, self.owed_hooks > 0) {
                self.note_context(id);
            }
        } else if hook.is_anonymous() {
            self.owed_hooks = self.owed_hooks.saturating_sub(1);
        }
        self.look_soon(now);
    }

    /// Whether anyone is attached.
    pub fn set_watched(&mut self, is_watched: bool) {
        if is_watched != self.is_watched {
            self.is_watched = is_watched;
            self.emit(Event::Attached(is_watched));
        }
    }

    /// Keys that the person pressed.
    pub fn keys(&mut self, bytes: &[u8], now: Instant) {
        self.look_soon(now);
        // A dialog may have closed since the last look, and then these keys go into the input box.
        if self.look.dialog.is_some() {
            self.observe(now);
        }
        if self.typing.is_some() && self.look.dialog.is_none() {
            return self.held_keys.extend(bytes);
        }
        self.actions.input.extend(bytes);
        for (_, press) in keys::presses(bytes) {
            if let (Press::Char('\x1b' | '\x03'), Some(turn)) = (press, &mut self.turn) {
                turn.interrupted = Some(now);
            }
            if press == Press::Char('\r') && !self.draft.pasting {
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
                self.entered = Some((line, turn));
                self.busy_checks_left = MAX_BUSY_CHECKS;
                self.last_change = now;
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
        if let Some(turn) = &mut self.turn {
            turn.resolve_doubted_hooks(&self.screen, &self.profile);
        }
        let was_submitted = self.typing.take().is_none_or(|(typing, _)| typing.has_entered());
        if was_submitted
            && let Some(turn) = &self.turn
            && let Some(reply) = turn.reply_at_exit(&self.screen, &self.profile)
        {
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
        self.deadline = Some(self.deadline.map_or(now + LOOK_INTERVAL, |deadline| deadline.min(now + LOOK_INTERVAL)));
    }

    fn emit(&mut self, event: Event) {
        self.actions.events.push(event);
    }

    fn press(&mut self, keys: &[Key], now: Instant) {
        let application_cursor = self.screen.cells().application_cursor();
        self.actions.input.extend(keys.iter().flat_map(|key| key.bytes(application_cursor)));
        self.last_change = now;
    }

    fn observe(&mut self, now: Instant) {
        let mut look = Look::at(&self.screen, &self.profile, &self.typed);
        // A resumed program is not ready until it has shown the `resumed` pattern once.
        if let Some(pattern) = &self.profile.resumed
            && pattern.0.is_match(&self.screen.transcript(Mark::default()).text)
        {
            self.profile.resumed = None;
        }
        look.ready &= self.profile.resumed.is_none();
        if look.differs(&self.look) {
            self.last_change = now;
        }
        self.look = look;
        self.draft.check(&self.look, now);
        if let Some(event) = self.dialogs.follow(&self.look, &self.profile, now) {
            self.emit(event);
        }
        let shown = self.profile.context.as_ref().and_then(|pattern| pattern.0.captures(&self.look.text)?.get(1));
        // Only the first id on the screen counts, since a later one could be part of a reply.
        if self.context.is_none() {
            self.note_context(shown.map(|id| id.as_str().into()));
        }
    }

    fn note_context(&mut self, id: Option<String>) {
        if let Some(id) = id.filter(|id| Some(id) != self.context.as_ref()) {
            self.context = Some(id.clone());
            self.emit(Event::Context(id));
        }
    }
}

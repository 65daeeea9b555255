//! What each key does.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::actions::Action;
use super::app::{App, BottomLine, View};
use super::scrollback::Scrollback;
use crate::error::{Code, Error};
use crate::wire::{Choice, Manner, Pending, SessionView, State, check_name};

pub const LIST_KEYS: &[(&str, &str)] = &[
    ("↑ ↓  j k", "select a session; g and G go to the first and last"),
    ("Tab", "select the next that needs you"),
    ("/", "filter by name"),
    ("PgUp PgDn", "scroll the transcript; End follows it again"),
    ("Enter", "attach: a chat, or the agent's own terminal"),
    ("y  a  n", "allow, always allow, or deny the request shown"),
    ("N", "deny it, and say why"),
    ("y  1…9", "answer the question shown, in words or by number"),
    ("m", "send a message; it is queued if a turn runs"),
    ("s", "steer the running turn"),
    ("!", "Send now: put the first queued message into the turn"),
    ("d", "deliver the unread mail as one digest"),
    ("x", "cancel the running turn"),
    ("r", "resume, and release held messages"),
    ("c", "create a session in this directory"),
    ("q  Ctrl-C", "quit; the agents go on"),
];

pub const CHAT_KEYS: &[(&str, &str)] = &[
    ("Enter", "send; it is queued if a turn runs"),
    ("Ctrl-J  Alt-Enter", "start a new line"),
    ("Ctrl-S", "steer; with nothing typed, Send now"),
    ("y  a  n, then Enter", "allow, always allow, or deny the request"),
    ("n: REASON", "deny it, and say why"),
    ("Ctrl-X", "cancel the running turn"),
    ("↑ ↓  PgUp PgDn", "scroll"),
    ("Ctrl-C", "clear what is typed, or else detach"),
    ("Ctrl-]", "detach; so do Ctrl-D and Esc, with nothing typed"),
];

/// A key, with whether Ctrl was held.
fn chord(key: KeyEvent) -> (KeyCode, bool) {
    (key.code, key.modifiers.contains(KeyModifiers::CONTROL))
}

fn is_plain_enter(key: KeyEvent) -> bool {
    key.code == KeyCode::Enter && key.modifiers.is_empty()
}

impl App {
    pub fn input(&mut self, event: Event) {
        if self.editor.is_empty() {
            self.answering = self.shown_request.clone().filter(|request| request.answerable);
        }
        let is_typing = self.prompt.is_some() || matches!(self.view, View::Chat { read_only: false, .. });
        match event {
            Event::Paste(text) if is_typing => self.editor.insert(&text),
            Event::Key(key) if key.kind != KeyEventKind::Release => self.key(key),
            _ => {}
        }
        if self.prompt == Some(BottomLine::Filter) {
            self.filter = self.editor.text().trim().into();
            self.arrange();
        }
    }

    fn key(&mut self, key: KeyEvent) {
        self.notice = None;
        self.waking = None;
        match (key.code, self.view.clone(), self.prompt.clone()) {
            _ if self.shows_help => self.shows_help = false,
            (KeyCode::F(1), ..) => self.shows_help = true,
            (KeyCode::PageUp, ..) => self.scroll(|rows| rows.turn_page(-1)),
            (KeyCode::PageDown, ..) => self.scroll(|rows| rows.turn_page(1)),
            (_, View::Chat { name, read_only }, _) => self.chat_key(key, name, read_only),
            (_, View::List, Some(prompt)) => self.prompt_key(key, prompt),
            (_, View::List, None) => self.list_key(key),
        }
    }

    fn scroll(&mut self, scroll: impl FnOnce(&mut Scrollback)) {
        if let Some(focus) = &mut self.focus {
            scroll(&mut focus.scrollback);
        }
    }

    fn list_key(&mut self, key: KeyEvent) {
        use KeyCode::*;
        let last = self.nodes.len().saturating_sub(1);
        match chord(key) {
            (Char('q'), false) | (Char('c'), true) => self.is_done = true,
            (Char('?'), false) => self.shows_help = true,
            (Up | Char('k'), false) => self.selected = self.selected.saturating_sub(1),
            (Down | Char('j'), false) => self.selected = (self.selected + 1).min(last),
            (Char('g'), false) => self.selected = 0,
            (Char('G'), false) => self.selected = last,
            (End, _) => self.scroll(Scrollback::follow),
            (Tab, _) => self.select_next_in_need(),
            (Char('/'), false) => self.prompt = Some(BottomLine::Filter),
            (Esc, _) => {
                self.filter.clear();
                self.arrange();
            }
            (Char('c'), false) => self.prompt = Some(BottomLine::NewName),
            (code, false) => {
                if let Some(session) = self.current().cloned() {
                    self.session_key(code, session);
                }
            }
            _ => {}
        }
    }

    fn select_next_in_need(&mut self) {
        let count = self.nodes.len();
        let mut following = (1..=count).map(|step| (self.selected + step) % count);
        match following.find(|index| self.nodes[*index].session.needs_someone()) {
            Some(index) => self.selected = index,
            None => self.say("nobody needs you"),
        }
    }

    fn session_key(&mut self, code: KeyCode, session: SessionView) {
        use KeyCode::*;
        let name = session.name.clone();
        match code {
            Enter => self.attach(session),
            Char('m') => self.prompt = Some(BottomLine::Message { name, manner: Manner::Plain }),
            Char('s') => self.prompt = Some(BottomLine::Message { name, manner: Manner::Steer }),
            Char('!') => self.send_now(name),
            Char('d') => self.act(Action::Digest(name)),
            Char('r') => self.act(Action::Resume(name)),
            Char('x') if matches!(session.state, State::Running | State::Blocked) => {
                self.prompt = Some(BottomLine::Cancel(name));
            }
            Char('x') => self.say(format!("{name} has no running turn")),
            Char(key @ ('y' | 'Y' | 'a' | 'A' | 'n' | 'N' | '1'..='9')) => {
                match self.shown_request.take_if(|request| request.session == name) {
                    Some(request) => self.request_key(key, request),
                    None => self.say(format!("{name} is asking nothing")),
                }
            }
            _ => {}
        }
    }

    fn request_key(&mut self, key: char, request: Pending) {
        let is_question = request.is_question();
        let Pending { session: name, id, action, .. } = request;
        match key {
            'n' => self.act(Action::Answer { name, id, choice: Choice::Deny, reason: None }),
            'N' => self.prompt = Some(BottomLine::Reason { name, id }),
            '1'..='9' if matches!(&action.questions[..], [only] if !only.multiple && only.options.len() < 10) => {
                self.act(Action::Choose { name, id, text: key.into() })
            }
            _ if is_question => self.prompt = Some(BottomLine::Choice { name, id }),
            'y' | 'Y' => self.act(Action::Answer { name, id, choice: Choice::Allow, reason: None }),
            'a' | 'A' => self.act(Action::Answer { name, id, choice: Choice::AllowAlways, reason: None }),
            _ => {}
        }
    }

    fn send_now(&mut self, name: String) {
        let first =
            self.focus.as_ref().filter(|focus| focus.session.name == name).and_then(|focus| focus.queue.first());
        match first.map(|message| message.id) {
            Some(message) => self.act(Action::SendNow { name, message }),
            None => self.say(format!("nothing is queued for {name}")),
        }
    }

    fn prompt_key(&mut self, key: KeyEvent, prompt: BottomLine) {
        match (chord(key), prompt) {
            (pressed, BottomLine::Cancel(name)) => {
                self.prompt = None;
                if pressed == (KeyCode::Char('x'), false) {
                    self.act(Action::Cancel(name));
                }
            }
            ((KeyCode::Esc, _) | (KeyCode::Char('c'), true), prompt) => {
                self.prompt = None;
                self.editor.clear();
                if prompt == BottomLine::Filter {
                    self.filter.clear();
                    self.arrange();
                }
            }
            (_, prompt) if is_plain_enter(key) => self.submit(prompt),
            _ => self.editor.press(key),
        }
    }

    fn submit(&mut self, prompt: BottomLine) {
        let typed = self.editor.take();
        let text = if typed.trim().is_empty() { None } else { Some(typed) };
        let word = text.as_ref().map(|text| text.trim().to_owned());
        self.prompt = None;
        match (prompt, word) {
            (BottomLine::Message { name, manner }, _) => {
                if let Some(text) = text {
                    self.send(name, text, manner);
                }
            }
            (BottomLine::Choice { name, id }, Some(text)) => self.act(Action::Choose { name, id, text }),
            (BottomLine::Reason { name, id }, reason) => {
                self.act(Action::Answer { name, id, choice: Choice::Deny, reason })
            }
            (BottomLine::NewName, Some(name)) => match self.check_new_name(&name) {
                Ok(()) => self.prompt = Some(BottomLine::NewHarness { name, text: None }),
                Err(error) => {
                    self.editor.insert(&name);
                    self.prompt = Some(BottomLine::NewName);
                    self.notice = Some(error.into());
                }
            },
            (BottomLine::NewHarness { name, text }, harness) => {
                self.editor.insert(&text.unwrap_or_default());
                self.prompt = Some(BottomLine::NewTask { name, harness });
            }
            (BottomLine::NewTask { name, harness }, _) => self.act(Action::New { name, harness, text }),
            (BottomLine::Choice { .. } | BottomLine::NewName | BottomLine::Filter | BottomLine::Cancel(_), _) => {}
        }
    }

    /// The hub checks this too, but only after the person has typed the task.
    fn check_new_name(&self, name: &str) -> Result<(), Error> {
        if self.sessions().any(|session| session.name == name) {
            return Err(Error::new(Code::SessionExists, format!("there is already a session `{name}`")));
        }
        check_name(name)
    }

    fn send(&mut self, name: String, text: String, manner: Manner) {
        self.scroll(Scrollback::follow);
        self.act(Action::Send { name, text, manner });
    }

    fn chat_key(&mut self, key: KeyEvent, name: String, read_only: bool) {
        use KeyCode::*;
        let is_empty = self.editor.is_empty();
        match chord(key) {
            // The byte that a terminal sends for Ctrl-] is also that of Ctrl-5.
            (Char(']' | '5'), true) => self.detach(),
            (Char('c' | 'd'), true) | (Esc, _) if is_empty => self.detach(),
            (Char('q'), false) if read_only => self.detach(),
            (Char('?'), false) if is_empty => self.shows_help = true,
            (Up, _) if self.editor.is_one_line() => self.scroll(|rows| rows.scroll(-1)),
            (Down, _) if self.editor.is_one_line() => self.scroll(|rows| rows.scroll(1)),
            (End, _) if is_empty => self.scroll(Scrollback::follow),
            _ if read_only => {}
            (Char('c'), true) => self.editor.clear(),
            (Char('x'), true) => self.act(Action::Cancel(name)),
            (Char('s'), true) if is_empty => self.send_now(name),
            (Char('s'), true) => self.send_draft(name, Manner::Steer),
            _ if is_plain_enter(key) => self.answer_or_send(name),
            _ => self.editor.press(key),
        }
    }

    /// A draft such as `y` answers the request that was showing when it was begun, and any draft answers a question.
    /// Otherwise it is a message.
    fn answer_or_send(&mut self, name: String) {
        let text = self.editor.text();
        let action = match (&self.answering, Choice::from_typed(&text)) {
            (Some(request), _) if request.is_question() && !text.trim().is_empty() => {
                Action::Choose { name, id: request.id, text }
            }
            (Some(request), Some((choice, reason))) => Action::Answer { name, id: request.id, choice, reason },
            _ => return self.send_draft(name, Manner::Plain),
        };
        self.editor.clear();
        self.act(action);
    }

    fn send_draft(&mut self, name: String, manner: Manner) {
        let text = self.editor.take();
        if !text.trim().is_empty() {
            self.send(name, text, manner);
        }
    }

    fn detach(&mut self) {
        self.editor.clear();
        self.is_done = self.view == self.home;
        self.view = self.home.clone();
    }
}

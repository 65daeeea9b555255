//! What each key does. This module has those that work everywhere.

mod chat;
pub mod help;
pub mod holding;
mod list;
mod prompt;

use std::time::Instant;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::actions::Action;
use super::app::{App, Prompt, View};
use super::text_field::TextField;
use super::viewport::{Direction, Viewport};
use crate::api::request;
use crate::api::wire::Manner;

/// A key, with whether Ctrl was held.
fn chord(key: KeyEvent) -> (KeyCode, bool) {
    (key.code, key.modifiers.contains(KeyModifiers::CONTROL))
}

fn is_plain_enter(key: KeyEvent) -> bool {
    key.code == KeyCode::Enter && key.modifiers.is_empty()
}

fn is_escape(key: KeyEvent) -> bool {
    matches!(chord(key), (KeyCode::Esc, _) | (KeyCode::Char('c'), true))
}

impl App {
    pub fn input(&mut self, event: Event) {
        if self.draft.is_empty() {
            self.answering = self.shown_request.clone().filter(|request| request.answerable);
        }
        let searched = self.search.as_ref().map(TextField::text);
        match event {
            Event::Paste(text) => self.typing().into_iter().for_each(|field| field.insert(&text)),
            Event::Key(key) if key.kind != KeyEventKind::Release => self.key(key),
            _ => {}
        }
        let words = self.search.as_ref().map(TextField::text);
        if words != searched {
            self.move_view(|view| view.search(&words.unwrap_or_default()));
        }
        if matches!(self.prompt, Some(Prompt::Filter)) {
            self.list.filter = self.draft.text().trim().into();
            self.list.arrange();
        }
    }

    /// The text field that has the cursor.
    fn typing(&mut self) -> Option<&mut TextField> {
        match (&mut self.search, &mut self.prompt, &self.view) {
            (Some(words), ..) => Some(words),
            (_, Some(Prompt::Form(form)), _) => form.text_field(),
            (_, Some(Prompt::Confirm { .. } | Prompt::Handoff(..) | Prompt::Review(..)), _) => None,
            (_, Some(_), _) | (_, _, View::Chat { read_only: false, .. }) => Some(&mut self.draft),
            _ => None,
        }
    }

    fn key(&mut self, key: KeyEvent) {
        self.notice = None;
        self.key_count += 1;
        self.holding.press(key.code, Instant::now());
        self.wants_chat = None;
        self.has_chosen_tab = true;
        match (chord(key), self.view.clone()) {
            ((KeyCode::Char('c'), true), _) if self.is_too_small => self.is_done = true,
            _ if self.is_too_small => {}
            _ if self.shows_help => self.shows_help = false,
            ((KeyCode::F(1), _), _) => self.shows_help = true,
            ((KeyCode::PageUp, _), _) => self.move_view(|view| view.turn_page(-1)),
            ((KeyCode::PageDown, _), _) => self.move_view(|view| view.turn_page(1)),
            ((KeyCode::Char('o'), true), _) => self.move_view(|view| view.is_unfolded = !view.is_unfolded),
            _ if self.search.is_some() => self.search_key(key),
            ((KeyCode::Char('f'), true), _) if self.prompt.is_none() => self.search = Some(TextField::default()),
            (_, View::Chat { name, read_only }) => self.chat_key(key, name, read_only),
            (_, View::List) => match self.prompt.take() {
                Some(prompt) => self.prompt_key(key, prompt),
                None => self.list_key(key),
            },
        }
    }

    fn move_view(&mut self, change: impl FnOnce(&mut Viewport)) {
        if let Some(viewport) = self.viewport() {
            change(viewport);
        }
    }

    fn search_key(&mut self, key: KeyEvent) {
        match chord(key) {
            _ if is_escape(key) => self.search = None,
            (KeyCode::Enter, _) | (KeyCode::Char('f'), true) => self.move_view(|view| view.next_match(None)),
            (KeyCode::Up, _) => self.move_view(|view| view.next_match(Some(Direction::Up))),
            (KeyCode::Down, _) => self.move_view(|view| view.next_match(Some(Direction::Down))),
            _ => self.search.iter_mut().for_each(|words| words.press(key)),
        }
    }

    fn send(&mut self, name: String, text: String, manner: Manner) {
        if !text.trim().is_empty() {
            self.move_view(Viewport::go_to_end);
            self.act(Action::Send { name, text, manner });
        }
    }

    fn send_now(&mut self, name: String) {
        match self.details_of(&name).and_then(|details| details.queue.first()).map(|message| message.id) {
            Some(message) => self.act(Action::SendNow(request::SendNow { name, message })),
            None => self.say(format!("nothing is queued for {name}")),
        }
    }
}

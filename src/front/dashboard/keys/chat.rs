//! The keys of the chat.

use crossterm::event::{KeyCode, KeyEvent};

use super::{chord, is_plain_enter};
use crate::api::wire::{Choice, Manner};
use crate::front::dashboard::actions::Action;
use crate::front::dashboard::app::App;
use crate::front::dashboard::focus::Focus;
use crate::front::dashboard::form::Choices;

use crate::front::dashboard::viewport::Viewport;

impl App {
    pub(super) fn chat_key(&mut self, key: KeyEvent, name: String, read_only: bool) {
        use KeyCode::*;
        let is_empty = self.draft.is_empty();
        let scrolls = read_only || !key.modifiers.is_empty();
        let recalling = self.recalling.take();
        match chord(key) {
            // The byte that a terminal sends for Ctrl-] is also that of Ctrl-5.
            (Char(']' | '5'), true) => self.detach(),
            (Char('c' | 'd'), true) | (Esc, _) if is_empty => self.detach(),
            (Char('q'), false) if read_only => self.detach(),
            (Char('?'), false) if is_empty => self.shows_help = true,
            (Up, _) if scrolls => self.move_view(|view| view.scroll(-1)),
            (Down, _) if scrolls => self.move_view(|view| view.scroll(1)),
            (End, _) if is_empty => self.move_view(Viewport::go_to_end),
            _ if read_only => {}
            (Up, _) if recalling.is_some() || is_empty => self.recall(recalling, -1),
            (Down, _) if recalling.is_some() => self.recall(recalling, 1),
            (Char('c'), true) => self.draft.clear(),
            (Char('x'), true) => self.act(Action::Cancel(name)),
            (Char('s'), true) if is_empty => self.send_now(name),
            (Char('s'), true) => {
                let text = self.draft.take();
                self.send(name, text, Manner::Steer);
            }
            _ if is_plain_enter(key) => self.answer_or_send(name),
            _ => self.draft.press(key),
        }
    }

    /// Puts an earlier or a later message of the person's in the text field. After the latest, the text field is empty again.
    fn recall(&mut self, recalling: Option<Choices>, step: isize) {
        let mut messages = recalling.unwrap_or_else(|| {
            let mut labels = Vec::new();
            if let Some(Focus { details, .. }) = &self.focus {
                let queued = details.queue.iter().filter(|message| message.from.is_none());
                labels.extend(details.scrollback.own_messages().chain(queued.map(|message| &message.text)).cloned());
            }
            labels.dedup();
            labels.push(String::new());
            Choices { index: labels.len() - 1, labels }
        });
        messages.index = messages.index.saturating_add_signed(step).min(messages.labels.len() - 1);
        self.draft.clear();
        self.draft.insert(&messages.labels[messages.index]);
        // A recalled message must not be taken as the answer to an open request.
        self.answering = None;
        self.recalling = Some(messages);
    }

    /// A draft such as `y` answers the request that was showing when it was begun, and any draft answers a question.
    /// Otherwise it is a message.
    fn answer_or_send(&mut self, name: String) {
        let text = self.draft.take();
        match (&self.answering, Choice::from_typed(&text)) {
            (Some(request), _) if request.is_question() && !text.trim().is_empty() => {
                self.act(Action::Choose { name, id: request.id, text });
            }
            (Some(request), Some((choice, reason))) => {
                self.act(Action::Answer { name, id: request.id, choice, reason })
            }
            _ => self.send(name, text, Manner::Plain),
        }
    }

    fn detach(&mut self) {
        self.draft.clear();
        self.is_done = self.view == self.home;
        self.view = self.home.clone();
    }
}

//! What the person has typed and not yet sent. While there is such a draft, lanemux types nothing.

use std::time::{Duration, Instant};

use super::look::Look;
use crate::api::wire::MAX_MESSAGE_BYTES;
use crate::base::keys::Press;

/// A key may take this long to show in the input box, once the program is idle and has printed something.
const MAX_ECHO_DELAY: Duration = Duration::from_secs(1);

const BACKSPACE: char = '\x7f';
const CTRL_C: char = '\x03';
const CTRL_H: char = '\x08';
const CTRL_U: char = '\x15';
const CTRL_W: char = '\x17';

#[derive(Default)]
pub struct Draft {
    /// The text as the keys alone give it. If the profile does not describe the input box, nothing else is known.
    line: String,
    /// When the person last pressed something that may have put text into the box.
    touched: Option<Instant>,
    pub pasting: bool,
    echo: Echo,
}

/// What has become of the last key that should put text into the box.
#[derive(Clone, Copy, Default, PartialEq)]
enum Echo {
    #[default]
    Settled,
    /// The program has printed nothing since, so it may not have read the key.
    Unread,
    /// It has printed something, but the box has stayed empty.
    Unseen,
}

impl Draft {
    pub fn exists(&self) -> bool {
        self.touched.is_some()
    }

    /// Gives the line, if this press sends one.
    pub fn press(&mut self, press: Press, look: &Look, now: Instant) -> Option<String> {
        let has_box = look.input.is_some();
        match press {
            Press::PasteStart | Press::PasteEnd => self.pasting = press == Press::PasteStart,
            Press::Char('\r' | '\n') if !self.pasting => return self.enter(look, now),
            Press::Char(key @ (BACKSPACE | CTRL_H | CTRL_W | CTRL_U | CTRL_C)) => {
                let kept = match key {
                    BACKSPACE | CTRL_H => self.line.floor_char_boundary(self.line.len().saturating_sub(1)),
                    CTRL_W => self.line.trim_end().rfind(' ').map_or(0, |space| space + 1),
                    _ => 0,
                };
                self.line.truncate(kept);
                if !has_box && kept == 0 {
                    self.touched = None;
                }
            }
            Press::Char(c) if self.pasting || !c.is_control() => {
                if self.line.len() < MAX_MESSAGE_BYTES {
                    self.line.push(if c == '\r' { '\n' } else { c });
                }
                self.touched = Some(now);
                self.echo = Echo::Unread;
            }
            // If the program has no earlier line to bring back, it may print nothing at all.
            Press::Up => {
                self.touched = Some(now);
                self.echo = Echo::Unseen;
            }
            Press::Char(_) | Press::Other if has_box => self.touched = self.touched.or(Some(now)),
            Press::Char(_) | Press::Other => {}
        }
        None
    }

    /// The person has pressed Enter. Gives the line that this sends, if there is one.
    fn enter(&mut self, look: &Look, now: Instant) -> Option<String> {
        let typed = std::mem::take(&mut self.line);
        let had_draft = self.exists();
        self.echo = Echo::Settled;
        // In an input box, Enter may pick a completion or start another line, so the draft lasts until it is empty.
        self.touched = if look.input.is_some() { Some(now) } else { None };
        if !had_draft {
            return None;
        }
        match &look.input {
            Some(shown) if !typed.starts_with(shown.as_str()) => Some(shown.clone()),
            Some(_) if typed.is_empty() => None,
            _ => Some(typed),
        }
    }

    /// The program has printed something.
    pub fn output(&mut self, now: Instant) {
        if self.echo == Echo::Unread {
            self.echo = Echo::Unseen;
            self.touched = self.touched.and(Some(now));
        }
    }

    /// Something else has been typed, so what shows in the box next is not the person's.
    pub fn stop_awaiting_echo(&mut self) {
        self.echo = Echo::Settled;
    }

    /// An input box that stays empty shows that the draft is gone, whichever keys did that. If the person's text
    /// never showed and turns up in the box later, it is a draft again.
    pub fn check(&mut self, look: &Look, now: Instant) {
        let Some(shown) = &look.input else { return };
        let is_overdue = self.touched.is_some_and(|at| now >= at + MAX_ECHO_DELAY);
        match (self.echo, shown.is_empty()) {
            (Echo::Unseen, false) => {
                self.touched = Some(now);
                self.echo = Echo::Settled;
            }
            (Echo::Unread, true) if !self.line.is_empty() => {}
            (Echo::Unseen, true) if !self.line.is_empty() && look.busy => self.touched = Some(now),
            (echo, true) if is_overdue => *self = Self { echo, ..Self::default() },
            _ => {}
        }
    }
}

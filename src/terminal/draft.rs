//! What the person has typed and not yet sent. Nothing else may be typed while there is any.

use std::time::{Duration, Instant};

use super::look::Look;
use crate::keys::Press;
use crate::wire::MAX_MESSAGE_BYTES;

/// A key may take this long to show in the input box, once the program is idle and has printed something.
const LAG: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Draft {
    /// Going by the keys alone, which is all there is where the profile does not know the input box.
    line: String,
    /// When the person last pressed something that may have put text into the box.
    touched: Option<Instant>,
    pasting: bool,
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

    pub fn is_pasting(&self) -> bool {
        self.pasting
    }

    /// Gives the line, if this press sends one.
    pub fn press(&mut self, press: Press, look: &Look, now: Instant) -> Option<String> {
        let has_box = look.input.is_some();
        match press {
            Press::PasteStart | Press::PasteEnd => self.pasting = press == Press::PasteStart,
            Press::Char('\r' | '\n') if !self.pasting => {
                let line = std::mem::take(&mut self.line);
                self.echo = Echo::Settled;
                // In a box, Enter may have picked a completion or started another line, so the box has the last word.
                let touched = std::mem::replace(&mut self.touched, has_box.then_some(now));
                let shown = look.input.clone().filter(|shown| !shown.is_empty() && !line.starts_with(shown.as_str()));
                return touched.map(|_| shown.unwrap_or(line)).filter(|line| !has_box || !line.is_empty());
            }
            Press::Char(erase @ ('\x7f' | '\x08' | '\x17' | '\x15' | '\x03')) => {
                let kept = match erase {
                    '\x7f' | '\x08' => self.line.floor_char_boundary(self.line.len().saturating_sub(1)),
                    '\x17' => self.line.trim_end().rfind(' ').map_or(0, |space| space + 1),
                    _ => 0,
                };
                self.line.truncate(kept);
                self.touched = self.touched.filter(|_| has_box || kept > 0);
            }
            Press::Char(c) if self.pasting || !c.is_control() => {
                if self.line.len() < MAX_MESSAGE_BYTES {
                    self.line.push(if c == '\r' { '\n' } else { c });
                }
                (self.touched, self.echo) = (Some(now), Echo::Unread);
            }
            // With no history to bring back, this may print nothing at all.
            Press::Up => (self.touched, self.echo) = (Some(now), Echo::Unseen),
            Press::Char(_) | Press::Other => self.touched = self.touched.or(has_box.then_some(now)),
        }
        None
    }

    /// The program has printed something.
    pub fn output(&mut self, now: Instant) {
        if self.echo == Echo::Unread {
            (self.touched, self.echo) = (self.touched.and(Some(now)), Echo::Unseen);
        }
    }

    /// Something else has been typed, so what shows in the box next is not the person's.
    pub fn supersede(&mut self) {
        self.echo = Echo::Settled;
    }

    /// An input box that stays empty shows that the draft is gone, whichever keys did that. If it never showed and
    /// text turns up there later, it is back.
    pub fn check(&mut self, look: &Look, now: Instant) {
        let Some(shown) = &look.input else { return };
        let is_overdue = self.touched.is_some_and(|at| now >= at + LAG);
        match (self.echo, shown.is_empty()) {
            (Echo::Unseen, false) => (self.touched, self.echo) = (Some(now), Echo::Settled),
            (Echo::Unread, true) if !self.line.is_empty() => {}
            (Echo::Unseen, true) if !self.line.is_empty() && look.busy => self.touched = Some(now),
            (echo, true) if is_overdue => *self = Self { echo, ..Self::default() },
            _ => {}
        }
    }
}

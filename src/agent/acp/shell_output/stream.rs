//! One stream's text as the agent sent it, in bounded memory.

use serde::{Deserialize, Serialize};

use super::echo;
use crate::base::text::tail;

/// Only the newest this many bytes of a stream are kept.
pub const STREAM_BYTES: usize = 256 * 1024;

/// A little more is collected, so that the words which an agent appends do not push any output out.
const KEPT_BYTES: usize = STREAM_BYTES + 1024;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stream {
    text: String,
    /// The echo is gone or was never there, so what looks like one now is output.
    past_echo: bool,
    cut: bool,
}

impl Stream {
    pub fn new(text: &str, command: &str) -> Self {
        let mut stream = Self::default();
        stream.append(text, command);
        stream
    }

    pub fn without_echo(text: &str) -> Self {
        Self { text: tail(text, KEPT_BYTES).into(), past_echo: true, cut: text.len() > KEPT_BYTES }
    }

    pub fn append(&mut self, delta: &str, command: &str) {
        self.text.push_str(delta);
        // The echo is removed first, since it could not be recognised after a cut.
        if self.text.len() > KEPT_BYTES {
            let was_cut = self.cut;
            *self = Self::without_echo(self.text(command));
            self.cut |= was_cut;
        }
    }

    /// Replaces the text with another report of the same output. The old text tells whether a `$ COMMAND` in the new
    /// one is an echo or is output.
    pub fn restate(&mut self, text: &str, command: &str) {
        let has_echo = echo::count(text, command) > echo::count(self.text(command), command);
        let could_grow_one = echo::is_partial(text, command);
        *self = if has_echo || could_grow_one { Self::new(text, command) } else { Self::without_echo(text) };
    }

    pub fn text(&self, command: &str) -> &str {
        if self.past_echo { &self.text } else { echo::strip(&self.text, command).unwrap_or(&self.text) }
    }

    pub fn may_be_a_partial_echo(&self, command: &str) -> bool {
        !self.past_echo && echo::is_partial(&self.text, command)
    }

    pub fn is_repeated_in(&self, text: &str) -> bool {
        if self.text.is_empty() {
            return false;
        }
        if self.cut { text.contains(&self.text) } else { text.starts_with(&self.text) }
    }

    /// `cleaned` is a part of this stream's text. Returns as much of its end as is kept, and whether any output is
    /// missing from that.
    pub fn newest(&self, cleaned: &str) -> (String, bool) {
        (tail(cleaned, STREAM_BYTES).into(), self.cut || cleaned.len() > STREAM_BYTES)
    }
}

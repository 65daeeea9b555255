//! Words that come in one turn with the message id of an earlier one.
//!
//! They are late, or the agent uses its ids again, and nothing tells which. If the turn has a message with a new id,
//! they are late. If not, they are all the reply there is, but they put the turn in doubt.

use serde::{Deserialize, Serialize};

use super::Connection;
use super::replay::Part;
use crate::session::protocol::{Exchange, Piece, Report};
use crate::text;
use crate::wire::Entry;

/// Past this many messages, the oldest id passes for new.
const MAX_IDS: usize = 16;

/// Words are not held past this size.
const MAX_HELD_BYTES: usize = 64 << 10;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ids {
    /// Those first seen before the latest prompt, and since.
    earlier: Vec<String>,
    fresh: Vec<String>,
    /// Words that are held until the turn shows whose they are, and the id of the last of them.
    doubtful: String,
    previous_id: Option<String>,
    /// The agent's latest reply had an earlier id, so the next is streamed rather than held. It is doubted no less.
    repeats_ids: bool,
    /// The id of the latest words that came during a turn.
    spoken_in_turn: Option<String>,
}

impl Ids {
    pub fn begin_turn(&mut self) {
        self.earlier.append(&mut self.fresh);
        self.earlier.drain(..self.earlier.len().saturating_sub(MAX_IDS));
    }

    /// Remembers an id, and says whether it is from before the latest prompt.
    pub fn note(&mut self, id: &str) -> bool {
        let is_earlier = self.earlier.iter().chain(&self.previous_id).any(|known| known == id);
        if !is_earlier && !self.fresh.iter().any(|known| known == id) {
            self.fresh.push(id.into());
            self.fresh.drain(..self.fresh.len().saturating_sub(MAX_IDS));
        }
        is_earlier
    }

    fn hold(&mut self, text: &str, id: Option<&str>) {
        if self.previous_id.as_deref() != id && !self.doubtful.is_empty() && !self.doubtful.ends_with('\n') {
            self.doubtful.push('\n');
        }
        self.doubtful += text;
        self.previous_id = id.map(String::from);
    }
}

impl Connection {
    pub(super) fn reply(&mut self, text: String, id: Option<&str>, turn: Option<u64>, out: &mut Exchange) {
        if text.is_empty() {
            return;
        }
        let is_last_turns = id.is_some_and(|id| self.stream.ids.spoken_in_turn.as_deref() == Some(id));
        let is_earlier = id.is_some_and(|id| self.stream.ids.note(id));
        if self.stream.replaying {
            return self.replayed(Part::Reply, out);
        }
        if let Some(flight) = self.prompt.as_mut().filter(|_| turn.is_some()) {
            flight.has_uncounted_words = true;
            flight.last_words += &text;
            if flight.last_words.len() > 4096 {
                flight.last_words = text::tail(&flight.last_words, 2048).into();
            }
            let ids = &mut self.stream.ids;
            if ids.spoken_in_turn.as_deref() != id {
                ids.spoken_in_turn = id.map(String::from);
            }
            if is_earlier {
                ids.hold(&text, id);
                let is_due = ids.repeats_ids || ids.doubtful.len() > MAX_HELD_BYTES;
                return if is_due { self.release_held(true, out) } else { out.report(Report::Active) };
            }
            if id.is_some() {
                (flight.has_new_id, ids.repeats_ids) = (true, false);
            }
            self.release_held(false, out);
        }
        // More of a message that began in the last turn is late, and no new work.
        self.wake.has_stirred |= turn.is_none() && !is_last_turns;
        self.stream.speak_reply(text, id, turn, out);
    }

    pub(super) fn release_held(&mut self, may_be_the_reply: bool, out: &mut Exchange) {
        let (id, text) = (self.stream.ids.previous_id.take(), std::mem::take(&mut self.stream.ids.doubtful));
        if text.is_empty() {
            return;
        }
        match self.prompt.as_mut().filter(|flight| may_be_the_reply && !flight.has_new_id) {
            Some(flight) => {
                (flight.doubted, self.stream.ids.repeats_ids) = (true, true);
                self.stream.speak_reply(text, id.as_deref(), self.turn(), out);
            }
            // Apart from the stream, so that they break no line of the turn's own.
            None => out.report(Report::Record(Piece::whole(None, Entry::Reply { text }))),
        }
    }
}

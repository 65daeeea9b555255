//! Words that come in one turn with the message id of an earlier one.
//!
//! Either the words are late, or the agent reuses its ids, and nothing in the frame tells which. So they are held. If
//! the turn also has a message with a new id, they were late. If not, they become the reply, and the turn is in doubt.

use super::{Ids, Origin, Part};
use crate::agent::acp::Connection;
use crate::api::wire::Entry;
use crate::base::text;
use crate::core::session::protocol::{Exchange, Piece, Report};

/// Only this many ids are remembered. An older one is taken to be new.
const MAX_IDS: usize = 16;

/// Words are not held past this size.
const MAX_HELD_BYTES: usize = 64 << 10;

impl Ids {
    pub fn begin_turn(&mut self) {
        self.earlier.append(&mut self.fresh);
        self.earlier.drain(..self.earlier.len().saturating_sub(MAX_IDS));
    }

    /// Remembers an id, and says whether it is from before the latest prompt.
    pub fn note(&mut self, id: &str) -> bool {
        let is_earlier = self.earlier.iter().chain(&self.held_id).any(|known| known == id);
        if !is_earlier && !self.fresh.iter().any(|known| known == id) {
            self.fresh.push(id.into());
            self.fresh.drain(..self.fresh.len().saturating_sub(MAX_IDS));
        }
        is_earlier
    }

    fn hold(&mut self, text: &str, id: Option<&str>) {
        if self.held_id.as_deref() != id && !self.held.is_empty() && !self.held.ends_with('\n') {
            self.held.push('\n');
        }
        self.held += text;
        self.held_id = id.map(String::from);
    }
}

impl Connection {
    pub fn reply(&mut self, text: String, origin @ Origin { id, turn }: Origin, out: &mut Exchange) {
        if text.is_empty() {
            return;
        }
        let continues_last_turn = id.is_some() && self.stream.ids.spoken_in_turn.as_deref() == id;
        let is_earlier = id.is_some_and(|id| self.stream.ids.note(id));
        if self.stream.replaying {
            return self.replayed(Part::Reply, out);
        }
        if turn.is_some()
            && let Some(flight) = &mut self.prompt
        {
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
                if ids.repeats_ids || ids.held.len() > MAX_HELD_BYTES {
                    self.release_held(true, out);
                } else {
                    out.report(Report::Active);
                }
                return;
            }
            if id.is_some() {
                flight.has_new_id = true;
                ids.repeats_ids = false;
            }
            self.release_held(false, out);
        }
        // The rest of a message that began in the last turn is only late. It is not new work.
        self.wake.has_unreported_work |= turn.is_none() && !continues_last_turn;
        self.stream.record_reply(text, origin, out);
    }

    /// Records the held words: as the turn's reply if they may be that and it has no other, or else outside any turn.
    pub fn release_held(&mut self, may_be_the_reply: bool, out: &mut Exchange) {
        let id = self.stream.ids.held_id.take();
        let text = std::mem::take(&mut self.stream.ids.held);
        if text.is_empty() {
            return;
        }
        match &mut self.prompt {
            Some(flight) if may_be_the_reply && !flight.has_new_id => {
                flight.doubted = true;
                self.stream.ids.repeats_ids = true;
                self.stream.record_reply(text, Origin { id: id.as_deref(), turn: self.turn() }, out);
            }
            // They get a record of their own, so that they do not break into a line of the turn's reply.
            _ => out.report(Report::Record(Piece::whole(None, Entry::Reply { text }))),
        }
    }
}

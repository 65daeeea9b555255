//! Chunks of text: whose they are, and which message each continues.

use serde_json::Value;

use super::{MessageStart, OpenMessage, Origin, Stream};
use crate::agent::acp::Connection;
use crate::api::wire::Entry;
use crate::base::text;
use crate::config::Meaning;
use crate::core::reply::thinking::Split;
use crate::core::session::protocol::{Exchange, Piece, Report};

const MAX_NOTICE_BYTES: usize = 64 << 10;

impl Origin<'_> {
    /// Whether the chunk belongs to the open message that has this id and turn. A chunk with no id continues any.
    fn continues(self, id: &Option<String>, turn: Option<u64>) -> bool {
        self.turn == turn && (self.id.is_none() || self.id == id.as_deref())
    }
}

impl Connection {
    /// Takes an `agent_message_chunk`, which agents also use for words that are not their own.
    pub fn message_chunk(&mut self, text: String, origin: Origin, params: &Value, out: &mut Exchange) {
        let not_its_own = [Meaning::Notice, Meaning::Subagent, Meaning::ModeChanged];
        match self.signs().first_meaning(&not_its_own, "session/update", params, &text) {
            None => self.reply(text, origin, out),
            Some(_) if text.is_empty() || self.stream.replaying => {}
            Some(Meaning::Subagent) => self.stream.record_chunk(Entry::Subagent { text }, origin, out),
            Some(Meaning::ModeChanged) => {
                self.notice(&text, origin.turn, out);
                self.note_current("mode", text::head(text.split_whitespace().last().unwrap_or_default(), 256));
                self.options_changed(out);
            }
            Some(_) => self.notice(&text, origin.turn, out),
        }
    }

    pub fn notice(&mut self, words: &str, turn: Option<u64>, out: &mut Exchange) {
        if turn.is_some()
            && let Some(flight) = &mut self.prompt
        {
            flight.last_notice = text::head(words, 2048).into();
        }
        let text = text::clip(words.trim(), MAX_NOTICE_BYTES).into();
        out.report(Report::Record(Piece::whole(turn, Entry::Notice { text })));
    }
}

impl Stream {
    /// Records the agent's own words. A `<think>` block at the start of a message is recorded as a thought.
    pub fn record_reply(&mut self, text: String, origin: Origin, out: &mut Exchange) {
        if self.reply.as_ref().is_some_and(|open| origin.continues(&open.id, open.turn)) {
            return self.record_chunk(Entry::Reply { text }, origin, out);
        }
        if self.message_start.as_ref().is_some_and(|start| !origin.continues(&start.id, start.turn)) {
            self.end_message_start(out);
        }
        self.reply = None;
        let new = || MessageStart { id: origin.id.map(String::from), turn: origin.turn, splitter: Default::default() };
        let mut start = self.message_start.take().unwrap_or_else(new);
        let split = start.splitter.push(&text);
        let is_past_start = !split.reply.is_empty();
        self.record_split(split, Origin { id: start.id.as_deref(), ..origin }, out);
        if !is_past_start {
            self.message_start = Some(start);
        }
    }

    /// Records whatever was held back as the possible start of a tag.
    pub fn end_message_start(&mut self, out: &mut Exchange) {
        if let Some(MessageStart { id, turn, splitter }) = self.message_start.take() {
            self.record_split(splitter.finish(), Origin { id: id.as_deref(), turn }, out);
        }
    }

    /// The next words start a new message, whatever their id.
    pub fn end_message(&mut self, out: &mut Exchange) {
        self.end_message_start(out);
        self.reply = None;
        self.thought = None;
        self.subagent = None;
    }

    fn record_split(&mut self, Split { thought, reply }: Split, origin: Origin, out: &mut Exchange) {
        if !thought.is_empty() {
            self.record_chunk(Entry::Thought { text: thought }, origin, out);
        }
        if !reply.is_empty() {
            self.record_chunk(Entry::Reply { text: reply }, origin, out);
        }
    }

    /// Records a chunk of a reply, a thought or a subagent's words. Each kind has its own open message, so that a
    /// chunk of one breaks no line of another.
    pub fn record_chunk(&mut self, entry: Entry, origin @ Origin { id, turn }: Origin, out: &mut Exchange) {
        let new_strand = self.strands.wrapping_add(1);
        let open = match entry {
            Entry::Reply { .. } => {
                self.thought = None;
                &mut self.reply
            }
            Entry::Subagent { .. } => &mut self.subagent,
            _ => &mut self.thought,
        };
        let (strand, continues) = match open {
            Some(message) if origin.continues(&message.id, message.turn) => (message.strand, true),
            _ => {
                *open = Some(OpenMessage { strand: new_strand, id: id.map(String::from), turn });
                self.strands = new_strand;
                (new_strand, false)
            }
        };
        out.report(Report::Record(Piece { turn, strand: Some(strand), continues, entry }));
    }
}

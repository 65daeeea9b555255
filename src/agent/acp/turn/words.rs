//! Chunks of text: whose they are, and which message each continues.

use serde_json::Value;

use super::{MessageStart, OpenMessage, Stream};
use crate::agent::acp::Connection;
use crate::api::wire::Entry;
use crate::base::text;
use crate::config::Meaning;
use crate::core::reply::thinking::{Split, ThinkingSplitter};
use crate::core::session::protocol::{Exchange, Piece, Report};

const MAX_NOTICE_BYTES: usize = 64 << 10;

/// A chunk with no id continues whatever message is open.
fn is_same_message(open_id: Option<&str>, open_turn: Option<u64>, id: Option<&str>, turn: Option<u64>) -> bool {
    open_turn == turn && (id.is_none() || open_id == id)
}

impl OpenMessage {
    fn is_continued_by(&self, id: Option<&str>, turn: Option<u64>) -> bool {
        is_same_message(self.id.as_deref(), self.turn, id, turn)
    }
}

impl MessageStart {
    fn is_continued_by(&self, id: Option<&str>, turn: Option<u64>) -> bool {
        is_same_message(self.id.as_deref(), self.turn, id, turn)
    }
}

impl Connection {
    /// Takes an `agent_message_chunk`, which agents also use for words that are not their own.
    pub fn message_chunk(
        &mut self,
        text: String,
        id: Option<&str>,
        turn: Option<u64>,
        params: &Value,
        out: &mut Exchange,
    ) {
        let not_its_own = [Meaning::Notice, Meaning::Subagent, Meaning::ModeChanged];
        match self.signs().first_meaning(&not_its_own, "session/update", params, &text) {
            None => self.reply(text, id, turn, out),
            Some(_) if text.is_empty() || self.stream.replaying => {}
            Some(Meaning::Subagent) => self.stream.record_chunk(Entry::Subagent { text }, id, turn, out),
            Some(Meaning::ModeChanged) => {
                self.notice(&text, turn, out);
                self.note_current("mode", text::head(text.split_whitespace().last().unwrap_or_default(), 256));
                self.options_changed(out);
            }
            Some(_) => self.notice(&text, turn, out),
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
    pub fn record_reply(&mut self, text: String, id: Option<&str>, turn: Option<u64>, out: &mut Exchange) {
        if self.reply.as_ref().is_some_and(|open| open.is_continued_by(id, turn)) {
            self.record_chunk(Entry::Reply { text }, id, turn, out);
            return;
        }
        if self.message_start.as_ref().is_some_and(|start| !start.is_continued_by(id, turn)) {
            self.end_message_start(out);
        }
        self.reply = None;
        let new = || MessageStart { id: id.map(String::from), turn, splitter: ThinkingSplitter::default() };
        let mut start = self.message_start.take().unwrap_or_else(new);
        let split = start.splitter.push(&text);
        let is_past_start = !split.reply.is_empty();
        self.record_split(split, start.id.as_deref(), turn, out);
        if !is_past_start {
            self.message_start = Some(start);
        }
    }

    /// Records whatever was held back as the possible start of a tag.
    pub fn end_message_start(&mut self, out: &mut Exchange) {
        if let Some(MessageStart { id, turn, splitter }) = self.message_start.take() {
            self.record_split(splitter.finish(), id.as_deref(), turn, out);
        }
    }

    /// The next words start a new message, whatever their id.
    pub fn end_message(&mut self, out: &mut Exchange) {
        self.end_message_start(out);
        self.reply = None;
        self.thought = None;
        self.subagent = None;
    }

    fn record_split(
        &mut self,
        Split { thought, reply }: Split,
        id: Option<&str>,
        turn: Option<u64>,
        out: &mut Exchange,
    ) {
        if !thought.is_empty() {
            self.record_chunk(Entry::Thought { text: thought }, id, turn, out);
        }
        if !reply.is_empty() {
            self.record_chunk(Entry::Reply { text: reply }, id, turn, out);
        }
    }

    /// Records a chunk of a reply, a thought or a subagent's words. Each kind has its own open message, so that a
    /// chunk of one breaks no line of another.
    pub fn record_chunk(&mut self, entry: Entry, id: Option<&str>, turn: Option<u64>, out: &mut Exchange) {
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
            Some(message) if message.is_continued_by(id, turn) => (message.strand, true),
            _ => {
                *open = Some(OpenMessage { strand: new_strand, id: id.map(String::from), turn });
                self.strands = new_strand;
                (new_strand, false)
            }
        };
        out.report(Report::Record(Piece { turn, strand: Some(strand), continues, entry }));
    }
}

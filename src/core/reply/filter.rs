//! Keeping a turn's sentinels out of the reply that people see.

use super::Nonce;
use super::fences::Fences;
use super::sentinel::{self, Parsed};

/// Passes a reply through as it arrives. Only what could be a sentinel is held back.
#[derive(Default)]
pub struct ReplyFilter {
    nonce: Option<Nonce>,
    fences: Fences,
    line: String,
    /// How many bytes of `line` have been passed on.
    passed: usize,
    /// The whole lines of a sentinel that is still unfinished.
    held_lines: String,
}

impl ReplyFilter {
    pub fn new(nonce: Option<Nonce>) -> Self {
        Self { nonce, ..Self::default() }
    }

    /// A whole reply, less its sentinels.
    pub fn apply(nonce: Option<Nonce>, reply: &str) -> String {
        let mut filter = Self::new(nonce);
        let mut kept = filter.push(reply) + &filter.finish();
        kept.truncate(kept.trim_end().len());
        kept
    }

    pub fn push(&mut self, text: &str) -> String {
        let mut kept = String::new();
        for piece in text.split_inclusive('\n') {
            self.line.push_str(piece);
            if piece.ends_with('\n') {
                kept += &self.end_line();
            } else if self.held_lines.is_empty() && (self.passed > 0 || !sentinel::may_start(&self.line)) {
                kept += &self.line[self.passed..];
                self.passed = self.line.len();
            }
        }
        kept
    }

    /// The reply has ended. Gives what is left to pass on.
    pub fn finish(&mut self) -> String {
        self.end_line() + &std::mem::take(&mut self.held_lines)
    }

    fn end_line(&mut self) -> String {
        let line = std::mem::take(&mut self.line);
        let passed = std::mem::take(&mut self.passed);
        let is_fenced = self.fences.hides(&line);
        let lines = std::mem::take(&mut self.held_lines) + &line[passed..];
        let Some(nonce) = self.nonce else { return lines };
        if is_fenced || passed > 0 {
            return lines;
        }
        match sentinel::parse(&lines, nonce) {
            Parsed::Sentinel(_, after) => after.into(),
            Parsed::Unfinished if lines.lines().count() < sentinel::MAX_LINES => {
                self.held_lines = lines;
                String::new()
            }
            Parsed::Unfinished | Parsed::Other => lines,
        }
    }
}

/// Hides the reply's sentinel, since the result's line says the same in words. A transcript does not hold the turn's
/// nonce, so the value after the last `"nonce"` in the reply is used instead.
pub fn hide_sentinels(reply: &str, may_grow: bool) -> String {
    let nonce = reply.rsplit_once("\"nonce\"").and_then(|(_, rest)| rest.split('"').nth(1)?.parse().ok());
    if may_grow { ReplyFilter::new(nonce).push(reply) } else { ReplyFilter::apply(nonce, reply) }
}

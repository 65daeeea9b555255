//! The `mc_signal` line: reading it, and keeping it out of the reply that people see.

use serde::Deserialize;
use serde_json::Value;

use super::lines::{Fences, unadorned};
use super::{Nonce, Stated};
use crate::wire::{Status, Verdict};

#[derive(Deserialize)]
struct Sentinel {
    mc_signal: Status,
    nonce: String,
    summary: Option<String>,
}

/// Looks like a sentinel, whether or not it would count.
pub fn is_shaped(line: &str) -> bool {
    line.trim_start().starts_with('{') && line.contains("\"mc_signal\"")
}

/// The outcome that this line states for the turn with this nonce, and whatever follows it on the line.
pub fn parse(line: &str, nonce: Nonce) -> Option<(Stated, &str)> {
    let line = unadorned(line).filter(|line| is_shaped(line))?;
    let mut values = serde_json::Deserializer::from_str(line).into_iter::<Sentinel>();
    let sentinel = values.next()?.ok()?;
    if sentinel.nonce.parse() != Ok(nonce) || !sentinel.mc_signal.can_be_stated() {
        return None;
    }
    let stated = Stated { status: sentinel.mc_signal, summary: sentinel.summary, verdict: None };
    Some((stated, line[values.byte_offset()..].trim_start()))
}

/// A sentinel of this turn whose status or verdict is none that is known.
pub struct Garbled;

/// The verdict in a sentinel of this turn. It is read apart from the rest, so that no other field can cost a BLOCK.
pub fn verdict(line: &str, nonce: Nonce) -> Option<Result<Option<Verdict>, Garbled>> {
    let shaped = unadorned(line).filter(|line| is_shaped(line))?;
    let fields = serde_json::Deserializer::from_str(shaped).into_iter::<Value>().next()?.ok()?;
    fields["nonce"].as_str().filter(|said| said.parse() == Ok(nonce))?;
    let said = fields["verdict"].as_str().map(|word| word.trim().to_ascii_uppercase());
    Some(match said.as_deref() {
        Some(word) if word.starts_with("BLOCK") => Ok(Some(Verdict::Block)),
        // The footer's own example, echoed.
        _ if fields["mc_signal"] == "STATUS" => Ok(None),
        _ if parse(line, nonce).is_none() => Err(Garbled),
        Some("SHIP") => Ok(Some(Verdict::Ship)),
        Some("") => Ok(None),
        None if fields["verdict"].is_null() => Ok(None),
        _ => Err(Garbled),
    })
}

/// Passes a reply through as it arrives, less this turn's sentinels. Only a line that could be one is held back.
pub struct ReplyFilter {
    nonce: Option<Nonce>,
    fences: Fences,
    line: String,
    /// How much of `line` has been passed on.
    passed: usize,
}

impl ReplyFilter {
    pub fn new(nonce: Option<Nonce>) -> Self {
        Self { nonce, fences: Fences::default(), line: String::new(), passed: 0 }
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
                kept += &self.finish();
            } else if self.passed > 0 || self.line.trim_start().starts_with(|c| c != '{') {
                kept += &self.line[self.passed..];
                self.passed = self.line.len();
            }
        }
        kept
    }

    /// Ends the current line, and gives what is left to pass on of it.
    pub fn finish(&mut self) -> String {
        let line = std::mem::take(&mut self.line);
        let passed = std::mem::take(&mut self.passed);
        let hidden = self.fences.hides(&line);
        match self.nonce.filter(|_| !hidden).and_then(|nonce| parse(&line, nonce)) {
            Some((_, "")) => String::new(),
            Some((_, after)) => format!("{after}\n"),
            None => line[passed..].into(),
        }
    }
}

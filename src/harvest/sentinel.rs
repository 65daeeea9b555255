//! The `mc_signal` line: reading it, and keeping it out of the reply that people see.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::lines::{Fences, unadorned};
use super::{Nonce, Stated};
use crate::wire::{Status, Verdict};

/// A sentinel of this turn. Its verdict is read apart from the rest, so that no other field can cost a BLOCK.
pub struct Sentinel<'a> {
    /// `None` unless the whole of it is well formed.
    pub stated: Option<Stated>,
    pub verdict: Result<Option<Verdict>, Garbled>,
    /// Whatever follows it on the line.
    pub after: &'a str,
}

/// The status or the verdict is none that is known.
pub struct Garbled;

#[derive(Deserialize)]
struct WellFormed {
    mc_signal: Status,
    summary: Option<String>,
    /// Named so that a sentinel which has one of them twice is refused.
    #[serde(rename = "nonce")]
    _nonce: IgnoredAny,
    #[serde(rename = "verdict")]
    _verdict: Option<IgnoredAny>,
}

/// Looks like a sentinel, whether or not it would count.
pub fn is_shaped(line: &str) -> bool {
    line.trim_start().starts_with('{') && line.contains("\"mc_signal\"")
}

pub fn read(line: &str, nonce: Nonce) -> Option<Sentinel<'_>> {
    let line = unadorned(line).filter(|line| is_shaped(line))?;
    let mut values = serde_json::Deserializer::from_str(line).into_iter::<Value>();
    let fields = values.next()?.ok().filter(|fields| fields["nonce"].as_str().map(str::parse) == Some(Ok(nonce)))?;
    let (object, after) = line.split_at(values.byte_offset());
    let stated = serde_json::from_str::<WellFormed>(object)
        .ok()
        .filter(|said| said.mc_signal.can_be_stated())
        .map(|said| Stated { status: said.mc_signal, summary: said.summary, verdict: None });
    let verdict = match fields["verdict"].as_str().map(|word| word.trim().to_ascii_uppercase()).as_deref() {
        Some(word) if word.starts_with("BLOCK") => Ok(Some(Verdict::Block)),
        // The footer's own example, echoed.
        _ if fields["mc_signal"] == "STATUS" => Ok(None),
        _ if stated.is_none() => Err(Garbled),
        Some("SHIP") => Ok(Some(Verdict::Ship)),
        Some("") => Ok(None),
        None if fields["verdict"].is_null() => Ok(None),
        _ => Err(Garbled),
    };
    Some(Sentinel { stated, verdict, after: after.trim_start() })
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
        match self.nonce.filter(|_| !hidden).and_then(|nonce| read(&line, nonce)) {
            Some(Sentinel { stated: Some(_), after: "", .. }) => String::new(),
            Some(Sentinel { stated: Some(_), after, .. }) => format!("{after}\n"),
            _ => line[passed..].into(),
        }
    }
}

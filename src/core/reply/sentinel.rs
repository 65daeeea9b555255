//! The sentinel: a JSON object with `mc_signal` and the turn's nonce.

use serde::Deserialize;

use super::markdown::indent;
use super::{Nonce, Stated};
use crate::api::wire::{Status, Verdict};

/// A sentinel may be spread over this many lines.
pub const MAX_LINES: usize = 16;

/// A sentinel may stand in backticks or emphasis.
const WRAPPERS: [char; 2] = ['`', '*'];

const KEYS: [&str; 4] = ["\"mc_signal\"", "\"nonce\"", "\"summary\"", "\"verdict\""];

#[derive(Deserialize)]
struct Fields {
    mc_signal: String,
    nonce: String,
    summary: Option<String>,
    verdict: Option<String>,
}

pub enum Parsed<'a> {
    /// A well-formed sentinel of this turn, and the text after it.
    Sentinel(Stated, &'a str),
    /// The text ends in the middle of what may yet be one.
    Unfinished,
    Other,
}

/// Reads a sentinel at the start of `text`, which starts a line.
pub fn parse(text: &str, nonce: Nonce) -> Parsed<'_> {
    let start = text.trim_start_matches(' ');
    let object = start.trim_start_matches(WRAPPERS);
    if indent(text) >= 4 || !object.starts_with('{') {
        return Parsed::Other;
    }
    let length = object.split_inclusive('\n').take(MAX_LINES).map(str::len).sum();
    let mut values = serde_json::Deserializer::from_str(&object[..length]).into_iter::<Fields>();
    let fields = match values.next() {
        Some(Ok(fields)) if fields.nonce.parse() == Ok(nonce) => fields,
        Some(Err(error)) if error.is_eof() && starts_with_a_known_key(object) => return Parsed::Unfinished,
        _ => return Parsed::Other,
    };
    let after = object[values.byte_offset()..].trim_start_matches(WRAPPERS).trim_start_matches([' ', '\t', '\r']);
    let is_wrapped = object.len() < start.len();
    // In backticks at the start of a sentence, it is only being talked about.
    if is_wrapped && !after.is_empty() && !after.starts_with('\n') {
        return Parsed::Other;
    }
    let Some(stated) = fields.into_stated() else { return Parsed::Other };
    // A success with no verdict is also only talked about if a sentence goes on after it. Words that follow a verdict
    // are left for `verdict.rs` to judge.
    let sentence_goes_on = after.starts_with(|c: char| c.is_lowercase() || c == ',');
    if sentence_goes_on && stated.status.is_success() && stated.verdict.is_none() {
        return Parsed::Other;
    }
    Parsed::Sentinel(stated, after.strip_prefix('\n').unwrap_or(after))
}

fn starts_with_a_known_key(object: &str) -> bool {
    let members = object[1..].trim_start();
    members.is_empty() || KEYS.iter().any(|key| members.starts_with(key))
}

impl Fields {
    fn into_stated(self) -> Option<Stated> {
        let status = self.mc_signal.parse::<Status>().ok().filter(|status| status.can_be_stated())?;
        let verdict = match self.verdict.as_deref().map(str::trim) {
            None | Some("") => None,
            Some(word) => Some(word.parse::<Verdict>().ok()?),
        };
        Some(Stated { status, summary: self.summary, verdict })
    }
}

/// Whether the start of a line could still turn out to be the start of a sentinel.
pub fn may_start(partial_line: &str) -> bool {
    let object = partial_line.trim_start_matches(' ').trim_start_matches(WRAPPERS);
    object.is_empty() || object.starts_with('{')
}

/// Whether a line looks like a sentinel, whether or not it would count.
pub fn is_shaped(line: &str) -> bool {
    may_start(line.trim_start()) && line.contains("\"mc_signal\"")
}

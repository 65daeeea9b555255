//! The sentinel: a JSON object with `mc_signal` and the turn's nonce.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::markdown::indent;
use super::{Nonce, Stated};
use crate::wire::{Status, Verdict};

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
    match fields.into_stated() {
        Some(stated) => Parsed::Sentinel(stated, after.strip_prefix('\n').unwrap_or(after)),
        None => Parsed::Other,
    }
}

fn starts_with_a_known_key(object: &str) -> bool {
    let members = object[1..].trim_start();
    members.is_empty() || KEYS.iter().any(|key| members.starts_with(key))
}

impl Fields {
    fn into_stated(self) -> Option<Stated> {
        let status = self.mc_signal.parse().ok().filter(|status: &Status| status.can_be_stated())?;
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

/// What can be made out of a sentinel that does not count, because it is garbled, fenced, quoted or in a sentence.
/// Such a sentinel completes nothing, but it can still speak against a success.
#[derive(Clone, Default)]
pub struct Remnant {
    has_nonce: bool,
    /// In lower case, and without the placeholder of the footer's own example.
    statuses: Vec<String>,
    pub has_block: bool,
    /// It has a verdict that is neither SHIP nor BLOCK.
    pub has_unknown_verdict: bool,
}

impl Remnant {
    /// Takes in the next line of the paragraph. Once the nonce has shown, it gives the fields that were seen so far.
    pub fn add_line(&mut self, line: &str, nonce: &str) -> Option<Self> {
        static FIELD: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?i-u)(signal|status|verdict)[\\"'`*]*[ :=]+[\\"'`*]*([a-z]+)"#).expect("a test uses it")
        });
        if may_start(line.trim_start()) && line.contains('{') {
            *self = Self::default();
        }
        let has_nonce = line.contains(nonce);
        self.has_nonce |= has_nonce;
        if has_nonce || line.contains("mc_signal") || line.contains("\"verdict\"") {
            for field in FIELD.captures_iter(line) {
                self.add_field(&field[0].to_ascii_lowercase(), &field[2].to_ascii_lowercase());
            }
        }
        if !self.has_nonce {
            return None;
        }
        Some(std::mem::replace(self, Self { has_nonce: true, ..Self::default() }))
    }

    fn add_field(&mut self, field: &str, value: &str) {
        // In a sentence, any word may follow "signal" or "verdict".
        let is_a_key = field.contains([':', '=']);
        if field.starts_with("verdict") {
            self.has_block |= value.starts_with("block");
            self.has_unknown_verdict |= is_a_key && !matches!(value, "ship" | "null");
        } else if value != "status" && (is_a_key || value.parse().is_ok_and(Status::can_be_stated)) {
            self.statuses.push(value.into());
        }
    }

    pub fn has_status_besides(&self, accepted: &[Status]) -> bool {
        self.statuses.iter().any(|status| accepted.iter().all(|accepted| status != accepted.word()))
    }
}

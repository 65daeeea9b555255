//! From an agent's words to an outcome. When in doubt, this detects nothing.

pub mod footer;
mod lines;
mod sentinel;
pub mod signal;
#[cfg(test)]
mod tests;

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::wire::{Channel, Status, Verdict};
use lines::{Fences, after_list_marker, unadorned};
pub use sentinel::ReplyFilter;

/// Ties an outcome to one turn: eight hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Nonce(pub u32);

impl Display for Nonce {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:08x}", self.0)
    }
}

impl FromStr for Nonce {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let number = u32::from_str_radix(text, 16).ok().filter(|_| digits);
        number.map(Self).ok_or_else(|| format!("`{text}` is not a nonce: copy the 8 hex digits after \"turn nonce\""))
    }
}

/// An outcome as an agent states it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stated {
    pub status: Status,
    pub summary: Option<String>,
    pub verdict: Option<Verdict>,
}

/// What the three channels say of one turn.
#[derive(Debug, Default, PartialEq)]
pub struct Reading {
    /// From the first channel that has one.
    pub outcome: Option<(Channel, Stated)>,
    /// A BLOCK anywhere, else a SHIP anywhere.
    pub verdict: Option<Verdict>,
    /// Something speaks against a SHIP: `failed` or `question` in any channel, or what may be a garbled BLOCK.
    pub wavers: bool,
}

pub fn read(reply: &str, nonce: Option<Nonce>, signal: Option<Stated>) -> Reading {
    let mut verdict = signal.as_ref().and_then(|signal| signal.verdict);
    let (mut sentinel, mut prefix, mut wavers) = (None, None, false);
    let mut fences = Fences::default();
    let mut rest = reply;
    for line in reply.split_inclusive('\n') {
        rest = &rest[line.len()..];
        if fences.hides(line) {
            continue;
        }
        // `Block` is the greater verdict, and `None` the least.
        let block_in = |text: &str| parse_verdict(text.trim_start()).filter(|verdict| *verdict == Verdict::Block);
        if let Some(found) = nonce.and_then(|nonce| sentinel::read(line, nonce)) {
            wavers |= found.verdict.is_err();
            verdict = verdict.max(found.verdict.unwrap_or(None)).max(block_in(found.after));
            sentinel = found.stated.or(sentinel);
        } else if let Some((status, text)) = parse_prefix(line) {
            verdict = verdict.max(block_in(text));
            prefix = Some((status, text, rest));
        } else {
            verdict = verdict.max(parse_verdict(line));
            wavers |= hints_at_block(line);
        }
    }
    let prefix =
        prefix.map(|(status, text, rest)| Stated { status, summary: prefix_summary(text, rest), verdict: None });
    let channels = [(Channel::Signal, signal), (Channel::Sentinel, sentinel), (Channel::Prefix, prefix)];
    let outcomes: Vec<_> = channels.into_iter().filter_map(|(channel, stated)| Some((channel, stated?))).collect();
    wavers |= outcomes.iter().any(|(_, stated)| matches!(stated.status, Status::Failed | Status::Question));
    Reading { outcome: outcomes.into_iter().next(), verdict, wavers }
}

/// `- VERDICT: BLOCK` or `BLOCK: a reason`: no verdict, but too near one to ship over.
fn hints_at_block(line: &str) -> bool {
    unadorned(line).is_some_and(|line| {
        let item = after_list_marker(line);
        let word = item.trim_start_matches(EMPHASIS).strip_prefix("BLOCK");
        word.is_some_and(|after| after.trim_start_matches(EMPHASIS).starts_with(':'))
            || (item.len() < line.len() && parse_verdict(item) == Some(Verdict::Block))
    })
}

const EMPHASIS: [char; 2] = ['*', '_'];

/// `DONE: text`, `**DONE:** text`, `**DONE**: text` or `**DONE: text**`.
fn parse_prefix(line: &str) -> Option<(Status, &str)> {
    let line = unadorned(line)?;
    let word = line.trim_start_matches(EMPHASIS);
    let (status, after) = [("DONE", Status::Done), ("REVIEW", Status::Review), ("QUESTION", Status::Question)]
        .into_iter()
        .find_map(|(prefix, status)| Some((status, word.strip_prefix(prefix)?)))?;
    let opened = &line[..line.len() - word.len()];
    let text = after.trim_start_matches(EMPHASIS).strip_prefix(':')?;
    if after.starts_with(EMPHASIS) {
        return Some((status, text));
    }
    Some((status, text.strip_prefix(opened).or_else(|| text.strip_suffix(opened)).unwrap_or(text)))
}

/// The bound ignores fences, so an unclosed one cannot let later text into the summary.
fn prefix_summary(first: &str, rest: &str) -> Option<String> {
    let more: String = rest.split_inclusive('\n').take_while(|line| !sentinel::is_shaped(line)).collect();
    Some(format!("{first}\n{more}").trim().to_owned()).filter(|summary| !summary.is_empty())
}

/// SHIP must stand alone on its line. BLOCK may have its reasons after it, since missing one is the worse mistake.
fn parse_verdict(line: &str) -> Option<Verdict> {
    let line = unadorned(line)?.trim_start_matches(['#', ' ']);
    if !line.trim_start_matches(EMPHASIS).starts_with(['v', 'V', 'b', 'B']) {
        return None;
    }
    let plain = line.replace(['*', '_', '`'], "").to_ascii_uppercase();
    let plain = plain.trim_end_matches(['.', '!', ' ']);
    let Some(said) = plain.strip_prefix("VERDICT").and_then(|rest| rest.trim_start().strip_prefix(':')) else {
        return (plain == "BLOCK").then_some(Verdict::Block);
    };
    let said = said.trim_start();
    match said.strip_prefix("BLOCK") {
        Some(after) if !after.starts_with(char::is_alphanumeric) => Some(Verdict::Block),
        _ => (said == "SHIP").then_some(Verdict::Ship),
    }
}

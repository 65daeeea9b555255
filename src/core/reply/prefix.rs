//! The prefixes `DONE:`, `REVIEW:`, `QUESTION:` and `FAILED:`.

use regex::regex;

use super::markdown::{from_first_word, is_decoration};
use super::{sentinel, thinking};
use crate::api::wire::Status;

const PREFIXES: [(&str, Status); 4] =
    [("DONE", Status::Done), ("REVIEW", Status::Review), ("QUESTION", Status::Question), ("FAILED", Status::Failed)];

const EMPHASIS: [char; 2] = ['*', '_'];

/// A line that starts with a well-formed prefix.
#[derive(Clone, Copy)]
pub struct Prefix<'a> {
    pub status: Status,
    /// The rest of its line.
    pub text: &'a str,
    /// The reply after its line.
    rest: &'a str,
}

impl<'a> Prefix<'a> {
    /// Reads `DONE: text`, with any emphasis, heading or emoji around the word.
    pub fn parse(line: &'a str, rest: &'a str) -> Option<Self> {
        let line = line.trim();
        let heading = line.trim_start_matches('#');
        let line = if heading.starts_with(' ') { heading } else { line };
        let word = line.trim_start_matches(|c: char| is_decoration(c) || (!c.is_ascii() && !c.is_alphanumeric()));
        let (status, after) = PREFIXES.iter().find_map(|(name, status)| Some((*status, word.strip_prefix(name)?)))?;
        let before = &line[..line.len() - word.len()];
        // A mark such as ❌ may stand before a failure, but not before a success.
        if status.is_success() && !before.chars().all(is_decoration) {
            return None;
        }
        let mut text = after.trim_start_matches(is_decoration).strip_prefix(':')?;
        if !after.starts_with(EMPHASIS) {
            let emphasis: String = before.matches(EMPHASIS).rev().collect();
            text = text.strip_prefix(&emphasis).or(text.strip_suffix(&emphasis)).unwrap_or(text);
        }
        let is_empty_claim = match status {
            Status::Failed => is_tally(text),
            Status::Done => is_denial(text),
            _ => false,
        };
        if is_empty_claim { None } else { Some(Self { status, text, rest }) }
    }

    /// The summary runs from `text` to the end of the reply, or to a sentinel or a `<think>` block. That bound ignores
    /// fences, so an unclosed one cannot let later text into the summary.
    pub fn summary(self) -> Option<String> {
        let is_bound =
            |line: &str| sentinel::is_shaped(line) || thinking::TAGS.iter().any(|(tag, _)| line.starts_with(tag));
        let more: String = self.rest.split_inclusive('\n').take_while(|line| !is_bound(line)).collect();
        let summary = format!("{}\n{more}", self.text).trim().to_owned();
        if summary.is_empty() { None } else { Some(summary) }
    }
}

/// Matches a count such as `3`, `0 tests`, `2 of 40` or `none so far`, which other counts may follow.
pub fn is_tally(value: &str) -> bool {
    let tally = regex!(
        r"(?xi-u)
            ^ (?: \d+ | (?: none | nothing | n/a ) (?: \ found | \ (?: at | for | so ) (?: \ \w+ ){1,2} )? )
            (?: \ ? (?: / | of | out\ of ) \ ?\d+ )? (?: \ tests? )?
            [\ *]* (?: $ | [,;|(] | \w+:\ ?\d )"
    );
    tally.is_match(from_first_word(value).trim_end_matches(|c: char| !c.is_alphanumeric()))
}

/// Whether the text after `DONE:` opens by saying no, as `not yet` and `No, the tests fail` do.
/// `No changes were needed` does not, since its first word is part of a sentence.
pub fn is_denial(value: &str) -> bool {
    let denial = regex!(
        r"(?xi)
            ^ (?: (?: not | nothing )\ yet (?-u:\b)
                | (?: no | false | none | nothing ) [*_]* (?: $ | [,.;!]\  | \ ?[–—] | \ -\  ) )"
    );
    denial.is_match(value.trim_matches(|c: char| !c.is_alphanumeric()))
}

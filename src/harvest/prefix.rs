//! The prefixes `DONE:`, `REVIEW:`, `QUESTION:` and `FAILED:`, and the labels that contradict a success.

use std::sync::LazyLock;

use regex::Regex;

use super::markdown::{from_first_word, is_decoration};
use super::{sentinel, thinking};
use crate::wire::Status;

const PREFIXES: [(&str, Status); 4] =
    [("DONE", Status::Done), ("REVIEW", Status::Review), ("QUESTION", Status::Question), ("FAILED", Status::Failed)];

const EMPHASIS: [char; 2] = ['*', '_'];

/// A line that starts with a well-formed prefix.
pub struct Prefix<'a> {
    pub status: Status,
    /// The rest of its line.
    pub text: &'a str,
}

impl<'a> Prefix<'a> {
    /// Reads `DONE: text`, with any emphasis, heading or emoji around the word.
    pub fn parse(line: &'a str) -> Option<Self> {
        let line = line.trim();
        let heading = line.trim_start_matches('#');
        let line = if heading.starts_with(' ') { heading } else { line };
        let word = line.trim_start_matches(|c: char| is_decoration(c) || (!c.is_ascii() && !c.is_alphanumeric()));
        let (status, after) = PREFIXES.iter().find_map(|(name, status)| Some((*status, word.strip_prefix(name)?)))?;
        let before = &line[..line.len() - word.len()];
        // A cross may stand before a failure, but not before a success.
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
        if is_empty_claim { None } else { Some(Self { status, text }) }
    }
}

/// A prefix's summary runs from its `text` to the end of the reply, or to a sentinel or a `<think>` block. That bound
/// ignores fences, so an unclosed one cannot let later text into the summary.
pub fn summary(text: &str, rest_of_reply: &str) -> Option<String> {
    let is_bound =
        |line: &str| sentinel::is_shaped(line) || thinking::TAGS.iter().any(|(tag, _)| line.starts_with(tag));
    let more: String = rest_of_reply.split_inclusive('\n').take_while(|line| !is_bound(line)).collect();
    let summary = format!("{text}\n{more}").trim().to_owned();
    if summary.is_empty() { None } else { Some(summary) }
}

/// Whether a line, or a cell of it, has a label which says that the work is not done.
pub fn contradicts_success(text: &str) -> bool {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?xi)
            ^ (?: [0-9]+[.)]\ + )?
            (?: (?: status | outcome | result | update | correction ) [^a-z0-9]+ )?
            (?: (?: still | open | partly | partially | tests? | actually,? ) \  )?
            (?: not[\ _-] (?:yet\ )? (?: done | finished | completed? ) | fail (?: ed | ing | ures? )? | questions?
              | waiting (?: \ (?:for|on) [\ -9;-~]{0,40} )? | blocked | stuck | incomplete | unfinished | pending
              | remaining | in[\ _-]progress | to[\ -]?do | partial (?:ly\ done)? | aborted | cancell?ed | (?-i:ERROR) )
            (?-u:\b)";
        Regex::new(pattern).expect("a test uses it")
    });
    text.split('|').any(|cell| {
        let cell = from_first_word(cell);
        if let Some(value) = cell.strip_prefix("DONE:") {
            return is_denial(value);
        }
        let Some(label) = LABEL.find(cell) else { return false };
        let value = from_first_word(&cell[label.end()..]);
        let gap = &cell[label.end()..cell.len() - value.len()];
        // In capitals it is a label with a dash too, or on a line of its own.
        let is_shouted = cell[..label.end()].ends_with(|c: char| c.is_ascii_uppercase());
        let is_label = gap.contains([':', '：']) || (is_shouted && (value.is_empty() || gap.contains(['-', '–', '—'])));
        let is_status = label.as_str().contains(':') && value.is_empty();
        (is_label || is_status) && !is_zero_tally(value)
    })
}

/// Matches a count such as `3`, `0 tests`, `2 of 40` or `none`, which other counts may follow.
fn is_tally(value: &str) -> bool {
    static TALLY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)^(\d+|none|nothing|n/a)( ?(/|of|out of) ?\d+)?( tests?)?[ *]*($|[,;|(]|\w+: ?\d)")
            .expect("a test uses it")
    });
    TALLY.is_match(from_first_word(value).trim_end_matches(|c: char| !c.is_alphanumeric()))
}

fn is_zero_tally(value: &str) -> bool {
    is_tally(value) && value.starts_with(['0', 'n', 'N'])
}

/// As in `DONE: not yet`.
fn is_denial(value: &str) -> bool {
    let value = value.trim_matches(|c: char| !c.is_alphanumeric());
    ["no", "false", "not yet", "nothing yet"].iter().any(|denial| value.eq_ignore_ascii_case(denial))
}

//! From rows back to lines. Programs wrap text themselves, so a row that starts with `DONE:` may be the middle of a
//! sentence, and a sentinel arrives in pieces, without the characters that were rendered as Markdown.

use std::ops::RangeInclusive;

use regex::regex;
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::api::wire::Verdict;
use crate::core::reply::{self, Occasion};

/// A row of a reply, without its bullet or indent.
pub struct Row<'a> {
    text: &'a str,
    /// The column at which it ended on the screen.
    end: usize,
    opens_message: bool,
}

impl<'a> Row<'a> {
    pub fn new(line: &'a str, indent: usize) -> Self {
        let line = line.trim_end();
        let spaces = line.len() - line.trim_start_matches(' ').len();
        Self { text: &line[spaces.min(indent)..], end: line.width(), opens_message: false }
    }

    pub fn opening(line: &str, text: &'a str) -> Self {
        Self { text: text.trim_end(), end: line.trim_end().width(), opens_message: true }
    }
}

/// `edge` runs from the narrowest width at which the program may have wrapped to the width of the screen.
pub fn unwrap(rows: &[Row], edge: RangeInclusive<usize>) -> String {
    let mut lines: Vec<String> = Vec::new();
    let mut above = None;
    for row in rows {
        match (lines.last_mut(), above.replace(row)) {
            (Some(line), Some(above)) if continues(line, above, row, &edge) => {
                let broke_in_a_word = above.end >= *edge.start() && !above.text.trim_start().contains(' ');
                if !broke_in_a_word && !breaks_a_compound(above.text) {
                    line.push(' ');
                }
                line.push_str(row.text.trim_start());
            }
            (Some(line), _) if row.opens_message && !line.is_empty() => lines.extend([String::new(), row.text.into()]),
            _ => lines.push(row.text.into()),
        }
    }
    let lines: Vec<_> = lines.into_iter().map(|line| repair(&line).unwrap_or(line)).collect();
    lines.join("\n").trim_matches('\n').into()
}

/// Whether `row` is more of `line`, which ends with the row `above`.
fn continues(line: &str, above: &Row, row: &Row, edge: &RangeInclusive<usize>) -> bool {
    let text = row.text.trim_start();
    if text.is_empty() || above.text.is_empty() || row.opens_message || is_fence(text) || is_fence(above.text) {
        return false;
    }
    if starts_sentinel(line) && !line.contains("\"}") && !line.ends_with('}') {
        return true;
    }
    let word = text.split(' ').next().unwrap_or_default();
    // A line longer than the screen was wrapped by the terminal, so this program leaves that to the terminal.
    let had_no_room = above.end + 1 + word.width() > *edge.start() && above.end.max(row.end) <= *edge.end();
    // After the end of a sentence, a sentinel or a BLOCK keeps its own line, even if the row above was full.
    let stands_alone = above.text.ends_with(['.', '!', '?', '}'])
        && (starts_sentinel(text) || reply::read(text, Occasion::default(), None).verdict == Some(Verdict::Block));
    let follows_sentinel = starts_sentinel(line) && line.ends_with('}');
    had_no_room && !stands_alone && !follows_sentinel && !starts_item(word) && !may_take_back(text)
}

/// Whether the row may take a success back. Such a row keeps its own line, since joining it could hide that.
fn may_take_back(text: &str) -> bool {
    // A row that starts in lower case is the rest of a sentence, unless it has a label.
    let may_start_line = !text.starts_with(char::is_lowercase) || text.contains(':');
    may_start_line && reply::speaks_against_success(text) && !reply::may_state_success(text)
}

pub fn is_fence(text: &str) -> bool {
    let text = text.trim_start();
    (text.starts_with("```") || text.starts_with("~~~")) && !text.contains(' ')
}

/// A list's marker, a quote's, a table's border, or the number of a line of code.
fn starts_item(word: &str) -> bool {
    let number = word.strip_suffix(['.', ')']).unwrap_or(word);
    matches!(word, "-" | "*" | "•" | ">")
        || word.starts_with(|c| matches!(c, '|' | '─'..='╿'))
        || (!number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Some programs also break after the `/` of a path, or a hyphen.
fn breaks_a_compound(text: &str) -> bool {
    text.strip_suffix(['/', '-']).is_some_and(|rest| rest.ends_with(char::is_alphanumeric))
}

/// The underscore may be missing, since a renderer of Markdown may take it for emphasis.
fn starts_sentinel(line: &str) -> bool {
    regex!(r#"^ {0,3}\{ *"(mc_?signal|nonce)" *:"#).is_match(line)
}

/// Rebuilds a sentinel that wrapping or rendering has damaged. Its summary stays as the screen shows it.
fn repair(line: &str) -> Option<String> {
    if !starts_sentinel(line) || !line.ends_with('}') {
        return None;
    }
    let field_pattern = regex!(r#""(mc_?signal|nonce|verdict)" *: *"([\w ]*)""#);
    let summary_pattern = regex!(r#""summary" *: *"(.*?)"( *, *"(mc_?signal|nonce|verdict)" *: *"[\w ]*")* *\}$"#);
    let summary = summary_pattern.captures(line).and_then(|found| found.get(1));
    let outside = summary.map_or(line.into(), |summary| [&line[..summary.start()], &line[summary.end()..]].concat());
    let field = |name: &str| {
        let found = field_pattern.captures_iter(&outside).find(|found| found[1].replace('_', "") == name)?;
        Some(found[2].replace(' ', ""))
    };
    let status = field("mcsignal")?;
    let nonce = field("nonce")?;
    let is_intact = serde_json::from_str::<serde_json::Value>(line)
        .is_ok_and(|intact| intact["mc_signal"] == status && intact["nonce"] == nonce);
    if is_intact {
        return None;
    }
    let summary = json!(summary.map(|summary| summary.as_str()));
    let verdict = json!(field("verdict"));
    Some(format!(r#"{{"mc_signal":"{status}","nonce":"{nonce}","summary":{summary},"verdict":{verdict}}}"#))
}

//! What agents put around a command's output. Each shape is matched whole and in its place, since a command can
//! print anything.

use std::borrow::Cow;

use unicode_width::UnicodeWidthStr;

use crate::api::wire::CallStatus;

/// What stands in for an empty output.
const PLACEHOLDERS: [&str; 3] = ["(no output)", "(Bash completed with no output)", "Command executed successfully."];

/// The sentences that end a failed command's output, as the text before and after the code.
const EXIT_SENTENCES: [(&str, &str); 2] =
    [("\n\nCommand exited with code ", ""), ("Command failed with exit code: ", ".")];

/// The width of the terminal whose rows some agents send as they are.
const COLUMNS: usize = 80;

/// The output itself, and the exit code that the agent wrote beside it. Words that contradict the `stated` code, or
/// the call's status, are the command's own.
pub fn unwrap(text: &str, stated: Option<i64>, status: CallStatus) -> (&str, Option<i64>) {
    let agrees = |&(_, code): &(&str, i64)| stated.is_none_or(|stated| stated == code);
    let has_failed = status == CallStatus::Failed || stated.is_some_and(|code| code != 0);
    let found = exit_sentence(text).filter(agrees).or(exit_line(text).filter(|found| has_failed && agrees(found)));
    let (text, code) = found.map_or((text, None), |(output, code)| (output, Some(code)));
    let text = before_wall_time(text).unwrap_or(text);
    (if PLACEHOLDERS.contains(&text) { "" } else { text }, code)
}

fn exit_line(text: &str) -> Option<(&str, i64)> {
    let rest = text.strip_prefix("Exit code ")?;
    let (code, output) = rest.split_once('\n').unwrap_or((rest, ""));
    Some((output, code.parse().ok()?))
}

fn exit_sentence(text: &str) -> Option<(&str, i64)> {
    EXIT_SENTENCES.into_iter().find_map(|(before, after)| {
        let (output, code) = text.strip_suffix(after)?.rsplit_once(before)?;
        Some((output, code.parse().ok()?))
    })
}

fn before_wall_time(text: &str) -> Option<&str> {
    let (output, seconds) = text.strip_suffix(" seconds")?.rsplit_once("\n\nWall time: ")?;
    if seconds.parse::<f64>().is_ok() { Some(output) } else { None }
}

/// The inside of a code block that makes up the whole text.
pub fn fenced_body(text: &str) -> Option<&str> {
    let (opening, rest) = text.split_once('\n')?;
    let fence = opening.trim_end_matches(|c: char| c.is_ascii_alphanumeric());
    let is_fence = fence.len() >= 3 && fence.bytes().all(|byte| byte == b'`');
    if !is_fence {
        return None;
    }
    if rest == fence {
        return Some("");
    }
    let body = rest.strip_suffix(fence)?.strip_suffix('\n')?;
    let closes_early = body.lines().any(|line| line == fence);
    if closes_early { None } else { Some(body) }
}

/// Removes the spaces that fill every row up to the terminal's width. The last row comes trimmed.
pub fn without_padding(text: &str) -> Cow<'_, str> {
    let is_padded = text.rsplit_once('\n').is_some_and(|(rows, last)| {
        !last.is_empty() && rows.split('\n').all(|row| !row.is_empty() && row.width() % COLUMNS == 0)
    });
    if !is_padded {
        return text.into();
    }
    text.split('\n').map(|row| row.trim_end_matches(' ')).collect::<Vec<_>>().join("\n").into()
}

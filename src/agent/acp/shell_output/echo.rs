//! The `$ COMMAND` line that some agents put before a command's output.

use std::iter;

use regex::{Regex, escape, regex};

const PROMPT: &str = "$ ";

/// A longer command is only recognised as it was written: its pattern would be slow to build.
const LONGEST_REWRITTEN: usize = 4096;

/// What follows the echo and its line break, if `text` starts with one.
pub fn strip<'a>(text: &'a str, command: &str) -> Option<&'a str> {
    let echoed = text.strip_prefix(PROMPT)?;
    let command = bare(command);
    if command.is_empty() {
        return None;
    }
    let rest = after_verbatim(echoed, command).or_else(|| after_rewritten(echoed, command))?;
    // Output may follow with no separator, but a further word makes this some other command's line.
    let has_more_words = rest.strip_prefix(' ').is_some_and(|more| more.starts_with(|c: char| !c.is_whitespace()));
    if has_more_words {
        return None;
    }
    Some(after_line_break(rest).unwrap_or(rest))
}

/// How many times in a row `text` starts with the echo, counting no further than eight.
pub fn count(text: &str, command: &str) -> usize {
    iter::successors(strip(text, command), |rest| strip(rest, command)).take(8).count()
}

/// Whether `text` is the start of an echo that has not arrived in full.
pub fn is_partial(text: &str, command: &str) -> bool {
    let command = bare(command);
    match text.strip_prefix(PROMPT) {
        Some(echoed) => echoed.len() < command.len() && command.starts_with(echoed),
        None => text == "$",
    }
}

/// A command that was taken from a title may have a prompt of its own.
fn bare(command: &str) -> &str {
    command.strip_prefix(PROMPT).unwrap_or(command).trim()
}

fn after_line_break(text: &str) -> Option<&str> {
    text.strip_prefix("\r\n").or(text.strip_prefix('\n'))
}

fn after_verbatim<'a>(text: &'a str, command: &str) -> Option<&'a str> {
    let mut lines = command.lines();
    let mut rest = text.strip_prefix(lines.next()?)?;
    for line in lines {
        rest = after_line_break(rest)?.strip_prefix(line)?;
    }
    Some(rest)
}

/// Matches an echo in which relative paths were made absolute, under directories that we do not know.
fn after_rewritten<'a>(text: &'a str, command: &str) -> Option<&'a str> {
    if command.len() > LONGEST_REWRITTEN {
        return None;
    }
    let splitter = regex!(r#"(?<word>[^\s'"=<>;&|()]+)|(?<break>\r?\n)|(?s:.)"#);
    let pieces = splitter.captures_iter(command).map(|piece| match (piece.name("word"), piece.name("break")) {
        (Some(word), _) => word_or_absolute_path(word.as_str()),
        (_, Some(_)) => r"\r?\n".to_owned(),
        _ => escape(&piece[0]),
    });
    let echo: String = pieces.collect();
    // The strictest ending is tried first. A directory may have the same name as the path, so an echo that fills its
    // line is the better reading.
    ["\r?\n|$", "[^/]", ""].into_iter().find_map(|next| {
        let found = Regex::new(&format!("^({echo})(?:{next})")).ok()?.captures(text)?;
        text.get(found[1].len()..)
    })
}

fn word_or_absolute_path(word: &str) -> String {
    if word.starts_with(['/', '-']) {
        return escape(word);
    }
    let below = word.trim_start_matches("./").trim_start_matches("../");
    match below {
        "" | "." | ".." => format!(r"(?:{}|/\S*)", escape(word)),
        _ => format!(r"(?:{}|/(?:[^\n]*?/)??{})", escape(word), escape(below)),
    }
}

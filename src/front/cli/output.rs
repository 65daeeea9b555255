//! All that the command line prints goes through here, so that no agent's text can act on a terminal.

use std::io::{self, ErrorKind, IsTerminal, Write};

use serde::Serialize;

use crate::api::display::Ink;
use crate::api::wire::{Limited, Status, TurnResult, Verdict, split_host};
use crate::base::error::{Context, Error, Result};
use crate::base::text::{self, acts_on_terminal, inert};
use crate::base::time::Time;

/// What a shell reports for a process that SIGPIPE ended.
pub const BROKEN_PIPE: i32 = 141;

/// Prints text that lanemux has already made safe for a terminal, and perhaps coloured.
pub fn verbatim(text: &str) -> Result<()> {
    write_bytes(text.as_bytes())
}

fn write_bytes(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(BROKEN_PIPE),
        written => written.context("write to stdout"),
    }
}

pub fn text(text: &str) -> Result<()> {
    verbatim(&inert(text))
}

/// Like [`text`], and adds a newline if the last line lacks one.
pub fn lines(lines: &str) -> Result<()> {
    if lines.is_empty() || lines.ends_with('\n') { text(lines) } else { text(&format!("{lines}\n")) }
}

pub fn json(data: &impl Serialize) -> Result<()> {
    verbatim(&(to_json(data)? + "\n"))
}

/// Prints each item as a line of JSON, all in one write.
pub fn json_lines(items: &[impl Serialize]) -> Result<()> {
    verbatim(&items.iter().map(|item| Ok(to_json(item)? + "\n")).collect::<Result<String>>()?)
}

/// Prints a patch. A pipe gets its exact bytes, so that `git apply` accepts it.
pub fn patch(as_json: bool, patch: &[u8]) -> Result<()> {
    if as_json {
        json(&serde_json::json!({ "diff": String::from_utf8_lossy(patch) }))
    } else if io::stdout().is_terminal() {
        text(&String::from_utf8_lossy(patch))
    } else {
        write_bytes(patch)
    }
}

/// Gives JSON that is safe to print. JSON itself escapes only the C0 controls, and a terminal obeys some others too.
pub fn to_json(data: &impl Serialize) -> Result<String> {
    let json = serde_json::to_string(data).context("write JSON")?;
    if !json.contains(acts_on_terminal) {
        return Ok(json);
    }
    let escape = |c| if acts_on_terminal(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    Ok(json.chars().map(escape).collect())
}

/// A line of progress or advice, on stderr.
pub fn note(line: &str) {
    let _ = writeln!(io::stderr(), "{}{}", clear_line(), inert(line));
}

/// A line on a terminal's stderr that the next one replaces.
pub fn progress(line: &str) {
    if io::stderr().is_terminal() {
        let width = terminal_width().filter(|width| *width > 2).unwrap_or(80);
        let _ = write!(io::stderr(), "{}{}", clear_line(), text::clip(&text::one_line(line), width - 2));
    }
}

/// Shows a line of progress for as long as `work` runs.
pub fn during<T>(line: &str, work: impl FnOnce() -> T) -> T {
    progress(line);
    let outcome = work();
    progress("");
    outcome
}

pub fn terminal_width() -> Option<usize> {
    crossterm::terminal::size().ok().map(|(columns, _)| columns.into()).filter(|columns| *columns > 0)
}

fn clear_line() -> &'static str {
    if io::stderr().is_terminal() { "\r\x1b[K" } else { "" }
}

/// Reports the error, and gives its exit code.
pub fn failure(error: &Error, json: bool) -> u8 {
    match to_json(&serde_json::json!({ "error": error })) {
        Ok(line) if json => note(&line),
        _ => explain("error", error),
    }
    error.exit_code()
}

pub fn explain(label: &str, error: &Error) {
    note(&format!("{label}: {error}"));
    if let Some(hint) = &error.hint {
        note(&format!("hint: {hint}"));
    }
}

/// Makes `text` safe for [`verbatim`], and styles it if stdout takes colour.
pub fn paint(text: &str, ink: Ink) -> String {
    ink.paint(inert(text).into())
}

/// `done: paging added`, `BLOCK`, or `failed: ` and why.
pub fn outcome(result: &TurnResult) -> String {
    let word = result.verdict.map_or(result.status.word(), Verdict::word);
    let request = result.request.as_ref().map(|request| &request.action.title);
    let said = request.or(result.error.as_ref().map(|error| &error.message)).or(result.summary.as_ref());
    let lost = if result.context_lost { " (the agent could not resume, and began afresh)" } else { "" };
    match (said, result.limited_until) {
        (Some(said), _) => format!("{word}{lost}: {said}"),
        (None, Some(until)) => format!("{word}{lost}: it waits for a usage limit, until {}", until.local(Time::now())),
        (None, None) => format!("{word}{lost}"),
    }
}

/// Says that a session waits for a usage limit to end.
pub fn note_pause(Limited { session, why, until }: &Limited) {
    note(&format!("{session} waits until {}: {why}", until.local(Time::now())));
}

/// Says on stderr what to type next, where a result calls for something.
pub fn advise(result: &TurnResult) {
    if let Some(warning) = &result.warning {
        note(warning);
    }
    let name = &result.session;
    let hint = match (&result.request, result.status) {
        (Some(request), _) => Some(request.how_to_answer()),
        (None, Status::Held) if result.error.is_none() => Some(format!("lanemux resume {name}")),
        (None, Status::Question) => Some(format!("lanemux send {name} ANSWER")),
        (None, Status::Queued | Status::Running) => {
            // Each machine numbers its own messages.
            let place = if split_host(name).0.is_some() { format!("{name} ") } else { String::new() };
            result.message.map(|id| format!("lanemux harvest {place}--message {id} --wait"))
        }
        _ => result.error.as_ref().and_then(|error| error.hint.clone()),
    };
    if let Some(hint) = hint {
        note(&format!("hint: {hint}"));
    }
}

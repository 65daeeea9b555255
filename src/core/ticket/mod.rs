//! Tickets as people write them: a Markdown file with front matter, or an object in JSON.

mod fields;
mod front_matter;
mod json;
pub mod names;
#[cfg(test)]
mod tests;

use std::path::Path;

use crate::api::wire::{Fault, ImportedTicket, Origin};
use crate::base::error::{Code, Error, Result};
use crate::base::text::{self, clip};
use front_matter::FrontMatter;

const TITLE_BYTES: usize = 200;

/// The tickets of some files, and what is wrong with those.
#[derive(Default)]
pub struct Tickets {
    pub tickets: Vec<ImportedTicket>,
    pub faults: Vec<Fault>,
}

impl Tickets {
    /// Reads a file by its extension. One that has none, such as a pipe, is JSON if it starts as JSON does.
    pub fn read(&mut self, file: &str, text: &str) {
        let text = with_plain_newlines(text);
        let origin = Origin { file: file.into(), line: 1 };
        let extension = Path::new(file).extension().map(|extension| extension.to_string_lossy().to_lowercase());
        match extension.as_deref() {
            // A failed export leaves this, where one with no tickets gives `[]`.
            Some("json" | "jsonl" | "ndjson") | None if text.trim().is_empty() => {
                self.faults.push(origin.fault("it is empty"))
            }
            Some("jsonl" | "ndjson") => {
                (1..).zip(text.lines()).for_each(|(line, part)| self.read_json(part, &origin.at_line(line)))
            }
            Some("json") => self.read_json(&text, &origin),
            None if text.trim_start().starts_with(['[', '{']) => self.read_json(&text, &origin),
            _ => self.read_markdown(origin, text),
        }
    }

    /// The ticket keeps its name, so that those that are after it get no fault of their own.
    pub fn note_unreadable(&mut self, origin: Origin, why: String) {
        self.faults.push(origin.fault(why));
        self.tickets.push(ImportedTicket { name: names::of_file(&origin.file), origin, ..ImportedTicket::default() });
    }

    fn read_json(&mut self, text: &str, origin: &Origin) {
        let (tickets, faults) = json::read(text, origin);
        self.tickets.extend(tickets);
        self.faults.extend(faults);
    }

    fn read_markdown(&mut self, origin: Origin, text: String) {
        let mut ticket = ImportedTicket { name: names::of_file(&origin.file), origin, ..ImportedTicket::default() };
        match FrontMatter::at_start_of(&text) {
            Ok(matter) => {
                let fields = matter.map(|matter| matter.fields).unwrap_or_default();
                self.faults.extend(fields::apply(fields, &mut ticket));
            }
            Err((line, why)) => self.faults.push(ticket.origin.at_line(line).fault(why)),
        }
        self.tickets.push(ImportedTicket { text: Some(text), ..ticket });
    }
}

/// What the front matter of one ticket says, for the commands that take a ticket by itself.
pub fn terms_of(ticket: &str) -> Result<ImportedTicket> {
    let mut read = Tickets::default();
    read.read_markdown(Origin { file: String::new(), line: 1 }, with_plain_newlines(ticket));
    match read.faults.first() {
        Some(Fault { origin, what }) => {
            Err(Error::new(Code::UsageTickets, format!("line {} of the ticket: {what}", origin.line)))
        }
        None => Ok(read.tickets.remove(0)),
    }
}

fn with_plain_newlines(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// A ticket's title, and the rest of its text. Front matter is part of neither, though it may name the title.
pub fn split_ticket(ticket: &str) -> (String, String) {
    let ticket = with_plain_newlines(ticket);
    let mut lines: Vec<_> = ticket.lines().collect();
    let mut title = None;
    if let Ok(Some(matter)) = FrontMatter::at_start_of(&ticket) {
        title = matter.title();
        if title.is_some() || lines[matter.lines..].iter().any(|line| !line.trim().is_empty()) {
            lines.drain(..matter.lines);
        }
    }
    let title = title.unwrap_or_else(|| take_title(&mut lines).unwrap_or_else(|| ticket.clone()));
    (clip(&text::one_line(&title), TITLE_BYTES).into(), lines.join("\n").trim_matches('\n').trim_end().into())
}

/// The first line of words, without the marks of a heading. One that is too long for a title stays in the text too.
fn take_title(lines: &mut Vec<&str>) -> Option<String> {
    // An issue's template may begin with a comment.
    let mut is_in_comment = false;
    let is_comment = |line: &&&str| {
        let was_in_comment = is_in_comment || line.trim_start().starts_with("<!--");
        is_in_comment = was_in_comment && !line.contains("-->");
        was_in_comment || line.trim().is_empty()
    };
    let comment = lines.iter().take_while(is_comment).count();
    let first = comment + lines[comment..].iter().position(|line| line.contains(char::is_alphanumeric))?;
    let line = lines[first].trim();
    let heading = line.trim_start_matches('#').strip_prefix(' ').unwrap_or(line);
    if heading.len() <= TITLE_BYTES {
        let is_underlined = lines
            .get(first + 1)
            .is_some_and(|next| next.len() > 1 && next.trim_end().bytes().all(|byte| b"=-".contains(&byte)));
        lines.drain(..=first + usize::from(is_underlined));
    }
    Some(heading.into())
}

//! Taking a reply apart, in one pass, into the parts that outcomes and verdicts are read from.

use std::borrow::Cow;
use std::ops::Range;

use regex::regex;

use super::fences::{Fences, after_list_marker};
use super::line::{Line, Voice};
use super::markdown::{self, indent};
use super::prefix::Prefix;
use super::remnant::Remnant;
use super::sentinel::{self, Parsed};
use super::{Nonce, Stated, contradiction, thinking};

/// One piece of a reply. A closed `<think>` block is skipped, and gives no part.
pub enum Part<'a> {
    Blank,
    /// A well-formed sentinel of this turn, in the agent's own voice.
    Sentinel(Stated),
    Line(Line<'a>),
    /// A `</think>` that nothing opened. Some models leave the opening tag out, so all before it may be thought.
    EndOfThinking,
}

#[derive(Default)]
pub struct Parts<'a> {
    rest: &'a str,
    nonce: Option<Nonce>,
    nonce_text: String,
    fences: Fences,
    is_in_list: bool,
    is_in_quote: bool,
    /// A `<think>` block is open that is never closed, or that began in the middle of a line.
    is_in_thinking: bool,
    /// What is left of this line follows a sentinel.
    follows_sentinel: bool,
    remnant: Remnant,
}

impl<'a> Parts<'a> {
    pub fn new(reply: &'a str, nonce: Option<Nonce>) -> Self {
        let nonce_text = nonce.map(|nonce| nonce.to_string()).unwrap_or_default();
        Self { rest: reply, nonce, nonce_text, ..Self::default() }
    }

    /// Whether a fence or a `<think>` block is open at this point.
    fn is_in_open_block(&self) -> bool {
        self.fences.is_open() || self.is_in_thinking
    }

    fn skip_thinking(&mut self) {
        while !self.is_in_open_block() {
            let start = self.rest.trim_start_matches(' ');
            let Some((_, closing_tag)) = thinking::TAGS.iter().find(|(tag, _)| start.starts_with(tag)) else { return };
            match start.split_once(closing_tag) {
                Some((_, after)) => self.rest = after,
                None => self.is_in_thinking = true,
            }
        }
    }

    fn take_sentinel(&mut self) -> Option<Stated> {
        let is_in_list_item = self.is_in_list && indent(self.rest) >= 2;
        // Only the first sentinel of a line is parsed, since each attempt looks ahead to the end of that line.
        if std::mem::take(&mut self.follows_sentinel) || self.is_in_open_block() || is_in_list_item {
            return None;
        }
        let Parsed::Sentinel(stated, after) = sentinel::parse(self.rest, self.nonce?) else { return None };
        self.follows_sentinel = !self.rest[..self.rest.len() - after.len()].ends_with('\n');
        self.rest = after;
        Some(stated)
    }

    fn take_line(&mut self) -> Part<'a> {
        let mut source = self.rest.split_inclusive('\n').next().unwrap_or_default();
        if !self.fences.is_open() && source.contains('<') {
            match unopened_closing_tag(source) {
                Some(tag) if tag.start == 0 => {
                    self.rest = &self.rest[tag.end..];
                    self.is_in_thinking = false;
                    return Part::EndOfThinking;
                }
                Some(tag) => source = &source[..tag.start],
                None => source = without_opening_tag_at_end(source),
            }
        }
        self.rest = &self.rest[source.len()..];
        let is_in_block = self.fences.hides(source) || self.is_in_thinking;
        if source.trim().is_empty() {
            if !is_in_block {
                self.remnant = Remnant::default();
            }
            self.is_in_quote = false;
            return Part::Blank;
        }
        let line = self.describe(source, is_in_block);
        self.is_in_thinking |= line.voice == Voice::Own && leaves_thinking_open(source);
        Part::Line(line)
    }

    fn describe(&mut self, source: &'a str, is_in_block: bool) -> Line<'a> {
        let starts_list_item = after_list_marker(source.trim_start()).is_some();
        let is_indented_code = indent(source) >= 4 && !(self.is_in_list && starts_list_item);
        if !is_in_block && !is_indented_code {
            self.is_in_list = starts_list_item || (self.is_in_list && indent(source) >= 2);
        }

        let mut text = Cow::Borrowed(source.trim());
        let mut is_quoted = text.starts_with('>');
        if may_state_something(source) {
            let plain = markdown::plain(source);
            text = plain.text.into();
            is_quoted = plain.is_quoted;
        }
        let voice = match (is_in_block || is_indented_code, is_quoted) {
            (true, _) => Voice::Shown,
            (false, true) => Voice::Quoted,
            (false, false) => Voice::Own,
        };
        let starts_block = starts_list_item || source.trim_start().starts_with('#');
        let continues_quote = self.is_in_quote && voice == Voice::Own && !starts_block;
        self.is_in_quote = continues_quote || (voice == Voice::Quoted && markdown::has_words(source));
        let prefix = if voice == Voice::Own && !self.is_in_list { Prefix::parse(source, self.rest) } else { None };
        let remnant = if self.nonce.is_some() { self.remnant.add_line(source, &self.nonce_text) } else { None };
        let rest = self.rest;
        let line = Line { source, rest, voice, continues_quote, text, prefix, remnant, is_contradiction: false };
        Line { is_contradiction: contradiction::is_in_line(&line), ..line }
    }
}

impl<'a> Iterator for Parts<'a> {
    type Item = Part<'a>;

    fn next(&mut self) -> Option<Part<'a>> {
        self.skip_thinking();
        if self.rest.is_empty() {
            return None;
        }
        Some(self.take_sentinel().map_or_else(|| self.take_line(), Part::Sentinel))
    }
}

/// Where the line's last `</think>` is, unless the line opens a block too, or only mentions the tag.
fn unopened_closing_tag(line: &str) -> Option<Range<usize>> {
    thinking::TAGS.iter().find_map(|(opening_tag, closing_tag)| {
        let start = line.rfind(closing_tag)?;
        let tag = start..start + closing_tag.len();
        if line.contains(opening_tag) || is_mentioned(line, &tag) { None } else { Some(tag) }
    })
}

/// Whether a `<think>` block begins in the middle of this line and goes on after it.
fn leaves_thinking_open(line: &str) -> bool {
    thinking::TAGS.iter().any(|(opening_tag, closing_tag)| {
        let Some(start) = line.rfind(opening_tag) else { return false };
        !line[start..].contains(closing_tag) && !is_mentioned(line, &(start..start + opening_tag.len()))
    })
}

/// A tag is only mentioned if it is in quotation marks or backticks, or is a word in the middle of a sentence.
fn is_mentioned(line: &str, tag: &Range<usize>) -> bool {
    let before = &line[..tag.start];
    let after = &line[tag.end..];
    let follows_word = before.strip_suffix(' ').is_some_and(|before| before.ends_with(char::is_alphanumeric));
    let precedes_word = after.strip_prefix(' ').is_some_and(|after| after.starts_with(char::is_lowercase));
    let is_in_code = before.matches('`').count() % 2 == 1;
    is_in_code
        || after.starts_with(['`', '"', '\'', '”'])
        || (follows_word && (precedes_word || after.starts_with([',', '.'])))
}

/// A tag after the end of a sentence is left to start the next part, so that its block is skipped like any other.
fn without_opening_tag_at_end(line: &str) -> &str {
    match thinking::TAGS.iter().find_map(|(tag, _)| line.trim_end().strip_suffix(tag)) {
        Some(before) if !before.trim().is_empty() && !before.trim_end().ends_with(char::is_alphanumeric) => before,
        _ => line,
    }
}

/// Most lines cannot be a statement, and are spared the Markdown parser.
fn may_state_something(line: &str) -> bool {
    regex!("(?i-u)verdict|block|ship|done|fail|question|wait").is_match(line)
}

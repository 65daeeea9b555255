//! Finding one turn's reply among everything that a program has drawn.
//!
//! Positions cannot be trusted, since programs repaint their history at will. So the reply is whatever follows the
//! echo of its prompt, which is found by its text. Where no echo shows, it is what was not there before.

use std::collections::HashSet;

use super::fingerprint::{Fingerprint, letters_and_digits};
use super::lines::{Line, bulleted, indent, last_message, lines};
use super::look::Look;
use super::screen::{Mark, Screen};
use super::unechoed::{EarlierText, is_safe_to_repeat};
use super::unwrap::{Row, unwrap};
use crate::config::Profile;
use crate::core::reply::{self, Nonce, Occasion, footer};

/// What programs put before a message. `•` may as well start a list item, which [`dot_opens_messages`] decides.
const GLYPHS: [char; 6] = ['●', '⏺', '✦', '◆', '∙', '•'];

/// Programs keep up to this many columns free at the right.
const MARGIN: usize = 4;

/// What the screen showed just before a prompt was typed. The reply is found by comparing the screen with this.
#[derive(Default)]
pub struct Anchor {
    mark: Mark,
    prompt: Fingerprint,
    /// A nonce makes the prompt unlike any other text.
    nonce: Option<Nonce>,
    /// The prompt asks a reviewer to say its SHIP again.
    is_question: bool,
    prompt_lines: HashSet<String>,
    steer_lines: HashSet<String>,
    /// The first line that the person entered for the program to run after this prompt.
    next: Option<Fingerprint>,
    earlier_copies: usize,
    earlier_text: EarlierText,
    earlier_message: Vec<String>,
    /// The prompt of a line-oriented program, and anything under it.
    earlier_bottom: Vec<String>,
    times_erased: u64,
    columns: usize,
}

impl Anchor {
    pub fn new(screen: &Screen, profile: &Profile, prompt: &str, nonce: Option<Nonce>) -> Self {
        let history = screen.transcript(Mark::default());
        let mut shown = screen.transcript(screen.mark());
        let mut bottom = screen.rows().split_off(screen.cells().cursor_position().0.into());
        // What the person types is at the cursor already.
        if profile.input.is_none()
            && let Some(at_cursor) = bottom.first_mut()
        {
            shown.text.truncate(shown.text.rfind(at_cursor.trim_end()).unwrap_or(shown.text.len()));
            *at_cursor = at_cursor.trim_end().trim_end_matches(prompt.trim()).into();
        }
        let shown_lines = lines(&shown, profile);
        let prompt_lines = lines_of_letters(prompt).collect();
        let is_question = footer::is_question(prompt);
        let prompt = Fingerprint::of(prompt);
        Self {
            mark: screen.mark(),
            earlier_copies: copies(&prompt, &shown_lines).len(),
            prompt,
            nonce,
            is_question,
            prompt_lines,
            earlier_text: EarlierText::new(&history.text, shown_lines.iter().map(|line| line.text)),
            earlier_message: last_message(&lines(&history, profile)).iter().map(|line| line.text.into()).collect(),
            earlier_bottom: bottom.iter().map(|row| row.trim().into()).collect(),
            times_erased: screen.times_erased,
            columns: screen.size().columns.into(),
            ..Self::default()
        }
    }

    pub fn steer(&mut self, text: &str) {
        self.steer_lines.extend(lines_of_letters(text));
    }

    pub fn end_at(&mut self, next: &str) {
        self.next.get_or_insert_with(|| Fingerprint::of(next));
    }

    /// Whether a line is being entered after a question on the same row, and not at the program's usual prompt.
    pub fn is_answer(&self, line: &str, look: &Look) -> bool {
        let row = look.before_cursor.rsplit('\n').next().unwrap_or_default().trim();
        let lead = row.strip_suffix(line.trim()).unwrap_or(row).trim_end();
        look.input.is_none() && !look.busy && !self.is_input(row) && (lead.contains('?') || lead.ends_with(':'))
    }

    /// Rows may have been wrapped at any width that the screen had during the turn.
    pub fn resized(&mut self, columns: u16) {
        self.columns = self.columns.min(columns.into());
    }

    /// Whether the prompt shows outside the input box.
    pub fn is_echoed(&self, screen: &Screen, profile: &Profile) -> bool {
        copies(&self.prompt, &lines(&screen.transcript(self.mark), profile)).len() > self.earlier_copies
    }

    /// The reply so far, as the Markdown that it was, as far as that can be told. `worked` says that the program has
    /// been seen at work on this prompt.
    pub fn reply(&self, screen: &Screen, profile: &Profile, worked: bool) -> String {
        let transcript = screen.transcript(self.mark);
        let lines = lines(&transcript, profile);
        let ours: Vec<_> = match self.echo(&lines, profile, worked) {
            Some(echo) => lines[echo + 1..].iter().collect(),
            None if profile.bullet.is_some() => {
                let last = last_message(&lines);
                let is_new = worked && !last.iter().map(|line| line.text).eq(&self.earlier_message);
                if is_new { last.iter().collect() } else { Vec::new() }
            }
            None if screen.has_history_since(self.mark) => return self.reply_without_echo(&lines, screen, profile),
            // The reply is so long that everything before it has left the history.
            None => lines.iter().collect(),
        };
        self.markdown(&ours, screen, profile)
    }

    /// The module `unechoed` gives the reasons for these rules.
    fn reply_without_echo(&self, lines: &[Line], screen: &Screen, profile: &Profile) -> String {
        let is_unerased = screen.times_erased == self.times_erased;
        let may_repeat = |line| (self.is_question && is_unerased) || is_safe_to_repeat(line);
        let with_repeats_from = |start: usize| {
            let mut kept = Vec::new();
            for (index, line) in lines.iter().enumerate() {
                let is_kept_repeat = || index >= start && !self.is_input(line.text.trim()) && may_repeat(line.text);
                if self.is_new(line.text) || is_kept_repeat() {
                    kept.push(line);
                }
            }
            self.markdown(&kept, screen, profile)
        };
        let texts: Vec<_> = lines.iter().map(|line| line.text).collect();
        let new_text = with_repeats_from(lines.len());
        let start_of_new_text = EarlierText::start_of_new_text(&texts, |line| self.is_new(line));
        let occasion = Occasion { nonce: self.nonce, ..Occasion::default() };
        let is_success = reply::read(&new_text, occasion, None).has_success();
        match self.earlier_text.end_of_last_copy(&texts) {
            Some(end_of_history) if is_success || is_unerased => with_repeats_from(end_of_history),
            None if is_success => with_repeats_from(start_of_new_text),
            _ => new_text,
        }
    }

    /// If the person has entered another prompt, the reply up to its echo. It is empty unless both prompts' echoes show.
    pub fn reply_before_next(&self, screen: &Screen, profile: &Profile, worked: bool) -> Option<String> {
        self.next.as_ref()?;
        let transcript = screen.transcript(self.mark);
        let lines = lines(&transcript, profile);
        let under = self.echo(&lines, profile, worked).map_or(&[][..], |echo| &lines[echo + 1..]);
        let ours: Vec<_> = under[..self.next_echo(under).unwrap_or(0)].iter().collect();
        Some(self.markdown(&ours, screen, profile))
    }

    fn markdown(&self, lines: &[&Line], screen: &Screen, profile: &Profile) -> String {
        let rows = if profile.bullet.is_some() { bulleted(lines) } else { self.plain(lines, profile) };
        let wrap_at = profile.wrap_at.unwrap_or(usize::MAX).min(self.columns.saturating_sub(MARGIN));
        unwrap(&rows, wrap_at..=screen.size().columns.into())
    }

    /// Whether the prompt's echo shows, with this text under it.
    pub fn shows(&self, text: &Fingerprint, screen: &Screen, profile: &Profile) -> bool {
        self.is_echoed(screen, profile) && !text.copies(self.after_echo(screen, profile).lines()).is_empty()
    }

    /// Everything between the echo and the next prompt, which is where a program says what went wrong.
    pub fn after_echo(&self, screen: &Screen, profile: &Profile) -> String {
        let transcript = screen.transcript(self.mark);
        let lines = lines(&transcript, profile);
        let under = &lines[self.echo(&lines, profile, true).map_or(0, |echo| echo + 1)..];
        under[..self.next_echo(under).unwrap_or(under.len())]
            .iter()
            .map(|line| line.text)
            .filter(|line| !profile.is_chrome(line) && line.contains(char::is_alphanumeric))
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// The line with which the prompt's echo ends.
    fn echo(&self, lines: &[Line], profile: &Profile, worked: bool) -> Option<usize> {
        let copies = copies(&self.prompt, lines);
        let first = copies.get(self.earlier_copies).copied();
        // A repaint brings the earlier turns back with another echo after them, so the last one counts.
        if profile.bullet.is_some() {
            // The same words may have been typed before, and a repaint may have dropped that copy.
            return if first.is_some() || worked { copies.last().copied() } else { None };
        }
        // Here the reply is searched too. It may quote the prompt, or end a line with the same few words.
        let first = first?;
        let is_echo =
            |&copy: &usize| lines[copy].text == lines[first].text || !self.prompt.is_quoted_by(lines[copy].text);
        if self.nonce.is_some() { copies.into_iter().rfind(is_echo) } else { Some(first) }
    }

    /// The line with which the next prompt's echo starts. Its own words, such as `DONE:`, are no reply either.
    fn next_echo(&self, lines: &[Line]) -> Option<usize> {
        self.next.as_ref()?.first_start(lines.iter().map(Line::outside))
    }

    fn is_input(&self, line: &str) -> bool {
        self.earlier_bottom.first().is_some_and(|sign| !sign.is_empty() && line.starts_with(sign))
    }

    fn is_new(&self, line: &str) -> bool {
        let line = line.trim();
        line.is_empty()
            || !(self.is_input(line)
                || self.earlier_text.contains(line)
                || self.prompt_lines.contains(&letters_and_digits(line)))
    }

    /// Without a `bullet`, every row is the reply's unless it is known to be something else.
    fn plain<'a>(&self, lines: &[&Line<'a>], profile: &Profile) -> Vec<Row<'a>> {
        let is_steer = |line: &str| self.steer_lines.contains(&letters_and_digits(line));
        let lines = lines.iter().map(|line| line.text).filter(|line| !profile.is_chrome(line));
        let mut lines: Vec<_> = lines.filter(|line| !is_steer(line)).collect();
        while lines
            .last()
            .is_some_and(|last| last.trim().is_empty() || self.earlier_bottom.iter().any(|row| row == last.trim()))
        {
            lines.pop();
        }
        let margin = lines.iter().filter(|line| !line.trim().is_empty()).map(|line| indent(line)).min().unwrap_or(0);
        let dot_opens_messages = dot_opens_messages(&lines, margin);
        let mut text_indent = margin;
        let row = |line: &'a str| {
            let glyph = |c| GLYPHS.contains(&c) && (c != '•' || dot_opens_messages);
            let message = line.get(margin..).and_then(|rest| rest.strip_prefix(glyph)?.strip_prefix(' '));
            if let Some(message) = message {
                text_indent = margin + 2;
                return Row::opening(line, message);
            }
            if !line.trim().is_empty() && indent(line) < text_indent {
                text_indent = margin;
            }
            Row::new(line, text_indent)
        };
        lines.into_iter().map(row).collect()
    }
}

/// A `•` is the program's mark for a message if the reply starts with one, and if each starts a paragraph. Two in one
/// paragraph are the items of a list.
fn dot_opens_messages(lines: &[&str], margin: usize) -> bool {
    let has_dot = |line: &str| line.get(margin..).is_some_and(|text| text.starts_with('•'));
    let starts_with_dot = lines.iter().find(|line| !line.trim().is_empty()).is_some_and(|line| has_dot(line));
    let mut paragraphs = lines.split(|line| line.trim().is_empty());
    starts_with_dot && paragraphs.all(|paragraph| paragraph.iter().filter(|line| has_dot(line)).count() <= 1)
}

fn lines_of_letters(text: &str) -> impl Iterator<Item = String> {
    text.lines().map(letters_and_digits).filter(|line| !line.is_empty())
}

fn copies(prompt: &Fingerprint, lines: &[Line]) -> Vec<usize> {
    prompt.copies(lines.iter().map(Line::outside))
}

//! Recognising typed text after a program has wrapped, indented and framed it.

use crate::base::text::{head, tail};

/// Enough of a prompt's end to take in the nonce of any footer.
const TAIL_BYTES: usize = 400;

/// Enough of a prompt's start or end to tell it from what else a program shows.
const SHORT_BYTES: usize = 24;

/// The letters and digits at the two ends of a text.
#[derive(Clone, Debug, Default)]
pub struct Fingerprint {
    head: String,
    tail: String,
    length: usize,
}

/// This part of a text stays the same however a program lays the text out.
pub fn letters_and_digits(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).collect()
}

impl Fingerprint {
    pub fn of(text: &str) -> Self {
        let letters = letters_and_digits(text);
        Self {
            head: head(&letters, SHORT_BYTES).into(),
            tail: tail(&letters, TAIL_BYTES).into(),
            length: letters.len(),
        }
    }

    pub fn is_in(&self, text: &str) -> bool {
        letters_and_digits(text).contains(&self.tail)
    }

    pub fn is_all_of(&self, text: &str) -> bool {
        let letters = letters_and_digits(text);
        letters.starts_with(&self.head) && letters.ends_with(&self.tail)
    }

    /// Whether `text` has this in it, with something of its own around it.
    pub fn is_quoted_by(&self, text: &str) -> bool {
        self.is_in(text) && !self.is_all_of(text)
    }

    /// Whether the last row of `text` ends as this does.
    pub fn ends_last_row(&self, text: &str) -> bool {
        text.rsplit('\n').next().is_some_and(|row| row.contains(char::is_alphanumeric))
            && !self.tail.is_empty()
            && letters_and_digits(text).ends_with(tail(&self.tail, SHORT_BYTES))
    }

    /// The index of the line with which the first copy of the text starts.
    pub fn first_start<'a>(&self, lines: impl Iterator<Item = &'a str>) -> Option<usize> {
        let lines: Vec<_> = lines.collect();
        let end = *self.copies(lines.iter().copied()).first()?;
        let mut length = 0;
        let completes_copy = |line: &&str| {
            length += letters_and_digits(line).len();
            length >= self.length
        };
        Some(lines[..=end].iter().rposition(completes_copy).unwrap_or(0))
    }

    /// The index of each line with which a copy of the text ends.
    pub fn copies<'a>(&self, lines: impl Iterator<Item = &'a str>) -> Vec<usize> {
        let mut seen = String::new();
        let mut ends = Vec::new();
        for (index, line) in lines.enumerate() {
            let letters = letters_and_digits(line);
            seen += &letters;
            if !letters.is_empty() && !self.tail.is_empty() && seen.ends_with(&self.tail) {
                ends.push(index);
            }
        }
        ends
    }
}

//! Here-documents: where one ends, and what it expands.

use super::lists::End;
use super::words::Quoting;
use super::{Scanner, Unreadable, Word};

pub struct HereDocument {
    delimiter: String,
    /// The delimiter has quotes, so nothing in the text is expanded.
    is_quoted: bool,
    strips_tabs: bool,
    /// The index of the word that gets the text.
    word: usize,
}

impl Scanner<'_> {
    /// Reads the word after `<<`. The text will go into the next word that is added.
    pub(super) fn here_delimiter(&mut self, strips_tabs: bool) -> Result<HereDocument, Unreadable> {
        let start = self.cursor;
        let delimiter = self.word()?;
        let spelling = self.cursor.raw_since(start).replace("\\\n", "");
        let is_odd =
            spelling.starts_with('#') || spelling.contains(['$', '`']) || delimiter.text.contains(['\n', '\t']);
        if is_odd || delimiter.text.is_empty() || !delimiter.is_literal() {
            return Err(Unreadable);
        }
        let is_quoted = spelling.contains(['\'', '"', '\\']);
        Ok(HereDocument { delimiter: delimiter.text, is_quoted, strips_tabs, word: self.scanned.words.len() })
    }

    pub(super) fn here_document(&mut self, document: &HereDocument, end: End) -> Result<(), Unreadable> {
        let mut text = String::new();
        loop {
            let line = self.here_line(document)?;
            if line == document.delimiter {
                break;
            }
            // In a substitution, bash also ends the document at a line such as `EOF)`.
            if end == End::Parenthesis && line.starts_with(&document.delimiter) && line.contains(')') {
                return Err(Unreadable);
            }
            text.push_str(&line);
            text.push('\n');
        }
        let mut word = Word::default();
        if document.is_quoted {
            word.text = text;
        } else {
            self.for_text(&text).quoted_text(&mut word, Quoting::Enclosed)?;
        }
        *self.scanned.words.get_mut(document.word).ok_or(Unreadable)? = word;
        Ok(())
    }

    /// The next line, with those that a backslash joins to it.
    fn here_line(&mut self, document: &HereDocument) -> Result<String, Unreadable> {
        let mut line = String::new();
        let mut is_joined = false;
        loop {
            let part = self.cursor.take_raw_until('\n');
            if self.cursor.take_raw().is_none() && part.is_empty() {
                return Err(Unreadable);
            }
            let stripped = if document.strips_tabs { part.trim_start_matches('\t') } else { part };
            line.push_str(if line.is_empty() { stripped } else { part });
            let backslashes = part.len() - part.trim_end_matches('\\').len();
            if document.is_quoted || backslashes.is_multiple_of(2) {
                // Shells differ on whether a joined line can be the delimiter.
                if is_joined && (stripped == document.delimiter || line == document.delimiter) {
                    return Err(Unreadable);
                }
                return Ok(line);
            }
            line.pop();
            is_joined = true;
        }
    }
}

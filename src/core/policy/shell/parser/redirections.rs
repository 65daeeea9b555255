//! Redirections, and the text of here-documents.

use super::super::script::{Command, Unreadable};
use super::super::word::{Word, is_name, is_name_character};
use super::cursor::Cursor;
use super::{HereDocument, Parsed, Parser, Quoting, require};

/// Longer ones come before those that they start with.
const OPERATORS: [&str; 12] = ["&>>", "&>", "<<<", "<<-", "<<", "<&", "<>", "<", ">>", ">&", ">|", ">"];

impl Parser<'_, '_> {
    /// Gives `false` if no redirection comes after the blanks.
    pub(super) fn redirection(&mut self, command: &mut Command) -> Parsed<bool> {
        self.cursor.skip_blanks_and_comment();
        let descriptor = self.descriptor()?;
        if self.cursor.is_at_word() {
            return Ok(false);
        }
        let Some(operator) = OPERATORS.into_iter().find(|operator| self.cursor.skip(operator)) else {
            return Ok(false);
        };
        self.script.needs_bash |= operator.starts_with('&');
        self.cursor.skip_blanks();
        require(self.cursor.is_at_word() && !self.cursor.is_at("#"))?;

        if operator.starts_with("<<") {
            let text = if operator == "<<<" { self.word()? } else { self.here_delimiter(operator == "<<-")? };
            if descriptor.unwrap_or(0) == 0 {
                // Zsh feeds a command all of its inputs, and bash only the last.
                self.script.is_uncertain |= command.input.is_some();
                command.input = Some(self.script.inputs.len());
            }
            self.script.inputs.push(text);
            return Ok(true);
        }
        if descriptor == Some(0) || operator.starts_with('<') {
            command.input = None;
        }
        let may_copy_descriptor = operator.ends_with('&');
        // The dash is a word by itself, so `git >&-push` runs `git push`.
        if !(may_copy_descriptor && self.cursor.skip("-")) {
            let target = self.word()?;
            let is_descriptor = matches!(target.as_literal().map(str::as_bytes), Some([b'-' | b'0'..=b'9']));
            if !(may_copy_descriptor && is_descriptor) {
                self.script.files.push(target);
            }
        }
        Ok(true)
    }

    /// Takes the number or the `{name}` that touches a redirection.
    fn descriptor(&mut self) -> Parsed<Option<u16>> {
        let mut ahead = self.cursor;
        let text = ahead.take_while(|character| is_name_character(character) || "{}".contains(character));
        let is_number = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let is_variable = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).is_some_and(is_name);
        if !(is_number || is_variable) || !matches!(ahead.peek(), Some('<' | '>')) || ahead.is_at_word() {
            return Ok(None);
        }
        self.cursor = ahead;
        // Other shells take `10>` for a word and a redirection, and `{name}>` assigns a descriptor above 9.
        self.script.is_intricate |= text.len() > 1;
        Ok(Some(if is_number { text.parse().map_err(|_| Unreadable)? } else { 10 }))
    }

    /// Reads the word after `<<`, and gives an empty input, which gets its text at the end of the line.
    fn here_delimiter(&mut self, strips_tabs: bool) -> Parsed<Word> {
        let start = self.cursor;
        let delimiter = self.word()?;
        let spelling = self.cursor.raw_since(start).replace("\\\n", "");
        let is_odd = spelling.contains(['$', '`']) || delimiter.text.contains(['\n', '\t']);
        require(!is_odd && !delimiter.text.is_empty() && delimiter.is_literal())?;
        let is_quoted = spelling.contains(['\'', '"', '\\']);
        let input = self.script.inputs.len();
        self.here_documents.push(HereDocument { delimiter: delimiter.text, is_quoted, strips_tabs, input });
        Ok(Word::default())
    }

    pub(super) fn here_document(&mut self, document: &HereDocument) -> Parsed {
        let mut text = String::new();
        loop {
            let line = self.here_line(document)?;
            if line == document.delimiter {
                break;
            }
            // In a substitution, bash also ends the document at a line such as `EOF)`.
            require(!(self.is_in_substitution && line.starts_with(&document.delimiter) && line.contains(')')))?;
            text.push_str(&line);
            text.push('\n');
        }
        let mut word = Word::default();
        if document.is_quoted {
            word.text = text;
        } else {
            Parser::new(Cursor::new(&text), self.depth, self.script).quoted_text(&mut word, Quoting::Enclosed)?;
        }
        self.script.inputs[document.input] = word;
        Ok(())
    }

    /// The next line, with those that a backslash joins to it.
    fn here_line(&mut self, document: &HereDocument) -> Parsed<String> {
        let mut line = String::new();
        let mut is_joined = false;
        loop {
            let part = self.cursor.take_raw_until('\n');
            require(self.cursor.take_raw().is_some() || !part.is_empty())?;
            let stripped = if document.strips_tabs { part.trim_start_matches('\t') } else { part };
            line.push_str(if line.is_empty() { stripped } else { part });
            let backslashes = part.len() - part.trim_end_matches('\\').len();
            if document.is_quoted || backslashes.is_multiple_of(2) {
                // Shells differ on whether a joined line can be the delimiter.
                require(!is_joined || (stripped != document.delimiter && line != document.delimiter))?;
                return Ok(line);
            }
            line.pop();
            is_joined = true;
        }
    }
}

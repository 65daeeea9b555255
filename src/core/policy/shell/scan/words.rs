//! Words: their quotes, and the patterns that make them computed.

use super::{Scanner, Unreadable, Word};
use crate::core::policy::shell::word::{Spread, UNKNOWN, is_name};

#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    None,
    Double,
    /// In a here-document, arithmetic or a parameter expansion, where a double quote ends nothing.
    Enclosed,
}

/// What the unquoted characters of a word have begun so far.
#[derive(Default)]
struct Unquoted {
    first_bracket: Option<usize>,
    first_brace: Option<usize>,
    has_brace_list: bool,
    has_equals_sign: bool,
}

impl Scanner<'_> {
    pub(super) fn is_at_word(&mut self) -> bool {
        match self.cursor.peek() {
            None | Some(' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')') => false,
            Some('<' | '>') => self.cursor.is_at("<(") || self.cursor.is_at(">("),
            Some(_) => true,
        }
    }

    pub(super) fn word(&mut self) -> Result<Word, Unreadable> {
        let mut word = Word::default();
        let mut unquoted = Unquoted::default();
        let mut has_quotes = false;
        while self.is_at_word() {
            let character = self.cursor.take().ok_or(Unreadable)?;
            has_quotes |= matches!(character, '\\' | '\'' | '"' | '$');
            match character {
                '\\' => word.text.push(self.cursor.take_raw().ok_or(Unreadable)?),
                '\'' => word.text.push_str(&self.single_quoted()?),
                '"' => self.quoted_text(&mut word, Quoting::Double)?,
                '$' => self.dollar(&mut word, Quoting::None)?,
                '`' => self.backquoted(&mut word, Quoting::None)?,
                '<' | '>' => {
                    self.cursor.take();
                    self.substitution()?;
                    word.push_computed(UNKNOWN, Spread::One);
                }
                '=' if !unquoted.has_equals_sign && !word.text.is_empty() => {
                    unquoted.has_equals_sign = true;
                    word.is_assignment = !has_quotes && is_name(word.text.strip_suffix('+').unwrap_or(&word.text));
                    word.text.push('=');
                    if word.is_assignment && self.cursor.skip("(") {
                        self.array(&mut word)?;
                    }
                }
                _ => self.unquoted_character(&mut word, &mut unquoted, character),
            }
        }
        Ok(word)
    }

    fn unquoted_character(&mut self, word: &mut Word, unquoted: &mut Unquoted, character: char) {
        let start = word.text.len();
        let may_start_path = start == 0 || word.text.ends_with(['=', ':']);
        word.text.push(character);
        let end = word.text.len();
        match character {
            '*' | '?' => word.mark_computed(start..end, Spread::Pattern),
            '[' => unquoted.first_bracket = unquoted.first_bracket.or(Some(start)),
            '{' => unquoted.first_brace = unquoted.first_brace.or(Some(start)),
            ',' if unquoted.first_brace.is_some() => unquoted.has_brace_list = true,
            '.' if unquoted.first_brace.is_some() && word.text.ends_with("..") => unquoted.has_brace_list = true,
            ']' => {
                if let Some(bracket) = unquoted.first_bracket {
                    word.mark_computed(bracket..end, Spread::Pattern);
                }
            }
            '}' if unquoted.has_brace_list => {
                word.mark_computed(unquoted.first_brace.unwrap_or(0)..end, Spread::Pattern);
            }
            // A tilde takes a user's name with it. In zsh, `=git` is the path of `git`.
            '~' | '=' if may_start_path && (character == '~' || start == 0) => {
                let name = self.cursor.take_while(|next| next.is_alphanumeric() || "_-+.".contains(next));
                word.text.push_str(&name);
                if character == '~' || !name.is_empty() || (self.is_at_word() && self.cursor.peek() != Some('=')) {
                    word.mark_computed(start..word.text.len(), Spread::One);
                }
            }
            _ => {}
        }
    }

    pub(super) fn single_quoted(&mut self) -> Result<String, Unreadable> {
        let text = self.cursor.take_raw_until('\'');
        self.cursor.take_raw().ok_or(Unreadable)?;
        Ok(text.into())
    }

    /// The text up to a closing double quote, or all of a here-document.
    pub(super) fn quoted_text(&mut self, word: &mut Word, quoting: Quoting) -> Result<(), Unreadable> {
        loop {
            match (self.cursor.take(), quoting) {
                (Some('"'), Quoting::Double) | (None, Quoting::Enclosed) => return Ok(()),
                (None, _) => return Err(Unreadable),
                (Some('\\'), _) => {
                    let escaped = self.cursor.take_raw().ok_or(Unreadable)?;
                    if !is_escapable(escaped, quoting) {
                        word.text.push('\\');
                    }
                    word.text.push(escaped);
                }
                (Some('$'), _) => self.dollar(word, quoting)?,
                (Some('`'), _) => self.backquoted(word, quoting)?,
                (Some(character), _) => word.text.push(character),
            }
        }
    }

    /// The rest of `$'…'`. Shells differ on the rarer escapes, so those count as computed.
    pub(super) fn escaped_text(&mut self, word: &mut Word) -> Result<(), Unreadable> {
        loop {
            match self.cursor.take_raw().ok_or(Unreadable)? {
                '\'' => return Ok(()),
                '\\' => match self.cursor.take_raw().ok_or(Unreadable)? {
                    'n' => word.text.push('\n'),
                    't' => word.text.push('\t'),
                    same @ ('\\' | '\'' | '"') => word.text.push(same),
                    _ => {
                        word.push_computed(UNKNOWN, Spread::One);
                        self.skip_escaped_text()?;
                        return Ok(());
                    }
                },
                character => word.text.push(character),
            }
        }
    }

    fn skip_escaped_text(&mut self) -> Result<(), Unreadable> {
        loop {
            match self.cursor.take_raw().ok_or(Unreadable)? {
                '\'' => return Ok(()),
                '\\' => self.cursor.take_raw().ok_or(Unreadable)?,
                character => character,
            };
        }
    }

    /// The rest of `NAME=(…)`.
    fn array(&mut self, word: &mut Word) -> Result<(), Unreadable> {
        self.scanned.features.is_intricate = true;
        self.descend()?;
        loop {
            self.skip_blanks_and_comment();
            if self.is_at_word() {
                let element = self.word()?;
                self.scanned.features.is_uncertain |= element.has_code_in_subscript();
            } else if self.cursor.skip(")") {
                break;
            } else if !self.cursor.skip("\n") {
                return Err(Unreadable);
            }
        }
        self.ascend();
        word.push_computed(UNKNOWN, Spread::One);
        Ok(())
    }

    /// The rest of `[[ … ]]`, in which only substitutions run anything.
    pub(super) fn conditional(&mut self) -> Result<(), Unreadable> {
        self.scanned.features.is_intricate = true;
        self.scanned.features.needs_bash = true;
        loop {
            // Whether this starts a comment depends on the operator before it.
            if self.cursor.peek() == Some('#') {
                return Err(Unreadable);
            }
            if !self.is_at_word() {
                self.cursor.take().ok_or(Unreadable)?;
                continue;
            }
            let start = self.cursor;
            let operand = self.word()?;
            if operand.text == "]]" && self.cursor.raw_since(start).replace("\\\n", "") == "]]" {
                return Ok(());
            }
            self.scanned.features.is_uncertain |= operand.has_code_in_subscript();
        }
    }
}

/// Whether a backslash before this character is dropped, inside quotes or backquotes.
pub fn is_escapable(character: char, quoting: Quoting) -> bool {
    matches!(character, '$' | '`' | '\\') || (character == '"' && quoting == Quoting::Double)
}

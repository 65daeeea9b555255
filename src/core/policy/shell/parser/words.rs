//! Words: their quotes, and the patterns that make them computed.

use super::super::script::Unreadable;
use super::super::word::{Spread, UNKNOWN, Word, is_name};
use super::{Parsed, Parser, Quoting, require};

/// What the unquoted characters of a word have begun so far.
#[derive(Default)]
struct Unquoted {
    first_bracket: Option<usize>,
    first_brace: Option<usize>,
    has_brace_list: bool,
    has_equals_sign: bool,
}

impl Parser<'_, '_> {
    pub(super) fn word(&mut self) -> Parsed<Word> {
        let mut word = Word::default();
        let mut unquoted = Unquoted::default();
        let mut has_quotes = false;
        while self.cursor.is_at_word() {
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
                        self.nested(Self::array)?;
                        word.push_computed(UNKNOWN, Spread::One);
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
                if character == '~' || !name.is_empty() || (self.cursor.is_at_word() && self.cursor.peek() != Some('='))
                {
                    word.mark_computed(start..word.text.len(), Spread::One);
                }
            }
            _ => {}
        }
    }

    pub(super) fn single_quoted(&mut self) -> Parsed<String> {
        let text = self.cursor.take_raw_until('\'');
        self.cursor.take_raw().ok_or(Unreadable)?;
        Ok(text.into())
    }

    /// The text up to a closing double quote, or all of a here-document.
    pub(super) fn quoted_text(&mut self, word: &mut Word, quoting: Quoting) -> Parsed {
        loop {
            match (self.cursor.take(), quoting) {
                (Some('"'), Quoting::Double) | (None, Quoting::Enclosed) => return Ok(()),
                (None, _) => return Err(Unreadable),
                (Some('\\'), _) => quoting.push_escaped(self.cursor.take_raw().ok_or(Unreadable)?, &mut word.text),
                (Some('$'), _) => self.dollar(word, quoting)?,
                (Some('`'), _) => self.backquoted(word, quoting)?,
                (Some(character), _) => word.text.push(character),
            }
        }
    }

    /// The rest of `$'…'`. Shells differ on the rarer escapes, so the text from the first of those counts as computed.
    pub(super) fn escaped_text(&mut self, word: &mut Word) -> Parsed {
        let mut computed_from = None;
        loop {
            match self.cursor.take_raw().ok_or(Unreadable)? {
                '\'' => break,
                '\\' => match self.cursor.take_raw().ok_or(Unreadable)? {
                    'n' => word.text.push('\n'),
                    't' => word.text.push('\t'),
                    same @ ('\\' | '\'' | '"') => word.text.push(same),
                    _ => computed_from = computed_from.or(Some(word.text.len())),
                },
                character => word.text.push(character),
            }
        }
        if let Some(start) = computed_from {
            word.text.truncate(start);
            word.push_computed(UNKNOWN, Spread::One);
        }
        Ok(())
    }

    /// The rest of `NAME=(…)`.
    fn array(&mut self) -> Parsed {
        self.script.is_intricate = true;
        loop {
            self.cursor.skip_blanks_and_comment();
            if self.cursor.is_at_word() {
                self.script.is_uncertain |= self.word()?.has_code_in_subscript();
            } else if self.cursor.skip(")") {
                return Ok(());
            } else {
                require(self.take_between_words()? == '\n')?;
            }
        }
    }

    /// The rest of `[[ … ]]`, in which only substitutions run anything.
    pub(super) fn conditional(&mut self) -> Parsed {
        self.script.is_intricate = true;
        self.script.needs_bash = true;
        while !self.cursor.skip_reserved("]]") {
            // Whether this starts a comment depends on the operator before it.
            require(!self.cursor.is_at("#"))?;
            if self.cursor.is_at_word() {
                self.script.is_uncertain |= self.word()?.has_code_in_subscript();
            } else {
                self.take_between_words()?;
            }
        }
        Ok(())
    }

    /// Shells differ on whether a here-document begins at a newline inside an array or a conditional.
    fn take_between_words(&mut self) -> Parsed<char> {
        self.cursor.take().filter(|taken| *taken != '\n' || self.here_documents.is_empty()).ok_or(Unreadable)
    }
}

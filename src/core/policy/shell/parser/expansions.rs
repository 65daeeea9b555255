//! What follows a `$` or a backquote: parameters, substitutions and arithmetic.

use super::super::script::Unreadable;
use super::super::word::{Spread, UNKNOWN, Word, is_name, is_name_character};
use super::cursor::Cursor;
use super::{Parsed, Parser, Quoting, require};

const SPECIAL_PARAMETERS: &str = "@*#?-$!0123456789";

impl Parser<'_, '_> {
    pub(super) fn dollar(&mut self, word: &mut Word, quoting: Quoting) -> Parsed {
        let mut spread = if quoting == Quoting::None { Spread::Split } else { Spread::One };
        if self.cursor.skip("((") {
            self.arithmetic("))")?;
        } else if self.cursor.skip("[") {
            self.script.needs_bash = true;
            self.arithmetic("]")?;
        } else if self.cursor.skip("(") {
            self.substitution()?;
        } else if self.cursor.skip("{") {
            if self.nested(|parser| parser.braced_parameter(quoting))?.contains('@') {
                spread = Spread::Split;
            }
        } else if quoting == Quoting::None && self.cursor.skip("'") {
            self.script.needs_bash = true;
            return self.escaped_text(word);
        } else {
            self.bare_parameter(word, quoting, spread);
            return Ok(());
        }
        word.push_computed(UNKNOWN, spread);
        Ok(())
    }

    fn bare_parameter(&mut self, word: &mut Word, quoting: Quoting, spread: Spread) {
        match self.cursor.peek() {
            Some(special) if SPECIAL_PARAMETERS.contains(special) => {
                self.cursor.take();
                // In `$$(`, shells disagree on which dollar sign the bracket belongs to.
                self.script.is_uncertain |=
                    special == '$' && matches!(self.cursor.peek(), Some('(' | '{' | '[' | '\''));
                word.push_computed(&format!("${special}"), if special == '@' { Spread::Split } else { spread });
            }
            Some(first) if is_name_character(first) => {
                let name = self.cursor.take_while(is_name_character);
                word.push_computed(&format!("${name}"), spread);
            }
            // Bash translates `$"text"`, and other shells keep the dollar sign.
            Some('"') if quoting == Quoting::None => word.push_computed("", Spread::One),
            // These are flags of zsh, some of which evaluate the value.
            Some('~' | '=' | '^' | '+') => {
                self.script.is_intricate = true;
                word.push_computed("$", spread);
            }
            _ => return word.text.push('$'),
        }
        // In zsh this begins a subscript, which is arithmetic and can assign.
        self.script.is_intricate |= self.cursor.peek() == Some('[');
    }

    pub(super) fn backquoted(&mut self, word: &mut Word, quoting: Quoting) -> Parsed {
        let mut script = String::new();
        loop {
            match self.cursor.take().ok_or(Unreadable)? {
                '`' => break,
                '\\' => {
                    let escaped = self.cursor.take_raw().ok_or(Unreadable)?;
                    // Shells differ on whether this backslash stays.
                    self.script.is_uncertain |= escaped == '"' && quoting == Quoting::Enclosed;
                    quoting.push_escaped(escaped, &mut script);
                }
                character => script.push(character),
            }
        }
        self.script.is_intricate = true;
        self.nested(|outer| Parser::new(Cursor::new(&script), outer.depth, outer.script).whole_text())?;
        word.push_computed(UNKNOWN, if quoting == Quoting::None { Spread::Split } else { Spread::One });
        Ok(())
    }

    /// The rest of `((…))`, `$((…))` or `$[…]`. Text that turns out to be two subshells is unreadable.
    pub(super) fn arithmetic(&mut self, closer: &str) -> Parsed {
        let (open, close) = if closer == "]" { ('[', ']') } else { ('(', ')') };
        self.script.is_intricate = true;
        self.nested(|parser| {
            let mut open_count = 0_usize;
            while open_count > 0 || !parser.cursor.skip(closer) {
                match parser.cursor.take().ok_or(Unreadable)? {
                    '\'' | '\\' => return Err(Unreadable),
                    character if character == open => open_count += 1,
                    character if character == close => open_count = open_count.checked_sub(1).ok_or(Unreadable)?,
                    character => parser.inner_character(character, Quoting::Enclosed)?,
                }
            }
            Ok(())
        })
    }

    /// The rest of `${…}`. Returns its characters, without those of anything quoted or nested in it.
    fn braced_parameter(&mut self, quoting: Quoting) -> Parsed<String> {
        // These run a command in newer versions of bash, or are flags of zsh.
        require(!matches!(self.cursor.peek(), Some(' ' | '\t' | '\n' | '|' | '(')))?;
        let inner_quoting = if quoting == Quoting::None { Quoting::None } else { Quoting::Enclosed };
        let mut outline = String::new();
        loop {
            let character = self.cursor.take().ok_or(Unreadable)?;
            match character {
                '}' => break,
                '\\' => _ = self.cursor.take_raw(),
                // Whether a single quote quotes depends on the operator and the shell. Without these it cannot matter.
                '\'' => require(!self.single_quoted()?.contains(['$', '`', '"', '}', '\\']))?,
                '<' | '>' if self.cursor.skip("(") => self.substitution()?,
                _ => self.inner_character(character, inner_quoting)?,
            }
            outline.push(character);
        }
        self.script.is_intricate |= !only_reads(&outline);
        // The value is expanded as a prompt, which runs the substitutions in it.
        self.script.is_uncertain |= outline.ends_with("@P");
        Ok(outline)
    }

    /// Follows a character inside an expansion, if it begins something nested.
    fn inner_character(&mut self, character: char, quoting: Quoting) -> Parsed {
        let mut nested = Word::default();
        match character {
            '"' => self.quoted_text(&mut nested, Quoting::Double),
            '$' => self.dollar(&mut nested, quoting),
            '`' => self.backquoted(&mut nested, quoting),
            _ => Ok(()),
        }
    }
}

/// Whether `${outline}` is a form that neither assigns nor evaluates: a name, perhaps with a default or a trim.
fn only_reads(outline: &str) -> bool {
    if outline.len() == 1 && SPECIAL_PARAMETERS.contains(outline) {
        return true;
    }
    let name_end = outline.find(|character| !is_name_character(character)).unwrap_or(outline.len());
    let (name, rest) = outline.split_at(name_end);
    let has_safe_operator = [":-", ":+", "-", "+", "#", "%"].iter().any(|operator| rest.starts_with(operator));
    let is_ordinary = |character: char| is_name_character(character) || " :-+#%./*,".contains(character);
    is_name(name) && (rest.is_empty() || (has_safe_operator && rest.chars().all(is_ordinary)))
}

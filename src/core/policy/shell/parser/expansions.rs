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
            if let Some(text) = self.substitution_or_quotation(quoting)? {
                word.text.push_str(&text);
                return Ok(());
            }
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

    /// Parses the rest of `$(…)`. If that is `"$(cat <<'END' … END)"`, which only quotes a text, this gives the text.
    fn substitution_or_quotation(&mut self, quoting: Quoting) -> Parsed<Option<String>> {
        let (start, was_intricate) = (self.cursor, self.script.is_intricate);
        self.substitution()?;
        let text =
            quoted_by_cat(self.cursor.raw_since(start), self.cursor.rest()).filter(|_| quoting == Quoting::Double);
        if let (Some(_), Some(cat)) = (text, self.script.commands.last_mut()) {
            cat.only_quotes = true;
            self.script.is_intricate = was_intricate;
        }
        Ok(text.map(|text| text.trim_end_matches('\n').into()))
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

/// The here-document of a substitution that holds nothing but `cat` with a quoted one. `after` is the rest of the line.
fn quoted_by_cat<'a>(substitution: &'a str, after: &str) -> Option<&'a str> {
    let (header, rest) = substitution.split_once('\n')?;
    let quoted = header.trim().strip_prefix("cat ")?.trim_start().strip_prefix("<<")?.trim_start();
    let delimiter = ['\'', '"'].iter().find_map(|quote| quoted.strip_prefix(*quote)?.strip_suffix(*quote))?;
    let (text, closing) = rest.split_once(&format!("\n{delimiter}\n"))?;
    let is_whole = is_name(delimiter) && closing.trim_start() == ")" && text.lines().next() != Some(delimiter);
    (is_whole && ends_alike_in_old_bash(text, after)).then_some(text)
}

/// The bash of macOS finds the end of a substitution by counting brackets outside quotes, also within a here-document.
fn ends_alike_in_old_bash(text: &str, after: &str) -> bool {
    const QUOTES: [char; 3] = ['\'', '"', '`'];
    let closes_a_plain_pair = |(at, _): (usize, &str)| {
        let opening = text[..at].rfind(|character| QUOTES.contains(&character) || "()\\#\n".contains(character));
        opening.is_some_and(|opening| text[opening..].starts_with('(') && !text[..opening].ends_with('\\'))
    };
    let may_run_over =
        text.contains(QUOTES) || text.contains("${") || text.matches('(').count() > text.matches(')').count();
    text.match_indices(')').all(closes_a_plain_pair) && !(may_run_over && after.contains(')'))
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

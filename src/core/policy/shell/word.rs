//! One word of a command, and how much of it is known before the shell runs.

use std::ops::Range;

#[derive(Clone, Debug, Default)]
pub struct Word {
    /// The word without its quotes. A pattern or a `$NAME` stays as spelled, and any other expansion becomes `${_}`.
    pub text: String,
    /// The stretch of `text` from its first computed part to its last.
    computed: Option<Range<usize>>,
    pub spread: Spread,
    /// It begins with an unquoted `NAME=`.
    pub is_assignment: bool,
}

/// How many words the shell makes of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spread {
    #[default]
    One,
    /// Any number, each with the word's known start and end: a glob or braces.
    Pattern,
    /// Any number, of which only the first has the known start: an unquoted expansion.
    Split,
}

pub const UNKNOWN: &str = "${_}";

impl Word {
    pub fn literal(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Any words at all, such as those that `xargs` appends.
    pub fn unknown() -> Self {
        Self { computed: Some(0..UNKNOWN.len()), spread: Spread::Split, ..Self::literal(UNKNOWN) }
    }

    pub fn push_computed(&mut self, spelling: &str, spread: Spread) {
        let start = self.text.len();
        self.text.push_str(spelling);
        self.mark_computed(start..self.text.len(), spread);
    }

    pub fn mark_computed(&mut self, part: Range<usize>, spread: Spread) {
        let earlier = self.computed.take().unwrap_or(part.clone());
        self.computed = Some(earlier.start.min(part.start)..earlier.end.max(part.end));
        self.spread = self.spread.max(spread);
    }

    pub fn is_literal(&self) -> bool {
        self.computed.is_none()
    }

    pub fn as_literal(&self) -> Option<&str> {
        if self.is_literal() { Some(&self.text) } else { None }
    }

    /// Whether nothing in it is computed but one `$?`.
    pub fn is_literal_but_for_status(&self) -> bool {
        self.computed.as_ref().is_none_or(|computed| &self.text[computed.clone()] == "$?")
    }

    /// The text before its first computed part.
    pub fn known_start(&self) -> &str {
        self.computed.as_ref().map_or(&self.text, |computed| &self.text[..computed.start])
    }

    /// The text after its last computed part.
    pub fn known_end(&self) -> &str {
        self.computed.as_ref().map_or(&self.text, |computed| &self.text[computed.end..])
    }

    /// Whether the first word that the shell makes of it could be `wanted`.
    pub fn could_be(&self, wanted: &str) -> bool {
        if self.is_literal() {
            return self.text == wanted;
        }
        wanted.starts_with(self.known_start()) && (self.spread == Spread::Split || wanted.ends_with(self.known_end()))
    }

    /// The program that it names, unless that is computed. Only the folder is computed in `~/bin/git`.
    pub fn program(&self) -> Option<String> {
        let is_known = self.is_literal() || (self.spread == Spread::One && self.known_end().contains('/'));
        is_known.then(|| program_name(&self.text))
    }

    /// Bash runs the substitution in a quoted `a[$(command)]` when it takes that text for a variable or a number.
    pub fn has_code_in_subscript(&self) -> bool {
        self.text.split_once('[').is_some_and(|(_, subscript)| subscript.contains("$(") || subscript.contains('`'))
    }

    /// The rest of the word from a byte offset, as in the value of `--command=VALUE`.
    pub fn tail(&self, offset: usize) -> Self {
        let mut tail = Self::literal(self.text.get(offset..).unwrap_or_default());
        if !self.is_literal() {
            tail.mark_computed(0..tail.text.len(), self.spread);
        }
        tail
    }

    /// The words with a space between them, as `eval` takes them.
    pub fn join(words: &[Self]) -> Self {
        let texts: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
        let mut joined = Self::literal(&texts.join(" "));
        if !words.iter().all(Self::is_literal) {
            joined.mark_computed(0..joined.text.len(), Spread::One);
        }
        joined
    }
}

/// The last part of a path, in lower case because some file systems ignore case.
pub fn program_name(path: &str) -> String {
    path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase()
}

pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Whether this can be a variable's name.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit()) && text.chars().all(is_name_character)
}

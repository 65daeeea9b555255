//! Parses a script in one pass, with bounded nesting and no backtracking.
//!
//! No library is used, because a model writes the text and a wrong reading allows a forbidden command. `brush-parser`
//! recurses without limit and backtracks exponentially, and `tree-sitter-bash` guesses its way past errors.

mod commands;
mod cursor;
mod expansions;
mod redirections;
mod words;

use cursor::Cursor;

use super::script::{MAX_DEPTH, Script, Unreadable};

type Parsed<T = ()> = Result<T, Unreadable>;

/// `depth` is the number of levels around the text.
pub fn parse(text: &str, depth: usize) -> Parsed<Script> {
    // A NUL ends the command early, and bash uses the other two as markers of its own.
    require(depth <= MAX_DEPTH && !text.contains(['\0', '\u{1}', '\u{7f}']))?;
    let mut script = Script { depth, ..Script::default() };
    Parser::new(Cursor::new(text), depth, &mut script).whole_text()?;
    Ok(script)
}

fn require(is_met: bool) -> Parsed {
    if is_met { Ok(()) } else { Err(Unreadable) }
}

struct Parser<'a, 'script> {
    cursor: Cursor<'a>,
    depth: usize,
    script: &'script mut Script,
    /// The here-documents whose text begins after the next newline.
    here_documents: Vec<HereDocument>,
    is_in_substitution: bool,
}

struct HereDocument {
    delimiter: String,
    /// The delimiter has quotes, so nothing in the text is expanded.
    is_quoted: bool,
    strips_tabs: bool,
    /// Which of [`Script::inputs`] gets the text.
    input: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    None,
    Double,
    /// In a here-document, arithmetic or a parameter expansion, where a double quote ends nothing.
    Enclosed,
}

impl Quoting {
    /// Adds a character that is escaped inside quotes or backquotes, with its backslash unless the shell drops that.
    fn push_escaped(self, character: char, text: &mut String) {
        if !(matches!(character, '$' | '`' | '\\') || (character == '"' && self == Self::Double)) {
            text.push('\\');
        }
        text.push(character);
    }
}

impl<'a, 'script> Parser<'a, 'script> {
    fn new(cursor: Cursor<'a>, depth: usize, script: &'script mut Script) -> Self {
        Self { cursor, depth, script, here_documents: Vec::new(), is_in_substitution: false }
    }

    /// Parses something one level deeper.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.depth += 1;
        self.script.depth = self.script.depth.max(self.depth);
        require(self.depth <= MAX_DEPTH)?;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }
}

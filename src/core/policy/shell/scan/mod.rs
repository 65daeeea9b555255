//! Splits a line into tokens in one pass, and bounds its nesting before the grammar sees it.
//!
//! `brush-parser` has a tokenizer and a word parser too. They recurse without limit and backtrack exponentially, and
//! finding the nesting that would bound them takes a scan like this one.

mod cursor;
mod expansions;
mod here_documents;
mod lists;
mod words;

use cursor::Cursor;

use super::word::Word;
use super::{MAX_DEPTH, Unreadable};

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Operator(&'static str),
    /// A word such as `if`, in a place where it has that meaning.
    Reserved(&'static str),
    /// The number before a redirection.
    Descriptor(u16),
    /// An index into `Scanned::words`.
    Word(usize),
}

#[derive(Default)]
pub struct Scanned {
    /// The tokens of each substitution, and last those of the line itself.
    pub lists: Vec<Vec<Token>>,
    pub words: Vec<Word>,
    pub features: Features,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Features {
    /// It has something that no rule may allow, such as a substitution or a loop.
    pub is_intricate: bool,
    /// It may run text that is not in sight as a command.
    pub is_uncertain: bool,
    /// It has syntax that a plain POSIX shell takes for something else.
    pub needs_bash: bool,
    /// The deepest level that it reaches.
    pub depth: usize,
}

/// `depth` is the number of levels around the text.
pub fn scan(text: &str, depth: usize) -> Result<Scanned, Unreadable> {
    // A NUL ends the command early, and bash uses the other two as markers of its own.
    if depth > MAX_DEPTH || text.contains(['\0', '\u{1}', '\u{7f}']) {
        return Err(Unreadable);
    }
    let mut scanned = Scanned::default();
    scanned.features.depth = depth;
    Scanner { cursor: Cursor::new(text), depth, scanned: &mut scanned }.list(lists::End::OfText)?;
    Ok(scanned)
}

struct Scanner<'a> {
    cursor: Cursor<'a>,
    depth: usize,
    scanned: &'a mut Scanned,
}

impl Scanner<'_> {
    fn descend(&mut self) -> Result<(), Unreadable> {
        self.depth += 1;
        self.scanned.features.depth = self.scanned.features.depth.max(self.depth);
        if self.depth > MAX_DEPTH { Err(Unreadable) } else { Ok(()) }
    }

    fn ascend(&mut self) {
        self.depth -= 1;
    }

    /// A scanner for text that was cut out of this one's.
    fn for_text<'b>(&'b mut self, text: &'b str) -> Scanner<'b> {
        Scanner { cursor: Cursor::new(text), depth: self.depth, scanned: self.scanned }
    }

    fn add_word(&mut self, word: Word) -> Token {
        self.scanned.words.push(word);
        Token::Word(self.scanned.words.len() - 1)
    }

    fn skip_blanks(&mut self) {
        while matches!(self.cursor.peek(), Some(' ' | '\t')) {
            self.cursor.take();
        }
    }

    fn skip_blanks_and_comment(&mut self) {
        self.skip_blanks();
        if self.cursor.peek() == Some('#') {
            self.cursor.take_raw_until('\n');
        }
    }
}

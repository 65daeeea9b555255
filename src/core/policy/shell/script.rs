//! What the parser finds in a script, and the limits on what it reads.

use super::word::Word;

pub const MAX_BYTES: usize = 256 * 1024;
/// Subshells, groups, loops, expansions and wrappers each count as a level.
pub const MAX_DEPTH: usize = 64;

/// The text is malformed, past a limit, or read differently by different shells.
#[derive(Debug)]
pub struct Unreadable;

#[derive(Default)]
pub struct Script {
    /// Every simple command, also those in substitutions and functions.
    pub commands: Vec<Command>,
    /// The target of every redirection that opens a file.
    pub files: Vec<Word>,
    /// The text of every here-document and here-string.
    pub inputs: Vec<Word>,
    /// It has something that no rule may allow, such as a substitution or a loop.
    pub is_intricate: bool,
    /// It may run text that is not in sight as a command.
    pub is_uncertain: bool,
    /// It has syntax that a plain POSIX shell takes for something else.
    pub needs_bash: bool,
    /// The deepest level that it reaches.
    pub depth: usize,
}

#[derive(Default)]
pub struct Command {
    pub assignments: Vec<Word>,
    pub words: Vec<Word>,
    /// Which of [`Script::inputs`] is its standard input.
    pub input: Option<usize>,
    /// It is the `cat` of a substitution that only quotes a here-document.
    pub only_quotes: bool,
}

//! The narrow reading, for allow rules: a line is plain only if its words show all that the shell itself will do.

use std::path::{Component, Path, PathBuf};

use super::companions;
use super::script::Script;
use super::word::{Spread, Word, program_name};
use super::wrappers::FIND_ACTIONS;

const HARMLESS_DEVICES: [&str; 3] = ["/dev/null", "/dev/stdout", "/dev/stderr"];

/// Builtins that assign, or that change what the words after them mean.
const STATEFUL_BUILTINS: [&str; 23] = [
    "alias",
    "chdir",
    "coproc",
    "declare",
    "enable",
    "export",
    "float",
    "getopts",
    "hash",
    "integer",
    "let",
    "local",
    "mapfile",
    "popd",
    "pushd",
    "read",
    "readarray",
    "readonly",
    "setopt",
    "shopt",
    "trap",
    "typeset",
    "unset",
];

/// A line that does nothing but run commands with known names, change directory, and redirect to known files.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plain {
    /// Every simple command. There is at least one.
    pub commands: Vec<PlainCommand>,
    /// Every file that a redirection reads or writes, as spelled. `/dev/null`, `/dev/stdout`, `/dev/stderr` and copies
    /// of descriptors are left out.
    pub redirected: Vec<PathBuf>,
    /// Every directory that a literal `cd DIR` changes to, in order. Such a `cd` is not listed in `commands`. A `cd`
    /// may fail or be in a subshell, so a relative path may start from any directory that the line has been in.
    pub directories: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlainCommand {
    /// Its leading words, up to the first that is not literal. There is at least one.
    pub words: Vec<String>,
    /// All of its words are literal.
    pub is_whole: bool,
    /// It reads only its standard input, and only prints. See `companions.rs`.
    pub is_companion: bool,
    /// What it runs, if it is `timeout`.
    pub timed: Option<Box<PlainCommand>>,
}

impl PlainCommand {
    fn of(words: &[Word]) -> Option<Self> {
        let leading = leading_words(words)?;
        // `timeout timeout …` is left as it is, which bounds the depth.
        let timed = companions::under_timeout(words).filter(|inner| companions::under_timeout(inner).is_none());
        Some(Self {
            is_whole: leading.len() == words.len(),
            words: leading,
            is_companion: companions::is_companion(words),
            timed: timed.and_then(Self::of).map(Box::new),
        })
    }

    /// The command itself, or the one that it runs under `timeout`.
    pub fn untimed(&self) -> &Self {
        self.timed.as_deref().unwrap_or(self)
    }
}

pub fn of(script: &Script) -> Option<Plain> {
    if script.is_intricate {
        return None;
    }
    let mut plain = Plain::default();
    for command in script.commands.iter().filter(|command| !command.only_quotes) {
        let own = PlainCommand::of(&command.words).filter(|_| command.assignments.is_empty())?;
        if own.words[0] == "cd" {
            let directory = directory(&command.words[1..])?;
            if !plain.directories.is_empty() && goes_up(&directory) {
                return None;
            }
            plain.directories.push(directory);
        } else {
            plain.commands.push(own);
        }
    }
    for target in &script.files {
        if target.as_literal().is_some_and(|path| HARMLESS_DEVICES.contains(&path)) {
            continue;
        }
        let file = path(target)?;
        if !plain.directories.is_empty() && goes_up(&file) {
            return None;
        }
        plain.redirected.push(file);
    }
    if plain.commands.is_empty() { None } else { Some(plain) }
}

/// At least one word, or `None` if the command is not plain.
fn leading_words(words: &[Word]) -> Option<Vec<String>> {
    let (program, arguments) = words.split_first()?;
    let program = program.as_literal()?;
    if program.is_empty() || may_assign(program, arguments) {
        return None;
    }
    // People allow `find` to let an agent search, and do not mean every command that it can run.
    if program_name(program) == "find" && arguments.iter().any(may_be_find_action) {
        return None;
    }
    Some(words.iter().map_while(Word::as_literal).map(String::from).collect())
}

fn may_be_find_action(word: &Word) -> bool {
    word.spread == Spread::Split || FIND_ACTIONS.iter().any(|action| word.could_be(action))
}

fn may_assign(program: &str, arguments: &[Word]) -> bool {
    let could_be_option = |word: &Word| word.could_be("-v") || word.text.starts_with("-v");
    match program {
        "printf" | "print" => arguments.first().is_some_and(could_be_option),
        // This evaluates the subscript of the variable that it tests.
        "test" | "[" => {
            arguments.iter().any(|word| word.spread != Spread::One)
                || arguments
                    .windows(2)
                    .any(|pair| pair[0].could_be("-v") && pair[1].as_literal().is_none_or(|name| name.contains('[')))
        }
        "wait" => arguments.iter().any(|word| word.text.starts_with('-') && word.text.contains('p')),
        _ => STATEFUL_BUILTINS.contains(&program),
    }
}

fn directory(arguments: &[Word]) -> Option<PathBuf> {
    match arguments {
        // `-` and `+1` name directories that the shell was in before.
        [target] if !target.text.starts_with(['-', '+']) => path(target),
        _ => None,
    }
}

fn path(word: &Word) -> Option<PathBuf> {
    let text = word.as_literal()?;
    let path = Path::new(text);
    // Bash opens a connection for these two, and in zsh `>! file` writes to the next word.
    if text.is_empty() || text.starts_with('!') || path.starts_with("/dev/tcp") || path.starts_with("/dev/udp") {
        return None;
    }
    Some(path.into())
}

/// After a `cd`, which may have failed or been in a subshell, nobody knows where such a path leads.
fn goes_up(path: &Path) -> bool {
    path.is_relative() && path.components().any(|component| component == Component::ParentDir)
}

//! Shells as commands: where one gets its script from.

use super::parser;
use super::script::{Script, Unreadable};
use super::word::{Spread, Word};

const BASH_LIKE: [&str; 5] = ["bash", "rbash", "zsh", "ksh", "mksh"];
const POSIX_ONLY: [&str; 4] = ["sh", "dash", "ash", "hush"];
/// These have another syntax. Their scripts are searched for commands, but some may be missed.
const FOREIGN: [&str; 3] = ["fish", "csh", "tcsh"];
const SYSTEM_FOLDERS: [&str; 5] =
    ["/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin", "/run/current-system/sw/bin"];

pub fn is_shell(program: &str) -> bool {
    BASH_LIKE.contains(&program) || POSIX_ONLY.contains(&program) || FOREIGN.contains(&program)
}

/// Parses a script that the named shell will run.
pub fn parse_for(shell: &str, text: &str, depth: usize) -> Result<Script, Unreadable> {
    let mut script = parser::parse(text, depth)?;
    script.is_uncertain |= FOREIGN.contains(&shell) || (POSIX_ONLY.contains(&shell) && script.needs_bash);
    Ok(script)
}

/// A line that is nothing but `bash -lc SCRIPT` or the like.
pub struct AgentsWrapper<'a> {
    pub words: &'a [Word],
    pub shell: &'a str,
    pub is_login: bool,
    pub script: &'a str,
}

pub fn own_wrapper(line: &Script) -> Option<AgentsWrapper<'_>> {
    let [command] = line.commands.as_slice() else { return None };
    let has_more = !command.assignments.is_empty() || command.input.is_some() || !line.files.is_empty();
    if has_more || line.is_intricate || line.is_uncertain {
        return None;
    }
    let words: Vec<&str> = command.words.iter().map(Word::as_literal).collect::<Option<_>>()?;
    let (path, is_login, script) = match words[..] {
        [path, "-c", script] => (path, false, script),
        [path, "-lc", script] | [path, "-l", "-c", script] | [path, "-c", "-l", script] => (path, true, script),
        _ => return None,
    };
    let shell = match path.rsplit_once('/') {
        Some((folder, name)) if SYSTEM_FOLDERS.contains(&folder) => name,
        Some(_) => return None,
        None => path,
    };
    if !matches!(shell, "bash" | "zsh" | "sh" | "dash") || script.starts_with(['-', '+']) {
        return None;
    }
    Some(AgentsWrapper { words: &command.words, shell, is_login, script })
}

pub enum Source<'a> {
    /// The argument of `-c`.
    Text(&'a Word),
    StandardInput,
    /// A script file, or nothing at all. Rules do not look into files.
    Elsewhere,
    Unknown,
}

/// Where a shell with these arguments gets its commands.
pub fn source(arguments: &[Word]) -> Source<'_> {
    let mut letters = String::new();
    let mut rest = arguments;
    while let Some((option, after)) = rest.split_first() {
        let Some(text) = option.as_literal().filter(|text| text.starts_with(['-', '+'])) else { break };
        rest = after;
        let value_count = match text {
            "-" | "--" => break,
            "--version" | "--help" => return Source::Elsewhere,
            "--rcfile" | "--init-file" | "--emulate" => 1,
            _ if text.starts_with("--") => 0,
            _ => {
                letters.push_str(text);
                text.matches(['o', 'O']).count()
            }
        };
        let (values, after) = rest.split_at(value_count.min(rest.len()));
        if values.iter().any(|value| value.spread != Spread::One) {
            return Source::Unknown;
        }
        rest = after;
    }
    match rest.first() {
        Some(script) if letters.contains('c') => Source::Text(script),
        Some(file) if !letters.contains('s') => file_source(file),
        Some(argument) if !argument.is_literal() => Source::Unknown,
        _ => Source::StandardInput,
    }
}

/// What it means to run this file as a script.
pub fn file_source(file: &Word) -> Source<'_> {
    let end = file.known_end();
    if end.ends_with("/stdin") {
        Source::StandardInput
    } else if end.is_empty() || file.text.contains("/fd/") || file.could_be("-c") || file.could_be("/dev/stdin") {
        Source::Unknown
    } else {
        Source::Elsewhere
    }
}

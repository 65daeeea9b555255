//! Reads a shell command line, for allow and deny rules.
//!
//! The two kinds of rule must err in opposite directions. So `plain` accepts only what it can show to be safe, and
//! `search` collects every command that the line might run.

mod companions;
mod matching;
mod parser;
mod plain;
mod script;
mod search;
mod shells;
#[cfg(test)]
mod tests;
mod word;
mod wrappers;

use matching::Match;
pub use plain::{Plain, PlainCommand};
use script::{MAX_BYTES, Unreadable};
use search::Found;

#[derive(Debug)]
pub struct Reading {
    found: Found,
    plain: Option<Plain>,
    is_wrapped: bool,
}

pub fn read(line: &str) -> Reading {
    try_read(line).unwrap_or(Reading {
        found: Found { is_uncertain: true, ..Found::default() },
        plain: None,
        is_wrapped: false,
    })
}

fn try_read(line: &str) -> Result<Reading, Unreadable> {
    if line.len() > MAX_BYTES {
        return Err(Unreadable);
    }
    let outer = parser::parse(line, 0)?;
    let own = shells::own_wrapper(&outer);
    let is_wrapped = own.is_some();
    let (script, wrapper) = match own {
        // Agents put `bash -lc` around every command, so a rule against `bash` must not match that.
        Some(own) => (shells::parse_for(own.shell, own.script, 0)?, (!own.is_login).then(|| own.words.to_vec())),
        None => (outer, None),
    };
    let plain = plain::of(&script);
    let found = search::commands(script, wrapper);
    Ok(Reading { plain: plain.filter(|_| !found.is_uncertain), found, is_wrapped })
}

impl Reading {
    /// Whether some command in it may be one that starts with these words.
    pub fn contains(&self, rule: &[String]) -> bool {
        self.has(rule, Match::Spelled)
    }

    /// Like `contains`, but also true where that depends on something computed, as in `git $X`.
    pub fn may_contain(&self, rule: &[String]) -> bool {
        self.is_uncertain() || self.has(rule, Match::Possible)
    }

    /// Part of it cannot be read, or a program's name is computed, so a deny rule may have missed something.
    pub fn is_uncertain(&self) -> bool {
        self.found.is_uncertain
    }

    /// `None` unless a rule could allow it at all.
    pub fn plain(&self) -> Option<&Plain> {
        self.plain.as_ref()
    }

    /// Whether the line is `bash -lc SCRIPT` or the like, and has been read as that script.
    pub fn is_wrapped(&self) -> bool {
        self.is_wrapped
    }

    fn has(&self, rule: &[String], how: Match) -> bool {
        let Some((path, wanted)) = rule.split_first() else { return false };
        let program = word::program_name(path);
        let Some(runs) = self.found.arguments_by_program.get(&program) else { return false };
        runs.iter().any(|arguments| matching::matches(&program, arguments, wanted, how))
    }
}

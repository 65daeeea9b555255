//! Reads a shell command line, for allow and deny rules.
//!
//! The two kinds of rule must err in opposite directions. So `plain` accepts only what it can show to be safe, and
//! `search` collects every command that the line might run.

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
pub use plain::Plain;
use script::{MAX_BYTES, Script, Unreadable};
use search::Found;

#[derive(Debug)]
pub struct Reading {
    found: Found,
    plain: Option<Plain>,
}

pub fn read(line: &str) -> Reading {
    let Ok(script) = parse_line(line) else {
        return Reading { found: Found::unreadable(), plain: None };
    };
    let plain = plain::of(&script.inner);
    let found = search::commands(script.inner, script.wrapper);
    let plain = if found.is_uncertain { None } else { plain };
    Reading { found, plain }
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

    fn has(&self, rule: &[String], how: Match) -> bool {
        let Some((path, wanted)) = rule.split_first() else { return false };
        let program = word::program_name(path);
        let Some(runs) = self.found.arguments_by_program.get(program.as_ref()) else { return false };
        runs.iter().any(|arguments| matching::matches(&program, arguments, wanted, how))
    }
}

/// A line with the agent's own wrapper, if it has one, taken off.
struct Line {
    inner: Script,
    /// The wrapper's words, if deny rules should see them too.
    wrapper: Option<Vec<word::Word>>,
}

fn parse_line(line: &str) -> Result<Line, Unreadable> {
    if line.len() > MAX_BYTES {
        return Err(Unreadable);
    }
    let script = parser::parse(line, 0)?;
    let Some(wrapper) = shells::own_wrapper(&script) else { return Ok(Line { inner: script, wrapper: None }) };
    let inner = shells::parse_for(wrapper.shell, wrapper.script, 0)?;
    // Agents put `bash -lc` around every command, so a rule against `bash` must not take that for the model's choice.
    let words = if wrapper.is_login { None } else { Some(wrapper.words.to_vec()) };
    Ok(Line { inner, wrapper: words })
}

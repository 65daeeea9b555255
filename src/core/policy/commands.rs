//! Whether a command line is allowed: each of its commands has to be, and it has to stay within the session's bounds.

use std::path::{Component, Path, PathBuf};

use super::shell::{self, Plain, PlainCommand};
use super::{Basis, Grant, Permits, file_commands, rules::covers};
use crate::api::wire::{Action, Policy, Rule};
use crate::core::gates::digest;

/// Each `cd` doubles the places where a later part of the command might run.
const MAX_CHANGES_OF_DIRECTORY: usize = 6;

impl Permits<'_> {
    /// What allows the line, if anything does.
    pub(super) fn allow_line(&self, action: &Action, plain: Option<&Plain>) -> Option<Basis> {
        let start = action.directory.as_deref().unwrap_or(self.bounds.cwd);
        let by_rules = plain.and_then(|plain| self.allow_commands(plain, start, &|_| false));
        by_rules
            .or_else(|| self.grants.iter().find_map(|grant| self.allow_around(grant, action.command.as_ref()?, start)))
    }

    /// A granted line stays allowed with other allowed commands around it, if those give it no input and no arguments.
    fn allow_around(&self, grant: &Grant, line: &str, start: &Path) -> Option<Basis> {
        let Grant::Command { line: granted, directory } = grant else { return None };
        let granted = granted.trim();
        let (before, after) = line.split_once(granted)?;
        // A comment or a here-document in it would change how the rest is read.
        let is_closed =
            !granted.contains(['#', '\\', '\n']) && !granted.contains("<<") && !shell::read(granted).is_uncertain();
        let has_input = before.contains(['|', '<']) || after.contains('<');
        if !is_closed || has_input {
            return None;
        }
        // This word stands in for the granted line, while the commands around that are judged. No line can spell its own digest.
        let stand_in = format!("granted-{}", digest(line));
        let reading = shell::read(&format!("{before}{stand_in}{after}"));
        let plain = reading.plain()?;
        // The quotes of a wrapper such as `bash -c '…'` would give those of the granted line another meaning.
        if reading.is_wrapped() && granted.contains(['\'', '"', '$', '`']) {
            return None;
        }
        // Within quotes of its own, all of it would be the name of a program.
        if after.starts_with(['\'', '"', '\\']) && !(reading.is_wrapped() && after.trim_end().len() == 1) {
            return None;
        }
        // `timeout` would take an assignment for the path of a program.
        let can_be_timed = !granted.split_whitespace().next()?.contains('=');
        let is_granted = |command: &PlainCommand| {
            let command = if can_be_timed { command.untimed() } else { command };
            command.is_whole && command.words == [&*stand_in]
        };
        let is_there = |place: &PathBuf| self.bounds.real_path(place).as_ref() == Some(directory);
        let runs_as_granted = plain.commands.iter().any(is_granted) && places(plain, start)?.iter().all(is_there);
        // The granted line may change directory, so nothing else in the line may depend on where it runs.
        let stays_put = shell::read(granted).plain().is_some_and(|own| own.directories.is_empty());
        let is_placeless = plain.redirected.iter().all(|file| file.is_absolute())
            && plain.commands.iter().all(|command| command.is_companion || is_granted(command));
        if !runs_as_granted || !(stays_put || is_placeless) {
            return None;
        }
        self.allow_commands(plain, start, &is_granted).map(|_| Basis::Grant)
    }

    fn allow_commands(&self, plain: &Plain, start: &Path, is_granted: &dyn Fn(&PlainCommand) -> bool) -> Option<Basis> {
        let places = places(plain, start)?;
        let may_edit = self.policy >= Policy::Edits;
        let (mut used, mut has_grant, mut edits) = (Vec::new(), false, Vec::new());
        for command in &plain.commands {
            match self.rule_for(command) {
                _ if is_granted(command) => has_grant = true,
                Some(rule) if used.contains(rule) => {}
                Some(rule) => used.push(rule.clone()),
                // With a redirection, `echo` writes a file of the agent's choice.
                None if command.is_companion && (may_edit || plain.redirected.is_empty()) => {}
                None if may_edit => edits.push(command),
                None => return None,
            }
        }
        let stays_within = |place: &PathBuf| {
            (place == self.bounds.cwd || self.bounds.contains(place))
                && plain.redirected.iter().all(|file| self.bounds.may_write(&place.join(file)))
                && file_commands::stay_within(&edits, plain, place, &self.bounds)
        };
        let may_redirect = may_edit || !has_grant || plain.redirected.is_empty();
        if !may_redirect || !places.iter().all(stays_within) {
            return None;
        }
        if used.is_empty() {
            return (has_grant || !edits.is_empty()).then_some(Basis::Policy(self.policy));
        }
        Some(Basis::Rules(used))
    }

    fn rule_for(&self, command: &PlainCommand) -> Option<&Rule> {
        let forms = [command, command.untimed()].map(|form| Rule::Command(form.words.clone()));
        self.allow.iter().copied().find(|rule| forms.iter().any(|form| covers(rule, form)))
    }

    /// A rule for each command that nothing allows. It has all of the command's words, since a shorter one, such as `git`
    /// or `python3`, would allow far more than was asked for.
    pub(super) fn rules_for_the_rest(&self, plain: &Plain) -> Vec<Rule> {
        let lacking = plain.commands.iter().filter(|command| {
            !command.is_companion && !file_commands::is_one(command) && self.rule_for(command).is_none()
        });
        lacking.map(|command| Rule::Command(command.untimed().words.clone())).collect()
    }
}

/// Every directory that a part of the line may run in, whichever of its `cd`s take effect.
fn places(plain: &Plain, start: &Path) -> Option<Vec<PathBuf>> {
    // A shell resolves the dots in a `cd` before its links, and the file system does so after.
    let goes_up = |directory: &PathBuf| directory.components().any(|part| part == Component::ParentDir);
    if plain.directories.len() > MAX_CHANGES_OF_DIRECTORY || plain.directories.iter().any(goes_up) {
        return None;
    }
    let mut places = vec![start.to_owned()];
    for directory in &plain.directories {
        let reached: Vec<_> = places.iter().map(|place| place.join(directory)).collect();
        places.extend(reached);
    }
    Some(places)
}

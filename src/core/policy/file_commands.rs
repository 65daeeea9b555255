//! `mkdir`, `touch`, `cp` and `mv`, which the policy `edits` allows where it would allow an edit.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use super::Bounds;
use super::shell::{Plain, PlainCommand};
use crate::base::path_names::fold_case;

/// Each program, with the letters of the options that it may have. `cp -r` follows links on macOS, and `cp -R` does not.
const PROGRAMS: [(&str, &str); 4] = [
    ("mkdir", "pv"),
    ("touch", "c"),
    ("cp", if cfg!(target_os = "linux") { "Rafnprv" } else { "Rafnpv" }),
    ("mv", "fnv"),
];

struct FileCommand<'a> {
    program: &'a str,
    /// It puts folders and links in new places, so a path may lead elsewhere after it than it did before.
    rearranges: bool,
    operands: &'a [String],
}

impl<'a> FileCommand<'a> {
    fn of(command: &'a PlainCommand) -> Option<Self> {
        let (program, arguments) = command.words.split_first().filter(|_| command.is_whole)?;
        let (_, letters) = PROGRAMS.iter().find(|(known, _)| known == program)?;
        let (options, operands) = arguments.split_at(arguments.iter().take_while(|word| word.starts_with('-')).count());
        let is_known = |option: &String| option.len() > 1 && option[1..].chars().all(|letter| letters.contains(letter));
        let is_path = |operand: &String| {
            let goes_up = Path::new(operand).components().any(|part| part == Component::ParentDir);
            !operand.is_empty() && !operand.starts_with('-') && !goes_up
        };
        let rearranges =
            program == "mv" || (program == "cp" && options.iter().any(|option| option.contains(['R', 'a', 'r'])));
        (options.iter().all(is_known) && operands.iter().all(is_path)).then_some(Self { program, rearranges, operands })
    }

    fn stays_within(&self, place: &Path, bounds: &Bounds) -> bool {
        if matches!(self.program, "mkdir" | "touch") {
            return self.operands.iter().all(|operand| bounds.may_write(&place.join(operand)));
        }
        let Some((destination, sources @ [_, ..])) = self.operands.split_last() else { return false };
        let destination = place.join(destination);
        let is_this_folder = bounds.real_path(&destination).is_some_and(|real| Some(real) == bounds.real_path(place));
        let is_file = bounds.files.is_present(&destination) && !bounds.files.is_present(&destination.join(""));
        let may_take = |source: &String| {
            let path = place.join(source);
            let is_named = !source.trim_end_matches('/').ends_with("/.");
            let Some(name) = Path::new(source).file_name().filter(|_| is_named) else { return false };
            let within = destination.join(name);
            // A copy of a folder onto one that exists would write through the links in that, and so would BSD's of `a/`.
            let merges =
                self.program == "cp" && self.rearranges && (bounds.files.is_present(&within) || source.ends_with('/'));
            let may_have_source = if self.program == "mv" { bounds.may_write(&path) } else { bounds.contains(&path) };
            let new_folder = if bounds.files.is_present(&destination) { &within } else { &destination };
            let takes_too_much =
                self.rearranges && [&path, new_folder].iter().any(|one| bounds.surrounds_an_exception(one));
            may_have_source && !merges && !takes_too_much && (is_file || bounds.may_write(&within))
        };
        // A second source of the same name would be written through the links of the first.
        let names = BTreeSet::from_iter(
            sources.iter().map(|source| Path::new(source).file_name().map(|name| fold_case(name.as_ref()))),
        );
        names.len() == sources.len()
            && (is_this_folder || bounds.may_write(&destination))
            && sources.iter().all(may_take)
    }
}

pub fn is_one(command: &PlainCommand) -> bool {
    PROGRAMS.iter().any(|(program, _)| command.words[0] == *program)
}

/// Whether these commands of the line are all file commands that, run in `place`, touch nothing out of bounds.
pub fn stay_within(commands: &[&PlainCommand], line: &Plain, place: &Path, bounds: &Bounds) -> bool {
    let Some(commands) = commands.iter().map(|command| FileCommand::of(command)).collect::<Option<Vec<_>>>() else {
        return false;
    };
    // The paths are judged before any of the line has run. So beside a command that rearranges, it may only make folders.
    if let Some(at) = commands.iter().position(|command| command.rearranges) {
        let real = |path: &Path| bounds.real_path(&place.join(path));
        let Some(destination) = commands[at].operands.last().and_then(|last| real(last.as_ref())) else { return false };
        let is_unmoved = |real: PathBuf| real == destination || !real.starts_with(&destination);
        let only_prepares = |(index, other): (usize, &FileCommand)| {
            index == at
                || (other.program == "mkdir"
                    && other.operands.iter().all(|path| real(path.as_ref()).is_some_and(is_unmoved)))
        };
        let stays_out = |directory: &PathBuf| real(directory).is_some_and(|real| !real.starts_with(&destination));
        let is_settled =
            line.redirected.is_empty() && line.directories.len() <= 1 && line.directories.iter().all(stays_out);
        if !is_settled || !commands.iter().enumerate().all(only_prepares) {
            return false;
        }
    }
    commands.iter().all(|command| command.stays_within(place, bounds))
}

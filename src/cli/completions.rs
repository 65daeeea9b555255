//! Completion. Each shell's script only passes the words typed so far to `lanemux complete`, which answers from the
//! command line's own definitions. So the shells agree, and an installed script suits every later version.

use clap::{Arg, Command, CommandFactory, ValueHint};

use super::{Cli, output};
use crate::error::Result;
use crate::harness::Config;
use crate::home::Home;
use crate::text::one_line;

/// Print the script that makes a shell complete commands, flags, sessions and harnesses
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanemux completions bash > ~/.local/share/bash-completion/completions/lanemux
  lanemux completions zsh > ~/.zfunc/_lanemux      # a directory in $fpath
  lanemux completions fish > ~/.config/fish/completions/lanemux.fish")]
pub struct Args {
    /// The shell
    shell: Shell,
}

#[derive(Clone, clap::ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        output::text(match self.shell {
            Shell::Bash => include_str!("../../completions/lanemux.bash"),
            Shell::Zsh => include_str!("../../completions/_lanemux"),
            Shell::Fish => include_str!("../../completions/lanemux.fish"),
        })
        .map(|()| 0)
    }
}

/// Prints each candidate on a line, with a tab before its description, or else the one line `:files`.
#[derive(clap::Args)]
pub struct Query {
    /// What follows `lanemux`, up to the word being completed
    #[arg(last = true)]
    words: Vec<String>,
}

/// A word, and what it means.
type Candidate = (String, String);

impl Query {
    pub fn run(mut self) -> Result<u8> {
        let (mut root, word) = (Cli::command(), self.words.pop().unwrap_or_default());
        root.build();
        let Some(candidates) = candidates(&root, &self.words, &word) else {
            return output::lines(":files").map(|()| 0);
        };
        let fitting = candidates.into_iter().filter(|(candidate, _)| candidate.starts_with(&word));
        let line = |(word, meaning): Candidate| format!("{word}\t{}", one_line(&meaning)).trim_end().to_owned() + "\n";
        output::text(&fitting.map(line).collect::<String>()).map(|()| 0)
    }
}

/// `None` where a file is wanted.
fn candidates(root: &Command, before: &[String], word: &str) -> Option<Vec<Candidate>> {
    let (mut command, mut position, mut open_flag) = (root, 0, None);
    for earlier in before {
        match (open_flag.take(), &**earlier) {
            // bash makes three words of `--flag=value`.
            (Some(flag), "=") => open_flag = Some(flag),
            (Some(_), _) => {}
            (None, "--") => return None,
            (None, name) if name.len() > 1 && name.starts_with('-') => open_flag = flag_with_value(command, name),
            (None, name) => match command.find_subcommand(name) {
                Some(inner) => command = inner,
                None => position += 1,
            },
        }
    }
    if let Some(flag) = open_flag {
        return values(command, flag);
    }
    if let Some((name, flag)) = word.split_once('=').and_then(|(name, _)| Some((name, flag_with_value(command, name)?)))
    {
        return Some(
            values(command, flag)?.into_iter().map(|(value, help)| (format!("{name}={value}"), help)).collect(),
        );
    }
    let described = |word: String, help: Option<_>| (word, help.map(ToString::to_string).unwrap_or_default());
    if word.starts_with('-') {
        let flags = command.get_arguments().filter(|flag| !flag.is_hide_set());
        return Some(
            flags.filter_map(|flag| Some(described(format!("--{}", flag.get_long()?), flag.get_help()))).collect(),
        );
    }
    if command.has_subcommands() {
        let inner = command.get_subcommands().filter(|inner| !inner.is_hide_set());
        return Some(inner.map(|inner| described(inner.get_name().into(), inner.get_about())).collect());
    }
    let mut positionals = command.get_positionals().filter(|argument| !argument.is_last_set()).enumerate();
    let takes_many = |argument: &Arg| argument.get_num_args().is_some_and(|range| range.max_values() > 1);
    let next = positionals.find(|(index, argument)| *index == position || takes_many(argument));
    next.map_or(Some(Vec::new()), |(_, argument)| values(command, argument))
}

fn flag_with_value<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    let is_named = |flag: &&Arg| match word.strip_prefix("--") {
        Some(long) => flag.get_long() == Some(long),
        None => flag.get_short().is_some_and(|short| word == format!("-{short}")),
    };
    command.get_arguments().find(is_named).filter(|flag| flag.get_action().takes_values())
}

fn values(command: &Command, argument: &Arg) -> Option<Vec<Candidate>> {
    if matches!(argument.get_value_hint(), ValueHint::AnyPath | ValueHint::FilePath | ValueHint::DirPath) {
        return None;
    }
    let names = match argument.get_id().as_str() {
        "name" if command.get_name() == "new" => None,
        "name" | "names" | "from" => sessions(),
        "harness" | "harnesses" => harnesses(),
        _ => None,
    };
    let listed = argument.get_possible_values().into_iter();
    let listed =
        listed.map(|value| (value.get_name().into(), value.get_help().map(ToString::to_string).unwrap_or_default()));
    Some(names.into_iter().flatten().map(|name| (name, String::new())).chain(listed).collect())
}

fn sessions() -> Option<Vec<String>> {
    Some(std::fs::read_to_string(Home::find().ok()?.names()).ok()?.lines().map(String::from).collect())
}

/// A mistake in the configuration still leaves the built-ins.
fn harnesses() -> Option<Vec<String>> {
    Some(Config::load(&Home::find().ok()?.config).unwrap_or_default().names().map(String::from).collect())
}

//! Completion. Each shell's script only passes the words typed so far to `lanemux complete`, which answers from the
//! command line's own definitions. So the shells agree, and an installed script suits every later version.

use std::fmt::Display;
use std::path::PathBuf;

use clap::{Arg, Command, CommandFactory, ValueHint};

use super::{Cli, output};
use crate::base::error::Result;
use crate::base::home::Home;
use crate::base::text::one_line;
use crate::config::Config;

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
            Shell::Bash => include_str!("../../../completions/lanemux.bash"),
            Shell::Zsh => include_str!("../../../completions/_lanemux"),
            Shell::Fish => include_str!("../../../completions/lanemux.fish"),
        })?;
        Ok(0)
    }
}

/// Prints each candidate on a line, with a tab before its description, or else the one line `:files`.
#[derive(clap::Args)]
pub struct Query {
    /// What follows `lanemux`, up to the word being completed
    #[arg(last = true)]
    words: Vec<String>,
}

struct Candidate {
    word: String,
    description: String,
}

impl Candidate {
    fn new(word: impl Into<String>, help: Option<impl Display>) -> Self {
        Self { word: word.into(), description: help.map(|help| help.to_string()).unwrap_or_default() }
    }
}

impl Query {
    pub fn run(mut self) -> Result<u8> {
        let word = self.words.pop().unwrap_or_default();
        let mut root = Cli::command();
        root.build();
        let Some(candidates) = candidates(&root, &self.words, &word) else {
            output::lines(":files")?;
            return Ok(0);
        };
        let mut text = String::new();
        for candidate in candidates.iter().filter(|candidate| candidate.word.starts_with(&word)) {
            let line = format!("{}\t{}", candidate.word, one_line(&candidate.description));
            text += line.trim_end();
            text.push('\n');
        }
        output::text(&text)?;
        Ok(0)
    }
}

/// What can follow the words `before`, where `word` is being typed. Returns `None` if a file's name belongs there.
fn candidates(root: &Command, before: &[String], word: &str) -> Option<Vec<Candidate>> {
    let mut command = root;
    let mut positionals_given = 0;
    let mut flag_awaiting_value = None;
    for earlier in before {
        match (flag_awaiting_value.take(), earlier.as_str()) {
            // bash makes three words of `--flag=value`.
            (Some(flag), "=") => flag_awaiting_value = Some(flag),
            (Some(_), _) => {}
            (None, "--") => return None,
            (None, name) if name.len() > 1 && name.starts_with('-') => {
                flag_awaiting_value = flag_with_value(command, name)
            }
            (None, name) => match command.find_subcommand(name) {
                Some(inner) => command = inner,
                None => positionals_given += 1,
            },
        }
    }

    if let Some(flag) = flag_awaiting_value {
        return values(command, flag);
    }
    if let Some((name, _)) = word.split_once('=')
        && let Some(flag) = flag_with_value(command, name)
    {
        let mut candidates = values(command, flag)?;
        for candidate in &mut candidates {
            candidate.word = format!("{name}={}", candidate.word);
        }
        return Some(candidates);
    }
    if word.starts_with('-') {
        return Some(long_flags(command));
    }
    if command.has_subcommands() {
        return Some(subcommands(command));
    }
    match next_positional(command, positionals_given) {
        Some(argument) => values(command, argument),
        None => Some(Vec::new()),
    }
}

fn long_flags(command: &Command) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for flag in command.get_arguments().filter(|flag| !flag.is_hide_set()) {
        if let Some(long) = flag.get_long() {
            candidates.push(Candidate::new(format!("--{long}"), flag.get_help()));
        }
    }
    candidates
}

fn subcommands(command: &Command) -> Vec<Candidate> {
    let visible = command.get_subcommands().filter(|inner| !inner.is_hide_set());
    visible.map(|inner| Candidate::new(inner.get_name(), inner.get_about())).collect()
}

fn next_positional(command: &Command, given: usize) -> Option<&Arg> {
    for (index, argument) in command.get_positionals().filter(|argument| !argument.is_last_set()).enumerate() {
        let takes_many = argument.get_num_args().is_some_and(|range| range.max_values() > 1);
        if index == given || takes_many {
            return Some(argument);
        }
    }
    None
}

fn flag_with_value<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    let is_named = |flag: &&Arg| match word.strip_prefix("--") {
        Some(long) => flag.get_long() == Some(long),
        None => flag.get_short().is_some_and(|short| word == format!("-{short}")),
    };
    command.get_arguments().find(is_named).filter(|flag| flag.get_action().takes_values())
}

/// Returns `None` if the argument takes a path.
fn values(command: &Command, argument: &Arg) -> Option<Vec<Candidate>> {
    if matches!(argument.get_value_hint(), ValueHint::AnyPath | ValueHint::FilePath | ValueHint::DirPath) {
        return None;
    }
    let names = match argument.get_id().as_str() {
        "name" if command.get_name() == "new" => None,
        "name" | "names" | "from" => published(Home::names),
        "lane" | "lanes" | "after" => published(Home::lane_names),
        "harness" | "harnesses" | "reviewers" => Some(config().names().map(String::from).collect()),
        "host" => Some(config().hosts().into_iter().map(|host| host.name).collect()),
        _ => None,
    };
    let mut candidates = Vec::new();
    for name in names.unwrap_or_default() {
        candidates.push(Candidate { word: name, description: String::new() });
    }
    for value in argument.get_possible_values() {
        candidates.push(Candidate::new(value.get_name(), value.get_help()));
    }
    Some(candidates)
}

fn published(file: fn(&Home) -> PathBuf) -> Option<Vec<String>> {
    let home = Home::find().ok()?;
    let names = std::fs::read_to_string(file(&home)).ok()?;
    Some(names.lines().map(String::from).collect())
}

/// If the configuration has a mistake, the built-ins are still offered.
fn config() -> Config {
    Home::find().and_then(|home| Config::load(&home.config)).unwrap_or_default()
}

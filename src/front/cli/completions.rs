//! Completion. Each shell's script only passes the words typed so far to `lanemux complete`, which answers from the
//! command line's own definitions. So the shells agree, and an installed script suits every later version.

use std::ffi::OsStr;

use clap::{Arg, Command, ValueHint};
use clap_complete::{ArgValueCompleter, CompletionCandidate};

use super::output;
use crate::base::error::Result;
use crate::base::text::one_line;

/// The answer that tells a script to let its shell complete a file's name.
const FILES: &str = ":files";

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
    pub fn run(self) -> Result<()> {
        output::text(match self.shell {
            Shell::Bash => include_str!("../../../completions/lanemux.bash"),
            Shell::Zsh => include_str!("../../../completions/_lanemux"),
            Shell::Fish => include_str!("../../../completions/lanemux.fish"),
        })
    }
}

/// Prints each candidate on a line, with a tab before its description, or else the one line `:files`.
#[derive(clap::Args)]
pub struct Query {
    /// What follows `lanemux`, up to the word being completed
    #[arg(last = true)]
    words: Vec<String>,
}

impl Query {
    pub fn run(self, root: Command) -> Result<()> {
        let mut before = self.words;
        // A lone dash stands for the long flags.
        let word = before.pop().map_or(String::new(), |word| if word == "-" { "--".into() } else { word });
        if before.iter().any(|earlier| earlier == "--") {
            return output::lines(FILES);
        }
        // bash makes three words of `--flag=value`.
        before.retain(|earlier| earlier != "=");
        let index = before.len() + 1;
        let line = ["lanemux".into()].into_iter().chain(before).chain([word.clone()]).map(Into::into).collect();
        let found = clap_complete::engine::complete(&mut leave_paths_to_shell(root), line, index, None);

        let mut text = String::new();
        for candidate in found.unwrap_or_default().iter().filter(|candidate| !candidate.is_hide_set()) {
            let value = candidate.get_value().to_string_lossy();
            if value.ends_with(FILES) && value.starts_with('-') == word.starts_with('-') {
                return output::lines(FILES);
            }
            // Flags are offered only once the person has begun one.
            if value.starts_with('-') == word.starts_with("--") {
                let help = candidate.get_help().map(ToString::to_string).unwrap_or_default();
                text += format!("{value}\t{}", one_line(&help)).trim_end();
                text.push('\n');
            }
        }
        output::text(&text)
    }
}

/// A shell completes paths better than clap does, with the person's own settings and quoting.
fn leave_paths_to_shell(command: Command) -> Command {
    let mark = |argument: Arg| match argument.get_value_hint() {
        ValueHint::AnyPath => argument.add(ArgValueCompleter::new(|_: &OsStr| vec![CompletionCandidate::new(FILES)])),
        _ => argument,
    };
    command.mut_args(mark).mut_subcommands(leave_paths_to_shell)
}

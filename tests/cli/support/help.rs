//! The command line's definition, as its help shows it.

use super::{Exit, World};

/// A flag, or a positional argument.
pub struct Argument {
    /// Like `--file`, `<NAME>` or `[TEXT]`.
    pub name: String,
    pub short: Option<String>,
    pub takes_value: bool,
    pub possible_values: Vec<String>,
}

impl World {
    /// Every command that the help lists, except `help`.
    pub fn commands(&self) -> Vec<String> {
        let names = self.commands_within(&[]);
        assert!(names.iter().any(|name| name == "harvest"), "{names:?}");
        names
    }

    /// The same, each followed by its own subcommands, like `lane add`.
    pub fn commands_and_subcommands(&self) -> Vec<String> {
        let mut all = Vec::new();
        for name in self.commands() {
            all.push(name.clone());
            all.extend(self.commands_within(&[&name]).iter().map(|inner| format!("{name} {inner}")));
        }
        all
    }

    fn commands_within(&self, command: &[&str]) -> Vec<String> {
        let help = self.run(&[command, &["-h"]].concat()).exits(Exit::Success).stdout;
        // At the top, commands are grouped under headings of their own.
        let entries = match help.split_once("\nEveryday commands:") {
            Some((_, rest)) => entries_under(&format!(":{}", rest.split("\nOptions:").next().unwrap()), &[":"]),
            None => entries_under(&help, &["Commands:"]),
        };
        let mut names: Vec<String> = entries.iter().map(|entry| entry.split(' ').next().unwrap().into()).collect();
        names.retain(|name| name != "help");
        names
    }

    /// The arguments of a command, or with no command those of `lanemux` itself. Global flags are included.
    pub fn arguments(&self, command: &[&str]) -> Vec<Argument> {
        let help = self.run(&[command, &["-h"]].concat()).exits(Exit::Success).stdout;
        let entries = entries_under(&help, &["Arguments:", "ptions:"]);
        entries.iter().map(|entry| parse_argument(entry)).collect()
    }
}

/// The entries of the sections whose headings end in one of these ways, each joined into one line.
fn entries_under(help: &str, heading_ends: &[&str]) -> Vec<String> {
    /// A flag that has no short form is indented this far, and a description further.
    const DEEPEST_ENTRY: usize = 6;

    let mut entries: Vec<String> = Vec::new();
    let mut is_wanted = false;
    for line in help.lines().filter(|line| !line.trim().is_empty()) {
        let indent = line.len() - line.trim_start().len();
        if indent == 0 {
            is_wanted = heading_ends.iter().any(|end| line.ends_with(end));
        } else if is_wanted && indent <= DEEPEST_ENTRY {
            entries.push(format!("{}  ", line.trim()));
        } else if is_wanted {
            *entries.last_mut().unwrap() += &format!(" {}", line.trim());
        }
    }
    entries
}

/// Reads an entry like `-f, --file <FILE>  Its description [possible values: a, b]`.
fn parse_argument(entry: &str) -> Argument {
    let (usage, description) = entry.split_once("  ").unwrap();
    let (short, usage) = match usage.split_once(", ") {
        Some((short, long)) => (Some(short.to_owned()), long),
        None => (None, usage),
    };
    let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
    let possible_values = match description.split_once("[possible values: ") {
        Some((_, rest)) => rest.split(']').next().unwrap().split(", ").map(String::from).collect(),
        None => Vec::new(),
    };
    Argument { name: usage.split(' ').next().unwrap().into(), short, takes_value: usage.contains(' '), possible_values }
}

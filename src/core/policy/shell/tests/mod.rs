mod allowed;
mod denied;
mod generated;
mod limits;

use super::{PlainCommand, Reading, read};

fn words(rule: &str) -> Vec<String> {
    rule.split(' ').map(String::from).collect()
}

/// Whether these allow rules cover every command of the line.
fn is_allowed(reading: &Reading, rules: &[&str]) -> bool {
    let is_covered = |command: &PlainCommand| rules.iter().any(|rule| command.words.starts_with(&words(rule)));
    reading.plain().is_some_and(|plain| plain.commands.iter().all(is_covered))
}

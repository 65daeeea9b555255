//! Whether one command's arguments match the rest of a deny rule.
//!
//! The rule's words before its first flag are its *subcommand*. They must be the command's first words, once its
//! options are set aside. The rule's other words may stand anywhere.

use super::word::{Spread, Word};

/// Git's own options that take the next word as their value. Any option of another program may or may not.
const GIT_OPTIONS_WITH_VALUE: [&str; 9] = [
    "-C",
    "-c",
    "--attr-source",
    "--config-env",
    "--git-dir",
    "--namespace",
    "--shallow-file",
    "--super-prefix",
    "--work-tree",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Match {
    /// The command has the rule's words literally.
    Spelled,
    /// Computed words may turn out to be the rule's.
    Possible,
}

pub fn matches(program: &str, arguments: &[Word], rule: &[String], how: Match) -> bool {
    let first_flag = rule.iter().position(|word| word.starts_with('-')).unwrap_or(rule.len());
    let (subcommand, others) = rule.split_at(first_flag);
    has_subcommand(program, arguments, subcommand, how)
        && others.iter().all(|word| has_word(program, arguments, word, how))
}

/// One way to read the arguments so far.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Progress {
    /// The number of the subcommand's words that were found.
    found: usize,
    /// The next word is an option's value.
    is_before_value: bool,
}

fn has_subcommand(program: &str, arguments: &[Word], subcommand: &[String], how: Match) -> bool {
    if subcommand.is_empty() {
        return true;
    }
    // Nearly every rule is for another subcommand, and this finds that out cheaply.
    let may_be = |word: &Word, wanted: &String| word.text == *wanted || (how == Match::Possible && !word.is_literal());
    if !subcommand.iter().all(|wanted| arguments.iter().any(|word| may_be(word, wanted))) {
        return false;
    }
    let mut readings = vec![Progress { found: 0, is_before_value: false }];
    for word in arguments {
        let is_open = how == Match::Possible && !word.is_literal();
        let mut next = Vec::new();
        for Progress { found, is_before_value } in readings {
            let is_wanted = word.text == subcommand[found] || (is_open && word.could_be(&subcommand[found]));
            let is_option = word.text.starts_with(['-', '+']) || (is_open && could_be_option(word));
            let may_supply_the_rest = match word.spread {
                Spread::One => false,
                Spread::Pattern => is_wanted || is_option,
                Spread::Split => is_wanted || is_option || is_before_value,
            };
            if is_open && may_supply_the_rest {
                return true;
            }
            if is_before_value {
                next.push(Progress { found, is_before_value: false });
                continue;
            }
            if is_wanted {
                next.push(Progress { found: found + 1, is_before_value: false });
            }
            if is_option {
                let is_known = program == "git" && found == 0 && !is_open;
                for &is_before_value in value_choices(&word.text, is_known) {
                    next.push(Progress { found, is_before_value });
                }
            }
        }
        next.sort();
        next.dedup();
        match next.last() {
            None => return false,
            Some(furthest) if furthest.found == subcommand.len() => return true,
            Some(_) => readings = next,
        }
    }
    false
}

/// A glob gives the names of files, which are not taken for options here. Braces can spell anything.
fn could_be_option(word: &Word) -> bool {
    let is_glob = word.spread == Spread::Pattern && !word.text.contains('{');
    let start = word.known_start();
    start.starts_with('-')
        || (start.is_empty() && !is_glob && !word.text.starts_with('~') && !word.known_end().contains('/'))
}

/// Whether the word after this option is its value. Where that is not known, it gives both answers.
fn value_choices(option: &str, is_option_of_git: bool) -> &'static [bool] {
    if is_option_of_git {
        if GIT_OPTIONS_WITH_VALUE.contains(&option) { &[true] } else { &[false] }
    } else if option.starts_with('+') || option.contains('=') || option == "--" {
        &[false]
    } else {
        &[false, true]
    }
}

fn has_word(program: &str, arguments: &[Word], wanted: &str, how: Match) -> bool {
    if arguments.iter().any(|word| spells(&word.text, wanted)) || has_letters(arguments, wanted) {
        return true;
    }
    if how == Match::Spelled {
        return false;
    }
    arguments.iter().enumerate().any(|(index, word)| {
        let is_message = program == "git" && index > 0 && matches!(&*arguments[index - 1].text, "-m" | "-am");
        match word.as_literal() {
            // Many programs take any start of a long option's name.
            Some(text) => text.len() > 2 && text.starts_with("--") && wanted.starts_with(text),
            None if word.spread == Spread::Split => true,
            None if wanted.starts_with('-') => could_be_option(word) && !(is_message && word.spread == Spread::One),
            None => word.could_be(wanted),
        }
    })
}

/// `--output=file` spells the flag `--output`.
fn spells(text: &str, wanted: &str) -> bool {
    text.strip_prefix(wanted).is_some_and(|rest| rest.is_empty() || (wanted.starts_with("--") && rest.starts_with('=')))
}

/// Whether `wanted` is a few short flags, such as `-rf`, that are all given in some order, such as `-f -vr`.
fn has_letters(arguments: &[Word], wanted: &str) -> bool {
    // A longer one is more likely a name, such as the `-delete` of `find`.
    let Some(letters) = short_flags(wanted).filter(|letters| letters.len() <= 3) else { return false };
    letters
        .chars()
        .all(|letter| arguments.iter().any(|word| short_flags(&word.text).is_some_and(|given| given.contains(letter))))
}

fn short_flags(text: &str) -> Option<&str> {
    text.strip_prefix('-')
        .filter(|letters| !letters.is_empty() && letters.bytes().all(|byte| byte.is_ascii_alphanumeric()))
}

//! What agents put around a command, and what adds nothing to its reach: `timeout`, `echo`, and filters of its output.

use super::word::Word;

/// A program that reads only its standard input, and writes only its standard output, if it is given no more than this.
struct Filter {
    programs: &'static [&'static str],
    /// The letters of the options that take no value, and of those that take one.
    switches: &'static str,
    valued: &'static str,
    /// The long options. One that ends in `=` takes a value.
    long: &'static [&'static str],
    /// How many operands it takes before the first that would name a file.
    operands: usize,
}

const FILTERS: [Filter; 8] = [
    Filter { programs: &["head", "tail"], switches: "q", valued: "nc", long: &["lines=", "bytes="], operands: 0 },
    Filter {
        programs: &["grep", "egrep", "fgrep"],
        switches: "EFPabchinoqsvwx",
        valued: "ABCem",
        long: &["color=", "count", "ignore-case", "invert-match", "line-buffered"],
        operands: 1,
    },
    Filter { programs: &["wc"], switches: "clmw", valued: "", long: &[], operands: 0 },
    Filter { programs: &["sort"], switches: "Vbfghnrsu", valued: "kt", long: &[], operands: 0 },
    Filter { programs: &["uniq"], switches: "cdiu", valued: "", long: &[], operands: 0 },
    Filter { programs: &["cut"], switches: "s", valued: "bcdf", long: &[], operands: 0 },
    Filter { programs: &["tr"], switches: "cds", valued: "", long: &[], operands: 2 },
    Filter { programs: &["cat"], switches: "nv", valued: "", long: &[], operands: 0 },
];

/// Whether the command reads no file, writes none, runs nothing, and shows no variable.
pub fn is_companion(words: &[Word]) -> bool {
    let Some((program, arguments)) = words.split_first() else { return false };
    if program.as_literal() == Some("echo") {
        return arguments.iter().all(Word::is_literal_but_for_status);
    }
    let Some(words) = words.iter().map(Word::as_literal).collect::<Option<Vec<_>>>() else { return false };
    match words[..] {
        ["true" | "pwd"] => true,
        ["sed", "-n", lines] => {
            lines.strip_suffix('p').is_some_and(|range| range.bytes().all(|byte| b"0123456789,$".contains(&byte)))
        }
        _ => FILTERS.iter().any(|filter| filter.programs.contains(&words[0]) && filter.accepts(&words[1..])),
    }
}

impl Filter {
    /// Options count only before the first operand, since some systems take a later one for a file.
    fn accepts(&self, mut arguments: &[&str]) -> bool {
        let mut operands = self.operands;
        while let [option, rest @ ..] = arguments
            && let Some(letters) = option.strip_prefix('-')
        {
            arguments = rest;
            if let Some(name) = letters.strip_prefix('-') {
                if !self.long.contains(&name.split_inclusive('=').next().unwrap_or_default()) {
                    return false;
                }
                continue;
            }
            // Digits count only by themselves: `head` reads `-5c FILE` as five bytes of that file.
            if !letters.is_empty() && letters.bytes().all(|byte| byte.is_ascii_digit()) {
                continue;
            }
            let mut unread = letters.trim_start_matches(|letter| self.switches.contains(letter)).chars();
            let Some(letter) = unread.next() else {
                if letters.is_empty() {
                    return false;
                }
                continue;
            };
            if !self.valued.contains(letter) {
                return false;
            }
            // With `-e`, grep has its pattern, and its first operand is a file.
            if letter == 'e' {
                operands = 0;
            }
            if unread.as_str().is_empty() {
                arguments = arguments.get(1..).unwrap_or_default();
            }
        }
        arguments.len() <= operands
    }
}

/// The command that `timeout` is to run.
pub fn under_timeout(words: &[Word]) -> Option<&[Word]> {
    let literal = |at: usize| words.get(at).and_then(Word::as_literal);
    if !matches!(literal(0)?, "timeout" | "gtimeout") {
        return None;
    }
    let mut at = 1;
    loop {
        at += match literal(at)? {
            "--foreground" | "--preserve-status" => 1,
            "-k" | "-s" => literal(at + 1).map(|_| 2)?,
            option if option.starts_with("--kill-after=") || option.starts_with("--signal=") => 1,
            duration if duration.starts_with(|first: char| first.is_ascii_digit()) => return words.get(at + 1..),
            _ => return None,
        };
    }
}

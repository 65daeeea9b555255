//! Text from outside: decoding it, cutting it, and keeping it from acting on a terminal.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

use crate::base::error::{Error, Result};

/// Decodes a file as people save it: UTF-8 with or without a BOM, or UTF-16 with one.
pub fn decode(bytes: &[u8]) -> Result<String> {
    let (text, encoding, is_malformed) = UTF_8.decode(bytes);
    let why = match is_malformed {
        true if encoding == UTF_8 => format!("invalid UTF-8 at byte offset {}", Encoding::utf8_valid_up_to(bytes)),
        true => format!("invalid {}", encoding.name()),
        false if text.contains('\0') => "it has NUL bytes, as UTF-16 with no BOM does".into(),
        false => return Ok(text.into()),
    };
    Err(Error::usage(format!("{why}; save it as UTF-8")))
}

/// The longest start of `text` that fits in `bytes`.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// The id of a git object, as people write it.
pub fn short_id(id: &str) -> &str {
    head(id, 10)
}

/// The longest end of `text` that fits in `bytes`.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// Like [`head`], with an ellipsis where something was cut.
pub fn clip(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes { text.into() } else { format!("{}…", head(text, bytes)).into() }
}

/// Control characters, and those that reorder what a reader sees.
pub fn acts_on_terminal(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with nothing left in it that a terminal would obey. Colour codes are removed whole. Any other
/// sequence loses its control characters and stays readable, so it cannot hide text either.
pub fn inert(text: &str) -> Cow<'_, str> {
    if !text.contains(acts_on_terminal) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(at) = rest.find(acts_on_terminal) {
        safe.push_str(&rest[..at]);
        rest = &rest[at..];
        rest = match strip_colour_code(rest) {
            Some(after) => after,
            None => &rest[rest.ceil_char_boundary(1)..],
        };
    }
    (safe + rest).into()
}

/// What follows the colour code, if `text` starts with one.
fn strip_colour_code(text: &str) -> Option<&str> {
    let parameters = text.strip_prefix("\x1b[")?;
    parameters.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix('m')
}

/// `text` made inert and folded onto one line.
pub fn one_line(text: &str) -> String {
    inert(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The text as a Markdown code block. The fence is longer than any in the text, so nothing there can close it.
pub fn fenced(language: &str, text: &str) -> String {
    let starts = text.lines().map(|line| line.trim_start().bytes().take_while(|byte| *byte == b'`').count());
    let fence = "`".repeat(starts.max().unwrap_or(0).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// `1 message`, `2 messages`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `900 bytes`, `10 MB`, `1.5 GB`.
pub fn size(bytes: u64) -> String {
    match [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")].into_iter().find(|(unit, _)| bytes as f64 >= *unit) {
        Some((unit, name)) => format!("{} {name}", (bytes as f64 / unit * 10.0).round() / 10.0),
        None => count(bytes as usize, "byte"),
    }
}

/// A command line as a shell would take it.
pub fn command_line(argv: &[String]) -> String {
    shlex::try_join(argv.iter().map(String::as_str)).unwrap_or_else(|_| argv.join(" "))
}

/// Up to three of the `known` names that `wanted` may be a typo of, nearest first.
pub fn near<'a>(wanted: &str, known: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let wanted = head(wanted, 128).to_lowercase();
    let mut near: Vec<_> = known
        .map(|name| (strsim::jaro_winkler(&wanted, &name.to_lowercase()), name))
        .filter(|&(likeness, name)| likeness > 0.8 || strsim::damerau_levenshtein(&wanted, name) == 1)
        .collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    near.into_iter().take(3).map(|(_, name)| name).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_bom_is_dropped_and_utf16_is_decoded() {
        assert_eq!(decode(b"\xef\xbb\xbfhi").unwrap(), "hi");
        assert_eq!(decode(b"\xff\xfeh\0\xe9\0").unwrap(), "hé");
        assert_eq!(decode(b"\xfe\xff\0h\0\xe9").unwrap(), "hé");
        assert!(decode(b"\xff\xfeh").is_err());
        assert_eq!(decode(b"abc\xff").unwrap_err().message, "invalid UTF-8 at byte offset 3; save it as UTF-8");
        assert!(decode(b"h\0i\0").unwrap_err().message.contains("UTF-16 with no BOM"));
    }

    #[test]
    fn colours_vanish_and_other_sequences_stay_readable() {
        assert_eq!(inert("\x1b[1;31mred\x1b[0m\r\n\x1b]0;title\x07"), "red\n]0;title");
    }

    proptest! {
        #[test]
        fn nothing_inert_acts_on_a_terminal(text in "(\\PC|[\\x00-\\x1f\\x7f-\\x9f]|\\x1b\\[[0-9;]*m?)*") {
            prop_assert!(!inert(&text).contains(acts_on_terminal));
        }
    }
}

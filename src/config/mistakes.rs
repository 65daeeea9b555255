//! Plain words for what the TOML parser says about `config.toml`.

use toml::Table;

use crate::base::lookalikes::{describe, lookalike};
use crate::base::text;

/// What serde says that it expected, by how that starts, and the same in the terms of a TOML file.
const EXPECTATIONS: [(&str, &str); 8] = [
    ("a nonzero usize", "a whole number of 1 or more"),
    ("u32", "a whole number of 0 or more"),
    ("usize", "a whole number of 0 or more"),
    ("a boolean", "true or false"),
    ("a string", "text in quotes"),
    ("a sequence", "a list in square brackets, such as [\"a\", \"b\"]"),
    ("a map", "a table"),
    ("struct ", "a table"),
];

/// Rewords a message about a value of the wrong type. Any other message stays as it is.
pub fn wrong_value(message: &str) -> String {
    if message.contains("` as i128, ") || message.contains("` as u128, ") || message.contains("` as u64, ") {
        return "the number is too large".into();
    }
    // The parser says this of a key that takes one of a few words.
    if message == "wanted string or table" {
        return "invalid type, expected a word in quotes".into();
    }
    let Some((found, expected)) = message.rsplit_once(", expected ") else { return message.into() };
    let Some((_, plain)) = EXPECTATIONS.iter().find(|(start, _)| expected.starts_with(start)) else {
        return message.into();
    };
    let quoted = found.strip_prefix("invalid type: string ").map(|value| value.trim_matches('"'));
    let only_has_quotes = match (expected, quoted) {
        ("usize", Some(value)) => value.parse::<usize>().is_ok(),
        ("a boolean", Some(value)) => value.parse::<bool>().is_ok(),
        _ => false,
    };
    let advice = if only_has_quotes { "; write it without quotes" } else { "" };
    let found = found.replace("type: sequence", "type: list").replace("type: map", "type: table");
    format!("{found}, expected {plain}{advice}")
}

/// Names the cause of the syntax error at `offset`, if it is a common result of pasting or of another format's habits.
pub fn wrong_syntax(source: &str, offset: usize) -> Option<String> {
    let before = text::head(source, offset);
    let start = before.rfind('\n').map_or(0, |newline| newline + 1);
    let line = source[start..].lines().next()?;
    let words = line.trim();
    if is_code_fence(line) {
        return Some("this line is a Markdown code fence; remove it".into());
    }
    if line.contains('\r') {
        return Some("a line ends in a carriage return alone; save the file with LF or CRLF line ends".into());
    }
    if words.starts_with("//") || words.starts_with(';') {
        return Some("a comment starts with `#`".into());
    }
    let after_key = words.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    if after_key.starts_with(':') {
        return Some("write `key = value`, not `key: value`".into());
    }
    lookalike_on_line(source, start, line)
}

pub fn is_code_fence(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with("```") || line.starts_with("~~~")
}

/// Such characters are valid in strings and comments, so one is blamed only if the line parses once it is replaced.
fn lookalike_on_line(source: &str, start: usize, line: &str) -> Option<String> {
    let mut repaired = source[..start].to_owned();
    let mut blamed = None;
    let mut open_quote = None;
    for (index, character) in line.chars().enumerate() {
        let mut meant = Some(character);
        // In a string, only a quote that was meant to close it can be a mistake.
        if let Some((name, plain)) = lookalike(character)
            && (open_quote.is_none() || open_quote == plain)
        {
            blamed.get_or_insert_with(|| format!("column {} has {}", index + 1, describe(character, name, plain)));
            meant = plain;
        }
        if let Some(meant) = meant {
            repaired.push(meant);
            open_quote = quote_after(open_quote, meant);
        }
    }
    let end = repaired.len();
    repaired.push_str(&source[start + line.len()..]);
    let next_mistake = repaired.parse::<Table>().err().and_then(|error| error.span());
    if next_mistake.is_some_and(|span| (start..=end).contains(&span.start)) { None } else { blamed }
}

/// The quote of the string that is open after `character`, given the one that was open before it.
fn quote_after(open: Option<char>, character: char) -> Option<char> {
    match open {
        Some(quote) if quote == character => None,
        None if matches!(character, '"' | '\'') => Some(character),
        _ => open,
    }
}

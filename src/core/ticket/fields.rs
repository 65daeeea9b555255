//! The keys that a ticket may have, in front matter and in JSON alike.

use std::collections::BTreeSet;

use serde_json::Value;

use super::names;
use crate::api::wire::{Fault, ImportedTicket};
use crate::base::text::clip;

/// Any other key is the project's own.
pub const KEYS: [&str; 5] = ["name", "title", "after", "priority", "hold"];

/// Trackers name priorities with these words.
const PRIORITIES: [(&str, i32); 13] = [
    ("critical", 2),
    ("urgent", 2),
    ("highest", 2),
    ("high", 1),
    ("medium", 0),
    ("normal", 0),
    ("low", -1),
    ("lowest", -2),
    ("p0", 2),
    ("p1", 1),
    ("p2", 0),
    ("p3", -1),
    ("p4", -2),
];

pub struct Field {
    pub key: String,
    pub line: usize,
    /// Its value or the items of its list, as text. The error says why those cannot be read.
    pub values: Result<Vec<String>, String>,
}

/// Gives the ticket what the fields say, and gives their faults.
pub fn apply(fields: Vec<Field>, ticket: &mut ImportedTicket) -> Vec<Fault> {
    let (mut faults, mut seen) = (Vec::new(), BTreeSet::new());
    for Field { key, line, values } in fields {
        let values = if seen.insert(key.clone()) { values } else { Err("is given twice".into()) };
        if let Err(why) = values.and_then(|values| apply_one(&key, line, &values, ticket)) {
            faults.push(ticket.origin.at_line(line).fault(format!("`{key}` {why}")));
        }
    }
    faults
}

fn apply_one(key: &str, line: usize, values: &[String], ticket: &mut ImportedTicket) -> Result<(), String> {
    if key == "after" {
        let names = values.iter().flat_map(|value| value.split(',')).map(str::trim).filter(|name| !name.is_empty());
        (ticket.after, ticket.line_of_after) = (names.map(String::from).collect(), line);
        return Ok(());
    }
    let value = match values {
        [] => return Ok(()),
        [one] => one.trim(),
        _ => return Err("takes one value, and has a list".into()),
    };
    let mistaken = |wanted: &str| format!("is `{}`, and has to be {wanted}", clip(value, 40));
    match (key, &*value.to_lowercase()) {
        (_, "") => {}
        ("name", _) => (ticket.name, ticket.origin.line) = (names::of_words(value), line),
        ("priority", word) => {
            let named = PRIORITIES.iter().find(|(known, _)| *known == word).map(|(_, priority)| *priority);
            ticket.priority =
                Some(named.or(whole_number(word)).ok_or_else(|| mistaken("a whole number, or high, medium or low"))?);
        }
        ("hold", "true" | "yes" | "on") => ticket.hold = true,
        ("hold", "false" | "no" | "off") => {}
        ("hold", _) => return Err(mistaken("true or false")),
        _ => {}
    }
    Ok(())
}

/// A spreadsheet's export writes 3 as `3.0`.
pub fn whole_number<N: std::str::FromStr>(text: &str) -> Option<N> {
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}

/// The text of a value, or of each in a list.
pub fn texts_of(value: &Value) -> Result<Vec<String>, String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let text = |item: &Value| match item {
        Value::String(text) => Ok(text.clone()),
        Value::Array(_) | Value::Object(_) => Err("has to be a value, or a list of values".to_owned()),
        other => Ok(other.to_string()),
    };
    items.iter().filter(|item| !item.is_null()).map(text).collect()
}

//! The shape of a JSON value: what a program that reads it relies on, without what differs from run to run.
//!
//! `{"id": "m7", "state": "idle", "turn": 3}` becomes `{"id": "<message id>", "state": "idle", "turn": "<integer>"}`.

use crate::support::*;

/// Programs branch on the text of these fields, so a shape keeps it.
const WORD_FIELDS: &str =
    "by channel class code decision delivery end event kind policy state status toolKind transport verdict";

/// Whether these fields are null depends on timing or on wording.
const UNSTEADY_FIELDS: [&str; 2] = ["heardAt", "hint"];

/// Booleans and nulls are kept as they are. Of an array's items that have the same shape, the first stands for all.
pub fn shape(value: &Value) -> Value {
    match value {
        Value::Null | Value::Bool(_) => value.clone(),
        Value::Number(number) if number.is_f64() => json!("<number>"),
        Value::Number(_) => json!("<integer>"),
        Value::String(text) => json!(kind_of_text(text)),
        Value::Array(items) => distinct(items.iter().map(shape)),
        Value::Object(fields) => fields.iter().map(|(name, value)| (name.clone(), field_shape(name, value))).collect(),
    }
}

/// Like [`shape`], for a line of a protocol, where a bare word, or one that is a frame's data, names a variant.
pub fn line_shape(line: &str) -> Value {
    let value: Value = serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line:?}"));
    let is_word = |value: &Value| value.as_str().is_some_and(|text| text.chars().all(|c| c.is_ascii_alphabetic()));
    if is_word(&value) || is_word(&value["data"]) { value } else { shape(&value) }
}

pub fn distinct(values: impl IntoIterator<Item = Value>) -> Value {
    let mut kept = Vec::new();
    for value in values {
        if !kept.contains(&value) {
            kept.push(value);
        }
    }
    Value::Array(kept)
}

fn field_shape(name: &str, value: &Value) -> Value {
    if UNSTEADY_FIELDS.contains(&name) && (value.is_null() || value.is_string()) {
        json!("<string or null>")
    } else if value.is_string() && WORD_FIELDS.split(' ').any(|field| field == name) {
        value.clone()
    } else {
        shape(value)
    }
}

fn kind_of_text(text: &str) -> &'static str {
    let is_id = |letter| text.strip_prefix(letter).is_some_and(|number| number.parse::<u64>().is_ok());
    if is_id('m') {
        "<message id>"
    } else if is_id('p') {
        "<request id>"
    } else if text.parse::<jiff::Timestamp>().is_ok() {
        "<time>"
    } else {
        "<string>"
    }
}

//! Reading the golden files, and writing them as JSON with well-filled lines.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

const WIDTH: usize = 120;

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden").join(name)
}

pub fn read_text(name: &str) -> String {
    fs::read_to_string(path(name)).unwrap()
}

pub fn read(name: &str) -> Value {
    serde_json::from_str(&read_text(name)).unwrap()
}

pub fn write(name: &str, value: &Value) {
    fs::write(path(name), layout(value, 0, 0) + "\n").unwrap();
}

/// Gives one line if that fits after `column`. Otherwise the members follow on indented lines, which short ones share.
fn layout(value: &Value, indent: usize, column: usize) -> String {
    let compact = value.to_string();
    let (open, close, members): (_, _, Vec<_>) = match value {
        _ if column + compact.len() < WIDTH => return compact,
        Value::Array(items) => ('[', ']', items.iter().map(|item| (String::new(), item)).collect()),
        Value::Object(fields) => {
            ('{', '}', fields.iter().map(|(name, value)| (format!("{}: ", json!(name)), value)).collect())
        }
        _ => return compact,
    };
    let margin = " ".repeat(indent + 2);
    let mut lines: Vec<String> = Vec::new();
    let mut may_share_line = false;
    for (label, member) in members {
        let written = format!("{label}{}", layout(member, margin.len(), margin.len() + label.len()));
        let is_short = indent > 0 && !written.contains('\n');
        match lines.last_mut() {
            Some(line) if may_share_line && is_short && line.len() + written.len() + 2 < WIDTH => {
                *line += &format!(", {written}");
            }
            _ => lines.push(format!("{margin}{written}")),
        }
        may_share_line = is_short;
    }
    format!("{open}\n{}\n{}{close}", lines.join(",\n"), " ".repeat(indent))
}

//! Generates the tables of keys in `docs/configuration.md` and `docs/terminal.md`.
//!
//! A key's meaning is its doc comment. Its default is the value that it has, unless the comment has `[default: WORDS]`.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use crate::api::wire::{LaneDefaults, McpServer, Rule};
use crate::base::keys::Key;
use crate::base::tests::{called, check_page, description, schema, table};
use crate::base::time::{brief, parse_duration};
use crate::config::deny_rules::{DenyFile, DenyMeta};
use crate::config::folder_trust::FolderTrust;
use crate::config::profile::Permission;
use crate::config::sandbox::{AgentSandbox, HomePath, HostPattern, ListedPath, Port, SandboxSettings, VariableName};
use crate::config::values::{Pattern, Percentage, SpanOrNever};
use crate::config::{Config, Host, Meaning, Profile, Sign};

called! {
    DenyFile => "table",
    DenyMeta => "table",
    FolderTrust => "table",
    HomePath => "path",
    HostPattern => "host",
    Key => "key",
    ListedPath => "path",
    Pattern => "pattern",
    Percentage => "number",
    Permission => "table",
    Port => "number",
    Rule => "rule",
    Sign => "table",
    SpanOrNever => "duration",
    VariableName => "name",
}

struct Row {
    key: String,
    default: String,
    meaning: String,
}

fn keys<T: JsonSchema>() -> Vec<Row> {
    let schema = schema::<T>(SchemaSettings::default());
    let mut rows = Vec::new();
    // `[lane]` has a table of its own.
    for (key, field) in schema["properties"].as_object().unwrap().iter().filter(|(key, _)| *key != "lane") {
        let comment = description(field);
        assert!(!comment.is_empty(), "the key `{key}` has no doc comment");
        let (meaning, default) = match comment.split_once("[default: ") {
            Some((meaning, words)) => (meaning, capitalised(words.trim_end_matches([']', '.']))),
            None => (&*comment, default_value(field)),
        };
        rows.push(Row { key: key.clone(), default, meaning: meaning.into() });
    }
    rows
}

fn capitalised(words: &str) -> String {
    words[..1].to_uppercase() + &words[1..]
}

fn default_value(field: &Value) -> String {
    match &field["default"] {
        Value::Null if field["type"][0] == "boolean" => "`false`".into(),
        Value::Null | Value::Object(_) => "None".into(),
        Value::Array(items) if items.is_empty() => "None".into(),
        Value::String(text) => format!("`{}`", parse_duration(text).map_or(text.clone(), brief)),
        other => format!("`{other}`"),
    }
}

/// A table in which every key is empty or off by default has no column for that.
fn table_of(rows: &[Row]) -> String {
    if rows.iter().all(|row| matches!(&*row.default, "None" | "`false`")) {
        return table(&["Key", "Meaning"], rows.iter().map(|row| vec![format!("`{}`", row.key), row.meaning.clone()]));
    }
    let cells = |row: &Row| vec![format!("`{}`", row.key), row.default.clone(), row.meaning.clone()];
    table(&["Key", "Default", "Meaning"], rows.iter().map(cells))
}

fn signs() -> String {
    let schema = schema::<Meaning>(SchemaSettings::default());
    let cells = |sign: &Value| vec![format!("`{}`", sign["const"].as_str().unwrap()), description(sign)];
    table(&["`means`", "What the frame says"], schema["oneOf"].as_array().unwrap().iter().map(cells))
}

#[test]
fn the_reference_of_the_configuration_is_not_stale() {
    let profile = keys::<Profile>();
    let [behaviour, terminal] =
        ["env_fields", "ready"].map(|first| profile.iter().position(|row| row.key == first).unwrap());
    let tables = [
        ("top-level keys", table_of(&keys::<Config>())),
        ("lane keys", table_of(&keys::<LaneDefaults>())),
        ("sandbox keys", table_of(&keys::<SandboxSettings>())),
        ("agent sandbox keys", table_of(&keys::<AgentSandbox>())),
        ("mcp keys", table_of(&keys::<McpServer>())),
        ("host keys", table_of(&keys::<Host>())),
        ("forge keys", table_of(&keys::<crate::config::Forge>())),
        ("harness keys", table_of(&profile[..behaviour])),
        ("behaviour keys", table_of(&profile[behaviour..terminal])),
        ("signs", signs()),
    ];
    check_page("configuration.md", &tables);
    check_page("terminal.md", &[("terminal keys", table_of(&profile[terminal..]))]);
}

//! Generates the tables of fields in `docs/json.md`. A field's meaning is its doc comment.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use crate::api::wire::*;
use crate::base::error::Error;
use crate::base::tests::{called, check_page, description, schema, table};
use crate::base::time::Time;

// The fields that are given here are those of small types, which have no table.
called! {
    Budget => "`{cost, tokens}`",
    Concern => "`{code, message}`",
    Error => "error",
    GivenVerdict => "`{reviewer, verdict, commit}`",
    LaneChange => "`{repository, base, head}`",
    LaneRecord => "`{at, round, summary, detail}`",
    McpTool => "`{server, tool}` or `{joined}`",
    MessageId => "id",
    OptionView => "`{key, value, choices, isEffort}`",
    PermissionId => "id",
    Question => "`{text, options, multiple, freeText}`",
    Time => "time",
    ToolKind => "text",
    Worktree => "`{repository, path, branch, base, base_commit}`",
}

/// What a field holds, leaving aside that it may be `null`.
fn kind(field: &Value, root: &Value) -> String {
    if let Some(words) = field["called"].as_str() {
        return words.into();
    }
    if let Some(name) = field["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
        return match name {
            "Denied" => "[denial](#denial)".into(),
            "FlakyCheck" => "`{command, times, lanes, output}`".into(),
            "GateEvidence" => "[evidence](#evidence)".into(),
            "LanesPause" => "[pause](#pause)".into(),
            "ReportedLane" => "[reported lane](#reported-lane)".into(),
            "ReviewNote" => "`{reviewer, verdict, notes}`".into(),
            "StageEntry" => "`{stage, from}`".into(),
            "Pending" => "[request](#request)".into(),
            "Rules" => "`{allow, deny}`".into(),
            "TurnResult" => "[result](#result)".into(),
            "Usage" => "[usage](#usage)".into(),
            _ => words_of(&root["$defs"][name]),
        };
    }
    if let Some(either) = field["anyOf"].as_array() {
        return kind(&either[0], root);
    }
    match field["type"].as_str().or(field["type"][0].as_str()).unwrap() {
        "array" => format!("list of {}", kind(&field["items"], root)),
        "integer" => "number".into(),
        "string" => "text".into(),
        other => other.into(),
    }
}

fn words_of(enumeration: &Value) -> String {
    let documented = enumeration["oneOf"].as_array().into_iter().flatten();
    let words = documented.chain([enumeration]).flat_map(|part| {
        let plain = part["enum"].as_array().into_iter().flatten();
        plain.chain([&part["const"]]).filter_map(Value::as_str)
    });
    Vec::from_iter(words.filter(|word| *word != "unknown").map(|word| format!("`{word}`"))).join(", ")
}

/// The table of `T`'s fields, less those that `Flattened` gives it.
fn fields_beyond<T: JsonSchema, Flattened: JsonSchema>() -> String {
    let root = schema::<T>(SchemaSettings::default().for_serialize());
    let known = schema::<Flattened>(SchemaSettings::default().for_serialize());
    let own = root["properties"].as_object().unwrap().iter().filter(|(name, _)| known["properties"][name].is_null());
    let cells = |(name, field): (&String, &Value)| {
        let is_always_there = root["required"].as_array().unwrap().contains(&name.as_str().into());
        let mark = if is_always_there { "" } else { ", optional" };
        vec![format!("`{name}`"), kind(field, &root) + mark, description(field).replace("`None`", "`null`")]
    };
    table(&["Field", "Holds", "Meaning"], own.map(cells))
}

fn fields<T: JsonSchema>() -> String {
    fields_beyond::<T, ()>()
}

#[test]
fn the_reference_of_json_is_not_stale() {
    let tables = [
        ("result", fields::<TurnResult>()),
        ("usage", fields::<Usage>()),
        ("session", fields::<SessionView>()),
        ("details", fields::<AgentDetails>()),
        ("lane", fields::<LaneView>()),
        ("history", fields_beyond::<LaneDetails, LaneView>()),
        ("pause", fields::<LanesPause>()),
        ("order", fields::<OrderView>()),
        ("report", fields::<Report>()),
        ("reported", fields_beyond::<ReportedLane, LaneView>()),
        ("evidence", fields::<GateEvidence>()),
        ("denied", fields::<Denied>()),
        ("step", fields::<RehearsedStep>()),
        ("review", fields::<ReviewedChange>()),
        ("request", fields::<Pending>()),
        ("message", fields::<MessageView>()),
    ];
    check_page("json.md", &tables);
}

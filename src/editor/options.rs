//! A session's settings as ACP's modes and config options.

use serde_json::{Value, json};

use crate::wire::{Details, OptionView, Policy};

/// The agent's own options, and the session's policy as one more.
pub fn config_options(details: &Details) -> Vec<Value> {
    let policies = [Policy::ReadOnly, Policy::Ask, Policy::Edits, Policy::All];
    let policy = details.session.policy.map(|policy| OptionView {
        key: "policy".into(),
        value: policy.to_string(),
        choices: policies.map(|policy| policy.to_string()).into(),
        is_effort: false,
    });
    details.agent.options.iter().chain(&policy).filter(|option| !option.choices.is_empty()).map(config_option).collect()
}

fn config_option(option: &OptionView) -> Value {
    let choices: Value = option.choices.iter().map(|choice| json!({ "value": choice, "name": choice })).collect();
    let category = match &*option.key {
        _ if option.is_effort => Some("thought_level"),
        "mode" | "model" => Some(&*option.key),
        _ => None,
    };
    json!({
        "id": option.key,
        "name": option.key,
        "category": category,
        "type": "select",
        "currentValue": option.value,
        "options": choices,
    })
}

/// For editors that know no config options yet.
pub fn modes(details: &Details) -> Option<Value> {
    let mode = details.agent.options.iter().find(|option| option.key == "mode")?;
    let modes: Value = mode.choices.iter().map(|choice| json!({ "id": choice, "name": choice })).collect();
    Some(json!({ "currentModeId": mode.value, "availableModes": modes }))
}

//! A session's settings as ACP's modes and config options.

use serde_json::{Value, json};

use crate::api::request;
use crate::api::wire::OptionView;
use crate::base::error::{Error, Result};
use crate::client::Client;

pub fn config_options(options: &[OptionView]) -> Vec<Value> {
    options.iter().filter(|option| !option.choices.is_empty()).map(config_option).collect()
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

pub fn mode(options: &[OptionView]) -> Option<&OptionView> {
    options.iter().find(|option| option.key == "mode")
}

/// For editors that know no config options yet.
pub fn modes(options: &[OptionView]) -> Option<Value> {
    let mode = mode(options)?;
    let modes: Value = mode.choices.iter().map(|choice| json!({ "id": choice, "name": choice })).collect();
    Some(json!({ "currentModeId": mode.value, "availableModes": modes }))
}

/// Gives the options as they then are. A value that is merely sent again changes nothing: setting the policy anew, for
/// one, would drop the chosen mode.
pub fn set(client: &Client, name: &str, key: String, value: String) -> Result<Vec<OptionView>> {
    let options = changeable(client, name)?;
    if options.iter().any(|option| option.key == key && option.value == value) {
        return Ok(options);
    }
    let settings = [(key, value)].into();
    client.ask(request::Set { name: name.into(), settings, rules: Default::default() })?;
    changeable(client, name)
}

fn changeable(client: &Client, name: &str) -> Result<Vec<OptionView>> {
    client.ask(request::Show { name: name.into() })?.options_for_editors.ok_or_else(|| {
        Error::not_permitted(format!("an editor changes only the sessions that an editor made, and not `{name}`"))
            .hint(format!("lanemux set {name} KEY=VALUE"))
    })
}

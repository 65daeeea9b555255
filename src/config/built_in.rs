//! The built-in harnesses, which `acp.toml` and `terminal.toml` describe.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::de::DeserializeOwned;
use toml::Table;

use crate::api::wire::Policy;

pub static BUILT_IN: LazyLock<Table> = LazyLock::new(|| {
    harness_tables(concat!(include_str!("acp.toml"), include_str!("terminal.toml")))
        .expect("a test reads the built-ins")
});

pub fn harness_tables(source: &str) -> Result<Table, toml::de::Error> {
    let mut document: Table = source.parse()?;
    document.remove("harness").map_or(Ok(Table::new()), toml::Value::try_into)
}

/// How each built-in maps policies to modes. An agent with no map of its own gets the first that fits what it offers.
pub fn known_modes() -> Vec<BTreeMap<Policy, String>> {
    built_in_values("modes")
}

/// The modes in which a built-in runs commands unasked outside a sandbox.
pub fn known_unasked_modes() -> &'static [String] {
    static MODES: LazyLock<Vec<String>> = LazyLock::new(|| built_in_values::<Vec<String>>("unasked_modes").concat());
    &MODES
}

/// What each built-in that has this key gives for it.
pub fn built_in_values<T: DeserializeOwned>(key: &str) -> Vec<T> {
    BUILT_IN.values().filter_map(|profile| profile.get(key)?.clone().try_into().ok()).collect()
}

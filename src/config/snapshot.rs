//! What keeps a change from configuring the agent that reviews it.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use super::built_in::built_in_values;
use super::{Config, Profile};
use crate::base::error::Result;

/// The names of the files and folders that any agent loads from a project. One agent may read another's.
#[derive(Debug, Serialize)]
pub struct AgentFiles {
    pub instructions: BTreeSet<String>,
    pub settings: BTreeSet<String>,
}

impl Config {
    /// A harness in `config.toml` adds to these lists, and cannot take from them.
    pub fn agent_files(&self) -> Result<AgentFiles> {
        let built_in = |key| built_in_values::<Vec<String>>(key).into_iter().flatten().collect();
        let mut files =
            AgentFiles { instructions: built_in("instruction_files"), settings: built_in("settings_files") };
        for name in self.tables.keys() {
            let profile = self.resolve(name)?;
            files.instructions.extend(profile.instruction_files);
            files.settings.extend(profile.settings_files);
        }
        Ok(files)
    }
}

impl Profile {
    /// Adds what the agent needs to load nothing from the checkout that a snapshot was taken of. `empty` is an empty
    /// folder. Each vendor reads only its own part of `_meta`, so every agent gets the built-ins'.
    pub fn confine_to_snapshot(&mut self, empty: &Path) {
        let empty = empty.to_string_lossy();
        self.argv.extend(self.snapshot_args.iter().map(|argument| argument.replace("{empty}", &empty)));
        let meta = self.session_meta.get_or_insert_default();
        for addition in built_in_values::<Value>("snapshot_meta").iter().chain(&self.snapshot_meta) {
            merge(meta, addition, &empty);
        }
    }
}

pub(super) fn merge(target: &mut Value, addition: &Value, empty: &str) {
    match addition {
        Value::Object(fields) => {
            if !target.is_object() {
                *target = Value::Object(Default::default());
            }
            for (key, value) in fields {
                merge(&mut target[key], value, empty);
            }
        }
        Value::String(text) => *target = text.replace("{empty}", empty).into(),
        other => *target = other.clone(),
    }
}

//! Policies, and the actions that agents ask permission for. `policy/` has the rules.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::words;

words! {
    /// Ordered from the narrowest to the widest.
    Policy {
        /// Reads and searches; everything else is denied
        ReadOnly = "read-only",
        /// Reads and searches; everything else asks
        Ask = "ask",
        /// Edits too; everything else asks
        Edits = "edits",
        /// Everything is allowed
        All = "all",
    }
}

/// An answer to a permission request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Choice {
    Allow,
    AllowAlways,
    Deny,
}

/// What an agent asks to be allowed to do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Action {
    pub kind: ToolKind,
    /// What to show the person. The model may have written it.
    pub title: String,
    /// The tool's name, where the agent gives it. An MCP tool is `SERVER/TOOL` where the agent gives those apart.
    pub tool: Option<String>,
    /// The command, from the call's input and never from its title.
    pub command: Option<String>,
    /// The files that the call names.
    pub paths: Vec<PathBuf>,
}

/// The kinds of tool that ACP knows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    Read,
    Search,
    Edit,
    Move,
    Delete,
    Execute,
    Think,
    Fetch,
    SwitchMode,
    #[default]
    Other,
    /// A word of a terminal profile's own, or of a newer build.
    #[serde(untagged)]
    Custom(String),
}

impl ToolKind {
    pub fn from_word(word: &str) -> Self {
        serde_json::from_value(word.into()).unwrap_or_default()
    }
}

impl std::fmt::Display for ToolKind {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(serde_json::json!(self).as_str().unwrap_or_default())
    }
}

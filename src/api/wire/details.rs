//! All that the hub shows of one session, and the ways to use its terminal.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::rules::Rules;
use super::view::{SessionView, Worktree};

/// What a client wants to do with a session's terminal.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Access {
    Look,
    PressKeys,
    Type,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Details {
    pub session: SessionView,
    pub worktree: Option<Worktree>,
    /// All that are in force, wherever they come from.
    #[serde(default)]
    pub rules: Rules,
    /// The top of the person's checkout, whose `.lanemux.toml` applies.
    pub project: Option<PathBuf>,
    /// The settings that an editor may change. It is `None` for a session that editors only look at and write to.
    #[serde(default, rename = "optionsForEditors")]
    pub options_for_editors: Option<Vec<OptionView>>,
    #[serde(flatten)]
    pub agent: AgentDetails,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct AgentDetails {
    /// The agent's own id for its conversation.
    pub agent_session: Option<String>,
    /// The shell command that opens that conversation in the agent's own interface.
    pub open_command: Option<String>,
    pub options: Vec<OptionView>,
    /// The names of its MCP servers.
    pub mcp: Vec<String>,
    /// The names of the variables that `--env` gave it.
    pub env: Vec<String>,
    pub add_dirs: Vec<PathBuf>,
}

/// One of the options that an agent offers, as `set` takes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OptionView {
    pub key: String,
    pub value: String,
    /// Empty where any value may be tried.
    pub choices: Vec<String>,
    pub is_effort: bool,
}

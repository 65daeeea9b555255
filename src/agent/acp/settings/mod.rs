//! The agent's modes, options and commands.

mod apply;
mod commands;
mod drift;
mod modes;
mod offers;

use serde::{Deserialize, Serialize};

use super::opening::Opening;
use crate::base::error::Error;
use crate::core::session::protocol::Settings;

#[derive(Debug, Serialize, Deserialize)]
pub struct Applying {
    /// The keys and values that remain to be set. The last is the one that is being set.
    left: Vec<(String, String)>,
    /// `None` for a change to a session that is already open.
    opening: Option<Opening>,
    /// The earlier values of what has been changed so far.
    #[serde(default)]
    undo: Vec<(String, String)>,
    /// The agent has refused a setting, and `left` now puts the others back.
    refusal: Option<Error>,
    /// What is being applied.
    settings: Option<Settings>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ModeWatch {
    /// The agent's mode when its settings were last applied.
    mode: Option<String>,
    /// The keys of the options that were set to plan mode by hand.
    planning: Vec<String>,
    /// The tool call whose plan has been approved, until the agent has left plan mode.
    pub approved_plan: Option<String>,
    /// How many drifts have been reported since the last prompt.
    pub drifts: u32,
}

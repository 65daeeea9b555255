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
    /// Keys and values. The last is next, or in flight.
    left: Vec<(String, String)>,
    /// `None` for a change to a session that is already open.
    opening: Option<Opening>,
    /// The earlier values of what has been changed so far.
    #[serde(default)]
    undo: Vec<(String, String)>,
    /// The agent has refused a setting, and `left` now puts the others back.
    #[serde(default)]
    refusal: Option<Error>,
    /// What is being applied.
    #[serde(default)]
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
    approved_plan: Option<String>,
    /// How many drifts have been reported since the last prompt.
    drifts: u32,
}

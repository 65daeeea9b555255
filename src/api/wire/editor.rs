//! What the hub tells an editor of a session, beside its transcript.

use serde::{Deserialize, Serialize};

use super::OptionView;

/// Identifies a chat: one session that is open in one editor. The editor picks it at random, and keeps it if it reconnects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ChatId(pub u64);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct EditorView {
    /// The settings that an editor may change.
    pub options: Vec<OptionView>,
    /// It is `None` if the commands have not changed since the last view.
    pub commands: Option<Vec<SlashCommand>>,
    pub context: Option<ContextSize>,
    /// What the session has cost so far, and in which currency.
    pub cost: Option<(f64, String)>,
    /// All that the agent has reported up to the end of this turn is in the view.
    pub last_ended_turn: u64,
}

/// A command that an agent offers. This shape is stored: add, with a default, and never rename.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlashCommand {
    /// Without the slash.
    pub name: String,
    pub description: String,
    /// What may follow the name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

/// How many tokens an agent's context holds, and how many it can. This shape is stored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ContextSize {
    pub used: u64,
    pub size: u64,
}

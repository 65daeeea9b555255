//! A session's policy, model and other options, and what its harness says about it.

pub mod changes;
mod harness;

use serde::{Deserialize, Serialize};

use super::is_default;
use super::protocol::{Offer, Settings};
use crate::api::wire::{Policy, Takes};
pub use harness::{Destination, HarnessSettings, LimitSettings};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SessionSettings {
    pub harness: HarnessSettings,
    /// What the agent has confirmed, or will be started with. A narrower policy holds before it is confirmed.
    pub confirmed: Settings,
    /// The options that the agent offers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub offers: Vec<Offer>,
    /// It goes up whenever the agent lists its slash commands. They are long, so the ledger saves them apart.
    #[serde(default, skip_serializing_if = "is_default")]
    pub commands_revision: u64,
    /// The attachments that the agent takes. It is `None` until the agent has said.
    #[serde(default, skip_serializing_if = "is_default")]
    pub takes: Option<Takes>,
}

impl SessionSettings {
    /// A mode that was chosen by hand may be narrower than the policy, and another harness will not have that mode.
    pub fn policy_for_handoff(&self) -> Policy {
        let chosen = self.confirmed.options.get("mode");
        let selecting = self.harness.modes.iter().filter(|(_, mode)| Some(*mode) == chosen);
        let widest = selecting.map(|(policy, _)| *policy).max();
        widest.map_or(self.confirmed.policy, |widest| widest.min(self.confirmed.policy))
    }
}

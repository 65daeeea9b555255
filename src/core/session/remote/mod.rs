//! Agents that work across machines. `outgoing` runs on the agent's own machine, and `incoming` on the host that it
//! asks.

pub mod incoming;
pub mod outgoing;

use serde::{Deserialize, Serialize};

use crate::api::wire::{MessageId, Usage};
use crate::base::time::Time;

/// One session's dealings with one host. This shape is stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Visit {
    /// When its last request left. It is `None` once the host has said that it owes nothing more.
    last_departure: Option<Time>,
    /// The host's ids of mail that is stored here, and that the host may still have as unread.
    stored: Vec<MessageId>,
    /// What has been counted here of its descendants' usage there.
    usage: Usage,
}

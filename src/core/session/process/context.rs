//! The agent's conversation, which can outlive its process. These shapes are stored.

use serde::{Deserialize, Serialize};

use crate::api::wire::{ContextSize, Seq};
use crate::core::session::is_default;

/// What the agent remembers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Context {
    /// The agent's own name for it.
    pub id: Option<String>,
    /// It has had a prompt, so there is something to resume, or to lose.
    pub used: bool,
    /// It was lost, and no sender has been told yet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lost: bool,
    /// The agent's running total of its cost, as it last gave that, and as it was when the agent last exited in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cost: Option<f64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cost_at_orderly_exit: Option<f64>,
    /// The agent's last process exited when it was asked to resume it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed_to_resume: bool,
    /// The transcript up to this position is from before the last `reset`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub begins_after: Seq,
    /// While this is set, `id` is of a conversation that is not yet the session's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inheritance: Option<Inheritance>,
    /// What a fork is told before its first prompt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub preface: Option<String>,
    /// It has had its harness's instructions.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_instructed: bool,
    /// As the agent last gave it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub size: Option<ContextSize>,
}

/// How a context that another has begun becomes a session's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Inheritance {
    /// The agent has to resume it, or the start fails.
    Adopted,
    /// The agent copies it if it can. Otherwise it is given this record of the work so far.
    Forked { record: String },
}

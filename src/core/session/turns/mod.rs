//! Turns: choosing the next one, prompting, steering and cancelling it, and giving it its result.

pub mod cancelling;
pub mod denials;
pub mod ending;
pub mod judge;
pub mod next;
pub mod prompts;
pub mod results;
pub mod steering;
pub mod turn;
pub mod unsettled;
pub mod verdicts;
pub mod wake;

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::api::wire::{MessageId, Status, Usage, Verdict};
use crate::core::reply::Nonce;

/// The latest task, as far as `ls` shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LatestTask {
    pub message: MessageId,
    pub review: bool,
    pub status: Status,
    /// It stands at `replied` although a footer asked for an outcome.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unstated: bool,
    pub summary: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub verdict: Option<Verdict>,
}

/// A task that ended with no outcome, and the nonce with which the agent may yet state one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnsettledTask {
    pub message: MessageId,
    pub nonce: Nonce,
    /// What the agent has used outside any turn since, while this was its latest such task.
    pub later_usage: Option<Usage>,
    /// The turn that had that nonce: the task's own, or one that continued it.
    pub turn: u64,
}

/// One reviewer's part in a review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opinion {
    pub review: MessageId,
    pub verdict: Option<Verdict>,
}

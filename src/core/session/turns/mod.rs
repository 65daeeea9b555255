//! Turns: choosing the next one, prompting, steering and cancelling it, and giving it its result.

pub mod cancelling;
pub mod denials;
pub mod ending;
pub mod judge;
pub mod next;
pub mod prompts;
pub mod results;
pub mod steering;
mod turn;
pub mod unsettled;
pub mod verdicts;
pub mod wake;

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::api::wire::{MessageId, Status, Usage, Verdict};
use crate::core::reply::Nonce;
pub use turn::{Aside, AsideSource, Cancel, CutBy, Explanation, Turn, Unconfirmed};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Turns {
    /// How many turns the session has begun, which is the number of its latest.
    pub count: u64,
    pub task: Option<LatestTask>,
    /// The tasks that stand at `replied` and can still be given an outcome, the oldest first.
    #[serde(skip_serializing_if = "is_default")]
    pub unsettled: Vec<UnsettledTask>,
    /// The waiting messages whose turns a usage limit has cut short.
    #[serde(skip_serializing_if = "is_default")]
    pub cut_short: Vec<MessageId>,
    /// The agent once ran a steer as a turn of its own.
    #[serde(skip_serializing_if = "is_default")]
    pub unsteerable: bool,
}

impl Turns {
    pub fn has_task_ended(&self) -> bool {
        self.task.as_ref().is_some_and(|task| task.status.has_ended())
    }
}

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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reviews {
    /// The reviews that `lanemux review` last asked for of this session's work.
    pub last: Vec<Opinion>,
    /// For a reviewer, the session whose work it was given.
    pub subject: Option<String>,
}

impl Reviews {
    pub fn last_verdict(&self) -> Option<Verdict> {
        Verdict::of_panel(self.last.iter().map(|opinion| opinion.verdict))
    }

    /// The agent is going on with its work, which a SHIP then no longer covers. A BLOCK stands until the next review.
    fn forget_ship(&mut self) {
        if self.last_verdict() != Some(Verdict::Block) {
            self.last.clear();
        }
    }
}

/// One reviewer's part in a review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opinion {
    pub review: MessageId,
    pub verdict: Option<Verdict>,
}

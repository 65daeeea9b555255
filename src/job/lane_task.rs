//! What a job can be asked to do for a lane, and what it answers. These shapes are stored: add, with a default, and never
//! rename. Each task is safe to run again after it was killed half way.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use crate::git::merge::{Candidate, Merged};
pub use crate::git::pin::{Pin, PinRequest, Pinning};
pub use crate::git::target::{FoundTarget, Moving, Target};
pub use crate::git::worktree::BRANCHES;
use crate::wire::Worktree;

/// Each variant names its [`Product`](super::Product), if it has one.
#[derive(Clone, Serialize, Deserialize)]
pub enum LaneTask {
    /// Gives a [`FoundTarget`].
    FindTarget {
        cwd: PathBuf,
        lane: String,
        into: Option<String>,
    },
    CreateTarget {
        target: Target,
        start: String,
    },
    /// Commits what a worker has left uncommitted. Gives a [`Pinning`].
    Pin(PinRequest),
    /// Runs the check in the worker's worktree. Gives a [`Checked`].
    Check {
        worktree: Worktree,
        commit: String,
        command: String,
        timeout: Duration,
    },
    /// Merges the candidates into the target's tip, and checks that. With none it checks the tip. Gives a [`Trial`].
    Try {
        target: Target,
        landing: Worktree,
        candidates: Vec<Candidate>,
        recipe: Recipe,
    },
    /// Gives a [`Moving`].
    MoveTarget {
        target: Target,
        from: String,
        to: String,
        candidates: Vec<Candidate>,
    },
    /// Begins to merge the target into a worker's branch. Gives `Option<Vec<String>>`: the files with conflicts, or
    /// `None` if the worktree has work that came after `pinned`.
    CatchUp {
        worktree: Worktree,
        pinned: String,
        into: String,
    },
    /// Removes a landed lane's worktree and branch. Gives `Option<String>`: why they stay.
    Retire {
        worktree: Worktree,
        landed: String,
    },
    RemoveLanding(Worktree),
}

impl LaneTask {
    /// Whether it can be stopped with nothing half done.
    pub fn can_be_abandoned(&self) -> bool {
        matches!(self, Self::FindTarget { .. } | Self::Check { .. } | Self::Try { .. })
    }

    /// What it does, as the end of "cannot …".
    pub fn purpose(&self) -> &'static str {
        match self {
            Self::FindTarget { .. } | Self::CreateTarget { .. } => "prepare the lane's target",
            Self::Pin(_) => "commit the worker's files",
            Self::Check { .. } => "run the check",
            Self::Try { .. } => "check the merge",
            Self::MoveTarget { .. } => "move the target",
            Self::CatchUp { .. } => "merge the target into the lane",
            Self::Retire { .. } | Self::RemoveLanding(_) => "remove the worktree",
        }
    }
}

/// How a merge is checked. Lanes that have the same one can be checked together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub setup: Option<String>,
    pub checks: Vec<String>,
    /// For each command.
    pub timeout: Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckFailure {
    pub command: String,
    /// How it ended, as the end of "the check …".
    pub ending: String,
    pub output: String,
    pub could_not_start: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checked {
    pub failure: Option<CheckFailure>,
    /// A commit was made meanwhile, so it is not known what was checked.
    pub has_moved_head: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    /// The target's tip, and the last merge on top of that.
    pub base: String,
    pub head: String,
    /// One for each candidate.
    pub merged: Vec<Merged>,
    /// No check is run if there were candidates, and none is included.
    pub failure: Option<CheckFailure>,
}

//! What a job can be asked to do for a lane, and what it answers. These shapes are stored: add, with a default, and never
//! rename. Each task is safe to run again after it was killed half way.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::core::gates::by_products::ByProducts;
pub use crate::work::git::lane::catch_up::{CatchUpRequest, CaughtUp};
pub use crate::work::git::lane::collect::{Folder, KEEP_FILE};
pub use crate::work::git::lane::combine::{Candidate, CombineRequest, Combined, TestGuard};
pub use crate::work::git::lane::landing::{Delivery, LandRequest, Landing};
pub use crate::work::git::lane::pin::{Pin, PinRequest, Pinning, Work};
pub use crate::work::git::lane::retire::{RetireRequest, Retired};
pub use crate::work::git::lane::sorting::LeftOut;
pub use crate::work::git::lane::target::{FoundTarget, Target, TargetRequest, Tip};
pub use crate::work::git::lane::{Inspection, MergeIn, Rev};
pub use crate::work::git::worktree::BRANCHES;

/// Each variant names its [`Product`](super::Product), if it has one.
#[derive(Clone, Serialize, Deserialize)]
pub enum LaneTask {
    /// Gives a [`FoundTarget`].
    FindTarget(TargetRequest),
    CreateTarget {
        target: Target,
        start: String,
    },
    /// Gives the target's [`Tip`].
    Look(Target),
    /// Gives a [`Pinning`].
    Pin(PinRequest),
    /// Gives `Option<Combined>`, which is `None` if the lane has a commit that came after its pin.
    Combine(CombineRequest),
    /// Gives a [`Checked`].
    Check(CheckRequest),
    /// Removes the checkout of a check that did not get to its end.
    ClearCheckout {
        target: Target,
        slot: usize,
    },
    /// Gives `Option<CaughtUp>`, which is `None` if the folder has work that came after the pin.
    CatchUp(CatchUpRequest),
    /// Runs the set-up again in a worker's folder. Gives `Option<CheckFailure>`.
    SetUp {
        folder: Folder,
        target: Target,
        command: String,
        timeout: Duration,
    },
    /// Gives a [`Landing`].
    Land(LandRequest),
    /// Gives `Option<Error>`: the file of the person's that is in the way of this change.
    FindObstacle(Candidate),
    /// Gives the target's checkouts the files of a move that the branch has made. Gives a [`Landing`].
    Follow {
        target: Target,
        from: String,
        to: String,
    },
    /// Gives a [`Retired`].
    Retire(RetireRequest),
}

impl LaneTask {
    /// Whether it can be stopped with nothing half done.
    pub fn can_be_abandoned(&self) -> bool {
        matches!(
            self,
            Self::FindTarget(_)
                | Self::Look(_)
                | Self::Combine(_)
                | Self::Check(_)
                | Self::SetUp { .. }
                | Self::FindObstacle(_)
        )
    }

    /// What it does, as the end of "cannot …".
    pub fn purpose(&self) -> &'static str {
        match self {
            Self::FindTarget(_) | Self::CreateTarget { .. } => "prepare the lane's target",
            Self::Look(_) | Self::FindObstacle(_) => "look at the target",
            Self::Pin(_) => "commit the worker's files",
            Self::Combine(_) => "merge the change",
            Self::Check(_) => "run the check",
            Self::CatchUp(_) => "merge the target into the lane",
            Self::SetUp { .. } => "run the set-up",
            Self::Land(_) | Self::Follow { .. } => "move the target",
            Self::Retire(_) | Self::ClearCheckout { .. } => "remove the folder",
        }
    }
}

/// How a worker's new folder is set up, where that differs from a session's worktree.
#[derive(Clone, Serialize, Deserialize)]
pub struct FolderSetUp {
    pub target: Target,
    pub timeout: Duration,
    /// The ticket may be to mend the set-up.
    pub may_fail: bool,
}

/// How a tree is checked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub setup: Option<String>,
    pub checks: Vec<String>,
    pub cache: Vec<String>,
    /// For each command.
    pub timeout: Duration,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CheckRequest {
    pub target: Target,
    /// What the checkout has as the target, and what it has checked out.
    pub onto: Rev,
    pub rev: Rev,
    pub recipe: Recipe,
    pub hooks: HookRun,
    /// No other check that is running has this number.
    pub slot: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum HookRun {
    Never,
    /// `pre-commit` runs with nothing staged, for what it writes.
    OnTarget,
    /// Both hooks judge the change from `onto` to `rev`.
    OnChange {
        message: String,
        by_products: ByProducts,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checked {
    pub failure: Option<CheckFailure>,
    /// All that the commands have written.
    pub made: ByProducts,
    /// The files that the change adds, and that a check has written, whether or not that has changed them.
    #[serde(default)]
    pub overwritten: Vec<String>,
    /// What `pre-commit` has rewritten, as the commits before and after. No check has run then.
    pub rewrite: Option<(String, String)>,
    /// The message, if `commit-msg` has edited it.
    pub message: Option<String>,
    /// How `pre-commit` has failed with nothing staged, which does not fail the run.
    pub hook_failure: Option<CheckFailure>,
    /// The folders that the cache would keep, if git ignored them.
    #[serde(default)]
    pub uncached: Vec<String>,
    pub took: Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckFailure {
    #[serde(default)]
    pub stage: Stage,
    pub command: String,
    /// How it ended, as the end of "the check …".
    pub ending: String,
    pub output: String,
    pub could_not_start: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    SetUp,
    Hook,
    Message,
    #[default]
    Check,
}

impl Stage {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::SetUp => "the set-up",
            Self::Hook => "the pre-commit hook",
            Self::Message => "the commit-msg hook",
            Self::Check => "the check",
        }
    }
}

impl CheckFailure {
    /// `the check failed (exit status: 1)`
    pub fn summary(&self) -> String {
        format!("{} {}", self.stage.in_words(), self.ending)
    }

    /// The command and what it printed.
    pub fn transcript(&self) -> String {
        format!("$ {}\n{}", self.command, if self.output.is_empty() { "(no output)" } else { &self.output })
    }
}

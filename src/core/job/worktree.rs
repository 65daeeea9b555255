//! The jobs that make, examine and remove the worktrees of sessions.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::target::Confinement;
use super::target::{Checkout, Target};
use crate::api::wire::Worktree;

/// The branch of every session and lane starts with this.
pub const BRANCHES: &str = "lanemux/";

#[derive(Clone, Serialize, Deserialize)]
pub struct PlanRequest {
    pub name: String,
    pub cwd: PathBuf,
    pub base: Option<String>,
    /// No session has the name, so the job fails if the planned folder or branch exists.
    pub is_name_free: bool,
    pub original: Option<Original>,
    /// If this is set, the job fails unless the worktree could be confined.
    pub sandbox: Option<Confinement>,
}

/// The session that is being forked.
#[derive(Clone, Serialize, Deserialize)]
pub struct Original {
    pub worktree: Option<Worktree>,
}

/// A worktree that is about to be made.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub source: Checkout,
    pub worktree: Worktree,
    /// The directory within the worktree in which the agent will work.
    pub cwd: PathBuf,
    /// For a fork, the tree of the original's files, uncommitted ones included.
    pub files: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct BuildRequest {
    pub plan: Plan,
    pub setup: Option<String>,
    pub for_lane: Option<FolderSetUp>,
    pub sandbox: Option<Confinement>,
}

/// How a worker's new folder is set up, where that differs from a session's worktree.
#[derive(Clone, Serialize, Deserialize)]
pub struct FolderSetUp {
    pub target: Target,
    pub timeout: Duration,
    /// Whether the lane goes on if the set-up fails, as it must if its ticket is to mend the set-up.
    pub may_fail: bool,
    #[serde(default)]
    pub teardown: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SurveyRequest {
    pub cwd: PathBuf,
    pub worktree: Option<Worktree>,
}

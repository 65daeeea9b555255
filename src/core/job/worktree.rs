//! The jobs that make, examine and remove the worktrees of sessions.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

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
    #[serde(default)]
    pub original: Option<Original>,
}

/// The session that a worktree is being made for a fork of.
#[derive(Clone, Serialize, Deserialize)]
pub struct Original {
    pub worktree: Option<Worktree>,
}

/// A worktree that is about to be made.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub source: Checkout,
    pub worktree: Worktree,
    /// Where in it the agent will work.
    pub cwd: PathBuf,
    /// The tree of the files that it is to have, where they are not those of its commit.
    #[serde(default)]
    pub files: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct BuildRequest {
    pub plan: Plan,
    pub setup: Option<String>,
    #[serde(default)]
    pub for_lane: Option<FolderSetUp>,
}

/// How a worker's new folder is set up, where that differs from a session's worktree.
#[derive(Clone, Serialize, Deserialize)]
pub struct FolderSetUp {
    pub target: Target,
    pub timeout: Duration,
    /// The ticket may be to mend the set-up.
    pub may_fail: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TakeBack(pub Vec<Worktree>);

#[derive(Clone, Serialize, Deserialize)]
pub struct Inspect(pub Vec<Worktree>);

#[derive(Clone, Serialize, Deserialize)]
pub struct InspectWithIgnored(pub Vec<Worktree>);

#[derive(Clone, Serialize, Deserialize)]
pub struct Dismantle(pub Worktree);

#[derive(Clone, Serialize, Deserialize)]
pub struct SurveyRequest {
    pub cwd: PathBuf,
    pub worktree: Option<Worktree>,
}

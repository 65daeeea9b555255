//! The jobs that prepare a review: the question that reviewers are asked, and the snapshots that they read.

use serde::{Deserialize, Serialize};

use super::target::Checkout;
use crate::api::wire::{ReviewedChange, Worktree};

#[derive(Clone, Serialize, Deserialize)]
pub struct Question {
    pub brief: Brief,
    pub change: ReviewedChange,
    /// A line that tells the person what is being reviewed.
    pub summary: String,
    /// The session whose work is reviewed.
    pub session: Option<String>,
    pub seats: Vec<Seat>,
}

/// One reviewer's place on the panel.
#[derive(Clone, Serialize, Deserialize)]
pub struct Seat {
    pub harness: String,
    pub model: Option<String>,
    /// The name of the first review box that is asked this question. Later ones add `.2`, `.3` and so on.
    pub stem: String,
    /// Where a new box would work.
    pub snapshot: Worktree,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Brief {
    pub change: Change,
    /// The commit that reviewers have checked out.
    pub commit: String,
    /// The files that reviewers get: those of the change, but with the base's instructions for agents.
    pub tree: String,
    pub focus: Option<String>,
    pub background: Option<String>,
    pub prompt: String,
    /// The name of the file that holds a long diff.
    pub attachment: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    pub checkout: Checkout,
    /// The merge base. Like `head`, it is `None` in a repository with no commits.
    pub base: Option<String>,
    pub head: Option<String>,
    pub tree: String,
    /// Whether `tree` has uncommitted work, and so differs from the tree of `head`.
    pub dirty: bool,
    /// Submodules whose uncommitted work is left out.
    pub left_out: Vec<String>,
    pub base_tree: String,
    /// The tree with the staged versions of files, if any differ from the files as they are.
    pub staged_tree: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SnapshotRequest {
    pub brief: Brief,
    pub snapshots: Vec<Worktree>,
}

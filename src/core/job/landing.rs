//! The jobs that merge a pinned change with its target, and move the target to the result.

use serde::{Deserialize, Serialize};

use super::folder::{MergeIn, Pin, Pushed};
use super::target::{Rev, Target, Tip};
use crate::api::wire::Worktree;
use crate::base::error::Error;
use crate::core::gates::test_files::TestGlobs;

/// A pinned change. It is current while the lane's branch and folder are still at the pin's commit.
#[derive(Clone, Serialize, Deserialize)]
pub struct Candidate {
    pub target: Target,
    pub worktree: Worktree,
    pub pin: Pin,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CombineRequest {
    pub candidate: Candidate,
    /// The commit to merge onto. By default it is the target's tip.
    pub onto: Option<Rev>,
    /// Globs of the paths that must not change.
    pub protect: Vec<String>,
    /// If this is set, the job also makes `with_old_tests` and `only_new_tests` of [`Combined`].
    pub guard: Option<TestGuard>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TestGuard {
    pub globs: TestGlobs,
    pub checks: Vec<String>,
    pub prove: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Combined {
    pub onto: Tip,
    /// The merge. If there are conflicts, its files have conflict markers.
    pub merged: Rev,
    pub conflicted: Vec<String>,
    /// The merge with the target's tests put back, and the files put back. It is `None` if the change only adds tests.
    pub with_old_tests: Option<(Rev, Vec<String>)>,
    /// Those of the target's test files that the merge lacks.
    #[serde(default)]
    pub deleted_tests: Vec<String>,
    /// For `--prove`: the target with only the change's tests.
    pub only_new_tests: Option<Rev>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    /// The tree that the change was checked on top of, and the tree that passed.
    pub onto: String,
    pub tree: String,
    pub message: String,
    pub squash: bool,
    pub sign: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LandRequest {
    /// The lane's number, which no other lane of this home has had.
    pub lane: u64,
    pub candidate: Candidate,
    pub delivery: Delivery,
}

/// How a landing has ended. If the job fails instead, it is not known whether the target has moved.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Landing {
    Moved {
        from: String,
        to: String,
    },
    /// The branch of its pull request has the change.
    Pushed(Box<Pushed>),
    /// Somebody else has pushed to that branch. The worker's folder needs this merge first.
    Overtaken(MergeIn),
    /// The target, at this commit, has all of the change.
    AlreadyThere(String),
    /// The target no longer has the tree that the change was checked on.
    Outrun,
    /// The lane has a commit that came after its pin.
    Stale,
    /// A file of the person's is in the way of this change.
    EditInTheWay(Error),
    /// Something blocks every landing for the moment, such as a rebase in the person's checkout.
    Busy(Error),
    /// Nothing has moved, and trying again would not help.
    Refused(Error),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FollowRequest {
    pub target: Target,
    pub from: String,
    pub to: String,
}

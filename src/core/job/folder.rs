//! The jobs in a worker's folder: pinning its work as one commit, merging the target into it, and removing it.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::target::Target;
use crate::api::wire::Worktree;
use crate::core::gates::by_products::ByProducts;

/// A worker names in this file, one a line, the paths that are to land although they would be left out.
pub const KEEP_FILE: &str = ".lanemux-keep";

/// A worker's folder, and what its lane knows of the files there.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Folder {
    pub worktree: Worktree,
    pub by_products: ByProducts,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PinRequest {
    pub folder: Folder,
    pub target: Target,
    pub merges: Vec<MergeIn>,
    /// What a hook has rewritten, as the commits before and after.
    pub rewrite: Option<(String, String)>,
    /// The message of the commit that lands. Its first line is also the message for the worker's uncommitted files.
    pub message: String,
    /// Globs of the paths that must not change.
    pub protect: Vec<String>,
    pub max_file_size: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pinning {
    pub work: Work,
    pub left_out: LeftOut,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Work {
    /// `message` is the request's message, with known secrets masked.
    Pinned {
        pin: Pin,
        inspection: Inspection,
        message: String,
    },
    Unchanged,
    /// Somebody has put the worker's commits on the target, past the gates.
    OnTarget,
    /// The worker has to fix something before its work can be committed. The text says what.
    Unfinished(String),
}

/// The commit that holds a worker's work, which is what gets checked, reviewed and landed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    pub commit: String,
    pub tree: String,
    /// The commit of the target that the change is measured from. The target may have dropped it since.
    pub fork: String,
}

impl Pin {
    pub fn is_same_change(&self, other: &Self) -> bool {
        self.tree == other.tree && self.fork == other.fork
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inspection {
    /// A sentence for each conflict marker, known secret and large file.
    pub flaws: Vec<String>,
    pub protected: Vec<String>,
    /// The by-products that the change has.
    pub kept: Vec<String>,
    /// The paths in which the change undoes what a merge of the target brought.
    pub one_sided: Vec<String>,
}

/// One time that lanemux has merged the target into a worker's folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MergeIn {
    /// The target's commit.
    pub tip: String,
    /// The lane's tree before the merge, and the tree of the merge with its conflicts in it.
    pub before: String,
    pub merged: String,
    pub conflicted: Vec<String>,
    /// It is set if what is merged in is a pull request's branch, which has `tip` in it.
    #[serde(default)]
    pub theirs: Option<Box<Theirs>>,
}

/// What somebody else has pushed to the branch of a lane's pull request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Theirs {
    /// The commit that their change is measured from.
    pub base: String,
    /// The branch as it is now.
    pub pushed: Pushed,
}

impl Theirs {
    /// What a worker knows their side as.
    pub const NAME: &str = "the pull request";
}

/// The branch of a lane's pull request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pushed {
    /// Its name on the remote, and its last commit.
    pub branch: String,
    pub head: String,
    /// The branch that it is on top of, and the latest commit of that which it has.
    pub base: String,
    pub onto: String,
    /// What lanemux has last pushed: the pin, the tree that has passed, and the files that it changes.
    pub pin: Pin,
    pub tree: String,
    pub files: String,
    /// A commit that has what the branch and the worker's folder have in common. A folder that is newer than the branch has
    /// none, and takes all of the branch in.
    pub shared: Option<String>,
}

impl Pushed {
    /// Whether the worker's folder has yet to take in the branch, whose last commit is now `head`.
    pub fn lacks(&self, head: &str) -> bool {
        self.head != head || self.shared.is_none()
    }
}

/// What stays out of a change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LeftOut {
    /// By-products that the worker had committed.
    pub committed: Vec<String>,
    /// Files that may be the worker's own: ignored ones, and those in a folder that the baseline creates.
    pub own: Vec<String>,
    /// The entries of its stash, and the commits on its other branches.
    pub stashes: Vec<String>,
    /// By-products that git does not ignore, and that were never committed.
    pub others: Vec<String>,
    /// Included files, such as `.env`, that git would stop ignoring after this change.
    pub exposed: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CatchUpRequest {
    pub folder: Folder,
    pub target: Target,
    pub pin: Pin,
    /// The target's commit to merge.
    pub tip: String,
    #[serde(default)]
    pub theirs: Option<Box<Theirs>>,
}

impl CatchUpRequest {
    /// The base of the merge, and the commit that is merged in, with its name.
    pub fn their_side(&self) -> (&str, (&str, &str)) {
        match &self.theirs {
            Some(theirs) => (&theirs.base, (&theirs.pushed.head, Theirs::NAME)),
            None => (&self.pin.fork, (&self.tip, &self.target.branch)),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CaughtUp {
    /// A line for each path that has a conflict, which says what each side did.
    pub conflicts: Vec<String>,
    /// The target's side of those paths, as a diff.
    pub targets_side: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SetUpRequest {
    pub folder: Folder,
    pub target: Target,
    pub command: String,
    pub timeout: Duration,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RetireRequest {
    pub lane: u64,
    pub folder: Folder,
    #[serde(default)]
    pub target: Target,
    /// The commit that has landed.
    pub pinned: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RevertRequest {
    pub folder: Folder,
    pub target: Target,
    /// The change to undo, as the commits before and after it.
    pub from: String,
    pub to: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Retired {
    /// The worker's own files that were left out are in this folder, if there were any.
    Gone(Option<PathBuf>),
    /// The folder and the branch stay, for this reason.
    Kept(String),
}

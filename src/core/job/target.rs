//! A lane's target, which is the branch that it lands on, and the jobs that find it and see where it stands.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::api::wire::NewSession;
use crate::base::error::Error;

/// A working tree of a repository.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Checkout {
    /// Where git is run: the top of the working tree. It is the git directory if the repository is bare, or if the top
    /// does not lead back to it.
    pub root: PathBuf,
    /// The git directory that all of the repository's worktrees share.
    pub repository: PathBuf,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Target {
    /// The checkout that the lane was added in. Clones get their settings and their included files from it.
    pub source: Checkout,
    pub branch: String,
    /// If this is set, the target is that remote's branch, which is read as it was last fetched.
    #[serde(default)]
    pub remote: Option<String>,
    /// The remote's branch of another lane's pull request. Until that is merged, it takes the place of `branch`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stacked_on: Option<String>,
}

impl Target {
    /// The branch that the lane builds on now.
    pub fn base(&self) -> &str {
        self.stacked_on.as_deref().unwrap_or(&self.branch)
    }

    #[cfg(test)]
    pub fn named(branch: &str) -> Self {
        Self { branch: branch.into(), ..Self::default() }
    }

    pub fn repository(&self) -> &Path {
        &self.source.repository
    }

    /// The checkout in which the lane was added. It may have been deleted since.
    pub fn origin(&self) -> &Path {
        &self.source.root
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.repository() == other.repository() && self.branch == other.branch && self.remote == other.remote
    }

    pub fn full_name(&self) -> String {
        format!("refs/{}/{}", if self.remote.is_some() { "remotes" } else { "heads" }, self.name())
    }

    /// `main`, or `origin/main`.
    pub fn name(&self) -> String {
        crate::api::wire::target_name(self.remote.as_deref(), self.base())
    }

    /// The request that finds this target again, for another lane or for other patterns.
    pub fn request(&self, lane: String, cwd: PathBuf) -> TargetRequest {
        let (into, remote) = (Some(self.branch.clone()), self.remote.clone());
        TargetRequest { cwd, lane, into, pushes: remote.is_some(), remote, ..TargetRequest::default() }
    }
}

/// A commit and its tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rev {
    pub commit: String,
    pub tree: String,
}

/// What a check of the target starts from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tip {
    pub rev: Rev,
    /// A digest of the included files.
    pub included: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TargetRequest {
    pub cwd: PathBuf,
    pub lane: String,
    /// The branch to land on. By default it is the one that is checked out.
    pub into: Option<String>,
    /// Whether the branch is a remote's, and which remote has been asked for.
    #[serde(default)]
    pub pushes: bool,
    #[serde(default)]
    pub remote: Option<String>,
    /// The lane whose folder `cwd` is in, as its target and its branch.
    pub enclosing: Option<(Target, String)>,
    /// Whether the lane's name is new. The job then fails if a branch or a folder has that name.
    pub is_new: bool,
    /// The names of further new lanes.
    #[serde(default)]
    pub others: Vec<String>,
    /// The patterns of protected paths, and those among them that were typed in `cwd`.
    pub protect: Vec<String>,
    pub typed: Vec<String>,
    /// If this is set, the job finds out whether the lane can be confined.
    pub sandbox: Option<Confinement>,
}

/// A target for a lane that is about to be added.
#[derive(Clone, Serialize, Deserialize)]
pub struct FoundTarget {
    pub target: Target,
    /// The commit to make the branch at, if it is new.
    pub start: Option<String>,
    /// The branch that it would then start from.
    #[serde(default)]
    pub start_branch: Option<String>,
    /// The directory in the target's checkout that corresponds to the request's `cwd`.
    pub cwd: PathBuf,
    pub warnings: Vec<String>,
    pub cannot_be_confined: Option<Error>,
    /// Those of the further names that a branch or a folder has already.
    #[serde(default)]
    pub occupied: Vec<String>,
}

/// What a lane or a session gives its sandbox, besides what `[sandbox]` does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Confinement {
    /// The names of the variables that `--env` gave.
    pub variables: Vec<String>,
    /// The folders of `--add-dir`.
    pub writable: Vec<PathBuf>,
}

impl Confinement {
    pub fn of(new: &NewSession) -> Self {
        Self { variables: new.equipment.variable_names.clone(), writable: new.rules.add_dirs.clone() }
    }
}

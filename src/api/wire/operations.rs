//! The requests that the hub carries out through jobs, apart from `new --worktree`, and their answers.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{EnvSource, RuleChange, RunId, SessionView, Target, Worktree};
use crate::base::error::Error;

/// A line that a job has printed for the person.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobOutput {
    /// The job, and the line's number in it. A hub that has taken over sends a running job's lines from the first.
    pub position: (RunId, usize),
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Removed {
    #[serde(flatten)]
    pub session: SessionView,
    pub kept_branches: Vec<String>,
    /// Why its worktree is still there.
    #[serde(default, deserialize_with = "super::from_host::hints")]
    pub error: Option<Error>,
}

/// A change to put before a panel of reviewers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GateRequest {
    pub files: Files,
    /// The session whose files those are. It is given the verdict as its `lastReview`.
    pub session: Option<String>,
    pub base: Option<String>,
    pub rev: Option<String>,
    pub focus: Option<String>,
    /// One for each reviewer, as `HARNESS` or `HARNESS:MODEL`. None stands for the default harness.
    pub harnesses: Vec<String>,
    /// Ask again, even if there is a review of this very change.
    pub fresh: bool,
    /// The reviewers are confined.
    #[serde(default)]
    pub sandbox: bool,
    #[serde(default)]
    pub rules: RuleChange,
    /// The directory whose `.lanemux.toml` applies.
    pub origin: Option<PathBuf>,
    /// What a lane tells its reviewers besides the diff: the ticket, and earlier findings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub background: Option<String>,
    #[serde(default)]
    pub env_source: EnvSource,
}

impl GateRequest {
    /// What `lanemux review` asks for when it has no flag but `-m`.
    pub fn plain(files: Files, session: Option<String>, origin: Option<PathBuf>, harnesses: Vec<String>) -> Self {
        Self {
            files,
            session,
            base: None,
            rev: None,
            focus: None,
            harnesses,
            fresh: false,
            sandbox: false,
            rules: RuleChange::default(),
            origin,
            background: None,
            env_source: EnvSource::Client,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Files {
    /// The checkout around this directory.
    Around(PathBuf),
    /// A session's worktree.
    Worktree(Worktree),
    /// The checkout around a directory inside a session's worktree. That may be another repository, nested in it.
    Inside(Worktree, PathBuf),
    /// For a review of a commit: a checkout that may be gone by now, and its repository.
    Repository(PathBuf, PathBuf),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Convening {
    Output(JobOutput),
    Convened(Box<Panel>),
    /// A step that a newer hub tells of. A client passes over it.
    #[serde(untagged)]
    Unknown(serde_json::Value),
}

/// A change, and the reviews that it has been given to.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Panel {
    pub change: ReviewedChange,
    /// Lines for the person: what the change is measured from, and how the reviewers are run.
    pub summary: String,
    pub notes: Vec<String>,
    pub reviews: Vec<Review>,
}

/// What `review --json` says of the change.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ReviewedChange {
    /// The merge base. It is `None`, as `head` is, in a repository with no commits.
    pub base: Option<String>,
    pub head: Option<String>,
    /// Uncommitted work is included.
    pub dirty: bool,
    /// The commit that the reviewers saw. It is `head` unless the change is dirty.
    pub snapshot: String,
    /// Instructions that the change touches, and that reviewers have as the base has them.
    pub from_base: Vec<String>,
    /// Settings that the change touches, and that reviewers do not have.
    pub withheld: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Review {
    pub harness: String,
    /// The review box and its first task. Only the result of that task gives the verdict.
    pub target: Target,
    /// An earlier command asked for it.
    pub reused: bool,
}

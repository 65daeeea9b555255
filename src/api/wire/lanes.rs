//! Requests about lanes, and how a lane is shown.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{
    Env, IssueLink, LaneFlags, NewSession, PullRequest, RetryFlags, SpendingChange, Usage, Verdict, Worktree, words,
};
use crate::base::error::{Code, Error};
use crate::base::time::Time;

/// A ticket is quoted in several prompts, each of which has to fit in a message.
pub const MAX_TICKET_BYTES: usize = 1 << 20;

/// What `lane add` was told. `[lane]` in the configuration fills in what is missing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NewLane {
    /// Its name is the lane's.
    pub worker: NewSession,
    pub ticket: String,
    pub after: Vec<String>,
    pub flags: LaneFlags,
    /// The issue that has the ticket.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issue: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AddedLane {
    #[serde(flatten)]
    pub lane: LaneView,
    /// It is false if the same lane was there already.
    pub created: bool,
    #[serde(deserialize_with = "super::from_host::hints")]
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LaneRetry {
    /// `None` stands for every stuck lane that the caller may retry.
    pub name: Option<String>,
    pub advice: Option<String>,
    pub flags: RetryFlags,
    pub leaves_sandbox: bool,
    pub after: Option<Vec<String>>,
    pub spending: SpendingChange,
    /// What `--env` gives.
    pub variables: Env,
}

/// What `lane set` changes. `None` leaves a setting as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LaneSet {
    pub name: String,
    pub ticket: Option<String>,
    pub priority: Option<i32>,
    pub after: Option<Vec<String>>,
    pub hold: Option<bool>,
    pub gates: GateChange,
    /// Where the patterns were typed.
    pub cwd: PathBuf,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default)]
#[command(about = None, long_about = None)]
pub struct GateChange {
    /// Its new check; that of [lane] still runs too
    #[arg(long, value_name = "CMD")]
    pub check: Option<String>,
    /// Its new set-up
    #[arg(long, value_name = "CMD")]
    pub setup: Option<String>,
    /// Its new reviewers; may be repeated, and '' is none
    #[arg(long = "reviewer", value_name = "HARNESS[:MODEL]")]
    pub reviewers: Option<Vec<String>>,
    /// More paths that the change must not touch; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub protect: Vec<String>,
    /// More paths that are tests; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub tests: Vec<String>,
    /// The check must also fail on the target with only the change's tests
    #[arg(long, num_args = 0, default_missing_value = "true")]
    pub prove: Option<bool>,
}

/// Whether new lanes and rounds may start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct LanesPause {
    /// Why none starts now: `lane.paused` or `budget.daily`.
    #[serde(default, deserialize_with = "super::from_host::hints")]
    pub reason: Option<Error>,
    /// When the pause of `lane pause --at` will begin.
    pub pauses_at: Option<Time>,
}

words! {
    open LaneStage {
        Waiting = "waiting",
        Working = "working",
        Checking = "checking",
        Reviewing = "reviewing",
        Ready = "ready",
        Landing = "landing",
        Proposed = "proposed",
        Landed = "landed",
        Stuck = "stuck",
        Cancelled = "cancelled",
    }
}

impl LaneStage {
    /// Whether a lane in this stage is getting on.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Working | Self::Checking | Self::Reviewing | Self::Landing)
    }
}

words! {
    open ConcernCode {
        TestsChanged = "tests.changed",
        ConflictOneSided = "conflict.one_sided",
        ByProductKept = "byproduct.kept",
        WorkerWantsReview = "worker.wants_review",
        MergeFails = "merge.fails",
    }
}

/// Something in a change that may be right, but that a reviewer or the person must see before the change lands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Concern {
    pub code: ConcernCode,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GivenVerdict {
    pub reviewer: String,
    pub verdict: Verdict,
    /// The commit of the lane's branch that it was for.
    pub commit: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct LaneView {
    #[serde(deserialize_with = "super::from_host::names")]
    pub name: String,
    /// It is `None` for a lane of this machine.
    #[serde(skip_deserializing, default = "super::from_host::host")]
    pub host: Option<String>,
    /// The ticket's first line, or the title in its front matter.
    pub title: String,
    pub stage: LaneStage,
    #[serde(deserialize_with = "super::from_host::names")]
    pub after: Vec<String>,
    pub into: String,
    /// The remote whose branch `into` is, if the lane pushes.
    #[serde(default)]
    pub remote: Option<String>,
    pub branch: String,
    /// Its latest one, with `--deliver pr`.
    #[serde(default)]
    pub pull_request: Option<PullRequest>,
    /// The issue that its ticket is from.
    #[serde(default)]
    pub issue: Option<IssueLink>,
    /// How many fixes have been asked for.
    pub rounds: u32,
    #[serde(default)]
    pub priority: i32,
    #[serde(default, deserialize_with = "super::known_or_none")]
    pub verdict: Option<Verdict>,
    /// Every one that a reviewer has given, in order.
    #[serde(default)]
    pub verdicts: Vec<GivenVerdict>,
    #[serde(default)]
    pub concerns: Vec<Concern>,
    /// Up to 100 paths and stashes that are in the worker's clone, and not in its change.
    #[serde(default)]
    pub left_out: Vec<String>,
    /// What the target moved to, for this lane alone.
    pub commit: Option<String>,
    /// A check of its change has failed, and has then passed twice in a row.
    #[serde(default)]
    pub flaky: bool,
    /// The lane that has landed to undo it.
    #[serde(default, deserialize_with = "super::from_host::names")]
    pub reverted_by: Option<String>,
    /// Why it is stuck, or what it waits for.
    #[serde(default, deserialize_with = "super::from_host::hints")]
    pub reason: Option<Error>,
    /// Only the person can move it on.
    pub needs_person: bool,
    /// Its worker, its reviewers and its checks are confined.
    #[serde(default)]
    pub sandbox: bool,
    pub usage: Usage,
    pub tags: BTreeMap<String, String>,
    pub created_at: Time,
    pub updated_at: Time,
}

pub fn target_name(remote: Option<&str>, branch: &str) -> String {
    remote.map_or(branch.into(), |remote| format!("{remote}/{branch}"))
}

impl LaneView {
    /// `main`, or `origin/main`.
    pub fn target(&self) -> String {
        target_name(self.remote.as_deref(), &self.into)
    }

    /// The command with which the person takes it on.
    pub fn next_step(&self) -> Option<String> {
        let land = (self.stage == LaneStage::Ready).then(|| format!("lanemux land {}", self.name));
        self.reason.as_ref().and_then(|reason| reason.hint.clone()).or(land)
    }

    /// Sorts those that need the person first.
    pub fn urgency(&self) -> u8 {
        match self.stage {
            LaneStage::Stuck => 0,
            _ if self.needs_person => 1,
            LaneStage::Waiting => 3,
            LaneStage::Landed => 4,
            LaneStage::Cancelled => 5,
            _ => 2,
        }
    }

    /// Whether the lane's diff is that of its pinned commit, and not that of the worker's present files.
    pub fn is_as_pinned(&self) -> bool {
        let is_judged = |reason: &Error| {
            matches!(reason.code, Code::LaneNeedsReview | Code::LaneProtectedPath | Code::ReviewUnchanged)
        };
        let is_past_check = matches!(
            self.stage,
            LaneStage::Reviewing | LaneStage::Ready | LaneStage::Landing | LaneStage::Proposed | LaneStage::Landed
        );
        is_past_check || self.reason.as_ref().is_some_and(is_judged)
    }

    /// Whether its pull request lacks nothing that lanemux could give it.
    pub fn is_left_to_the_team(&self) -> bool {
        let has_no_trouble = self.reason.as_ref().is_none_or(|reason| reason.code == Code::PullWaiting);
        self.stage == LaneStage::Proposed && self.needs_person && has_no_trouble
    }

    pub fn exit_code(&self) -> u8 {
        match self.stage {
            LaneStage::Landed => 0,
            // A lane that is ready again after `land` has a reason, and counts as one of the cases below.
            LaneStage::Ready if self.reason.is_none() => 0,
            LaneStage::Proposed if self.is_left_to_the_team() => 0,
            LaneStage::Cancelled => 1,
            _ if self.needs_person => 5,
            _ => 3,
        }
    }
}

/// The exit code of `lane wait`. A lane that can still go on means that the wait has timed out.
pub fn lane_wait_exit_code(lanes: &[LaneView]) -> u8 {
    [3, 1, 5].into_iter().find(|code| lanes.iter().any(|lane| lane.exit_code() == *code)).unwrap_or(0)
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum LaneWaiting {
    /// A lane that is waited for has a new stage, or a new reason.
    Changed(Box<LaneView>),
    Over(Vec<LaneView>),
    /// A step that a newer hub tells of. A client passes over it.
    #[serde(untagged)]
    Unknown(serde_json::Value),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct LaneDetails {
    #[serde(flatten)]
    pub lane: LaneView,
    pub ticket: String,
    pub checks: Vec<String>,
    pub reviewers: Vec<String>,
    pub history: Vec<LaneRecord>,
    /// The worker's folder, while it has one.
    pub worktree: Option<Worktree>,
    /// The commit that was last put to the check, or what has landed.
    pub change: Option<LaneChange>,
    /// Those of `lane add`, and any since.
    #[serde(default)]
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LaneChange {
    pub repository: PathBuf,
    pub base: String,
    pub head: String,
}

/// One thing that has happened to a lane.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LaneRecord {
    pub at: Time,
    pub round: u32,
    pub summary: String,
    /// A check's output, a reviewer's findings, or a list of files.
    pub detail: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RemovedLanes {
    pub lanes: Vec<LaneView>,
    /// Their workers and reviewers.
    pub sessions: Vec<super::Removed>,
}

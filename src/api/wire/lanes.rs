//! Requests about lanes, and how a lane is shown.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Env, NewSession, SpendingChange, Usage, Verdict, Worktree, words};
use crate::base::error::{Code, Error};
use crate::base::time::Time;

/// A ticket is quoted in several prompts, each of which has to fit in a message.
pub const MAX_TICKET_BYTES: usize = 1 << 20;

/// Each variant is answered with the `Vec<LaneView>` of the lanes that it is about, unless it names something else.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum LaneRequest {
    /// [`AddedLane`].
    Add(Box<NewLane>),
    /// With `watch`, again after every change.
    List {
        watch: bool,
    },
    /// [`LaneDetails`].
    Show {
        name: String,
    },
    /// [`LaneWaiting`], until it is `Over`. No names stand for all of the caller's lanes.
    Wait {
        names: Vec<String>,
        until: Option<Time>,
    },
    Retry(Box<LaneRetry>),
    Cancel {
        names: Vec<String>,
    },
    /// [`RemovedLanes`].
    Remove {
        names: Vec<String>,
        force: bool,
    },
    Land {
        names: Vec<String>,
    },
}

/// What `lane add` was told. `[lane]` in the configuration fills in what is missing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NewLane {
    /// Its name is the lane's.
    pub worker: NewSession,
    pub ticket: String,
    pub setup: Option<String>,
    pub check: Option<String>,
    pub reviewers: Vec<String>,
    pub after: Vec<String>,
    pub into: Option<String>,
    pub rounds: Option<u32>,
    pub protect: Vec<String>,
    pub hold: bool,
    pub squash: bool,
    pub check_timeout: Option<Duration>,
    pub cache: Vec<String>,
    pub tests: Vec<String>,
    pub prove: bool,
    pub mend: bool,
    pub max_file_size: Option<u64>,
    pub hooks: Option<bool>,
    pub sign: Option<bool>,
}

/// A number of bytes, as people write it: `500kB`, `10MB`, `1GiB`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FileSize(pub u64);

impl FromStr for FileSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let unit = unit.trim().to_lowercase();
        let unit = unit.strip_suffix('b').unwrap_or(&unit);
        let (base, prefix) = unit.strip_suffix('i').map_or((1000_f64, unit), |prefix| (1024.0, prefix));
        match (number.trim().parse::<f64>(), (0..).zip(["", "k", "m", "g"]).find(|(_, known)| *known == prefix)) {
            (Ok(number), Some((power, _))) if number > 0.0 => Ok(Self((number * base.powi(power)) as u64)),
            _ => Err(format!("`{}` is no size, such as 500kB or 10MB", crate::base::text::clip(text, 40))),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AddedLane {
    #[serde(flatten)]
    pub lane: LaneView,
    /// It is false if the same lane was there already.
    pub created: bool,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LaneRetry {
    /// `None` stands for every stuck lane that the caller may retry.
    pub name: Option<String>,
    pub advice: Option<String>,
    pub check: Option<String>,
    pub reviewers: Option<Vec<String>>,
    pub after: Option<Vec<String>>,
    pub spending: SpendingChange,
    pub mend: bool,
    /// What `--env` gives.
    pub variables: Env,
}

words! {
    open LaneStage {
        Waiting = "waiting",
        Working = "working",
        Checking = "checking",
        Reviewing = "reviewing",
        Ready = "ready",
        Landing = "landing",
        Landed = "landed",
        Stuck = "stuck",
        Cancelled = "cancelled",
    }
}

words! {
    open ConcernCode {
        TestsChanged = "tests.changed",
        ConflictOneSided = "conflict.one_sided",
        ByProductKept = "byproduct.kept",
        WorkerWantsReview = "worker.wants_review",
    }
}

/// Something that may be right, and that must not land unseen.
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
#[serde(rename_all = "camelCase")]
pub struct LaneView {
    pub name: String,
    /// It is `None` for a lane of this machine.
    #[serde(default)]
    pub host: Option<String>,
    /// The ticket's title, which is by default its first line.
    pub title: String,
    pub stage: LaneStage,
    pub after: Vec<String>,
    pub into: String,
    pub branch: String,
    /// How many fixes have been asked for.
    pub rounds: u32,
    #[serde(default, deserialize_with = "super::known_or_none")]
    pub verdict: Option<Verdict>,
    /// Every one that a reviewer has given, in order.
    #[serde(default)]
    pub verdicts: Vec<GivenVerdict>,
    #[serde(default)]
    pub concerns: Vec<Concern>,
    /// What is in the worker's folder, and not in its change.
    #[serde(default)]
    pub left_out: Vec<String>,
    /// What the target moved to.
    pub commit: Option<String>,
    /// Why it is stuck, or what it waits for.
    pub reason: Option<Error>,
    /// Only the person can move it on.
    pub needs_person: bool,
    pub usage: Usage,
    pub tags: BTreeMap<String, String>,
    pub created_at: Time,
    pub updated_at: Time,
}

impl LaneView {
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

    pub fn exit_code(&self) -> u8 {
        match self.stage {
            LaneStage::Landed => 0,
            // One that has come back since `land` has a reason.
            LaneStage::Ready if self.reason.is_none() => 0,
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
#[serde(rename_all = "camelCase")]
pub struct LaneDetails {
    #[serde(flatten)]
    pub lane: LaneView,
    pub ticket: String,
    pub checks: Vec<String>,
    pub reviewers: Vec<String>,
    pub history: Vec<LaneRecord>,
    /// The worker's, while it has one.
    pub worktree: Option<Worktree>,
    /// The commit that was last put to the check, or what has landed.
    pub change: Option<LaneChange>,
    #[serde(default)]
    pub warnings: Vec<String>,
}

impl LaneDetails {
    /// Whether `change` is what counts, and not the worker's files as they are.
    pub fn is_as_pinned(&self) -> bool {
        let is_judged = |reason: &Error| {
            matches!(reason.code, Code::LaneNeedsReview | Code::LaneProtectedPath | Code::ReviewUnchanged)
        };
        let is_past_check =
            matches!(self.lane.stage, LaneStage::Reviewing | LaneStage::Ready | LaneStage::Landing | LaneStage::Landed);
        is_past_check || self.lane.reason.as_ref().is_some_and(is_judged)
    }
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

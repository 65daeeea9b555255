//! A lane as it is stored: add, with a default, and never rename.

use serde::{Deserialize, Serialize};

use super::Settings;
use crate::error::{Code, Error, Result};
use crate::job::lane_task::{BRANCHES, CheckFailure, Pin, Target};
use crate::session::{Core, Session};
use crate::time::Time;
use crate::wire::{LaneId, LaneStage, MessageId, SessionId, Status, Usage, Verdict, Worktree};

#[derive(Clone, Serialize, Deserialize)]
pub struct Lane {
    pub id: LaneId,
    pub name: String,
    /// The ticket's first line. The records have the whole of it.
    pub title: String,
    /// The agent that added it.
    pub creator: Option<SessionId>,
    pub settings: Settings,
    pub target: Target,
    /// The lanes that have to land before it starts.
    pub after: Vec<(LaneId, String)>,
    /// What a retry has given for a worker that is yet to start.
    pub advice: Option<String>,
    /// After a retry without advice, the worker gets this only if nobody has mended its files meanwhile.
    #[serde(default)]
    pub prompt_if_unchanged: Option<String>,

    pub phase: Phase,
    /// The key of the errand that its phase is waiting for.
    pub errand: Option<String>,
    /// Someone has cancelled it, which takes effect once it has no errand.
    pub is_cancelled: bool,
    pub worker: Option<SessionId>,
    pub worktree: Option<Worktree>,
    pub reviewers: Vec<SessionId>,

    /// How many fixes have been asked for, and how many may be.
    pub rounds: u32,
    pub max_rounds: u32,
    /// These two count from its start, or from its last retry.
    pub conflicts: u32,
    pub commits_during_checks: u32,

    /// How many turns the worker had had when its files were last pinned.
    pub turns_at_pin: u64,
    pub pin: Option<Pin>,
    /// The gates that the pin has passed. A new pin has passed none.
    pub passed: Passed,
    pub verdict: Option<Verdict>,
    /// No reviewer is asked about these trees again.
    pub blocked_trees: Vec<String>,
    /// Those of the last review that blocked.
    pub findings: Option<String>,
    /// See [`PinRequest`](crate::job::lane_task::PinRequest) for these two.
    pub conflicted: Vec<String>,
    pub check_cut_at: Option<Time>,

    /// What the target moved to.
    pub commit: Option<String>,
    /// As it was at its last change of phase. The worker has the present figure.
    pub usage: Usage,
    pub created_at: Time,
    pub updated_at: Time,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Passed {
    pub check: bool,
    pub review: bool,
    /// The person has run `land`.
    pub hold: bool,
}

/// In the order of a lane that goes well, and then the detours and the ends.
#[derive(Clone, Serialize, Deserialize)]
pub enum Phase {
    /// It waits for the lanes that it is after, and for room.
    Waiting,
    /// Its worktree and its worker are being made.
    Starting,
    /// The worker has a task.
    Working {
        is_asked_for_outcome: bool,
    },
    /// What the worker has left is being committed.
    Pinning,
    /// Its check runs, or waits for room.
    Checking,
    /// Its reviewers are being started.
    Convening {
        is_second_try: bool,
    },
    Reviewing {
        reviews: Vec<Review>,
        is_second_try: bool,
    },
    /// `--hold` keeps it until `land`.
    Ready,
    /// It is in its target's queue, which runs in the order of `place`. Only lanes of one `group` are checked together.
    Queued {
        place: u64,
        group: u64,
    },
    /// It has landed, and its worker and worktree are being tidied away.
    Retiring,
    Landed,

    /// Its merge had conflicts, or has failed like this. Once there is room, the target is merged into its branch.
    CatchingUp {
        failure: Option<CheckFailure>,
    },
    /// It has been retried. Once there is room the worker gets this prompt, or its files are pinned as they are.
    Returning {
        prompt: Option<String>,
    },

    Stuck {
        reason: Error,
        /// What the worker would have been told, had it been allowed another round.
        feedback: Option<String>,
        /// The worker's latest task at the time. Any other, or another result for this one, takes the lane on.
        task: Option<(MessageId, Status)>,
    },
    Cancelled,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Review {
    pub reviewer: String,
    pub session: SessionId,
    pub task: MessageId,
}

impl Phase {
    pub const WORKING: Self = Self::Working { is_asked_for_outcome: false };

    pub fn stage(&self) -> LaneStage {
        match self {
            Self::Waiting | Self::Returning { .. } => LaneStage::Waiting,
            Self::Starting | Self::Working { .. } | Self::CatchingUp { .. } => LaneStage::Working,
            Self::Pinning | Self::Checking => LaneStage::Checking,
            Self::Convening { .. } | Self::Reviewing { .. } => LaneStage::Reviewing,
            Self::Ready => LaneStage::Ready,
            Self::Queued { .. } => LaneStage::Landing,
            Self::Retiring | Self::Landed => LaneStage::Landed,
            Self::Stuck { .. } => LaneStage::Stuck,
            Self::Cancelled => LaneStage::Cancelled,
        }
    }
}

impl Lane {
    pub fn stage(&self) -> LaneStage {
        self.phase.stage()
    }

    pub fn branch(&self) -> String {
        format!("{BRANCHES}{}", self.name)
    }

    /// Nothing more can happen to it, except its removal.
    pub fn is_closed(&self) -> bool {
        matches!(self.phase, Phase::Landed)
    }

    /// It does nothing until someone tells it to.
    pub fn is_at_rest(&self) -> bool {
        matches!(self.phase, Phase::Ready | Phase::Stuck { .. } | Phase::Cancelled | Phase::Landed)
    }

    /// Whether it counts towards `max_lanes`. It keeps its place through its check, whose failure goes straight back to
    /// the worker. Otherwise slow checks would let every waiting lane start an agent.
    pub(super) fn has_agent_at_work(&self) -> bool {
        match self.phase {
            Phase::CatchingUp { .. } => self.errand.is_some(),
            _ => matches!(self.stage(), LaneStage::Working | LaneStage::Checking | LaneStage::Reviewing),
        }
    }

    /// Whether its phase takes the worker's files to be those of its pin.
    pub(super) fn rests_on_pin(&self) -> bool {
        matches!(self.phase, Phase::CatchingUp { .. })
            || matches!(
                self.stage(),
                LaneStage::Checking | LaneStage::Reviewing | LaneStage::Ready | LaneStage::Landing
            )
    }

    /// Every phase after `Starting` has one.
    pub(super) fn require_worktree(&self) -> Result<Worktree> {
        self.worktree.clone().ok_or_else(|| Error::new(Code::GitNoWorktree, "the lane has no worktree"))
    }

    /// Every phase that rests on a pin has one.
    pub(super) fn require_pin(&self) -> Result<Pin> {
        self.pin.clone().ok_or_else(|| Error::new(Code::LaneNoChange, "the lane has no commit"))
    }

    pub(super) fn worker_in<'a>(&self, core: &'a Core) -> Option<&'a Session> {
        core.session(self.worker?).ok().filter(|worker| !worker.is_leaving())
    }
}

//! The phases of a lane. They are stored: add, with a default, and never rename.

use serde::{Deserialize, Serialize};

use crate::api::wire::{LaneStage, MessageId, SessionId, Status};
use crate::base::error::Error;
use crate::base::time::Time;
use crate::core::job::{CheckFailure, FoundMerge, Recipe, Tip};

/// The phases of a lane that goes well come first, in their order. Then come the detours, and the ends.
#[derive(Clone, Serialize, Deserialize)]
pub enum Phase {
    /// The lane waits for the lanes that it is after, and for room.
    Waiting,
    /// The lane has room, and waits for the baseline.
    Surveying,
    /// Its folder and its worker are being made.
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
    /// The change has passed its gates, and `--hold` keeps it until the person runs `land`.
    Ready,
    /// It is in its target's queue, which runs in the order of `place`.
    Queued {
        place: u64,
        /// The target moved while the lane was being checked, so no other lane is checked on top of it yet.
        was_outrun: bool,
        pause: Option<Backoff>,
    },
    /// With `--deliver pr`, these three come next. Its change has been pushed, and its pull request is being opened.
    Opening,
    Proposed,
    /// The forge has merged it. That merge is being fetched, or checked.
    Merged {
        found: Option<FoundMerge>,
        pause: Option<Backoff>,
    },
    /// It has landed, and its worker and its folder are being tidied away.
    Retiring,
    Landed,

    /// It is a revert, and the change is being undone in its folder.
    Reverting,
    /// It has left the queue to the others, since an edit of the person's is in its way.
    Aside(Backoff),
    /// Its merge with the target has conflicts, or has had `failure`. Once there is room, the merge goes into its folder.
    CatchingUp {
        failure: Option<CheckFailure>,
    },
    /// The set-up runs again after a merge. Then the worker gets `feedback`, which costs a round if `fault` is set.
    SettingUp {
        feedback: String,
        fault: Option<String>,
    },
    /// It has been retried, or a pause has kept it from a round. Once there is room the worker gets this prompt, or its files are pinned as they are.
    Returning {
        prompt: Option<String>,
    },
    /// The branch has moved, and the checkouts' files have yet to follow. Only the migration from format 2 sets this.
    Following {
        from: String,
        to: String,
        pause: Option<Backoff>,
    },

    Stuck {
        reason: Error,
        /// What the worker would have been told, had it been allowed another round.
        feedback: Option<String>,
        /// The worker's latest task when the lane got stuck. The lane resumes if that task or its status changes.
        task: Option<(MessageId, Status)>,
        watch: Option<Watch>,
    },
    Cancelled,
}

/// A wait for an obstacle to go away. The lane tries again when it is over.
#[derive(Clone, Serialize, Deserialize)]
pub struct Backoff {
    pub obstacle: Error,
    pub tries: u32,
    /// It is `None` once the wait is over.
    pub until: Option<Time>,
}

/// A stuck lane's wait for this recipe to pass on the target.
#[derive(Clone, Serialize, Deserialize)]
pub struct Watch {
    pub recipe: Box<Recipe>,
    /// The commit on which it has last failed.
    pub failed_on: String,
    pub next_look: Time,
    /// It is set while the target is being looked at and checked.
    pub survey: Option<TipLookup>,
}

/// A look at where the target's tip is.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TipLookup {
    /// A finding with a lower number is too old for this look.
    pub since: u64,
    pub tip: Option<Tip>,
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
            Self::Waiting | Self::Surveying | Self::Returning { .. } => LaneStage::Waiting,
            Self::Starting
            | Self::Reverting
            | Self::Working { .. }
            | Self::CatchingUp { .. }
            | Self::SettingUp { .. } => LaneStage::Working,
            Self::Pinning | Self::Checking => LaneStage::Checking,
            Self::Convening { .. } | Self::Reviewing { .. } => LaneStage::Reviewing,
            Self::Ready => LaneStage::Ready,
            Self::Queued { .. } | Self::Aside(_) | Self::Following { .. } => LaneStage::Landing,
            Self::Opening | Self::Merged { .. } => LaneStage::Landing,
            Self::Proposed => LaneStage::Proposed,
            Self::Retiring | Self::Landed => LaneStage::Landed,
            Self::Stuck { .. } => LaneStage::Stuck,
            Self::Cancelled => LaneStage::Cancelled,
        }
    }

    pub(super) fn pause(&self) -> Option<&Backoff> {
        match self {
            Self::Queued { pause, .. } | Self::Following { pause, .. } | Self::Merged { pause, .. } => pause.as_ref(),
            Self::Aside(pause) => Some(pause),
            _ => None,
        }
    }

    pub(super) fn alarm(&self) -> Option<Time> {
        match self {
            Self::Stuck { watch: Some(Watch { next_look, survey: None, .. }), .. } => Some(*next_look),
            _ => self.pause()?.until,
        }
    }
}

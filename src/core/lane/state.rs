//! A lane as it is stored: add, with a default, and never rename.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Settings;
use crate::api::wire::{
    Concern, GivenVerdict, LaneId, LaneStage, MessageId, SessionId, Status, Usage, Verdict, Worktree,
};
use crate::base::error::{Code, Error, Result};
use crate::base::time::Time;
use crate::core::gates::by_products::{ByProducts, Rewrite};
use crate::core::job::{
    BRANCHES, Candidate, CheckFailure, Combined, Folder, Inspection, MergeIn, Pin, Recipe, Target, Tip,
};
use crate::core::session::{Core, Session};

#[derive(Clone, Serialize, Deserialize)]
pub struct Lane {
    pub id: LaneId,
    pub name: String,
    /// The ticket's title. The records have the whole of it.
    pub title: String,
    /// The agent that added it.
    pub creator: Option<SessionId>,
    pub settings: Settings,
    pub target: Target,
    /// The lanes that have to land before it starts.
    pub after: Vec<(LaneId, String)>,
    /// After a retry without advice, the worker gets this only if nobody has mended its files meanwhile.
    #[serde(default)]
    pub prompt_if_unchanged: Option<String>,

    pub phase: Phase,
    /// The key of the operation that its phase is waiting for.
    #[serde(rename = "errand")]
    pub operation: Option<String>,
    /// Someone has cancelled it, which takes effect once it has no operation.
    pub is_cancelled: bool,
    pub worker: Option<SessionId>,
    pub worktree: Option<Worktree>,
    pub reviewers: Vec<SessionId>,

    /// How many fixes have been asked for, and how many may be.
    pub rounds: u32,
    pub max_rounds: u32,
    /// How many conflicts it has had since it started, or was last retried.
    pub conflicts: u32,
    /// It uses no finding with a lower number, since it has been retried after that one.
    #[serde(default)]
    pub retried_at: u64,

    #[serde(default)]
    pub baseline: Baseline,
    #[serde(default)]
    pub dialogue: Dialogue,
    #[serde(default)]
    pub merges: Vec<MergeIn>,

    /// How many turns the worker had had when its files were last pinned.
    pub turns_at_pin: u64,
    pub pin: Option<Pin>,
    /// What is known of the pin, and the gates that it has passed. A new pin starts without either.
    #[serde(default)]
    pub evidence: Option<Evidence>,
    pub passed: Passed,
    /// The check of the pin that is under way, at the gate or in the queue.
    #[serde(default)]
    pub attempt: Option<Attempt>,
    pub verdict: Option<Verdict>,
    #[serde(default)]
    pub verdicts: Vec<GivenVerdict>,
    /// No reviewer is asked about these trees again, until the ticket is amended.
    pub blocked_trees: Vec<String>,
    /// Those of the last review that blocked.
    pub findings: Option<String>,
    #[serde(default)]
    pub left_out: Vec<String>,
    #[serde(default)]
    pub warnings: Vec<String>,
    /// Why it last stepped aside. If that happens again, it waits longer.
    #[serde(default)]
    pub last_pause: Option<Pause>,
    /// The person has run `land`, for this pin or an earlier one.
    #[serde(default)]
    pub was_sent_to_land: bool,

    /// What the target moved to, and from.
    pub commit: Option<String>,
    #[serde(default)]
    pub landed_on: Option<String>,
    /// As it was at its last change of phase. The worker has the present figure.
    pub usage: Usage,
    pub created_at: Time,
    pub updated_at: Time,
}

/// What the lane's commands do on the target itself.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
    /// The tip that the worker's folder was last given.
    pub survey: Survey,
    /// How many of the lane's baseline recipes have been heard of for that tip.
    pub heard: usize,
    /// The lane's own check fails there, as it may if the ticket is to make it pass.
    pub own_check_fails: bool,
    /// Those of every tip so far.
    pub by_products: ByProducts,
}

/// A look at the target.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Survey {
    /// No finding with a lower number will do.
    pub since: u64,
    pub tip: Option<Tip>,
}

/// What the worker has said, and what it has been asked at no cost.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Dialogue {
    /// What its present turn is an answer to, if that is not work on the ticket.
    pub topic: Option<Topic>,
    pub summary: String,
    /// The commit message that it has given after `commit-msg` rejected one.
    pub message: Option<String>,
    /// Its summary in a turn whose outcome was `review`.
    pub wish_for_review: Option<String>,
    pub asked_about_files: BTreeSet<String>,
    /// How many merges there had been when it was last told that it had dropped the target's side.
    pub asked_about_merges: usize,
    pub asked_for_messages: u32,
    /// What `pre-commit` has rewritten, as two commits, until a pin has taken it in.
    pub rewrite: Option<(String, String)>,
    /// The hook has rewritten the work of this turn once already.
    pub is_rewritten: bool,
    /// How often its work has been pinned again since its last turn.
    pub pins_again: u32,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Topic {
    LeftOut,
    Merge,
    Message,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Evidence {
    pub inspection: Inspection,
    /// For the commit that lands.
    pub message: String,
    /// How the check fails with the target's version of the tests.
    pub changed_tests: Option<(Concern, CheckFailure)>,
    /// The change alters which tests run, to no effect so far. It may yet silence a test that the target gains.
    #[serde(default)]
    pub reconfigures_tests: bool,
}

/// The first three are passed only where the person has overruled them.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Passed {
    pub flaws: bool,
    pub protection: bool,
    pub concerns: bool,
    pub check: bool,
    pub review: bool,
    /// The person has run `land`.
    pub hold: bool,
}

/// One try at checking the pin, merged with the target or with the lanes ahead.
#[derive(Clone, Serialize, Deserialize)]
pub struct Attempt {
    /// No failure with a lower number counts.
    pub number: u64,
    pub basis: Basis,
    pub combined: Option<Combined>,
    pub step: AttemptStep,
}

/// What an attempt is on top of.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Basis {
    Tip,
    /// This tree of a lane that is ahead in the queue.
    Lane(LaneId, String),
    /// Such a lane, which has since landed as this commit.
    Landed(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub enum AttemptStep {
    Checking,
    /// The run has failed, or has rewritten tracked files. The target may do the same.
    Failed {
        failure: CheckFailure,
        rewritten: Vec<Rewrite>,
    },
    Passed,
    /// At the gate, the check runs with the target's tests, and then for `--prove`.
    TryingOldTests,
    Proving,
    /// In the queue, the target is being moved. This many tries have ended with no word on whether it has.
    Moving {
        losses: u32,
    },
}

/// In the order of a lane that goes well, and then the detours and the ends.
#[derive(Clone, Serialize, Deserialize)]
pub enum Phase {
    /// It waits for the lanes that it is after, and for room.
    Waiting,
    /// It has room, and waits for the baseline.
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
    /// `--hold` keeps it until `land`.
    Ready,
    /// It is in its target's queue, which runs in the order of `place`.
    Queued {
        place: u64,
        /// The target has moved under it, so it is no use checking others on top of it yet.
        was_outrun: bool,
        pause: Option<Pause>,
    },
    /// It has landed, and its worker and its folder are being tidied away.
    Retiring,
    Landed,

    /// It has left the queue to the others, since an edit of the person's is in its way.
    Aside(Pause),
    /// The last of its merges has conflicts, or has failed like this. Once there is room, that goes into its folder.
    CatchingUp {
        failure: Option<CheckFailure>,
    },
    /// The set-up runs again after a merge, and then the worker gets `feedback`. `fault` is what costs a round.
    SettingUp {
        feedback: String,
        fault: Option<String>,
    },
    /// It has been retried. Once there is room the worker gets this prompt, or its files are pinned as they are.
    Returning {
        prompt: Option<String>,
    },
    /// Format 2 stored it while it was making this move, in which the branch went before the files.
    Following {
        from: String,
        to: String,
        pause: Option<Pause>,
    },

    Stuck {
        reason: Error,
        /// What the worker would have been told, had it been allowed another round.
        feedback: Option<String>,
        /// The worker's latest task at the time. Any other, or another result for this one, takes the lane on.
        task: Option<(MessageId, Status)>,
        #[serde(default)]
        watch: Option<Watch>,
    },
    Cancelled,
}

/// A wait before something that was in the way is looked at again.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pause {
    pub obstacle: Error,
    pub tries: u32,
    /// It is `None` once the wait is over.
    pub until: Option<Time>,
}

/// A stuck lane's wait for this recipe to pass on the target.
#[derive(Clone, Serialize, Deserialize)]
pub struct Watch {
    pub recipe: Recipe,
    /// The commit on which it has last failed.
    pub failed_on: String,
    pub next_look: Time,
    /// It is set from then until the baseline has ended.
    pub survey: Option<Survey>,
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
            Self::Starting | Self::Working { .. } | Self::CatchingUp { .. } | Self::SettingUp { .. } => {
                LaneStage::Working
            }
            Self::Pinning | Self::Checking => LaneStage::Checking,
            Self::Convening { .. } | Self::Reviewing { .. } => LaneStage::Reviewing,
            Self::Ready => LaneStage::Ready,
            Self::Queued { .. } | Self::Aside(_) | Self::Following { .. } => LaneStage::Landing,
            Self::Retiring | Self::Landed => LaneStage::Landed,
            Self::Stuck { .. } => LaneStage::Stuck,
            Self::Cancelled => LaneStage::Cancelled,
        }
    }

    pub(super) fn pause(&self) -> Option<&Pause> {
        match self {
            Self::Queued { pause, .. } | Self::Following { pause, .. } => pause.as_ref(),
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

impl Attempt {
    /// What it is on top of, once that is the target.
    pub fn tip(&self) -> Option<Tip> {
        let mut tip = self.combined.as_ref()?.onto.clone();
        match &self.basis {
            Basis::Tip => {}
            Basis::Lane(..) => return None,
            Basis::Landed(commit) => tip.rev.commit.clone_from(commit),
        }
        Some(tip)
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

    /// It does nothing until someone tells it to, or mends the target.
    pub fn is_at_rest(&self) -> bool {
        matches!(self.phase, Phase::Ready | Phase::Stuck { .. } | Phase::Cancelled | Phase::Landed)
    }

    /// Whether the target may have moved for it already. Nothing can take it out of its phase then.
    pub fn is_being_moved(&self) -> bool {
        let is_moving = matches!(self.attempt, Some(Attempt { step: AttemptStep::Moving { .. }, .. }));
        is_moving || matches!(self.phase, Phase::Following { .. })
    }

    /// Whether it counts towards `max_lanes`. It keeps its place through its check, whose failure goes straight back to
    /// the worker. Otherwise slow checks would let every waiting lane start an agent.
    pub(super) fn has_agent_at_work(&self) -> bool {
        match self.phase {
            Phase::Surveying => true,
            Phase::CatchingUp { .. } => self.operation.is_some(),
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

    pub(super) fn folder(&self) -> Result<Folder> {
        Ok(Folder { worktree: self.require_worktree()?, by_products: self.baseline.by_products.clone() })
    }

    /// Every phase that rests on a pin has one.
    pub(super) fn require_pin(&self) -> Result<Pin> {
        self.pin.clone().ok_or_else(|| Error::new(Code::LaneNoChange, "the lane has no commit"))
    }

    pub(super) fn candidate(&self) -> Result<Candidate> {
        Ok(Candidate { target: self.target.clone(), worktree: self.require_worktree()?, pin: self.require_pin()? })
    }

    pub(super) fn worker_in<'a>(&self, core: &'a Core) -> Option<&'a Session> {
        core.session(self.worker?).ok().filter(|worker| !worker.is_leaving())
    }
}

//! A lane, with a part for each of its concerns. It is stored as one flat object: add, with a default, and never rename.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Settings;
use super::phase::{Backoff, Phase, TipLookup};
use super::team::Team;
use crate::api::wire::{Concern, GivenVerdict, LaneChange, LaneId, LaneStage, SessionId, Usage, Verdict, Worktree};
use crate::base::error::{Code, Error, Result};
use crate::base::time::Time;
use crate::core::gates::by_products::{ByProducts, Rewrite};
use crate::core::job::{
    BRANCHES, Candidate, CheckFailure, Combined, Folder, Inspection, MergeIn, Pin, Target, TestGuard, Tip,
};
use crate::core::session::{Caller, Core, Session};

#[derive(Clone, Serialize, Deserialize)]
pub struct Lane {
    pub id: LaneId,
    pub name: String,
    pub settings: Settings,
    pub target: Target,
    #[serde(flatten)]
    pub ticket: Ticket,

    pub phase: Phase,
    /// The key of the operation that its phase is waiting for.
    #[serde(rename = "errand")]
    pub operation: Option<String>,
    /// Someone has cancelled the lane. That takes effect once its operation has ended.
    pub is_cancelled: bool,
    /// `lane set` or an amendment has changed what its pin has to pass. That too takes effect once its operation has ended.
    #[serde(default)]
    pub has_new_terms: bool,
    /// When a check of its change last failed and then passed.
    #[serde(default)]
    pub last_flake: Option<Time>,
    /// The number from `Records::next_number` at the last retry. Findings with a lower one are too old for this lane.
    #[serde(default)]
    pub retried_at: u64,

    #[serde(default)]
    pub baseline: Baseline,
    #[serde(flatten)]
    pub worker: Worker,
    #[serde(flatten)]
    pub rounds: Rounds,
    #[serde(flatten)]
    pub change: PinnedChange,
    #[serde(flatten)]
    pub review: Reviews,
    #[serde(flatten)]
    pub landing: LandingState,
    #[serde(default, skip_serializing_if = "Team::is_empty")]
    pub team: Team,

    #[serde(default)]
    pub warnings: Vec<String>,
    /// The worker's usage at the last change of phase. See [`Lane::present_usage`].
    pub usage: Usage,
    pub created_at: Time,
    pub updated_at: Time,
}

/// What was asked for, and by whom. The records have the ticket's whole text.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ticket {
    pub title: String,
    /// The agent that added the lane.
    pub creator: Option<SessionId>,
    /// The lanes that have to land before this one starts.
    pub after: Vec<(LaneId, String)>,
    /// The text has been replaced since the worker was given it.
    #[serde(default)]
    pub is_unread: bool,
    #[serde(default)]
    pub revert: Option<Revert>,
}

/// The ticket of a lane that undoes another.
#[derive(Clone, Serialize, Deserialize)]
pub struct Revert {
    pub lane: (LaneId, String),
    /// That lane's change, as the commits before and after it.
    pub from: String,
    pub to: String,
    /// That lane's reviewers, and whether it was held. They count only once an agent has had a hand in the revert.
    pub reviewers: Vec<String>,
    #[serde(default)]
    pub hold: bool,
    #[serde(default)]
    pub has_agents_work: bool,
    /// The change has been undone in the worker's folder.
    pub is_applied: bool,
}

/// Advice, an answer or a message for the worker, which has become part of the ticket.
#[derive(Clone, Serialize, Deserialize)]
pub struct Amendment {
    pub by: String,
    pub text: String,
    /// The worker's question that it answers.
    #[serde(default)]
    pub question: Option<String>,
}

/// Whoever retries a lane, or amends its ticket.
pub struct Author {
    pub name: String,
    /// How a worker or a reviewer is told who that is.
    pub role: String,
}

/// The agent that does the work, and its folder.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Worker {
    #[serde(rename = "worker")]
    pub id: Option<SessionId>,
    pub worktree: Option<Worktree>,
    /// The first of the ten ports of its folder.
    pub port: Option<u16>,
    /// How many denials have been noted for the report.
    pub denials: u32,
    pub dialogue: Dialogue,
    pub merges: Vec<MergeIn>,
    /// The worker's count of turns when its files were last pinned.
    pub turns_at_pin: u64,
    /// The files that are in the worker's folder, and not in its pin.
    pub left_out: Vec<String>,
    /// The prompt of a retry without advice. The worker gets it only if the person has not changed the files.
    pub prompt_if_unchanged: Option<String>,
}

/// A round is one time that the work is sent back for a fix.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rounds {
    #[serde(rename = "rounds")]
    pub used: u32,
    #[serde(rename = "max_rounds")]
    pub allowed: u32,
    /// How many conflicts the lane has had since it started, or was last retried. The first few cost no round.
    pub conflicts: u32,
    #[serde(default)]
    pub conflicts_before_retry: u32,
}

/// The worker's work as one commit, and how far that has got. A new change starts with nothing passed.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PinnedChange {
    pub pin: Option<Pin>,
    pub evidence: Option<Evidence>,
    pub passed: Passed,
    /// The check that is under way, at the gate or in the queue.
    pub attempt: Option<Attempt>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reviews {
    pub reviewers: Vec<SessionId>,
    pub verdict: Option<Verdict>,
    pub verdicts: Vec<GivenVerdict>,
    /// No reviewer is asked about these trees again, until the ticket is amended.
    pub blocked_trees: Vec<String>,
    /// What the last review that blocked has said.
    pub findings: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LandingState {
    /// Why the lane last left the queue to wait. If that happens again, it waits longer.
    pub last_pause: Option<Backoff>,
    /// The person has run `land`, for this pin or an earlier one.
    pub was_sent_to_land: bool,
    /// What the target moved to, and from.
    pub commit: Option<String>,
    pub landed_on: Option<String>,
    pub reverted_by: Option<String>,
}

/// What the lane's set-up and checks do on the target itself.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
    /// The tip that the worker's folder was last given.
    pub survey: TipLookup,
    /// How many of the lane's baseline recipes have a result for that tip.
    pub heard: usize,
    /// The lane's own check fails there, as it may if the ticket is to make it pass.
    pub own_check_fails: bool,
    /// The by-products of every tip that the lane has had a baseline of.
    pub by_products: ByProducts,
}

/// What the worker has said, and the questions that it has been asked without spending a round.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Dialogue {
    /// The question that the worker's present turn answers. It is `None` for work on the ticket.
    pub topic: Option<Topic>,
    pub summary: String,
    /// The commit message that it has given after `commit-msg` rejected one.
    pub message: Option<String>,
    /// The worker's summary from a turn whose outcome was `review`.
    pub wish_for_review: Option<String>,
    pub asked_about_files: BTreeSet<String>,
    /// The count of merges when the worker was last told that it had dropped the target's side.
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

/// What is known of a pin.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Evidence {
    pub inspection: Inspection,
    /// The message of the commit that lands.
    pub message: String,
    /// How the check fails with the target's version of the tests.
    pub changed_tests: Option<(Concern, CheckFailure)>,
    /// The change alters which tests run. That hides no failure yet, but may hide one in a test that the target gains.
    pub reconfigures_tests: bool,
    /// The target's test files that the change alters, and those that it deletes.
    #[serde(default)]
    pub altered_tests: Vec<String>,
    #[serde(default)]
    pub deleted_tests: Vec<String>,
}

/// The gates that a pin has passed. The first three are set only where the person has overruled them.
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
    /// A writer has approved its pull request.
    pub approval: bool,
}

/// One try at checking the pin, merged with the target or with the lanes ahead.
#[derive(Clone, Serialize, Deserialize)]
pub struct Attempt {
    /// A stored failure with a lower number is from before this attempt, and is ignored.
    pub number: u64,
    pub basis: Basis,
    pub combined: Option<Combined>,
    pub step: AttemptStep,
}

/// What an attempt is on top of.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Basis {
    Tip,
    /// The merged tree of a lane that is ahead in the queue.
    Lane(LaneId, String),
    /// A lane that was ahead in the queue, and has since landed as this commit.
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
    /// In the queue, the target is being moved. `losses` counts the jobs that failed without saying whether it has.
    Moving {
        losses: u32,
    },
}

impl Attempt {
    /// The target's tip that the attempt builds on. It is `None` while that is a lane which has yet to land.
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

    /// Whether the lane has landed and been tidied up, so that it can only be removed.
    pub fn is_closed(&self) -> bool {
        matches!(self.phase, Phase::Landed) && !self.owes_forge()
    }

    /// Whether the lane does nothing until someone gives it a command, or mends the target.
    pub fn is_at_rest(&self) -> bool {
        matches!(self.phase, Phase::Ready | Phase::Stuck { .. } | Phase::Cancelled | Phase::Landed)
    }

    /// Whether the target may have moved for this lane already. The lane cannot be interrupted then.
    pub fn is_being_moved(&self) -> bool {
        let is_moving = matches!(self.change.attempt, Some(Attempt { step: AttemptStep::Moving { .. }, .. }));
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

    /// A check runs the worker's code, so a job has only the authority of the worker, or else of the lane's creator.
    pub(super) fn caller_of_jobs(&self) -> Caller {
        self.worker.id.or(self.ticket.creator).map_or(Caller::Person, Caller::Agent)
    }

    /// Whether it can go on by itself, and so has a use for its environment.
    pub fn needs_env(&self) -> bool {
        !self.is_at_rest() || matches!(self.phase, Phase::Stuck { watch: Some(_), .. })
    }

    /// A lane that is at rest may still have a forge to hear from, or to tell. It is no worse off if it gets no environment.
    pub fn has_use_for_env(&self) -> bool {
        let is_listening = self.team.issue.is_some() || self.team.proposal.open_request().is_some();
        match &self.phase {
            Phase::Landed | Phase::Cancelled => self.owes_forge(),
            Phase::Stuck { reason, .. } if reason.code == Code::EnvLost => false,
            _ => self.needs_env() || is_listening,
        }
    }

    /// The commits between which its change lies. A landed lane's branch is deleted, so those are then the target's.
    pub(super) fn ends_of_change(&self) -> Option<LaneChange> {
        let landed = self.landing.landed_on.clone().zip(self.landing.commit.clone());
        let (base, head) = landed.or(self.change.pin.clone().map(|pin| (pin.fork, pin.commit)))?;
        Some(LaneChange { repository: self.target.repository().into(), base, head })
    }

    /// Whether git alone has made its change, by undoing another.
    pub(super) fn is_plain_revert(&self) -> bool {
        self.ticket.revert.as_ref().is_some_and(|revert| !revert.has_agents_work)
    }

    /// A plain revert takes tests out with the change that they came with, so nothing guards them.
    pub(super) fn test_guard(&self) -> Option<TestGuard> {
        self.settings.test_guard().filter(|_| !self.is_plain_revert())
    }

    /// Whether the lane can go on only when there is room, and when the lanes that it is after have landed.
    pub(super) fn needs_room(&self) -> bool {
        self.operation.is_none()
            && matches!(self.phase, Phase::Waiting | Phase::Returning { .. } | Phase::CatchingUp { .. })
    }

    pub(super) fn present_usage(&self, core: &Core) -> Usage {
        self.worker_in(core).map_or(self.usage.clone(), |worker| worker.spending.total())
    }

    /// Whether the phase assumes that the worker's files are still those of the pin.
    pub(super) fn rests_on_pin(&self) -> bool {
        use LaneStage::*;
        matches!(self.phase, Phase::CatchingUp { .. })
            || matches!(self.stage(), Checking | Reviewing | Ready | Landing | Proposed)
    }

    /// The lane has a worktree in every phase after `Starting`.
    pub(super) fn require_worktree(&self) -> Result<Worktree> {
        self.worker.worktree.clone().ok_or_else(|| Error::new(Code::GitNoWorktree, "the lane has no worktree"))
    }

    pub(super) fn folder(&self) -> Result<Folder> {
        Ok(Folder { worktree: self.require_worktree()?, by_products: self.baseline.by_products.clone() })
    }

    /// The lane has a pin whenever [`Self::rests_on_pin`] holds.
    pub(super) fn require_pin(&self) -> Result<Pin> {
        self.change.pin.clone().ok_or_else(|| Error::new(Code::LaneNoChange, "the lane has no commit"))
    }

    pub(super) fn candidate(&self) -> Result<Candidate> {
        Ok(Candidate { target: self.target.clone(), worktree: self.require_worktree()?, pin: self.require_pin()? })
    }

    pub(super) fn worker_in<'a>(&self, core: &'a Core) -> Option<&'a Session> {
        core.session(self.worker.id?).ok().filter(|worker| !worker.process.leaving)
    }
}

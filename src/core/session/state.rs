//! A session as the core holds it. These shapes are stored: add, with a default, and never rename.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::brief::Brief;
use super::handoff::{FailedHandoff, Handoff};
use super::message::Counts;
use super::protocol::{Offer, Settings};
use super::rules::SessionRules;
use super::run::{Fate, Phase, Run, Transition, Turn, Wake};
use super::usage_limit::LimitSettings;
use crate::api::review_box::is_review_box;
use crate::api::wire::*;
use crate::base::error::{Code, Error};
use crate::base::time::Time;
use crate::core::reply::Nonce;

/// A field that most sessions leave at its default is not stored, because a hub reads every session before it answers.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub id: SessionId,
    pub spec: Spec,
    #[serde(default, skip_serializing_if = "is_default")]
    pub parent: Option<SessionId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub membership: Option<super::Membership>,
    /// It stands for this agent of another machine.
    #[serde(default, skip_serializing_if = "is_default")]
    pub visitor: Option<Box<Visitor>>,
    /// By the name of each host on which it has asked for anything.
    #[serde(default, skip_serializing_if = "is_default")]
    pub visits: BTreeMap<String, super::visits::Visit>,
    #[serde(rename = "rules")]
    pub harness: HarnessSettings,
    /// What the agent has confirmed, or will be started with. See [`Session::policy_in_force`] too.
    pub settings: Settings,
    /// The ledger saves these apart.
    #[serde(skip)]
    pub rules: Rc<SessionRules>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub offers: Vec<Offer>,
    /// It goes up whenever its agent lists its slash commands. They are long, so the ledger saves them apart.
    #[serde(default, skip_serializing_if = "is_default")]
    pub commands_revision: u64,
    /// It is `None` until its agent has said.
    #[serde(default, skip_serializing_if = "is_default")]
    pub takes: Option<Takes>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tags: BTreeMap<String, Tag>,
    pub agent: Agent,
    pub context: Context,
    pub turns: u64,
    pub task: Option<LatestTask>,
    /// The tasks that stand at `replied` and can still be settled, the oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unsettled: Vec<UnsettledTask>,
    /// The reviews that `lanemux review` last asked for of this session's work.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_review: Vec<Opinion>,
    /// For a reviewer, the session whose work it was given.
    #[serde(default, skip_serializing_if = "is_default")]
    pub subject: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub counts: Counts,
    #[serde(default, skip_serializing_if = "is_default")]
    pub waking: Waking,
    /// Whether anyone has sent it a message yet.
    pub written_to: bool,
    /// It once ran a steer as a turn of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unsteerable: bool,
    /// It is removed as soon as its agent is gone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub leaving: bool,
    /// Why the latest start or change of settings failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<Error>,
    /// Why its messages wait, where its state does not say.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waiting: Option<String>,
    /// When the pause or the reserve ends that its work waits for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub limited_until: Option<Time>,
    /// The end of the last such wait that `events` has told of.
    #[serde(default, skip_serializing_if = "is_default")]
    pub announced_pause: Option<Time>,
    /// It is `None` where its harness decides.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_limit: Option<OnLimit>,
    /// The waiting messages whose turns a usage limit has cut short.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cut_short: Vec<MessageId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub handoff: Option<Box<Handoff>>,
    /// The handoffs that have failed since its last prompt. No fallback is tried twice.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed_handoffs: Vec<FailedHandoff>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub brief: Option<Brief>,
    pub usage: Option<Usage>,
    /// What its descendants have used, removed ones too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub descendants_usage: Option<Usage>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub budget: Budget,
    /// A budget has stopped it: its own, or an ancestor's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub over_budget: Option<Error>,
    /// The person has been told that its own budget is exceeded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_told_of_budget: bool,
    /// The person has been told that its agent reports no cost.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_warned_of_cost: bool,
    /// It is a worker whose lane is ready, queued or stuck, or its editor has closed it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parks_at_once: bool,
    /// The state that `events` last told of, and since when.
    pub published: (State, Time),
    pub updated_at: Time,
}

/// What is fixed when a session is created.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub name: String,
    pub harness: String,
    /// The command line of a one-off harness.
    #[serde(default, skip_serializing_if = "is_default")]
    pub argv: Vec<String>,
    pub transport: Transport,
    pub cwd: PathBuf,
    #[serde(default, skip_serializing_if = "is_default")]
    pub worktree: Option<Worktree>,
    /// It stops by itself once its work is done.
    #[serde(default, skip_serializing_if = "is_default")]
    pub single_use: bool,
    /// The top of the person's checkout, whose `.lanemux.toml` applies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub project: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub equipment: Equipment,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_made_by_editor: bool,
}

/// What the core needs to know of a harness, as it was configured when the agent last started.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HarnessSettings {
    pub stall_timeout: Duration,
    pub start_timeout: Duration,
    pub footer: bool,
    /// A reply that matches this regular expression is a failure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<String>,
    pub modes: BTreeMap<Policy, String>,
    /// Its requests do not show what they would run, so no rule can match them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hides_requests: bool,
    /// Words for the commands that it runs unasked, which no deny rule could then stop.
    #[serde(default, skip_serializing_if = "is_default")]
    pub runs_unasked: Option<String>,
    /// The widest policy under which it still asks before a command has such an effect.
    #[serde(default, skip_serializing_if = "is_default")]
    pub asks_before: BTreeMap<crate::api::wire::Effect, Policy>,
    /// It is handed the deny rules when it starts, and would not ask about all that a later one names.
    #[serde(default, skip_serializing_if = "is_default")]
    pub takes_deny_rules: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub limits: LimitSettings,
    /// It asks about nothing, so it can keep no policy but `all`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub never_asks: bool,
    /// The model and the effort of a session that has not been given its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: BTreeMap<String, String>,
    /// They go before the first prompt of each context.
    #[serde(default, skip_serializing_if = "is_default")]
    pub instructions: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tag {
    pub value: String,
    pub expires: Option<Time>,
}

/// What the agent remembers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Context {
    /// The agent's own name for it.
    pub id: Option<String>,
    /// It has had a prompt, so there is something to resume, or to lose.
    pub used: bool,
    /// It was lost, and no sender has been told yet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lost: bool,
    /// The agent's running total of its cost, as it last gave that, and as it was when the agent last exited in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cost: Option<f64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cost_at_orderly_exit: Option<f64>,
    /// The agent's last process exited when it was asked to resume it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed_to_resume: bool,
    /// The transcript up to this position is from before the last `reset`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub begins_after: Seq,
    /// While this is set, `id` is of a conversation that is not yet the session's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inheritance: Option<Inheritance>,
    /// What a fork is told before its first prompt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub preface: Option<String>,
    /// It has had its harness's instructions.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_instructed: bool,
    /// As the agent last gave it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub size: Option<ContextSize>,
}

/// How a context that another has begun becomes a session's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Inheritance {
    /// The agent has to resume it, or the start fails.
    Adopted,
    /// The agent copies it if it can. Otherwise it is given this record of the work so far.
    Forked { record: String },
}

/// A task that ended with no outcome, and the nonce with which the agent may yet state one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnsettledTask {
    pub message: MessageId,
    pub nonce: Nonce,
    /// What the agent has used outside any turn since, while this was its latest such task.
    pub later_usage: Option<Usage>,
    /// The turn that had that nonce: the task's own, or one that continued it.
    pub turn: u64,
}

/// One reviewer's part in a review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opinion {
    pub review: MessageId,
    pub verdict: Option<Verdict>,
}

/// The latest task, as far as `ls` shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LatestTask {
    pub message: MessageId,
    pub review: bool,
    pub status: Status,
    /// It stands at `replied` although a footer asked for an outcome.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unstated: bool,
    pub summary: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub verdict: Option<Verdict>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Waking {
    /// When fresh mail may start a turn.
    pub at: Time,
    /// Notices in a row that never reached the model.
    pub failures: u32,
    /// When peers lately caused turns.
    pub by_peers: VecDeque<Time>,
    pub throttled: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Agent {
    External,
    Stopped(Rest),
    Live(Box<Run>),
}

/// What it takes to start a stopped agent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Rest {
    /// Nothing: it has been asked to start.
    Wanted,
    /// A queued message, or mail.
    Wakeable,
    /// A queued message. It was stopped on purpose: by `stop`, by the hub's stopping, for removal, or after its one use.
    Dormant,
    /// A queued message, or mail. Its process was ended for idling, and it still counts as idle.
    Parked,
}

impl Session {
    pub fn name(&self) -> &str {
        &self.spec.name
    }

    pub fn is_review_box(&self, now: Time) -> bool {
        is_review_box(&self.spec.harness, self.tags.iter().map(|(key, tag)| (&**key, tag.expires)), now)
    }

    pub fn live_tags(&self, now: Time) -> BTreeMap<String, String> {
        let live = self.tags.iter().filter(|(_, tag)| tag.expires.is_none_or(|at| at > now));
        live.map(|(key, tag)| (key.clone(), tag.value.clone())).collect()
    }

    pub fn failed_start(&self) -> Option<&Error> {
        if self.run().is_none() { self.error.as_ref() } else { None }
    }

    /// A review is running, or waiting to.
    pub fn is_reviewing(&self, now: Time) -> bool {
        let waiting = self.task.as_ref().is_some_and(|task| task.status == Status::Queued);
        self.is_review_box(now) && (waiting || self.turn().is_some_and(|turn| turn.review))
    }

    /// The task that `harvest` reports. What a session did before it became a review box is no review.
    pub fn harvestable(&self, now: Time) -> Option<&LatestTask> {
        self.task.as_ref().filter(|task| task.review || !task.status.has_ended() || !self.is_review_box(now))
    }

    /// `None` for an external session, whose agent lanemux does not govern.
    pub fn policy(&self) -> Option<Policy> {
        if self.agent == Agent::External { None } else { Some(self.policy_in_force()) }
    }

    /// A narrower policy holds as soon as it is asked for, and a wider one only when the agent has confirmed it.
    pub fn policy_in_force(&self) -> Policy {
        match self.run().and_then(|run| run.transition.as_ref()) {
            Some(Transition::Configuring { wanted, .. }) => wanted.policy.min(self.settings.policy),
            _ => self.settings.policy,
        }
    }

    /// A single-use session whose work is over. Its worktree is gone, or about to be.
    pub fn is_used_up(&self) -> bool {
        let is_over = self.task.as_ref().is_some_and(|task| task.status.has_ended()) && self.counts.queued == 0;
        self.spec.single_use && is_over && self.run().is_none_or(|run| run.is_exiting())
    }

    pub fn require_not_used_up(&self) -> Result<(), Error> {
        if !self.is_used_up() {
            return Ok(());
        }
        let name = self.name();
        Err(Error::new(Code::SessionSpent, format!("the review in `{name}` has ended, and its snapshot is gone"))
            .hint(format!("read it with `lanemux log {name}`, or ask again with `lanemux review --fresh`")))
    }

    pub fn run(&self) -> Option<&Run> {
        if let Agent::Live(run) = &self.agent { Some(run) } else { None }
    }

    pub(super) fn run_mut(&mut self) -> Option<&mut Run> {
        if let Agent::Live(run) = &mut self.agent { Some(run) } else { None }
    }

    pub fn turn(&self) -> Option<&Turn> {
        self.run()?.turn()
    }

    pub(super) fn turn_mut(&mut self) -> Option<&mut Turn> {
        if let Phase::Turn(turn) = &mut self.run_mut()?.phase { Some(turn) } else { None }
    }

    pub fn wake(&self) -> Option<&Wake> {
        if let Phase::Awake(wake) = &self.run()?.phase { Some(wake) } else { None }
    }

    pub(super) fn wake_mut(&mut self) -> Option<&mut Wake> {
        if let Phase::Awake(wake) = &mut self.run_mut()?.phase { Some(wake) } else { None }
    }

    /// The number of the running turn, or of the last one if the agent has woken since.
    pub fn turn_at_work(&self) -> Option<u64> {
        match self.turn() {
            Some(turn) => Some(turn.number),
            None => self.wake().map(|_| self.turns),
        }
    }

    /// The nonces with which its agent may signal now.
    pub fn open_nonces(&self) -> impl Iterator<Item = Nonce> {
        self.unsettled.iter().map(|task| task.nonce).chain(self.turn().and_then(|turn| turn.nonce))
    }

    pub fn requests(&self) -> impl Iterator<Item = &Pending> {
        self.run().into_iter().flat_map(|run| &run.requests).map(|request| &request.pending)
    }

    pub fn state(&self) -> State {
        match &self.agent {
            Agent::External | Agent::Stopped(Rest::Parked) => State::Idle,
            Agent::Stopped(_) => State::Stopped,
            Agent::Live(run) if !run.requests.is_empty() => State::Blocked,
            Agent::Live(run) => match run.phase {
                Phase::Starting { .. } => State::Starting,
                Phase::Replaying { .. } | Phase::Idle { .. } => State::Idle,
                Phase::Awake(_) | Phase::Turn(_) => State::Running,
            },
        }
    }

    /// A start, reset, stop, handoff or change of settings is still under way.
    pub fn is_changing(&self) -> bool {
        self.handoff.is_some()
            || self.run().is_some_and(|run| {
                run.transition.is_some() || matches!(run.phase, Phase::Starting { .. } | Phase::Replaying { .. })
            })
    }

    /// The person has stopped it, though its agent may not be gone yet.
    pub(super) fn is_dormant(&self) -> bool {
        self.agent == Agent::Stopped(Rest::Dormant)
            || self.run().is_some_and(|run| run.fate() == Some(&Fate::Rest(Rest::Dormant)))
    }

    /// Its agent runs, is about to or is only parked, so it counts towards its parent's `max_children`.
    pub(super) fn is_live(&self) -> bool {
        matches!(self.agent, Agent::Live(_) | Agent::Stopped(Rest::Wanted | Rest::Parked))
    }

    /// No turn runs, and none waits to.
    pub fn is_quiet(&self) -> bool {
        self.turn().is_none() && self.counts.queued == 0
    }

    /// This is false if only a command could give the session something to do.
    pub(super) fn may_act(&self) -> bool {
        let resting =
            matches!(self.agent, Agent::External | Agent::Stopped(Rest::Wakeable | Rest::Dormant | Rest::Parked));
        let Counts { queued, waking, withheld, .. } = self.counts;
        let has_time_limit = self.is_empty_chat() || self.tags.values().any(|tag| tag.expires.is_some());
        !resting || queued + waking + withheld > 0 || has_time_limit
    }
}

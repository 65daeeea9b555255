//! A session as the core holds it: who it is, and the state of each concern.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::access::SessionRules;
use super::handoff::{Brief, FailedHandoff, Handoff};
use super::is_default;
use super::lifecycle::{Membership, Spec, Tag};
use super::mail::{Counts, Waking};
use super::process::Agent;
use super::process::context::Context;
use super::process::run::{Fate, Phase, Rest, Run, Transition, Wake};
use super::protocol::{Offer, Settings};
use super::remote::Visit;
use super::settings::harness::HarnessSettings;
use super::turns::turn::Turn;
use super::turns::{LatestTask, Opinion, UnsettledTask};
use crate::api::review_box::is_review_box;
use crate::api::wire::{Budget, MessageId, OnLimit, Pending, Policy, SessionId, State, Status, Takes, Usage, Visitor};
use crate::base::error::{Code, Error, Result};
use crate::base::time::Time;
use crate::core::reply::Nonce;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub id: SessionId,
    pub spec: Spec,
    #[serde(default, skip_serializing_if = "is_default")]
    pub parent: Option<SessionId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub membership: Option<Membership>,
    /// It stands for this agent of another machine.
    #[serde(default, skip_serializing_if = "is_default")]
    pub visitor: Option<Box<Visitor>>,
    /// By the name of each host on which it has asked for anything.
    #[serde(default, skip_serializing_if = "is_default")]
    pub visits: BTreeMap<String, Visit>,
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

    /// It has been removed, and goes as soon as its agent has.
    pub fn is_leaving(&self) -> bool {
        self.leaving
    }
}

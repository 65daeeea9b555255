//! A session as the core holds it: who it is, and its state in each concern.
//!
//! All of this is stored. Add a field with a default, and never rename one.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::access::SessionRules;
use super::handoff::Handoffs;
use super::is_default;
use super::lifecycle::{Membership, Spec, Tag};
use super::limits::UsageLimitState;
use super::mail::{Counts, Mailbox};
use super::process::{Agent, Context, Phase, Process, Rest, Run, Transition};
use super::remote::Remote;
use super::settings::SessionSettings;
use super::spending::Spending;
use super::turns::{LatestTask, Reviews, Turn, Turns};
use crate::api::review_box::is_review_box;
use crate::api::wire::{Policy, SessionId, State, Status};
use crate::base::error::{Code, Error, Result};
use crate::base::time::Time;
use crate::core::reply::Nonce;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub id: SessionId,
    pub spec: Spec,
    #[serde(default, skip_serializing_if = "is_default")]
    pub parent: Option<SessionId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub membership: Option<Membership>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tags: BTreeMap<String, Tag>,
    pub process: Process,
    pub context: Context,
    pub settings: SessionSettings,
    /// The ledger saves these apart.
    #[serde(skip)]
    pub rules: Rc<SessionRules>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub mail: Mailbox,
    #[serde(default, skip_serializing_if = "is_default")]
    pub turns: Turns,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reviews: Reviews,
    #[serde(default, skip_serializing_if = "is_default")]
    pub spending: Spending,
    #[serde(default, skip_serializing_if = "is_default")]
    pub limit: UsageLimitState,
    #[serde(default, skip_serializing_if = "is_default")]
    pub handoffs: Handoffs,
    #[serde(default, skip_serializing_if = "is_default")]
    pub remote: Remote,
    /// Why its messages wait, where its state does not say.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waiting: Option<String>,
    /// The state that `events` last told of, and since when.
    pub published: (State, Time),
    pub updated_at: Time,
}

impl Session {
    pub fn name(&self) -> &str {
        &self.spec.name
    }

    pub fn state(&self) -> State {
        self.process.state()
    }

    pub fn run(&self) -> Option<&Run> {
        self.process.run()
    }

    pub fn turn(&self) -> Option<&Turn> {
        self.run()?.turn()
    }

    pub fn is_review_box(&self, now: Time) -> bool {
        is_review_box(&self.spec.harness, self.tags.iter().map(|(key, tag)| (&**key, tag.expires)), now)
    }

    pub fn live_tags(&self, now: Time) -> BTreeMap<String, String> {
        let live = self.tags.iter().filter(|(_, tag)| tag.expires.is_none_or(|at| at > now));
        live.map(|(key, tag)| (key.clone(), tag.value.clone())).collect()
    }

    /// A review is running, or waiting to.
    pub fn is_reviewing(&self, now: Time) -> bool {
        let waiting = self.turns.task.as_ref().is_some_and(|task| task.status == Status::Queued);
        self.is_review_box(now) && (waiting || self.turn().is_some_and(|turn| turn.review))
    }

    /// The task that `harvest` reports. What a session did before it became a review box is no review.
    pub fn harvestable(&self, now: Time) -> Option<&LatestTask> {
        self.turns.task.as_ref().filter(|task| task.review || !task.status.has_ended() || !self.is_review_box(now))
    }

    /// `None` for an external session, whose agent lanemux does not govern.
    pub fn policy(&self) -> Option<Policy> {
        if self.process.agent == Agent::External { None } else { Some(self.policy_in_force()) }
    }

    /// A narrower policy holds as soon as it is asked for, and a wider one only when the agent has confirmed it.
    pub fn policy_in_force(&self) -> Policy {
        match self.run().and_then(|run| run.transition.as_ref()) {
            Some(Transition::Configuring { wanted, .. }) => wanted.policy.min(self.settings.confirmed.policy),
            _ => self.settings.confirmed.policy,
        }
    }

    /// A single-use session whose work is over. Its worktree is gone, or about to be.
    pub fn is_used_up(&self) -> bool {
        self.spec.single_use && self.turns.has_task_ended() && self.mail.counts.queued == 0 && !self.process.can_go_on()
    }

    pub fn require_not_used_up(&self) -> Result<(), Error> {
        if !self.is_used_up() {
            return Ok(());
        }
        let name = self.name();
        Err(Error::new(Code::SessionSpent, format!("the review in `{name}` has ended, and its snapshot is gone"))
            .hint(format!("read it with `lanemux log {name}`, or ask again with `lanemux review --fresh`")))
    }

    /// The number of the running turn, or of the last one if the agent has woken since.
    pub fn turn_at_work(&self) -> Option<u64> {
        match self.turn() {
            Some(turn) => Some(turn.number),
            None => self.process.wake().map(|_| self.turns.count),
        }
    }

    /// The nonces with which its agent may signal now.
    pub fn open_nonces(&self) -> impl Iterator<Item = Nonce> {
        self.turns.unsettled.iter().map(|task| task.nonce).chain(self.turn().and_then(|turn| turn.nonce))
    }

    /// A start, reset, stop, handoff or change of settings is still under way.
    pub fn is_changing(&self) -> bool {
        self.handoffs.current.is_some()
            || self.run().is_some_and(|run| {
                run.transition.is_some() || matches!(run.phase, Phase::Starting { .. } | Phase::Replaying { .. })
            })
    }

    /// No turn runs, and none waits to.
    pub fn is_quiet(&self) -> bool {
        self.turn().is_none() && self.mail.counts.queued == 0
    }

    /// This is false if only a command could give the session something to do.
    pub(super) fn may_act(&self) -> bool {
        let resting = matches!(
            self.process.agent,
            Agent::External | Agent::Stopped(Rest::Wakeable | Rest::Dormant | Rest::Parked)
        );
        let Counts { queued, waking, withheld, .. } = self.mail.counts;
        let has_time_limit = self.is_empty_chat() || self.tags.values().any(|tag| tag.expires.is_some());
        !resting || queued + waking + withheld > 0 || has_time_limit
    }
}

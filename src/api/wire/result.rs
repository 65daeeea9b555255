//! The result of a turn, and the exit code that goes with it.

use serde::{Deserialize, Serialize};

use super::{MessageId, Pending, Seq, words};
use crate::base::error::Error;
use crate::base::time::Time;

words! {
    #[derive(Default)]
    open Status {
        Done = "done",
        Review = "review",
        Question = "question",
        Failed = "failed",
        Replied = "replied",
        Cancelled = "cancelled",
        Stalled = "stalled",
        Queued = "queued",
        Running = "running",
        Blocked = "blocked",
        Held = "held",
        #[default]
        None = "none",
    }
}

impl Status {
    /// Whether an agent may state this about its own turn.
    pub fn can_be_stated(self) -> bool {
        matches!(self, Self::Done | Self::Review | Self::Question | Self::Failed)
    }

    pub fn is_success(self) -> bool {
        matches!(self, Self::Done | Self::Review)
    }

    pub fn has_ended(self) -> bool {
        self.can_be_stated() || matches!(self, Self::Replied | Self::Cancelled | Self::Stalled)
    }

    pub fn needs_answer(self) -> bool {
        matches!(self, Self::Question | Self::Blocked | Self::Held)
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Cancelled | Self::Stalled)
    }
}

words!(open Channel { Signal = "signal", Sentinel = "sentinel", Prefix = "prefix" });
words!(Verdict { Ship = "SHIP", Block = "BLOCK" });

impl Verdict {
    /// BLOCK if any reviewer says so, and SHIP only if all do.
    pub fn of_panel(verdicts: impl Iterator<Item = Option<Self>>) -> Option<Self> {
        let verdicts: Vec<_> = verdicts.collect();
        if verdicts.contains(&Some(Self::Block)) {
            Some(Self::Block)
        } else if verdicts.is_empty() || verdicts.contains(&None) {
            None
        } else {
            Some(Self::Ship)
        }
    }
}

/// What an agent reports having spent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct Usage {
    pub tokens: Option<u64>,
    pub cost: Option<f64>,
    pub currency: Option<String>,
}

impl Usage {
    /// A cost may come back from JSON with another last digit.
    pub fn is_about(&self, other: &Self) -> bool {
        self.tokens == other.tokens && (self.cost.unwrap_or(0.0) - other.cost.unwrap_or(0.0)).abs() < 1e-6
    }

    pub fn add(&mut self, more: &Self) {
        if let Some(tokens) = more.tokens {
            self.tokens = Some(self.tokens.unwrap_or(0).saturating_add(tokens));
        }
        if let Some(cost) = more.cost {
            self.cost = Some(self.cost.unwrap_or(0.0) + cost);
            self.currency.clone_from(&more.currency);
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct TurnResult {
    #[serde(deserialize_with = "super::from_host::names")]
    pub session: String,
    pub message: Option<MessageId>,
    pub turn: Option<u64>,
    /// It rises across all sessions, and is `None` until there is a result.
    pub seq: Option<Seq>,
    pub status: Status,
    /// How the agent stated its outcome.
    pub channel: Option<Channel>,
    pub summary: Option<String>,
    /// All that the agent said in the turn, less the sentinel.
    pub reply: Option<String>,
    #[serde(default, deserialize_with = "super::known_or_none")]
    pub verdict: Option<Verdict>,
    /// The agent could not resume, and began afresh.
    pub context_lost: bool,
    #[serde(default, deserialize_with = "super::from_host::hints")]
    pub error: Option<Error>,
    /// Whether a footer asked the agent to state an outcome.
    pub outcome_asked: bool,
    /// The request that a `blocked` turn waits on.
    pub request: Option<Pending>,
    pub usage: Option<Usage>,
    /// The titles of the first 20 requests that the turn was denied.
    #[serde(default)]
    pub denied: Vec<String>,
    /// When the pause ends that a `queued` message waits for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limited_until: Option<Time>,
    /// Something for the person to know, which changes nothing about the result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

impl TurnResult {
    pub fn new(session: &str, message: Option<MessageId>, status: Status) -> Self {
        Self { session: session.into(), message, status, ..Self::default() }
    }

    /// The agent was asked for an outcome, and has only replied so far.
    pub fn is_unstated(&self) -> bool {
        self.status == Status::Replied && self.outcome_asked
    }

    pub fn exit_code(&self) -> u8 {
        match self.status {
            _ if self.verdict == Some(Verdict::Block) => 7,
            Status::Done | Status::Review | Status::Replied => 0,
            Status::Failed | Status::Cancelled | Status::Stalled | Status::Unknown => 1,
            Status::Queued | Status::Running | Status::None => 3,
            Status::Question | Status::Blocked | Status::Held => 5,
        }
    }
}

/// `harvest`'s exit code: the gravest that any result calls for.
pub fn harvest_exit_code<'a>(results: impl IntoIterator<Item = &'a TurnResult>) -> u8 {
    let codes: Vec<u8> = results.into_iter().map(|one| if one.is_unstated() { 8 } else { one.exit_code() }).collect();
    [7, 1, 5, 3, 8].into_iter().find(|code| codes.contains(code)).unwrap_or(0)
}

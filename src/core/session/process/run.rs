//! One life of an agent's process. These shapes are stored.

use serde::{Deserialize, Serialize};

use crate::api::wire::{Choice, MessageId, Pending, RuleChange, RunId, Seq};
use crate::base::error::Error;
use crate::base::time::Time;
use crate::core::session::mail::Place;
use crate::core::session::protocol::Settings;
use crate::core::session::turns::Turn;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub id: RunId,
    pub pid: Option<u32>,
    /// What the agent is doing.
    pub phase: Phase,
    /// What lanemux has begun to do to it.
    pub transition: Option<Transition>,
    /// It takes a message into a running turn.
    pub steers: bool,
    /// A later process could take up its context.
    pub can_resume: bool,
    /// Someone is looking at its terminal.
    pub is_attached: bool,
    /// It has set a timer that will wake it.
    pub has_timer: bool,
    /// It has been given a turn.
    pub prompted: bool,
    /// The agent has changed its mode by itself, and has yet to be given its settings again.
    pub has_drifted: bool,
    /// The session has got deny rules since this process was handed them.
    pub lacks_deny_rules: bool,
    /// The transcript has words after this position that belong to no turn, and have not been read for a sentinel.
    pub stray_words_after: Option<Seq>,
    /// Steers that have no answer yet.
    pub steering: Vec<Steer>,
    pub requests: Vec<Request>,
    /// The answers that wait until the session's lane has a place, by the keys of their requests.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub held_answers: Vec<(String, Answer)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    ToRequest(Choice),
    /// The labels, or the one free text, for each part of a question.
    ToQuestion(Vec<Vec<String>>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    Starting {
        since: Time,
        /// What the start is waiting for, to name if it times out.
        awaiting: Option<String>,
        /// The process has been running, and is opening an empty context.
        resetting: bool,
        /// When to try again to resume the context.
        retry_at: Option<Time>,
        /// The agent has begun to replay its history, or may be about to.
        #[serde(default)]
        replays: bool,
    },
    /// It is ready, but a prompt has to wait for a pause in the history that it replays.
    Replaying {
        since: Time,
        heard_at: Time,
    },
    Idle {
        since: Time,
    },
    Awake(Wake),
    Turn(Box<Turn>),
}

impl Default for Phase {
    fn default() -> Self {
        Self::starting(Time::default(), false)
    }
}

impl Phase {
    pub fn starting(since: Time, resetting: bool) -> Self {
        Self::Starting { since, awaiting: None, resetting, retry_at: None, replays: false }
    }

    /// The time from which the agent's silence counts.
    pub fn silent_since(&mut self) -> &mut Time {
        match self {
            Self::Starting { since, .. } | Self::Replaying { since, .. } | Self::Idle { since } => since,
            Self::Awake(wake) => &mut wake.heard_at,
            Self::Turn(turn) => &mut turn.heard_at,
        }
    }
}

/// Work that the agent has begun by itself, as when a background command of its own ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wake {
    pub heard_at: Time,
    /// It has said that it is busy, or has a tool call open.
    pub is_surely_busy: bool,
    pub cancelled_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Transition {
    /// The agent has been asked to take these settings. They become the session's when it confirms them.
    Configuring {
        wanted: Settings,
        then_reset: bool,
        /// What becomes of the session's rules at the same time. `None` if nobody has asked for a change: the agent is
        /// being brought back in line, and may not go on unless it agrees.
        #[serde(default = "no_change_of_rules")]
        rules: Option<Box<RuleChange>>,
    },
    /// The session's context has been discarded. The process is told as soon as it is idle.
    AwaitingReset,
    /// The process has been told to end.
    Exiting { fate: Fate, is_context_discarded: bool },
}

fn no_change_of_rules() -> Option<Box<RuleChange>> {
    Some(Box::default())
}

/// What becomes of the session once its process has ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fate {
    Rest(Rest),
    Fail(Error),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Steer {
    pub message: MessageId,
    /// The message whose turn it was offered to.
    pub into: MessageId,
    /// Where it goes if it is declined: `Queued`, `Held`, or `Ended` to be dropped.
    pub back: Place,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// The driver's own name for it.
    pub key: String,
    pub pending: Pending,
}

impl Run {
    pub fn turn(&self) -> Option<&Turn> {
        if let Phase::Turn(turn) = &self.phase { Some(turn) } else { None }
    }

    pub fn fate(&self) -> Option<&Fate> {
        if let Some(Transition::Exiting { fate, .. }) = &self.transition { Some(fate) } else { None }
    }

    pub fn is_exiting(&self) -> bool {
        self.fate().is_some()
    }

    /// The process still holds a context that the session has given up, so what it says of that no longer matters.
    pub fn is_context_discarded(&self) -> bool {
        match self.transition {
            None => false,
            Some(Transition::Configuring { then_reset, .. }) => then_reset,
            Some(Transition::AwaitingReset) => true,
            Some(Transition::Exiting { is_context_discarded, .. }) => is_context_discarded,
        }
    }

    pub fn discard_context(&mut self) {
        match &mut self.transition {
            None | Some(Transition::AwaitingReset) => self.transition = Some(Transition::AwaitingReset),
            Some(Transition::Configuring { then_reset, .. }) => *then_reset = true,
            Some(Transition::Exiting { is_context_discarded, .. }) => *is_context_discarded = true,
        }
    }

    pub fn set_fate(&mut self, fate: Fate) {
        self.transition = Some(Transition::Exiting { fate, is_context_discarded: self.is_context_discarded() });
    }

    /// Ends a change of settings, if one is under way, and gives what was wanted.
    pub fn end_configuring(&mut self) -> Option<(Settings, Option<Box<RuleChange>>)> {
        let Some(Transition::Configuring { wanted, then_reset, rules }) = self.transition.clone() else { return None };
        self.transition = if then_reset { Some(Transition::AwaitingReset) } else { None };
        Some((wanted, rules))
    }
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

//! One life of an agent's process, and the turn that it is in. These shapes are stored: add, with a default, and never
//! rename.

use serde::{Deserialize, Serialize};

use super::message::{Kind, Place};
use super::protocol::Settings;
use super::state::Rest;
use crate::api::wire::{Channel, MessageId, Pending, RuleChange, RunId, Seq, Usage};
use crate::base::error::Error;
use crate::base::time::Time;
use crate::core::reply::Nonce;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: RunId,
    pub pid: Option<u32>,
    /// What the agent is doing.
    pub phase: Phase,
    /// What lanemux has begun to do to it.
    #[serde(default)]
    pub transition: Option<Transition>,
    /// It takes a message into a running turn.
    pub steers: bool,
    /// A later process could take up its context.
    #[serde(default)]
    pub can_resume: bool,
    /// Someone is looking at its terminal.
    #[serde(default)]
    pub is_attached: bool,
    /// It has set a timer that will wake it.
    #[serde(default)]
    pub has_timer: bool,
    /// It has been given a turn.
    #[serde(default)]
    pub prompted: bool,
    /// The agent has changed its mode by itself, and has yet to be given its settings again.
    #[serde(default)]
    pub has_drifted: bool,
    /// The session has got deny rules since this process was handed them.
    #[serde(default)]
    pub lacks_deny_rules: bool,
    /// The transcript has words after this position that belong to no turn, and have not been read for a sentinel.
    #[serde(default)]
    pub stray_words_after: Option<Seq>,
    /// Steers that have no answer yet.
    pub steering: Vec<Steer>,
    pub requests: Vec<Request>,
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
        #[serde(default)]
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

impl Phase {
    pub fn starting(since: Time, resetting: bool) -> Self {
        Self::Starting { since, awaiting: None, resetting, retry_at: None, replays: false }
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

/// The prompt in flight.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub number: u64,
    pub message: MessageId,
    pub kind: Kind,
    pub review: bool,
    pub nonce: Option<Nonce>,
    /// The task whose outcome this notice's turn may state.
    pub continues: Option<MessageId>,
    pub context_lost: bool,
    /// Positions in the transcript: its latest prompt; the agent's latest record; and
    /// its latest that is more than words.
    pub prompted: Seq,
    pub heard: Seq,
    pub acted: Seq,
    pub heard_at: Time,
    /// How often this review has been asked the question on its verdict.
    #[serde(default)]
    pub questions: u8,
    /// Its latest prompt is that question.
    #[serde(default)]
    pub is_answering: bool,
    /// What came with the SHIP that the question is to confirm.
    #[serde(default)]
    pub unconfirmed: Option<Unconfirmed>,
    /// The position of its first prompt, once it has had another.
    #[serde(default)]
    pub first_prompted: Option<Seq>,
    /// The tokens that the prompt in flight is known to have used, before its end gives their count.
    #[serde(default)]
    pub tokens_so_far: u64,
    /// Its reply since `prompted` may hold an earlier turn's words.
    #[serde(default)]
    pub doubted: bool,
    /// What it said up to this position may belong to work that the agent had woken for before the prompt.
    #[serde(default)]
    pub wake_ended: Option<Seq>,
    /// It has been denied something with nobody being asked.
    pub denied: bool,
    /// The titles of the first requests that anyone denied it.
    #[serde(default)]
    pub denials: Vec<String>,
    /// It has neither said anything nor begun another tool call since it was last denied something.
    #[serde(default)]
    pub is_silent_since_denial: bool,
    /// Why it was denied things since its last prompt, and whether its last denial is among those.
    #[serde(default)]
    pub explanations: Vec<Explanation>,
    #[serde(default)]
    pub is_last_denial_explained: bool,
    /// How often it has been prompted again to explain a denial.
    #[serde(default)]
    pub follow_ups: u8,
    /// The start of its latest words that are not the agent's own, or else of a thought. An error may quote them.
    #[serde(default)]
    pub aside: Option<Aside>,
    /// It runs a slash command, whose output an adapter may give as a notice.
    #[serde(default)]
    pub is_command: bool,
    /// The agent has used tokens in it that it gave no count of.
    #[serde(default)]
    pub has_uncounted_tokens: bool,
    /// It has declined a notice, so the next one waits for its end.
    pub declines: bool,
    /// Messages steered in, each with its position in the transcript.
    pub joined: Vec<(MessageId, Seq)>,
    pub cancel: Option<(Cancel, Time)>,
    pub usage: Option<Usage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unconfirmed {
    pub channel: Option<Channel>,
    pub summary: Option<String>,
}

/// What the model is to be told of one denial.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Explanation {
    pub text: String,
    /// Someone wrote it, with `deny --reason`.
    pub is_reason: bool,
    /// The notice with which it has been offered to the running turn.
    pub steer: Option<MessageId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Aside {
    pub source: AsideSource,
    pub text: String,
}

/// Ordered by how well its words explain why a turn has no reply.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum AsideSource {
    Thought,
    Subagent,
    Notice,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cancel {
    Asked,
    Stalled,
    OverBudget,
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

    pub(super) fn discard_context(&mut self) {
        match &mut self.transition {
            None | Some(Transition::AwaitingReset) => self.transition = Some(Transition::AwaitingReset),
            Some(Transition::Configuring { then_reset, .. }) => *then_reset = true,
            Some(Transition::Exiting { is_context_discarded, .. }) => *is_context_discarded = true,
        }
    }

    pub(super) fn set_fate(&mut self, fate: Fate) {
        self.transition = Some(Transition::Exiting { fate, is_context_discarded: self.is_context_discarded() });
    }

    /// Ends a change of settings, if one is under way, and gives what was wanted.
    pub(super) fn end_configuring(&mut self) -> Option<(Settings, Option<Box<RuleChange>>)> {
        let Some(Transition::Configuring { wanted, then_reset, rules }) = self.transition.clone() else { return None };
        self.transition = if then_reset { Some(Transition::AwaitingReset) } else { None };
        Some((wanted, rules))
    }
}

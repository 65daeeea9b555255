//! What is known of the turn that is running. These shapes are stored.

use serde::{Deserialize, Serialize};

use crate::api::wire::{Channel, Entry, MessageId, Seq, Usage};
use crate::base::text;
use crate::base::time::Time;
use crate::core::reply::Nonce;
use crate::core::session::mail::Kind;
use crate::core::session::protocol::Piece;

/// An error quotes this much of words that were not the agent's own.
const ASIDE_BYTES: usize = 1024;

/// The prompt in flight.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    pub number: u64,
    pub message: MessageId,
    pub kind: Kind,
    pub review: bool,
    pub nonce: Option<Nonce>,
    /// The task whose outcome this notice's turn may state.
    pub continues: Option<MessageId>,
    pub context_lost: bool,
    /// The position in the transcript of its latest prompt.
    pub prompted: Seq,
    /// The position of the agent's latest record.
    pub heard: Seq,
    /// The position of the agent's latest tool call, shell command or plan.
    pub acted: Seq,
    pub heard_at: Time,
    /// How often this review has been asked the question on its verdict.
    pub questions: u8,
    /// Its latest prompt is that question.
    pub is_answering: bool,
    /// What came with the SHIP that the question is to confirm.
    pub unconfirmed: Option<Unconfirmed>,
    /// The position of its first prompt, once it has had another.
    pub first_prompted: Option<Seq>,
    /// The tokens that the running prompt has used so far. Their full count comes when it ends.
    pub tokens_so_far: u64,
    /// Its reply since `prompted` may hold an earlier turn's words.
    pub doubted: bool,
    /// What it said up to this position may belong to work that the agent had woken for before the prompt.
    pub wake_ended: Option<Seq>,
    /// It has been denied something with nobody being asked.
    pub denied: bool,
    /// The titles of the first requests that anyone denied it.
    pub denials: Vec<String>,
    /// It has neither said anything nor begun another tool call since it was last denied something.
    pub is_silent_since_denial: bool,
    /// Why it was denied things since its last prompt, and whether its last denial is among those.
    pub explanations: Vec<Explanation>,
    pub is_last_denial_explained: bool,
    /// How often it has been prompted again to explain a denial.
    pub follow_ups: u8,
    /// The start of the latest thing that a hook or a subagent said, or else of a thought. If the turn ends with no
    /// reply, its error quotes this.
    pub aside: Option<Aside>,
    /// It runs a slash command, whose output an adapter may give as a notice.
    pub is_command: bool,
    /// The agent has used tokens in it that it gave no count of.
    pub has_uncounted_tokens: bool,
    /// It has declined a notice, so the next one waits for its end.
    pub declines: bool,
    /// Messages steered in, each with its position in the transcript.
    pub joined: Vec<(MessageId, Seq)>,
    pub cancel: Option<(Cancel, Time)>,
    pub usage: Option<Usage>,
    /// Why it was last set aside.
    pub cut_by: CutBy,
    /// How many outages it has met since its model last did anything.
    pub outages: u8,
}

/// What can cut a turn short without ending it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum CutBy {
    #[default]
    Limit,
    Outage,
    Reboot,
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

impl Turn {
    /// The message whose outcome the turn may state: the task that it continues, or else its own.
    pub fn task(&self) -> MessageId {
        self.continues.unwrap_or(self.message)
    }

    /// The answer to a further prompt, which is at this position in the transcript, is judged apart from what came before.
    pub fn prompt_again(&mut self, prompted: Seq, now: Time) {
        self.first_prompted.get_or_insert(self.prompted);
        self.prompted = prompted;
        self.tokens_so_far = 0;
        self.heard_at = now;
        self.is_answering = false;
        self.doubted = false;
        self.denied = false;
        self.is_silent_since_denial = false;
        self.wake_ended = None;
        self.aside = None;
    }

    pub fn hear(&mut self, piece: &Piece, seq: Seq, now: Time) {
        self.heard_at = now;
        match &piece.entry {
            Entry::Reply { text } if !text.trim().is_empty() => {
                self.heard = seq;
                self.is_silent_since_denial = false;
            }
            Entry::Thought { text } => {
                self.heard = seq;
                self.keep_aside(AsideSource::Thought, text, piece.continues);
            }
            Entry::Subagent { text } => self.keep_aside(AsideSource::Subagent, text, piece.continues),
            Entry::Notice { text } => self.keep_aside(AsideSource::Notice, text, false),
            Entry::Tool(_) | Entry::Shell(_) | Entry::Plan { .. } => {
                self.heard = seq;
                self.acted = seq;
                if !piece.continues {
                    self.is_silent_since_denial = false;
                }
            }
            _ => {}
        }
    }

    fn keep_aside(&mut self, source: AsideSource, words: &str, continues: bool) {
        match &mut self.aside {
            Some(aside) if aside.source > source => {}
            Some(aside) if aside.source == source && continues => {
                aside.text += text::head(words, ASIDE_BYTES.saturating_sub(aside.text.len()));
            }
            _ => self.aside = Some(Aside { source, text: text::head(words, ASIDE_BYTES).into() }),
        }
    }
}

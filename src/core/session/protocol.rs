//! What the core tells an agent's driver, and what it hears back. Neither side names a transport or a vendor.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::api::wire::{Action, Attachment, Choice, ContextSize, Entry, MessageId, Policy, SlashCommand, Takes};
use crate::base::error::{Code, Error, Result};
use crate::base::time::Time;
use crate::core::reply::Nonce;

#[derive(Clone, Debug, PartialEq)]
pub enum Order {
    /// Never given while another is in flight. Answered by [`Report::Ended`].
    Prompt { turn: u64, content: Content, footer: Option<String>, nonce: Option<Nonce> },
    /// Answered by [`Report::Steered`].
    Steer { message: MessageId, content: Content },
    /// Asks the prompt in flight to end, or the work that the agent has woken for.
    Cancel,
    /// No choice means that the request no longer matters.
    Answer { request: String, choice: Option<Choice> },
    /// Answers a question. Each of its parts has a list of labels, or one free text. `Answer` with a denial declines it.
    Reply { request: String, answers: Vec<Vec<String>> },
    /// Asks for an empty context with these settings, on the same process. Answered by [`Report::Ready`] or
    /// [`Report::Refused`].
    Reset(Settings),
    /// Follows a [`Report::ResumeFailed`].
    ResumeAgain,
    /// Answered by [`Report::Configured`], or by [`Report::Refused`] with the agent as it was before.
    Configure(Settings),
    /// Ends the process tree. Answered by [`Report::Exited`].
    Kill,
}

/// The body of a prompt or a steer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Content {
    pub text: String,
    pub attachments: Vec<Attachment>,
}

impl Content {
    /// For a driver that can pass on nothing but text.
    pub fn to_text(&self) -> String {
        self.attachments.iter().fold(self.text.clone(), |text, attachment| text + "\n\n" + &attachment.to_text())
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self { text, attachments: Vec::new() }
    }
}

/// What a driver tells the core of its agent. A child's report to its parent is another thing: that is a message.
#[derive(Clone, Debug, PartialEq)]
pub enum Report {
    Spawned {
        pid: u32,
    },
    /// What the start is waiting for, to be named if it times out.
    Awaiting(String),
    /// Settings are applied, and a prompt may come. `resumed` says that the earlier context is back.
    Ready {
        steers: bool,
        resumed: bool,
    },
    /// The agent is replaying its history, or may be about to. A prompt had better wait for a pause in that.
    Replaying,
    /// What to ask for, to have this context back after a stop.
    Context(String),
    /// A later process could take up the context of this one.
    Resumable,
    Takes(Takes),
    /// Whether anyone is looking at its terminal.
    Attached(bool),
    /// Whether it has a timer that will wake it.
    Timer(bool),
    /// How much of its plan's window the account has used.
    Window {
        fraction_used: f64,
        resets: Resets,
    },
    Offers(Vec<Offer>),
    Commands(Vec<SlashCommand>),
    ContextSize(ContextSize),
    Configured,
    /// The agent has changed its mode by itself, so its settings have to be applied again.
    Drifted {
        /// The options whose chosen value it has rightly left behind, as it leaves plan mode once its plan is approved.
        ended: Vec<String>,
    },
    /// The start, reset or change of settings that was under way cannot be done.
    Refused(Error),
    /// The earlier context could not be taken up, for a reason that may pass. The driver waits to be told to try again.
    ResumeFailed,
    /// This process will not do, and another is to be started.
    Restart {
        /// It exited when it was asked to resume the context.
        could_not_resume: bool,
    },
    /// The running turn shows signs of life that make no record.
    Active,
    Record(Piece),
    /// The person started a turn in the agent's own interface. Answered by an [`Order::Prompt`] with no content.
    Typed(String),
    Asked(Ask),
    Withdrawn {
        request: String,
    },
    Steered {
        message: MessageId,
        outcome: SteerOutcome,
    },
    /// Some of what the prompt in flight was answered with may be an earlier turn's words, or a hook's.
    Doubted,
    /// The agent is doing something although no prompt is in flight.
    Awake {
        /// It has said so, or has a tool call open. Otherwise a short silence means that it has finished.
        is_surely_busy: bool,
    },
    /// The work that the agent woke for has ended. During a prompt, all that it has said so far may belong to that.
    WakeEnded,
    Spent(Used),
    Ended {
        turn: u64,
        ending: Ending,
    },
    /// The process tree is gone. The error is for whatever this cut short.
    Exited(Error),
}

/// What the agent has used since its last such report.
#[derive(Clone, Debug, PartialEq)]
pub enum Used {
    Tokens(u64),
    /// The least that the prompt in flight has used in all. It is no part of any sum, since `Tokens` follows at its end.
    TokensSoFar(u64),
    /// The agent has used tokens and does not say how many, so any count for the turn would be too low.
    UncountedTokens,
    Cost {
        amount: f64,
        currency: String,
        /// The agent's own total for its context, which a later process may go on counting from.
        total: f64,
    },
}

/// A record for the transcript, or more of one.
#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    /// `None` for output that no prompt caused.
    pub turn: Option<u64>,
    /// Shared, within a run, by the pieces of one reply message and by the forms of one tool call.
    pub strand: Option<u32>,
    pub continues: bool,
    pub entry: Entry,
}

impl Piece {
    pub fn whole(turn: Option<u64>, entry: Entry) -> Self {
        Self { turn, strand: None, continues: false, entry }
    }
}

/// A permission request, or a dialog.
#[derive(Clone, Debug, PartialEq)]
pub struct Ask {
    /// The driver's own name for it.
    pub request: String,
    pub action: Action,
    /// The labels of the answers that the agent offers.
    pub options: Vec<String>,
    /// False for a dialog that only the person can deal with. It stays until it is withdrawn.
    pub answerable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SteerOutcome {
    Taken,
    /// The agent has not seen it.
    Declined,
    /// The agent ran it as a turn whose end nothing will mark.
    OwnTurn,
}

/// How a prompt ended, as far as the transport can tell.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Finished,
    Cancelled,
    Failed(Error),
    /// It has failed at the provider's usage limit.
    Limited(Error, Resets),
    /// The provider has failed in a way that passes: it is overloaded, or cannot be reached.
    Outage(Error),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resets {
    At(Time),
    /// The limit is only that of the session's model.
    ForModelAt(Time),
    Unknown,
    /// Someone has to see to the account, as after a billing error.
    Never,
}

/// What is applied to an agent when it starts, resumes or is reset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub policy: Policy,
    /// `model`, `mode` and the agent's other options.
    pub options: BTreeMap<String, String>,
    /// The session has deny rules, so its agent must not be in a mode that runs commands unasked outside a sandbox.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub must_ask: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { policy: Policy::Ask, options: BTreeMap::new(), must_ask: false }
    }
}

/// An option that an agent offers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    /// `model`, `mode`, or the agent's own id for it.
    pub key: String,
    pub current: String,
    /// Its value in a new context, before lanemux set anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opened_with: Option<String>,
    /// Empty where any value may be tried.
    pub choices: Vec<String>,
    /// It picks a model or an effort, and so cannot widen what the agent may do.
    pub harmless: bool,
    /// It says how hard the model thinks, so the key [`EFFORT`] finds it too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_effort: bool,
    /// The agent's own id for it, where that is what the driver sets it by.
    pub id: Option<String>,
}

pub const EFFORT: &str = "effort";

impl Offer {
    /// The offer that takes this setting, or an error that lists the choices.
    pub fn find<'a>(offers: &'a [Self], key: &str, value: &str) -> Result<&'a Self, Error> {
        let by_category = || offers.iter().find(|offer| key == EFFORT && offer.is_effort);
        let Some(offer) = offers.iter().find(|offer| offer.key == key).or_else(by_category) else {
            let keys: Vec<_> = offers.iter().map(|offer| &*offer.key).chain(["policy"]).collect();
            let why = format!("the agent has no `{key}`; it has: {}", keys.join(", "));
            return Err(Error::new(Code::SettingUnknown, why));
        };
        if offer.choices.is_empty() || offer.choices.iter().any(|choice| choice == value) {
            return Ok(offer);
        }
        let choices = offer.choices.join(", ");
        Err(Error::new(Code::SettingInvalid, format!("the agent offers no {key} `{value}`; it offers: {choices}")))
    }
}

/// What a driver gives back for an order, or for some of its agent's output.
#[derive(Debug, Default)]
pub struct Exchange {
    /// The number of the last input that was sent before this exchange.
    pub sent: u64,
    pub now: Time,
    pub lines: Vec<String>,
    pub reports: Vec<Report>,
}

impl Exchange {
    /// Gives the number by which the keeper will say that it is writing this line.
    pub fn send(&mut self, line: String) -> u64 {
        self.lines.push(line);
        self.sent + self.lines.len() as u64
    }

    /// Records a remark of lanemux's own in the transcript.
    pub fn note(&mut self, turn: Option<u64>, text: String) {
        self.report(Report::Record(Piece::whole(turn, Entry::Note { text })));
    }

    /// Words that continue the last record are added to it, so that a flood of chunks makes few rows.
    pub fn report(&mut self, mut report: Report) {
        if let (Some(Report::Record(last)), Report::Record(next)) = (self.reports.last_mut(), &mut report)
            && next.continues
            && last.strand == next.strand
            && let (Some(text), Some(more)) = (last.entry.streamed_text(), next.entry.streamed_text())
        {
            text.push_str(more);
            return;
        }
        self.reports.push(report);
    }
}

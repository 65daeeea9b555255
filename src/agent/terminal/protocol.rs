//! What a hub's [`Driver`](super::Driver) and a keeper's [`Pilot`](super::Pilot) say to each other, one JSON value a
//! line. A hub adopts the keepers of older builds: add, never rename.

use serde::{Deserialize, Serialize};

use crate::api::wire::{Action, Choice, MessageId};
use crate::base::error::Error;
use crate::core::reply::Nonce;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Command {
    /// Typed as soon as that is safe. Answered by [`Event::Ended`].
    Prompt(PromptToType),
    /// Answered by [`Event::Steered`].
    Steer {
        message: MessageId,
        text: String,
    },
    /// `None` is the turn that the person started.
    Cancel {
        turn: Option<u64>,
    },
    Answer {
        dialog: u64,
        choice: Choice,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PromptToType {
    pub turn: u64,
    pub text: String,
    pub footer: Option<String>,
    pub nonce: Option<Nonce>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    /// The program is up: it shows its input box, or a dialog that stands before it.
    Ready,
    /// The program is not up, and has settled on a screen that ends like this.
    Unready(String),
    /// The id by which the program can resume this conversation.
    Context(String),
    /// The running turn showed something new.
    Active,
    /// The person started a turn.
    Typed(String),
    /// Something for the transcript, such as why a prompt waits.
    Note(String),
    Dialog {
        id: u64,
        kind: String,
        title: String,
        answerable: bool,
        /// What it would act on, where that is known. The kind and title in it are left empty.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        input: Option<Box<Action>>,
    },
    DialogGone {
        id: u64,
    },
    Steered {
        message: MessageId,
        taken: bool,
    },
    /// The kind of error that a hook has given for the turn that is about to end.
    HookError(String),
    /// Whether the program has a timer or a background task that will wake it. Told when that changes.
    Timer(bool),
    /// Whether anyone is looking at the terminal. Told when that changes.
    Attached(bool),
    /// `None` is the turn that the person started.
    Ended {
        turn: Option<u64>,
        reply: String,
        end: End,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum End {
    Finished,
    Cancelled,
    Failed(Error),
}

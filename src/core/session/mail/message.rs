//! A message, and the one place where it is at any moment. These shapes are stored: add, never rename.

use serde::{Deserialize, Serialize};

use super::kinds::{Kind, Place, Priority};
use crate::api::wire::{Class, Delivery, MessageId, Seq, SessionId, Status, TurnResult};
use crate::base::time::Time;
use crate::core::reply::Nonce;
use crate::core::session::turns::Turn;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub id: MessageId,
    pub session: SessionId,
    pub kind: Kind,
    pub place: Place,
    #[serde(rename = "lane")]
    pub priority: Priority,
    /// The agent that sent it. It is `None` for the person, for a lane, and for lanemux's own notices and digests.
    pub from: Option<Sender>,
    pub class: Class,
    pub thread: String,
    pub at: Time,
    pub bytes: usize,
    /// Equal for equal texts, so that a digest can fold them without reading them.
    pub fingerprint: u64,
    /// Goes to the agent as it is: no footer, no mark of its sender.
    pub raw: bool,
    /// A task that was accepted by a review box.
    pub review: bool,
    /// Fails rather than waits, if the running turn does not take it.
    pub steer_only: bool,
    /// Set in a report.
    pub about: Option<About>,
    /// The notice or digest that told of this mail, or the message whose turn this one joined.
    pub carrier: Option<MessageId>,
    pub turn: Option<u64>,
    pub nonce: Option<Nonce>,
    pub result: Option<Seq>,
    /// Set while it waits to go on with a turn that it has begun.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cut_short: Option<Box<CutShort>>,
    /// A budget holds it, so raising that releases it. Any other held message waits for `resume`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_held_by_budget: bool,
    /// It has no sender, and is a lane's and not the person's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_from_lane: bool,
    /// The result that a report from another machine brings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result_elsewhere: Option<Box<TurnResult>>,
    /// The ledger keeps them beside its text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_attachments: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sender {
    pub id: SessionId,
    pub name: String,
    pub ancestor: bool,
}

/// The message that a report answers, and the result that it brings.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct About {
    pub message: MessageId,
    pub result: Seq,
    /// False for `blocked` and `held`, which later news makes pointless.
    pub ended: bool,
}

impl Message {
    /// Ask this only of a task or a talk. It is also true of a notice and a digest, since those have no sender.
    pub fn is_from_person(&self) -> bool {
        self.from.is_none() && !self.is_from_lane
    }

    /// From an agent that is not one of the session's ancestors.
    pub fn is_from_peer(&self) -> bool {
        self.from.as_ref().is_some_and(|sender| !sender.ancestor)
    }

    pub fn sender_name(&self) -> Option<&str> {
        self.from.as_ref().map(|sender| &*sender.name)
    }

    pub fn is_mail(&self) -> bool {
        self.kind == Kind::Mail
    }

    pub fn is_unread(&self) -> bool {
        matches!(self.place, Place::Fresh | Place::Announced)
    }

    pub fn is_queued_or_held(&self) -> bool {
        matches!(self.place, Place::Queued | Place::Held)
    }

    /// How it stands while it waits or runs.
    pub fn open_status(&self) -> Option<Status> {
        match self.place {
            Place::Queued => Some(Status::Queued),
            Place::Held => Some(Status::Held),
            Place::Running | Place::Steering | Place::Joined => Some(Status::Running),
            _ => None,
        }
    }

    /// `None` until the agent has answered a steer.
    pub fn delivery(&self) -> Option<Delivery> {
        Some(match self.place {
            Place::Steering => return None,
            Place::Fresh | Place::Announced | Place::Read | Place::Withheld => Delivery::Inbox,
            _ if self.carrier.is_some() => Delivery::Steered,
            _ if self.turn.is_some() => Delivery::Started,
            _ => Delivery::Queued,
        })
    }
}

/// A turn that a usage limit has cut short. This shape is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CutShort {
    pub turn: Turn,
    /// How far into the transcript the model is known to have got.
    pub progress: Seq,
}

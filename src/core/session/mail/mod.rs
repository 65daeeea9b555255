//! Messages: where each goes, the queue, the inbox, and the reports that answer senders.

pub mod attachments;
pub mod digest;
pub mod holding;
pub mod inbox;
mod kinds;
mod message;
pub mod notices;
pub mod queue;
pub mod reports;
pub mod retry;
pub mod routing;
pub mod wording;

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::api::wire::Class;
use crate::base::time::Time;
pub use kinds::{Kind, Place, Priority};
pub use message::{About, CutShort, Message, Sender};

/// A session may have this many waiting and unread messages. Reports are exempt, because nobody could be told that one
/// was refused.
pub const MAX_BACKLOG: usize = 100_000;

/// The pause after a notice that never reached the model. It doubles each time, up to about twenty minutes.
const RETRY_PAUSE: Duration = Duration::from_secs(5);

/// What a session remembers of its messages. The messages themselves are in the ledger.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Mailbox {
    #[serde(skip_serializing_if = "is_default")]
    pub counts: Counts,
    #[serde(skip_serializing_if = "is_default")]
    pub waking: Waking,
    /// Whether anyone has sent it a message yet.
    pub written_to: bool,
}

/// How many of a session's messages are where, so that no decision has to read its queue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub queued: usize,
    /// Of those queued, the person's.
    pub persons: usize,
    pub held: usize,
    pub unread: usize,
    /// Fresh mail that calls for a notice, and how much of it is from ancestors.
    pub waking: usize,
    pub waking_from_above: usize,
    #[serde(rename = "parked")]
    pub withheld: usize,
}

impl Counts {
    pub fn tally(&mut self, message: &Message, change: isize) {
        let queued = message.place == Place::Queued;
        let waking = message.place == Place::Fresh && message.class != Class::Fyi;
        for (count, applies) in [
            (&mut self.queued, queued),
            (&mut self.persons, queued && message.kind == Kind::Task && message.is_from_person()),
            (&mut self.held, message.place == Place::Held),
            (&mut self.unread, message.is_unread()),
            (&mut self.waking, waking),
            (&mut self.waking_from_above, waking && !message.is_from_peer()),
            (&mut self.withheld, message.place == Place::Withheld),
        ] {
            if applies {
                *count = count.saturating_add_signed(change);
            }
        }
    }

    pub fn queued_or_held(&self) -> usize {
        self.queued + self.held
    }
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

impl Waking {
    /// A notice has not reached the model, so the next one waits.
    pub fn postpone(&mut self, now: Time) {
        self.at = now + RETRY_PAUSE * (1 << self.failures.min(8));
        self.failures = self.failures.saturating_add(1);
    }
}

//! The kinds of message, the places where one can be, and the order of a queue. These words are stored.

use serde::{Deserialize, Serialize};

use crate::api::wire::words;

words! {
    #[derive(Default)]
    Kind {
        /// A turn with an outcome to harvest
        #[default]
        Task = "task",
        /// An agent's words for a turn, which never change what is harvested
        Talk = "talk",
        Mail = "mail",
        Notice = "notice",
        Digest = "digest",
    }
}

words! {
    #[derive(Default)]
    Place {
        #[default]
        Queued = "queued",
        Held = "held",
        Running = "running",
        /// Offered to the running turn, with no answer yet
        Steering = "steering",
        /// Taken into the running turn
        Joined = "joined",
        Ended = "ended",
        /// Mail that the agent has not heard of
        Fresh = "fresh",
        /// Mail that it has heard of, but not had whole
        Announced = "announced",
        Read = "read",
        /// A report set aside, because a waiting command is about to give its result
        Withheld = "parked",
    }
}

/// A queue runs in this order, and within a priority in order of arrival.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Priority {
    Interrupt = 0,
    Person = 1,
    Digest = 2,
    #[default]
    Agents = 3,
}

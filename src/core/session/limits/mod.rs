//! Providers' usage limits and outages: the pause of an account, and the work that waits for its end.

pub mod accounts;
pub mod outages;
pub mod pauses;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::api::wire::{OnLimit, SessionId};
use crate::base::time::Time;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UsageLimitState {
    /// When the pause or the reserve ends that the session's work waits for.
    pub until: Option<Time>,
    /// The end of the last such wait that `events` has told of.
    pub announced_until: Option<Time>,
    /// What `--on-limit` has chosen. It is `None` where the harness decides.
    pub choice: Option<OnLimit>,
}

/// This shape is stored: add, with a default, and never rename.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    pub pause: Option<Pause>,
    /// How many limits with no known reset have come since the model last answered.
    pub retries: u32,
    pub window: Option<Window>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub until: Time,
    /// The sessions whose present turn began during this pause, and so can show that it is over.
    pub trying: Vec<SessionId>,
    /// When it ends for all, unless one of those meets the limit first.
    pub ends_at: Option<Time>,
    /// The provider is down, and the account is at no limit.
    #[serde(default)]
    pub is_outage: bool,
}

/// The latest reading of the plan's window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub percent_left: f64,
    pub expires: Time,
}

pub type Accounts = BTreeMap<String, Account>;

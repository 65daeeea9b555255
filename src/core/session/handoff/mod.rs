//! Moving a session to another harness. These shapes are stored.

pub mod briefing;
pub mod switching;

use serde::{Deserialize, Serialize};

use super::access::ConfiguredRules;
use super::lifecycle::Spec;
use super::process::{Context, Rest};
use super::protocol::{Offer, Settings};
use super::settings::{Destination, HarnessSettings};
use crate::base::error::Error;
use crate::base::time::Time;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Handoffs {
    pub current: Option<Box<Handoff>>,
    /// Those that have failed since the last prompt. No fallback is tried twice.
    pub failed: Vec<FailedHandoff>,
    pub brief: Option<Brief>,
}

impl Handoffs {
    /// The old agent is gone, and the new one is starting.
    pub fn has_switched(&self) -> bool {
        self.current.as_ref().is_some_and(|handoff| handoff.previous.is_some())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Handoff {
    to: Destination,
    /// What the session goes back to if the new agent does not start.
    rest_on_failure: Rest,
    /// It is set once the old agent is gone, and the new one is starting.
    previous: Option<Previous>,
}

/// All of a session that belongs to its harness.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Previous {
    spec: Spec,
    harness: HarnessSettings,
    rules: ConfiguredRules,
    settings: Settings,
    offers: Vec<Offer>,
    context: Context,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedHandoff {
    pub harness: String,
    pub error: Error,
}

/// What the new agent's first prompt has to tell it of the old one's work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Brief {
    /// The harness that has done the work so far.
    pub from: String,
    /// What git says of that work, once it has been asked. It is empty outside a repository.
    pub git: Option<String>,
    pub asked_at: Time,
}

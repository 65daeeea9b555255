//! What the configuration says about a session's harness. These shapes are stored.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::api::wire::{OnLimit, Policy, Transport};
use crate::core::session::is_default;

/// What the core needs to know of a harness, as it was configured when the agent last started.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HarnessSettings {
    pub stall_timeout: Duration,
    pub start_timeout: Duration,
    pub footer: bool,
    /// A reply that matches this regular expression is a failure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<String>,
    /// Such a failure is an outage if it matches one of these.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outages: Vec<String>,
    pub modes: BTreeMap<Policy, String>,
    /// Its requests do not show what they would run, so no rule can match them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hides_requests: bool,
    /// A phrase that describes the commands that it runs unasked, which no deny rule could then stop.
    #[serde(default, skip_serializing_if = "is_default")]
    pub runs_unasked: Option<String>,
    /// The widest policy under which it still asks before a command has such an effect.
    #[serde(default, skip_serializing_if = "is_default")]
    pub asks_before: BTreeMap<crate::api::wire::Effect, Policy>,
    /// It gets the deny rules only when it starts, so a rule that is added later might not be enforced.
    #[serde(default, skip_serializing_if = "is_default")]
    pub takes_deny_rules: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub limits: LimitSettings,
    /// It asks about nothing, so it can keep no policy but `all`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub never_asks: bool,
    /// The model and the effort of a session that has not been given its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: BTreeMap<String, String>,
    /// They go before the first prompt of each context.
    #[serde(default, skip_serializing_if = "is_default")]
    pub instructions: Option<String>,
}

/// What a harness says about usage limits and parking. This shape is stored: add, with a default, and never rename.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LimitSettings {
    /// `None` is the harness's own name.
    pub account: Option<String>,
    pub on_limit: Option<OnLimit>,
    pub margin: Duration,
    pub retry: Duration,
    /// The percentage of the plan's window that is kept for the person.
    pub reserve: u8,
    /// The harness's fallback, that one's fallback, and so on.
    pub fallbacks: Vec<Destination>,
    pub park_after: Option<Duration>,
}

impl Default for LimitSettings {
    fn default() -> Self {
        Self {
            account: None,
            on_limit: None,
            margin: Duration::from_secs(2 * 60),
            retry: Duration::from_secs(5 * 60),
            reserve: 0,
            fallbacks: Vec::new(),
            park_after: Some(Duration::from_secs(3600)),
        }
    }
}

/// A harness that a session can be handed to. These shapes are stored: add, with a default, and never rename.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Destination {
    pub harness: String,
    pub account: String,
    pub transport: Transport,
}

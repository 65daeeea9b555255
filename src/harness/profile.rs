//! One `[harness.NAME]` table: everything that lanemux knows about an agent.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::values::{Pattern, Span};
use crate::wire::{Policy, Transport};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    #[serde(deserialize_with = "super::values::runnable_transport")]
    pub transport: Transport,
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub policy: Option<Policy>,
    pub stall_timeout: Span,
    pub start_timeout: Span,
    pub footer: bool,
    /// A reply that matches is a failure.
    pub error: Option<Pattern>,
    /// The command that installs the agent.
    pub install: Option<String>,
    /// The command that logs it in.
    pub login: Option<String>,

    /// The npm package of an ACP adapter, to run through `npx` when it is not installed.
    pub npx: Option<String>,
    /// The program that the adapter wraps. Finding it on PATH shows that the person uses this agent.
    pub wraps: Option<String>,
    /// The agent's mode for each policy.
    pub modes: BTreeMap<Policy, String>,
    /// Sent as `_meta` whenever an ACP session is opened.
    pub session_meta: Option<serde_json::Value>,

    /// Patterns over a terminal's visible screen.
    pub ready: Option<Pattern>,
    pub busy: Option<Pattern>,
    pub dialog: Option<Pattern>,
    /// Rows that are never part of a reply.
    pub chrome: Vec<Pattern>,
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            transport: Transport::Acp,
            argv: Vec::new(),
            env: BTreeMap::new(),
            policy: None,
            stall_timeout: Span(Duration::from_secs(30 * 60)),
            start_timeout: Span(Duration::from_secs(2 * 60)),
            footer: true,
            error: None,
            install: None,
            login: None,
            npx: None,
            wraps: None,
            modes: BTreeMap::new(),
            session_meta: None,
            ready: None,
            busy: None,
            dialog: None,
            chrome: Vec::new(),
        }
    }
}

//! Who is asking, and what a session's agent may do. The state is [`SessionRules`].

pub mod answers;
pub mod authority;
pub mod confinement;
pub mod deny_rules;
pub mod permits;
pub mod questions;
pub mod requests;
pub mod rules;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::api::wire::{AskTimeout, Rule, RuleChange, Rules, SessionId};
use crate::core::policy::Grant;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Caller {
    Person,
    Agent(SessionId),
}

/// What a caller is to one session.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Person,
    Ancestor,
    Peer,
}

impl Caller {
    pub fn session(self) -> Option<SessionId> {
        if let Self::Agent(id) = self { Some(id) } else { None }
    }
}

/// This shape is stored: add, with a default, and never rename.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionRules {
    /// What the configuration said when the agent last started.
    pub configured: ConfiguredRules,
    /// What `new` and `set` gave it.
    pub own: Rules,
    pub grants: Vec<Grant>,
    pub add_dirs: Vec<PathBuf>,
    pub ask_timeout: AskTimeout,
    /// The session's creator may not edit in the session's directory, so the policy `edits` allows no edit there.
    pub is_guest: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ConfiguredRules {
    pub deny: Vec<Rule>,
    pub allow: Vec<Rule>,
    /// In place of `allow`, while the session is a review box.
    pub allow_in_review: Vec<Rule>,
}

impl SessionRules {
    fn deny(&self) -> impl Iterator<Item = &Rule> {
        self.own.deny.iter().chain(&self.configured.deny)
    }

    fn allow(&self, is_review_box: bool) -> impl Iterator<Item = &Rule> {
        let configured = if is_review_box { &self.configured.allow_in_review } else { &self.configured.allow };
        self.own.allow.iter().chain(configured)
    }

    pub fn apply(&mut self, change: &RuleChange) {
        self.own.allow.retain(|rule| !change.clears_allow && !change.remove.contains(rule));
        self.own.deny.retain(|rule| !change.clears_deny && !change.remove.contains(rule));
        self.own.add(&change.add);
        for directory in &change.add_dirs {
            if !self.add_dirs.contains(directory) {
                self.add_dirs.push(directory.clone());
            }
        }
        if let Some(timeout) = change.ask_timeout {
            self.ask_timeout = timeout;
        }
    }

    pub fn has_deny_rules(&self) -> bool {
        self.deny().next().is_some()
    }
}

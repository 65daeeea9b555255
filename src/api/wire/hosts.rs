//! What hubs on different machines tell each other about an agent that works across them.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{AskTimeout, Budget, MessageId, MessageView, OnLimit, Policy, Rules, Usage};

/// Splits `HOST/NAME`. A name with no slash has no host.
pub fn split_host(name: &str) -> (Option<&str>, &str) {
    match name.split_once('/') {
        Some((host, name)) => (Some(host), name),
        None => (None, name),
    }
}

/// An agent of another machine, with the limits that apply to it there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Visitor {
    /// `NAME@HOME`, which no session of this machine can be called.
    pub name: String,
    /// It is `None` for an agent that lanemux does not run, and so does not bound.
    pub policy: Option<Policy>,
    pub rules: Rules,
    pub ask_timeout: AskTimeout,
    pub on_limit: Option<OnLimit>,
    pub depth: Depth,
    /// The most that its descendants on this machine may spend, from first to last.
    pub budget: Budget,
    /// The directory that counts as its own on this machine. The relay sets it, from the host's `cwd`.
    pub directory: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Depth {
    /// How many ancestors it has, on all machines.
    pub ancestors: usize,
    /// The strictest `max_depth` of those machines.
    pub limit: usize,
}

/// A visitor's hub asks for the visitor's mail.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Collect {
    /// The mail of the last answer, which that hub has stored.
    pub stored: Vec<MessageId>,
    /// The usage of the last answer.
    pub usage: Usage,
    /// The host waits this long before it says that no more mail is owed, since a request of the visitor's may be on its way.
    pub linger: Duration,
}

/// The host answers when there is mail, when the usage has changed, or when nothing more is owed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Collected {
    pub mail: Vec<MessageView>,
    /// What the visitor's descendants have used on this machine.
    pub usage: Usage,
    pub is_more_owed: bool,
}

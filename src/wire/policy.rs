//! Policies, and how each answers what an agent asks.

use serde::{Deserialize, Serialize};

use super::words;

words! {
    /// Ordered from the narrowest to the widest.
    Policy {
        /// Reads and searches; everything else is denied
        ReadOnly = "read-only",
        /// Reads and searches; everything else asks
        Ask = "ask",
        /// Edits too; everything else asks
        Edits = "edits",
        /// Everything is allowed
        All = "all",
    }
}

/// An answer to a permission request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Choice {
    Allow,
    AllowAlways,
    Deny,
}

impl Policy {
    /// The answer to a request of this ACP tool kind, or `None` if someone has to be asked.
    pub fn answer(self, kind: &str) -> Option<Choice> {
        match (self, kind) {
            (_, "read" | "search") | (Self::Edits, "edit" | "move" | "delete") | (Self::All, _) => Some(Choice::Allow),
            (Self::ReadOnly, _) => Some(Choice::Deny),
            (Self::Ask | Self::Edits, _) => None,
        }
    }
}

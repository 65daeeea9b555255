//! What each policy allows.

pub mod shell;

use crate::wire::{Action, Choice, Policy, ToolKind};

/// The policy's answer to a request, or `None` if someone has to be asked.
pub fn answer(policy: Policy, action: &Action) -> Option<Choice> {
    if policy >= narrowest_allowing(action) {
        Some(Choice::Allow)
    } else if policy == Policy::ReadOnly {
        Some(Choice::Deny)
    } else {
        None
    }
}

/// An agent may allow another's request only if its own policy is at least this wide.
pub fn narrowest_allowing(action: &Action) -> Policy {
    match action.kind {
        ToolKind::Read | ToolKind::Search => Policy::ReadOnly,
        ToolKind::Edit | ToolKind::Move | ToolKind::Delete => Policy::Edits,
        _ => Policy::All,
    }
}

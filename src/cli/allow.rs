use super::Invocation;
use crate::error::Result;
use crate::text::one_line;
use crate::wire::{Choice, Pending, PermissionId, Request};

/// Allow what a session is asking to do
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux allow api\n  lanemux allow api p3 --always")]
pub struct Allow {
    #[command(flatten)]
    pub request: Which,
    /// Have the agent remember the answer, where it offers to
    #[arg(long)]
    pub always: bool,
}

/// Refuse what a session is asking to do
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux deny api\n  lanemux deny api p3")]
pub struct Deny {
    #[command(flatten)]
    pub request: Which,
}

#[derive(clap::Args)]
pub struct Which {
    /// The session
    name: String,
    /// The request, if it has more than one
    id: Option<PermissionId>,
}

impl Which {
    pub fn answer(self, cx: &Invocation, choice: Choice) -> Result<u8> {
        let answered: Pending = cx.client.ask(Request::Answer { name: self.name, id: self.id, choice })?;
        let verb = if choice == Choice::Deny { "denied" } else { "allowed" };
        cx.show(&answered, |request| format!("{verb} {}: {}", request.id, one_line(&request.action.title)))?;
        Ok(0)
    }
}

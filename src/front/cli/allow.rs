use super::{Invocation, candidates};
use crate::api::request;
use crate::api::wire::{Choice, PermissionId};
use crate::base::error::Result;
use crate::base::text::one_line;

/// Allow what a session is asking to do
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux allow api\n  lanemux allow api p3 --always")]
pub struct Allow {
    #[command(flatten)]
    pub request: Which,
    /// Allow this exact command, file or tool from now on, in this session only
    #[arg(long)]
    pub always: bool,
}

/// Refuse what a session is asking to do, or decline its question
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux deny api\n  lanemux deny api p3 --reason \"use the staging database\"")]
pub struct Deny {
    #[command(flatten)]
    pub request: Which,
    /// Tell the model why, so that it can go on another way
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub reason: Option<String>,
}

#[derive(clap::Args)]
pub struct Which {
    /// The session
    #[arg(add = candidates::sessions())]
    name: String,
    /// The request, if it has more than one
    id: Option<PermissionId>,
}

impl Which {
    pub fn answer(self, cx: &Invocation, choice: Choice, reason: Option<String>) -> Result<()> {
        let answered = cx.client.ask(request::Answer { name: self.name, id: self.id, choice, reason })?;
        let verb = if choice == Choice::Deny { "denied" } else { "allowed" };
        cx.show(&answered, |request| format!("{verb} {}: {}", request.id, one_line(&request.action.title)))
    }
}

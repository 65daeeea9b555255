use super::{Invocation, candidates};
use crate::api::request;
use crate::base::error::Result;

/// Give the agent an empty context
///
/// A running turn is cancelled. The queue, the inbox, the transcript and the settings stay.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux reset api && lanemux send api -f next-ticket.md")]
pub struct Args {
    /// The session
    #[arg(add = candidates::sessions())]
    name: String,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let session = cx.client.ask(request::Reset { name: self.name })?;
        cx.show(&session, |session| format!("{} has an empty context", session.name))
    }
}

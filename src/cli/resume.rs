use super::{Invocation, stop};
use crate::error::Result;
use crate::wire::{Request, SessionView};

/// Start a stopped agent again, release the messages that were held, and end a usage limit's pause
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux resume api ui")]
pub struct Args {
    /// The sessions
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let sessions = cx.client.ask_each::<Vec<SessionView>>(&self.names, |names| Request::Resume { names })?.concat();
        cx.show(&sessions, |sessions| stop::states(sessions))?;
        Ok(0)
    }
}

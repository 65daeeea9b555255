use super::Invocation;
use crate::error::Result;
use crate::wire::{Request, SessionView};

/// Stop the agent, and keep the session
///
/// The running turn and what is queued are cancelled. The next message starts the agent again, with its context.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux stop api ui")]
pub struct Args {
    /// The sessions
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let sessions = cx.client.ask_each::<Vec<SessionView>>(&self.names, |names| Request::Stop { names })?.concat();
        cx.show(&sessions, |sessions| states(sessions))?;
        Ok(0)
    }
}

pub fn states(sessions: &[SessionView]) -> String {
    sessions.iter().map(|session| format!("{} is {}\n", session.name, session.state)).collect()
}

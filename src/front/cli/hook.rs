use std::io::Read;

use crate::agent::keeper::protocol::Visit;
use crate::base::error::{Context, Result};
use crate::base::home::Home;
use crate::client::terminal::visit;

/// A payload may be as large as one frame from an agent.
const MAX_BYTES: u64 = 64 << 20;

/// For a terminal agent's hooks: hand a payload to this session's keeper
#[derive(clap::Args)]
pub struct Args {
    /// JSON; read from stdin if it is not given
    payload: Option<String>,
}

impl Args {
    /// An agent takes a hook's output for context and some exit codes for a veto, so this prints nothing and fails
    /// only with 1.
    pub fn run(self) -> Result<()> {
        let Some(socket) = std::env::var_os("LANEMUX_RUN").and_then(|marker| Home::keeper_of(&marker)) else {
            return Ok(());
        };
        let mut payload = self.payload.unwrap_or_default();
        if payload.is_empty() {
            std::io::stdin().take(MAX_BYTES).read_to_string(&mut payload).context("read the hook's payload")?;
        }
        visit::<()>(&socket, Visit::Hook(payload))?;
        Ok(())
    }
}

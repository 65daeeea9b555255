use super::{Invocation, arguments, candidates, stop};
use crate::api::request;
use crate::base::error::Result;

/// Start a stopped agent again, release the messages that were held, and end a usage limit's pause
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux resume api ui")]
pub struct Args {
    /// The sessions
    #[arg(value_name = "NAME", required = true, add = candidates::sessions())]
    names: Vec<String>,
    /// A variable for a stopped agent, which is never stored or shown; may be repeated
    #[arg(long = "env", value_name = "K=V")]
    variables: Vec<String>,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let variables = arguments::variables(&self.variables)?;
        let request = |names| request::Resume { names, variables: variables.clone() };
        let sessions = cx.client.ask_each(&self.names, request)?.concat();
        cx.show(&sessions, |sessions| stop::states(sessions))
    }
}

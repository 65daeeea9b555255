use super::{Invocation, candidates};
use crate::api::request;
use crate::base::error::Result;

/// Move a session to another harness
///
/// It keeps its name, directory, queue, inbox and rules. The new agent's first prompt begins with a brief of the work so
/// far, which lanemux writes from the transcript and git. If the new agent does not start, the session stays as it was.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux handoff api -m codex && lanemux send api \"go on\"")]
pub struct Args {
    /// The session
    #[arg(add = candidates::sessions())]
    name: String,
    /// The harness that takes over
    #[arg(short = 'm', long, value_name = "HARNESS", add = candidates::harnesses())]
    harness: String,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let session = cx.client.ask(request::Handoff { name: self.name, harness: self.harness })?;
        cx.show(&session, |session| format!("{} runs {} now", session.name, session.harness))
    }
}

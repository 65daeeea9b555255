use super::{Invocation, candidates};
use crate::api::wire::{NewSession, Policy, Program};
use crate::base::error::Result;

/// Be an ACP agent on stdio, so that an editor can open sessions
///
/// The sessions outlive the editor, and show in `ls`. The editor can load any session by its name. The flags are for the
/// sessions that it starts.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  lanemux acp -m codex --policy edits    as the command of an agent, in an editor's settings"
)]
pub struct Args {
    /// The agent to run; see `lanemux harnesses`
    #[arg(short = 'm', long, add = candidates::harnesses())]
    harness: Option<String>,
    /// How to answer the agent's permission requests before the editor is asked [default: ask]
    #[arg(long)]
    policy: Option<Policy>,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let program = Program::harness_or_default(self.harness);
        crate::front::editors::serve(
            cx.client.clone(),
            NewSession { program, policy: self.policy, ..NewSession::default() },
        )
    }
}

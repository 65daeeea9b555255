use super::{Invocation, candidates, output};
use crate::base::error::Result;

/// Print what a session has changed, uncommitted work included
///
/// That is the change which `lanemux review NAME` would look at. For a session with a worktree it is measured from the
/// worktree's base. For any other it is all that its checkout has beyond origin/HEAD, main or master, whoever wrote that.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux diff api --stat\n  lanemux diff api | git apply")]
pub struct Args {
    /// The session
    #[arg(add = candidates::sessions())]
    name: String,
    /// Only the files, and how much of each has changed
    #[arg(long)]
    stat: bool,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let diff = cx.client.diff(&self.name, self.stat)?;
        if diff.is_empty() {
            cx.note(&format!("{} has changed nothing", self.name));
        }
        output::patch(cx.json, &diff)
    }
}

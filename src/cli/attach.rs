use super::{Invocation, output};
use crate::client::terminal::Parting;
use crate::error::Result;

/// Work in a session
///
/// A terminal session shows its program's own screen, and Ctrl-] detaches. The agent goes on either way.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux attach api\n  lanemux attach api --read-only")]
pub struct Args {
    /// The session
    name: String,
    /// Watch without typing
    #[arg(long)]
    read_only: bool,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let name = &self.name;
        output::note(&match cx.client.attach(name, self.read_only)? {
            Parting::Detached => format!("detached from {name}"),
            Parting::Ended => format!("the program in {name} has ended"),
        });
        Ok(0)
    }
}

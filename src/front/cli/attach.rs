use super::{Invocation, candidates, output, top};
use crate::api::request;
use crate::api::wire::{Details, Transport};
use crate::base::error::{Error, Result};
use crate::base::platform;
use crate::client::terminal::Parting;
use crate::front::dashboard::View;

/// Work in a session
///
/// A terminal session shows its program's own screen. Any other opens as a chat, where `?` lists the keys. Ctrl-]
/// detaches from both, and the agent goes on.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux attach api\n  lanemux attach api --read-only")]
pub struct Args {
    /// The session
    #[arg(add = candidates::sessions())]
    name: String,
    /// Watch without typing
    #[arg(long)]
    read_only: bool,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let name = &self.name;
        let Details { session, .. } = cx.client.ask(request::Show { name: name.clone() })?;
        if session.transport != Transport::Pty {
            if !top::has_screen() {
                return Err(Error::usage("attach needs a terminal").hint(format!("lanemux log {name} --follow")));
            }
            return top::show(cx, View::Chat { name: session.name, read_only: self.read_only });
        }
        platform::exit_on_interrupt("");
        match cx.client.attach(name, self.read_only)? {
            Parting::Detached => output::note(&format!("detached from {name}")),
            Parting::Ended => output::note(&format!("the program in {name} has ended")),
        }
        Ok(0)
    }
}

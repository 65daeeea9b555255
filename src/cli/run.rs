use super::arguments::{Patience, Text};
use super::{Invocation, new, output, send};
use crate::error::{Context, Result};
use crate::wire::{Details, Request, SendMessage};

/// Run one task in a session of its own, and remove that afterwards
///
/// A session whose task failed, is unfinished or needs an answer is kept, and named.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanemux run -m codex \"what does src/billing do?\"
  lanemux run -m claude --policy edits -f task.md --json")]
pub struct Args {
    #[command(flatten)]
    text: Text,
    #[command(flatten)]
    session: new::Session,
    /// The session's name [default: run- and some digits]
    #[arg(long)]
    name: Option<String>,
    /// Send the text as it is, with no footer that asks for an outcome
    #[arg(long)]
    raw: bool,
    /// For CI: use a private home, whose processes all end with this command
    #[arg(long)]
    pub ephemeral: bool,
    #[command(flatten)]
    patience: Patience,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let text = self.text.require()?;
        let digits = getrandom::u32().context("get random bytes")?;
        let name = self.name.unwrap_or_else(|| format!("run-{:06x}", digits >> 8));
        new::start(cx, self.session.describe(name.clone())?)?;
        let remove =
            || cx.client.ask::<Vec<Details>>(Request::Remove { names: vec![name.clone()], force: false, check: false });

        let task =
            SendMessage { name: name.clone(), text, task: true, raw: self.raw, wait: true, ..SendMessage::default() };
        let code = send::deliver(cx, task, self.patience).inspect_err(|_| drop(remove()))?.exit_code();
        if !matches!(code, 0 | 7) || remove().is_err() {
            output::note(&format!("the session {name} is kept; see `lanemux log {name}`, then `lanemux rm {name}`"));
        }
        Ok(code)
    }
}

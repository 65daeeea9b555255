use super::arguments::Patience;
use super::{Invocation, candidates, send};
use crate::api::wire::{MessageId, Retry, SendMessage};
use crate::base::error::Result;

/// Run a failed, stalled or cancelled task again
///
/// It runs as a new message, and the command ends as `send` does. Asking twice does not run it twice.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux retry api\n  lanemux retry api --message m12 --no-wait")]
pub struct Args {
    /// The session
    #[arg(add = candidates::sessions())]
    name: String,
    /// The task [default: the last one that ended]
    #[arg(long, value_name = "ID")]
    message: Option<MessageId>,
    /// Return as soon as the new message is stored
    #[arg(long)]
    no_wait: bool,
    #[command(flatten)]
    patience: Patience,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let retry = Some(self.message.map_or(Retry::LastEnded, Retry::Message));
        let message = SendMessage { name: self.name, retry, task: true, wait: !self.no_wait, ..SendMessage::default() };
        send::deliver(cx, message, self.patience)
    }
}

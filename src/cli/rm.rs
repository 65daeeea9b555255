use super::Invocation;
use crate::error::Result;
use crate::text::count;
use crate::wire::{Details, Request, SessionView};

/// Stop a session and delete it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux rm api ui\n  lanemux rm --force api")]
pub struct Args {
    /// The sessions
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,
    /// Even if it is busy, or holds unsaved work
    #[arg(short, long)]
    force: bool,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let removed: Vec<Details> =
            cx.client.ask(Request::Remove { names: self.names, force: self.force, check: false })?;
        let sessions: Vec<_> = removed.into_iter().map(|details| details.session).collect();
        let line = |session: &SessionView| match session.unread {
            0 => format!("removed {}\n", session.name),
            unread => format!("removed {}, with {}\n", session.name, count(unread, "unread message")),
        };
        cx.show(&sessions, |sessions| sessions.iter().map(line).collect()).map(|()| 0)
    }
}

use super::{Invocation, output};
use crate::error::Result;
use crate::text::count;
use crate::wire::Removed;

/// Stop a session and delete it
///
/// A worktree that lanemux made for it goes too. Its branch goes only if it has been merged, even with --force.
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
        let removed = cx.client.remove(&self.names, self.force)?;
        let line = |Removed { session, .. }: &Removed| match session.unread {
            0 => format!("removed {}\n", session.name),
            unread => format!("removed {}, with {}\n", session.name, count(unread, "unread message")),
        };
        cx.show(&removed, |removed| removed.iter().map(line).collect())?;
        if !cx.json {
            for one in &removed {
                explain(one);
            }
        }
        let has_failed = removed.iter().any(|one| one.error.is_some());
        Ok(u8::from(has_failed))
    }
}

/// Says what is left of a session.
pub fn explain(Removed { kept_branches, error, .. }: &Removed) {
    for branch in kept_branches {
        output::note(&format!("the branch {branch} is kept; delete it with `git branch -D {branch}`"));
    }
    if let Some(error) = error {
        output::explain("error", error);
    }
}

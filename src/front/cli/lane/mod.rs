//! `lane` and `land`.

mod add;
mod printing;
mod retry;
mod show;

use std::time::Duration;

use super::{Invocation, candidates, output, rm};
use crate::api::request;
use crate::api::wire::{LaneView, lane_wait_exit_code};
use crate::base::error::Result;
use crate::base::time::{Time, parse_duration};

/// Take tickets to checked, reviewed and merged commits, with nobody watching
#[derive(clap::Args)]
#[command(
    disable_help_subcommand = true,
    after_help = "\
Examples:
  lanemux lane add paging -f tickets/1.md --check 'cargo test' --reviewer codex
  lanemux lane add docs -f tickets/2.md --check 'cargo test' --after paging
  lanemux lane wait"
)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(clap::Subcommand)]
pub enum Command {
    Add(Box<add::Args>),
    /// List the lanes, those that need you first
    #[command(after_help = "Examples:\n  lanemux lane ls\n  lanemux lane ls --json")]
    Ls {
        /// Those of every host too
        #[arg(long)]
        hosts: bool,
    },
    Show(show::Args),
    /// Wait until each lane has landed, or cannot go on
    ///
    /// It exits 0 if all are landed or ready, 1 if one is cancelled, 5 if only you can move one on, and 3 on --timeout.
    /// A lane that you sent to `land`, and that came back as ready, gives 5.
    #[command(after_help = "Examples:\n  lanemux lane wait\n  lanemux lane wait paging docs --timeout 2h")]
    Wait {
        /// The lanes [default: all; for an agent, those that it added]
        #[arg(value_name = "NAME", add = candidates::lanes())]
        lanes: Vec<String>,
        /// Stop waiting after this long; the lanes go on
        #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
        timeout: Option<Duration>,
    },
    Retry(retry::Args),
    /// Stop a lane; its branch and its work stay
    #[command(after_help = "Examples:\n  lanemux lane cancel paging")]
    Cancel {
        /// The lanes
        #[arg(value_name = "NAME", required = true, add = candidates::lanes())]
        lanes: Vec<String>,
    },
    /// Forget a lane, with its worker, its reviewers and its worktree
    ///
    /// It refuses a lane that is under way, one that has work which is found nowhere else, and one that others wait for.
    #[command(after_help = "Examples:\n  lanemux lane rm paging\n  lanemux lane rm --force docs")]
    Rm {
        /// The lanes
        #[arg(value_name = "NAME", required = true, add = candidates::lanes())]
        lanes: Vec<String>,
        /// Cancel it first, and lose what is uncommitted; a branch with unmerged commits is kept
        #[arg(short, long)]
        force: bool,
    },
}

/// Land a lane that --hold has kept, or overrule what one is stuck on
///
/// For the lane's present commit it overrules a concern, a protected path, a BLOCK, or a false alarm about a conflict
/// marker, a secret or a large file. The other gates still run, and nothing overrules the check.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux land paging && lanemux lane wait paging")]
pub struct Land {
    /// The lanes
    #[arg(value_name = "NAME", required = true, add = candidates::lanes())]
    lanes: Vec<String>,
}

impl Land {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        printing::report(cx, cx.client.ask_each(&self.lanes, |names| request::LaneLand { names })?.concat())
    }
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        match self.command {
            Command::Add(args) => args.run(cx)?,
            Command::Ls { hosts } => ls(cx, hosts)?,
            Command::Show(args) => args.run(cx)?,
            Command::Wait { lanes, timeout } => return wait(cx, lanes, timeout),
            Command::Retry(args) => args.run(cx)?,
            Command::Cancel { lanes } => {
                printing::report(cx, cx.client.ask_each(&lanes, |names| request::LaneCancel { names })?.concat())?
            }
            Command::Rm { lanes, force } => return remove(cx, lanes, force),
        }
        Ok(0)
    }
}

fn ls(cx: &Invocation, of_all_hosts: bool) -> Result<()> {
    let request = request::LaneList { watch: false };
    let mut lanes: Vec<LaneView> =
        if of_all_hosts { cx.ask_all(&request)?.concat() } else { cx.client.ask(request)? };
    lanes.sort_by_key(LaneView::urgency);
    if lanes.is_empty() && !cx.json {
        output::note("No lanes. Add one with `lanemux lane add NAME \"a ticket\" --check CMD`.");
        return Ok(());
    }
    printing::table(cx, &lanes)
}

fn wait(cx: &Invocation, names: Vec<String>, timeout: Option<Duration>) -> Result<u8> {
    let until = timeout.map(|timeout| Time::now() + timeout);
    let lanes = cx.client.await_lanes(names, until, |lane| cx.note(&printing::standing(lane)))?;
    printing::table(cx, &lanes)?;
    Ok(lane_wait_exit_code(&lanes))
}

fn remove(cx: &Invocation, names: Vec<String>, force: bool) -> Result<u8> {
    let (mut lanes, mut sessions) = (Vec::new(), Vec::new());
    for removed in cx.client.ask_each(&names, |names| request::LaneRemove { names, force })? {
        lanes.extend(removed.lanes);
        sessions.extend(removed.sessions);
    }
    cx.show(&lanes, |lanes| lanes.iter().map(|lane| format!("removed {}\n", lane.name)).collect())?;
    for session in &sessions {
        rm::explain(session);
    }
    Ok(u8::from(sessions.iter().any(|session| session.error.is_some())))
}

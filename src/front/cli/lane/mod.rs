//! `lane` and `land`.

mod add;
mod filter;
mod import;
mod pause;
mod printing;
pub mod rehearse;
mod report;
mod retry;
mod revert;
mod set;
mod show;
mod watch;

use std::time::Duration;

use super::{Invocation, candidates, output, rm};
use crate::api::request;
use crate::api::wire::{LaneStage, LaneView, lane_wait_exit_code};
use crate::base::error::{Code, Error, Result};
use crate::base::time::{Time, parse_duration};
use filter::Filter;

/// Take tickets to checked, reviewed and merged commits, with nobody watching
#[derive(clap::Args)]
#[command(
    disable_help_subcommand = true,
    after_help = "\
Examples:
  lanemux lane add paging -f tickets/1.md --check 'cargo test' --reviewer codex
  lanemux lane add docs -f tickets/2.md --check 'cargo test' --after paging
  lanemux lane import tickets
  lanemux lane wait; lanemux lane report"
)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(clap::Subcommand)]
pub enum Command {
    Add(Box<add::Args>),
    Import(Box<import::Args>),
    Watch(Box<watch::Args>),
    Rehearse(Box<rehearse::Args>),
    /// List the lanes, those that need you first
    #[command(after_help = "Examples:\n  lanemux lane ls\n  lanemux lane ls --stage stuck --tag batch=7 --json")]
    Ls {
        /// Those of every host too
        #[arg(long)]
        hosts: bool,
        #[command(flatten)]
        filter: Filter,
    },
    Show(show::Args),
    Report(report::Args),
    /// Wait until each lane has landed, or cannot go on
    ///
    /// It exits 0 if all are landed, ready or proposed, 1 if one is cancelled, 5 if only you can move one on, and 3 on --timeout.
    /// A lane that you sent to `land`, and that came back as ready, gives 5. A proposed lane is waited for until its CI
    /// has ended, and with --auto-merge until it is merged or needs people.
    #[command(after_help = "Examples:\n  lanemux lane wait\n  lanemux lane wait paging docs --timeout 2h")]
    Wait {
        /// The lanes [default: all; for an agent, those that it added]
        #[arg(value_name = "NAME", add = candidates::lanes())]
        lanes: Vec<String>,
        /// Stop waiting after this long; the lanes go on
        #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
        timeout: Option<Duration>,
        #[command(flatten)]
        filter: Filter,
    },
    Set(Box<set::Args>),
    Retry(Box<retry::Args>),
    Pause(pause::Args),
    /// End a pause, or call off one that is to come
    #[command(after_help = "Examples:\n  lanemux lane resume")]
    Resume,
    Revert(revert::Args),
    /// Stop a lane, and close its pull request; its branch and its work stay
    #[command(after_help = "Examples:\n  lanemux lane cancel paging")]
    Cancel {
        /// The lanes [default: all that the filters match]
        #[arg(value_name = "NAME", required_unless_present_any = filter::FLAGS, add = candidates::lanes())]
        lanes: Vec<String>,
        #[command(flatten)]
        filter: Filter,
    },
    /// Forget a lane, with its worker, its reviewers and its worktree
    ///
    /// It refuses a lane that is under way, one that has work which is found nowhere else, and one that others wait for.
    #[command(
        after_help = "Examples:\n  lanemux lane rm paging\n  lanemux lane rm --force docs\n  lanemux lane rm --stage landed"
    )]
    Rm {
        /// The lanes [default: all that the filters match]
        #[arg(value_name = "NAME", required_unless_present_any = filter::FLAGS, add = candidates::lanes())]
        lanes: Vec<String>,
        #[command(flatten)]
        filter: Filter,
        /// Cancel it first, and lose what is uncommitted; a branch with unmerged commits is kept
        #[arg(short, long)]
        force: bool,
    },
}

/// Land a lane that --hold has kept, or overrule what one is stuck on
///
/// For the lane's present commit it overrules a concern, a protected path, a BLOCK, or a false alarm about a conflict
/// marker, a secret or a large file. The other gates still run, and nothing overrules the check. For a lane that
/// is proposed with --auto-merge, it settles the concerns.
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
            Command::Import(args) => args.run(cx)?,
            Command::Watch(args) => args.run(cx)?,
            Command::Rehearse(args) => return args.run(cx),
            Command::Ls { hosts, filter } => ls(cx, hosts, &filter)?,
            Command::Show(args) => args.run(cx)?,
            Command::Report(args) => args.run(cx)?,
            Command::Wait { lanes, timeout, filter } => return wait(cx, lanes, timeout, &filter),
            Command::Set(args) => args.run(cx)?,
            Command::Retry(args) => return args.run(cx),
            Command::Pause(args) => args.run(cx)?,
            Command::Resume => pause::resume(cx)?,
            Command::Revert(args) => args.run(cx)?,
            Command::Cancel { lanes, filter } => {
                cancel(cx, filter.select(cx, lanes, |lane| lane.stage != LaneStage::Landed)?)?
            }
            Command::Rm { lanes, force, filter } => return remove(cx, filter.select(cx, lanes, |_| true)?, force),
        }
        Ok(0)
    }
}

fn cancel(cx: &Invocation, names: Vec<String>) -> Result<()> {
    if names.is_empty() {
        return filter::say_that_none_matches(cx);
    }
    printing::report(cx, cx.client.ask_each(&names, |names| request::LaneCancel { names })?.concat())
}

fn ls(cx: &Invocation, of_all_hosts: bool, filter: &Filter) -> Result<()> {
    let request = request::LaneList { watch: false };
    let mut lanes: Vec<LaneView> =
        if of_all_hosts { cx.ask_all(&request)?.concat() } else { cx.client.ask(request)? };
    lanes.sort_by_key(LaneView::urgency);
    lanes.retain(|lane| filter.matches(lane));
    if lanes.is_empty() && !filter.is_empty() {
        return filter::say_that_none_matches(cx);
    }
    if lanes.is_empty() && !cx.json {
        output::note("No lanes. Add one with `lanemux lane add NAME \"a ticket\" --check CMD`.");
        return Ok(());
    }
    printing::table(cx, &lanes)
}

fn wait(cx: &Invocation, names: Vec<String>, timeout: Option<Duration>, filter: &Filter) -> Result<u8> {
    let names = filter.select(cx, names, |_| true)?;
    if names.is_empty() && !filter.is_empty() {
        return Err(Error::new(Code::LaneNotFound, "nothing to wait for: no lane matches").hint("lanemux lane ls"));
    }
    let until = timeout.map(|timeout| Time::now() + timeout);
    let lanes = cx.client.await_lanes(names, until, |lane| cx.note(&printing::standing(lane)))?;
    printing::table(cx, &lanes)?;
    Ok(lane_wait_exit_code(&lanes))
}

fn remove(cx: &Invocation, names: Vec<String>, force: bool) -> Result<u8> {
    if names.is_empty() {
        return filter::say_that_none_matches(cx).map(|()| 0);
    }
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

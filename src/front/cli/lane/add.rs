use crate::api::wire::SandboxChoice;
use crate::api::wire::{LaneFlags, NewLane};
use crate::base::error::Result;
use crate::core::ticket::names;
use crate::front::cli::arguments::Text;
use crate::front::cli::new::Agent;
use crate::front::cli::{Invocation, candidates};

/// Add a lane with TEXT as its ticket, and return
///
/// A worker does the ticket in a clone of its own. Its change is checked in a clean checkout, reviewed, and sent back for
/// fixes, and lands once its merge has passed. A lane needs a check, a reviewer or --hold. `[lane]` in the configuration
/// gives defaults for the flags. The same name, ticket and gates again change nothing.
#[derive(clap::Args)]
#[command(mut_arg("reviewers", |flag| flag.add(candidates::harnesses())))]
#[command(after_help = "\
Examples:
  lanemux lane add paging -f tickets/1.md --check 'cargo test' --reviewer codex
  lanemux lane add docs 'document paging' --check 'make docs' --after paging --hold
  lanemux lane add --issue 42 --deliver pr")]
pub struct Args {
    /// The name of the lane and of its worker [default with --issue: issue-N]
    #[arg(value_name = "NAME", required_unless_present = "issue")]
    new_name: Option<String>,
    #[command(flatten)]
    text: Text,
    /// Take the ticket from this issue of the remote's forge; the landing closes it
    #[arg(long, value_name = "N", value_parser = issue_number, conflicts_with_all = ["text", "file"])]
    issue: Option<u64>,
    #[command(flatten)]
    description: Description,
}

/// What `lane add`, `lane import` and `lane rehearse` can say about a lane.
#[derive(clap::Args)]
pub struct Description {
    /// Start only when these lanes have landed, or with --deliver pr are proposed
    #[arg(long, value_name = "LANE[,LANE]", value_delimiter = ',', add = candidates::lanes())]
    after: Vec<String>,
    #[command(flatten)]
    flags: LaneFlags,
    /// Confine nothing
    #[arg(long, conflicts_with = "sandbox")]
    no_sandbox: bool,
    #[command(flatten)]
    worker: Agent,
}

impl Description {
    pub fn into_lane(mut self, name: String, ticket: String) -> Result<NewLane> {
        self.flags.sandbox = self.no_sandbox.then_some(SandboxChoice::Off).or(self.flags.sandbox);
        Ok(NewLane {
            worker: self.worker.describe(name)?,
            ticket,
            after: lane_names(self.after),
            flags: self.flags,
            issue: None,
        })
    }
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let name = self.new_name.or(self.issue.map(names::of_issue)).unwrap_or_default();
        let ticket = if self.issue.is_some() { String::new() } else { self.text.require()? };
        let new = NewLane { issue: self.issue, ..self.description.into_lane(name, ticket)? };
        super::printing::added(cx, &cx.client.ask(new)?)
    }
}

fn issue_number(text: &str) -> Result<u64, &'static str> {
    let number = text.trim().trim_start_matches('#').parse::<u32>().ok().filter(|number| *number > 0);
    number.map(u64::from).ok_or("give the issue's number, such as 42")
}

/// Trims the names and drops empty ones, so that `a, b` means two lanes and `''` means none.
pub fn lane_names(listed: Vec<String>) -> Vec<String> {
    listed.iter().map(|name| name.trim()).filter(|name| !name.is_empty()).map(String::from).collect()
}

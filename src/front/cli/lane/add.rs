use std::time::Duration;

use crate::api::wire::{AddedLane, FileSize, LaneRequest, NewLane, Request};
use crate::base::error::Result;
use crate::base::time::parse_duration;
use crate::front::cli::arguments::Text;
use crate::front::cli::new::Agent;
use crate::front::cli::{Invocation, output};

/// Add a lane with TEXT as its ticket, and return
///
/// A worker does the ticket in a clone of its own. Its change is checked in a clean checkout, reviewed, and sent back for
/// fixes, and lands once its merge has passed. A lane needs a check, a reviewer or --hold. `[lane]` in the configuration
/// gives defaults for the flags. The same name, ticket and gates again change nothing.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanemux lane add paging -f tickets/1.md --check 'cargo test' --reviewer codex
  lanemux lane add docs 'document paging' --check 'make docs' --after paging --hold
  for t in tickets/*.md; do lanemux lane add \"$(basename \"$t\" .md)\" -f \"$t\" --check 'make test'; done")]
pub struct Args {
    /// The name of the lane and of its worker
    #[arg(value_name = "NAME")]
    new_name: String,
    #[command(flatten)]
    text: Text,
    /// A shell command that has to pass on the change merged with the target, in a clean checkout
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// Kill a set-up, a hook or a check that takes longer than this [default: 30m]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    check_timeout: Option<Duration>,
    /// A harness that has to say SHIP; may be repeated
    #[arg(long = "reviewer", value_name = "HARNESS[:MODEL]")]
    reviewers: Vec<String>,
    /// Start only when these lanes have landed
    #[arg(long, value_name = "LANE[,LANE]", value_delimiter = ',')]
    after: Vec<String>,
    /// The branch to land on, which is made if it is new [default: the one that is checked out]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// How many fixes to ask for before the lane is stuck [default: 3]
    #[arg(long, value_name = "N")]
    rounds: Option<u32>,
    /// Paths that the change must not touch, besides the configured ones; may be repeated
    #[arg(long, value_name = "GLOB")]
    protect: Vec<String>,
    /// Keep it ready after its review, until `lanemux land`
    #[arg(long)]
    hold: bool,
    /// Land it as one commit, with no merge commit
    #[arg(long)]
    squash: bool,
    /// A shell command that prepares the worker's clone, and the checkout of each check
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    /// Ignored folders to keep from one check to the next, such as target; may be repeated
    #[arg(long, value_name = "GLOB")]
    cache: Vec<String>,
    /// Paths that are tests, besides the usual or the configured ones; may be repeated
    #[arg(long, value_name = "GLOB")]
    tests: Vec<String>,
    /// The check must also fail on the target with only the change's tests
    #[arg(long)]
    prove: bool,
    /// Start even if the target fails its set-up or its check, in order to repair that
    #[arg(long)]
    mend: bool,
    /// The largest new file that may land outside Git LFS [default: 10MB]
    #[arg(long, value_name = "SIZE")]
    max_file_size: Option<FileSize>,
    /// Do not run the repository's pre-commit and commit-msg hooks
    #[arg(long)]
    no_hooks: bool,
    /// Do not sign what lands, even if git is set to
    #[arg(long)]
    no_sign: bool,
    #[command(flatten)]
    worker: Agent,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let Self { check, check_timeout, reviewers, into, rounds, protect, hold, squash, setup, .. } = self;
        let (ticket, worker, after) =
            (self.text.require()?, self.worker.describe(self.new_name)?, lane_names(self.after));
        let new = NewLane {
            worker,
            ticket,
            setup,
            check,
            reviewers,
            after,
            into,
            rounds,
            protect,
            hold,
            squash,
            check_timeout,
            cache: self.cache,
            tests: self.tests,
            prove: self.prove,
            mend: self.mend,
            max_file_size: self.max_file_size.map(|size| size.0),
            hooks: self.no_hooks.then_some(false),
            sign: self.no_sign.then_some(false),
        };
        let added: AddedLane = cx.client.ask(Request::Lane(LaneRequest::Add(Box::new(new))))?;
        for warning in &added.warnings {
            output::note(warning);
        }
        cx.show(&added, |AddedLane { lane, created, .. }| match created {
            true => format!("{}; its target is {}", super::standing(lane), lane.into),
            false => format!("{} already exists, and is {}", lane.name, lane.stage),
        })?;
        Ok(0)
    }
}

/// People put spaces after commas, and an empty list stands for no lanes.
pub fn lane_names(listed: Vec<String>) -> Vec<String> {
    listed.iter().map(|name| name.trim()).filter(|name| !name.is_empty()).map(String::from).collect()
}

use super::add::lane_names;
use super::printing::standing;
use crate::api::wire::{GateChange, LaneSet};
use crate::base::error::{Error, Result};
use crate::front::cli::arguments::Text;
use crate::front::cli::{Invocation, candidates, output};

/// Change the priority, the order or the gates of a lane that has not landed, or make TEXT its ticket
///
/// A change that has passed the old gates has to pass the new ones. A worker that has started is given the new ticket when
/// its turn is over. A stuck lane stays stuck.
#[derive(clap::Args)]
#[command(mut_arg("reviewers", |flag| flag.add(candidates::harnesses())))]
#[command(after_help = "\
Examples:
  lanemux lane set paging --priority 5
  lanemux lane set paging -f tickets/paging.md
  lanemux lane set docs --after '' --hold")]
pub struct Args {
    /// The lane
    #[arg(value_name = "NAME", add = candidates::lanes())]
    lane: String,
    #[command(flatten)]
    text: Text,
    /// A lane with a higher one starts first
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    /// The lanes that must land before it, in place of the earlier ones; '' for none
    #[arg(long, value_name = "LANE[,LANE]", value_delimiter = ',', add = candidates::lanes())]
    after: Option<Vec<String>>,
    /// Keep it ready after its review, until `lanemux land`
    #[arg(long)]
    hold: bool,
    /// Let it land without that
    #[arg(long, conflicts_with = "hold")]
    no_hold: bool,
    #[command(flatten)]
    gates: GateChange,
    /// The check need not fail there
    #[arg(long, conflicts_with = "prove")]
    no_prove: bool,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let (ticket, hold) = (self.text.read()?, (self.hold || self.no_hold).then_some(self.hold));
        let Self { lane: name, priority, after, gates, no_prove, .. } = self;
        let gates = GateChange {
            reviewers: gates.reviewers.map(lane_names),
            prove: no_prove.then_some(false).or(gates.prove),
            ..gates
        };
        if ticket.is_none() && priority.is_none() && after.is_none() && hold.is_none() && gates == GateChange::default()
        {
            return Err(Error::usage("there is nothing to change").hint("lanemux lane set --help"));
        }
        let set = LaneSet { name, ticket, priority, after: after.map(lane_names), hold, gates, cwd: ".".into() };
        let changed = cx.client.ask(set)?;
        changed.warnings.iter().for_each(|warning| output::note(warning));
        cx.show(&changed.lane, standing)
    }
}

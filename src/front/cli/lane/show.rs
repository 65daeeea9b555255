use crate::api::display::lanes::history;
use crate::api::request;
use crate::base::error::Result;
use crate::front::cli::{Invocation, candidates, output};

/// Print a lane's history: each round, check output, finding and commit
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux lane show paging\n  lanemux lane show paging --diff")]
pub struct Args {
    /// The lane
    #[arg(value_name = "NAME", add = candidates::lanes())]
    lane: String,
    /// Print its change instead, uncommitted work included
    #[arg(long)]
    diff: bool,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        if self.diff {
            return output::patch(cx.json, &cx.client.lane_patch(&self.lane)?);
        }
        cx.show(&cx.client.ask(request::LaneShow { name: self.lane })?, history)
    }
}

use super::{Invocation, output};
use crate::api::wire::{Event, Request, Seq};
use crate::base::error::Result;

/// Print every change of state as a line of JSON, as it happens
///
/// It runs until it is interrupted or the hub is stopped. Through a restart of the hub it misses nothing and repeats
/// nothing, and so does a later run that is given the last `seq` seen.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanemux events
  lanemux events --since 58
  lanemux events | jq --unbuffered 'select(.event == \"result\") | .result'")]
pub struct Args {
    /// Start after the event with this `seq`; 0 is the beginning [default: now]
    #[arg(long, value_name = "SEQ")]
    since: Option<Seq>,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let mut call = cx.client.open(Request::Events { since: self.since })?;
        loop {
            let mut reached: Seq = call.next()?;
            loop {
                // If the hub is lost, the call sends this request to the next one, which carries on from here.
                *call.request() = Request::Events { since: Some(reached) };
                let Some(page) = call.next_unless_lost::<Vec<Event>>()? else { break };
                let mut lines = String::new();
                for event in &page {
                    lines += &output::to_json(event)?;
                    lines.push('\n');
                    reached = event.seq;
                }
                output::verbatim(&lines)?;
            }
        }
    }
}

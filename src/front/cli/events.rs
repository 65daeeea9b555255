use super::{Invocation, output};
use crate::api::request;
use crate::api::wire::{Page, Seq};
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
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let mut answers = cx.client.open(request::Events { since: self.since })?;
        loop {
            // If the hub is lost, the request goes to the next one, which carries on from `since`.
            match answers.next()? {
                Page::Reached(position) => answers.request.since = Some(position),
                Page::Items(events) => {
                    answers.request.since = events.last().map(|event| event.seq).or(answers.request.since);
                    output::json_lines(&events)?;
                }
            }
        }
    }
}

use crossterm::style::Stylize;

use super::{Invocation, candidates, output};
use crate::api::display::transcript::Transcript;
use crate::api::display::{self, Ink};
use crate::api::wire::{LogQuery, Seq};
use crate::base::error::Result;

/// Print a session's transcript
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanemux log api --follow
  lanemux log api --turn 3
  lanemux log api --json | jq 'select(.kind == \"shell\")'")]
pub struct Args {
    /// The session
    #[arg(add = candidates::sessions())]
    name: String,
    /// Go on printing as it grows
    #[arg(short, long)]
    follow: bool,
    /// Only this turn
    #[arg(long, value_name = "N")]
    turn: Option<u64>,
    /// Only records with a later `seq`
    #[arg(long, value_name = "SEQ")]
    since: Option<Seq>,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let Self { name, follow, turn, since } = self;
        let mut transcript = Transcript::default();
        let has_colour = display::has_colour();
        let inked = |(text, ink): (String, Ink)| match ink {
            Ink::Bold if has_colour => text.bold().to_string(),
            Ink::Faint if has_colour => text.dim().to_string(),
            Ink::Colour(colour) if has_colour => text.with(colour).to_string(),
            _ => text,
        };
        cx.client.log(LogQuery { name, since, turn, last_turns: None, follow }, |records| {
            let mut text = String::new();
            for record in &records {
                if cx.json {
                    text += &(output::to_json(record)? + "\n");
                } else {
                    text.extend(transcript.add(record).into_iter().map(inked));
                }
            }
            output::verbatim(&text)
        })?;
        if transcript.is_mid_line() {
            output::verbatim("\n")?;
        }
        Ok(0)
    }
}

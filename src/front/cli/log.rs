use super::{Invocation, candidates, output};
use crate::api::display::transcript::Transcript;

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
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let Self { name, follow, turn, since } = self;
        let mut transcript = Transcript::default();
        cx.client.log(LogQuery { name, since, turn, last_turns: None, follow }, |records| {
            if cx.json {
                return output::json_lines(&records);
            }
            let runs = records.iter().flat_map(|record| transcript.add(record));
            output::verbatim(&runs.map(|(text, ink)| ink.paint(text)).collect::<String>())
        })?;
        if transcript.is_mid_line() {
            output::verbatim("\n")?;
        }
        Ok(())
    }
}

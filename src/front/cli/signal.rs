use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::Invocation;
use crate::api::wire::{Status, Verdict};
use crate::base::error::Result;
use crate::core::reply::{Nonce, Stated};

/// For an agent: state the outcome of this turn
///
/// It works while the hub is down. The last signal of a turn wins.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanemux signal done --nonce 3fa9c2e1 --summary \"paging added\"
  lanemux signal done --nonce 3fa9c2e1 --verdict BLOCK")]
pub struct Args {
    /// The outcome
    #[arg(value_parser = PossibleValuesParser::new(["done", "review", "question", "failed"]).try_map(|word| word.parse::<Status>()))]
    status: Status,
    /// The 8 hex digits after "turn nonce" in the prompt's footer
    #[arg(long)]
    nonce: Nonce,
    /// One line on what was done, or the question
    #[arg(long, allow_hyphen_values = true)]
    summary: Option<String>,
    /// A review's verdict
    #[arg(long, ignore_case = true)]
    verdict: Option<Verdict>,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let stated = Stated { status: self.status, summary: self.summary, verdict: self.verdict };
        cx.client.signal(self.nonce, &stated)?;
        cx.show(&stated, |stated| format!("signalled {}", stated.status))
    }
}

use super::{Invocation, output};
use crate::base::error::Result;
use crate::base::text::{clip, command_line};
use crate::client::Harness;

/// List the agents that can be run
///
/// For each harness H there is also H-review-box, which `new --review` runs.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux harnesses")]
pub struct Args {}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let (harnesses, warning) = cx.client.harnesses()?;
        if let Some(warning) = &warning {
            output::note(warning);
        }
        let width = harnesses.iter().map(|harness| harness.name.len()).max().unwrap_or(0).min(80);
        cx.show(&harnesses, |harnesses| harnesses.iter().map(|harness| line(harness, width)).collect())
    }
}

/// Formats one harness. `width` is the width of the column of names.
fn line(harness: &Harness, width: usize) -> String {
    let state = if harness.installed {
        "installed"
    } else if harness.npx {
        "via npx"
    } else {
        "missing"
    };
    let command = command_line(&harness.argv);
    let default = if harness.default { "  (default)" } else { "" };
    format!("{:width$}  {}  {state:9}  {}{default}\n", harness.name, harness.transport, clip(&command, 60))
}

use crate::api::request;
use crate::base::error::Result;
use crate::front::cli::arguments::{Text, variables};
use crate::front::cli::{Invocation, candidates};

/// Undo a landed lane with a new one, revert-NAME; TEXT says why, in its commit
///
/// The revert has to pass that lane's check. An agent is started only if it has a conflict or fails, and that lane's
/// reviewers then judge it.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  lanemux lane revert paging 'it breaks the mobile client' && lanemux lane wait revert-paging"
)]
pub struct Args {
    /// The lane that has landed
    #[arg(value_name = "NAME", add = candidates::lanes())]
    lane: String,
    #[command(flatten)]
    text: Text,
    /// A variable for it, which is never stored or shown; may be repeated
    #[arg(long = "env", value_name = "K=V")]
    variables: Vec<String>,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let revert =
            request::LaneRevert { name: self.lane, reason: self.text.read()?, variables: variables(&self.variables)? };
        super::printing::added(cx, &cx.client.ask(revert)?)
    }
}

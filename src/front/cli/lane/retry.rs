use super::add::lane_names;
use super::filter::{self, Filter};
use crate::api::wire::{Cap, LaneRetry, LaneStage, LaneView, RetryFlags, SpendingChange};
use crate::base::error::{Code, Result};
use crate::front::cli::arguments::{Text, variables};
use crate::front::cli::{Invocation, candidates, output};

/// Restart a stuck or cancelled lane, with fresh rounds and TEXT as advice for its worker
///
/// The lane takes this command's environment. Only the person may change its settings.
#[derive(clap::Args)]
#[command(mut_arg("reviewers", |flag| flag.add(candidates::harnesses())))]
#[command(after_help = "\
Examples:
  lanemux lane retry paging 'keep the old parameter, and deprecate it'
  lanemux lane retry paging --check 'cargo test --workspace'
  lanemux lane retry --reason env.lost
  lanemux lane retry --all")]
pub struct Args {
    /// The lane [default: the stuck ones that the filters match]
    #[arg(value_name = "NAME", required_unless_present_any = [&["all"], &filter::FLAGS[..]].concat(), add = candidates::lanes())]
    lane: Option<String>,
    #[command(flatten)]
    text: Text,
    /// Every lane that is stuck
    #[arg(long, conflicts_with_all = ["lane", "after", "reviewers", "mend"])]
    all: bool,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    flags: RetryFlags,
    /// Confine nothing from now on, but a worker that has started
    #[arg(long)]
    no_sandbox: bool,
    /// The lanes that must land before it, in place of the earlier ones; '' for none
    #[arg(long, value_name = "LANE[,LANE]", value_delimiter = ',', add = candidates::lanes())]
    after: Option<Vec<String>>,
    /// A variable for it, which is never stored or shown; may be repeated
    #[arg(long = "env", value_name = "K=V", conflicts_with = "all")]
    variables: Vec<String>,
    /// Its new budget, in the agent's currency, or none
    #[arg(long, value_name = "AMOUNT")]
    budget: Option<Cap<f64>>,
    /// Its new budget in tokens, or none
    #[arg(long, value_name = "COUNT")]
    budget_tokens: Option<Cap<u64>>,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let retry = LaneRetry {
            name: self.lane.clone(),
            leaves_sandbox: self.no_sandbox,
            advice: self.text.read()?,
            flags: self.flags,
            variables: variables(&self.variables)?,
            after: self.after.map(lane_names),
            spending: SpendingChange { on_limit: None, cost: self.budget, tokens: self.budget_tokens },
        };
        if self.filter.is_empty() {
            return super::printing::report(cx, cx.client.ask(retry)?).map(|()| 0);
        }
        let waits_for_remote = |lane: &LaneView| {
            lane.reason.as_ref().is_some_and(|reason| {
                matches!(reason.code, Code::RemoteUnreachable | Code::ForgeDenied | Code::ForgeRefused | Code::CiFailed)
            })
        };
        let is_due =
            |lane: &LaneView| lane.stage == LaneStage::Stuck || waits_for_remote(lane) || self.filter.names_a_stage();
        let names = self.filter.select(cx, Vec::from_iter(self.lane), is_due)?;
        if names.is_empty() {
            return filter::say_that_none_matches(cx).map(|()| 0);
        }
        // A lane that cannot be retried does not keep the others from it.
        let (mut retried, mut exit_code) = (Vec::new(), 0);
        for name in names {
            match cx.client.ask(LaneRetry { name: Some(name), ..retry.clone() }) {
                Ok(lanes) => retried.extend(lanes),
                Err(error) => exit_code = output::failure(&error, cx.json),
            }
        }
        cx.show(&retried, |lanes| lanes.iter().map(|lane| super::printing::standing(lane) + "\n").collect())?;
        Ok(exit_code)
    }
}

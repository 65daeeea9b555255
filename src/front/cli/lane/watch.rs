use std::path::Path;

use super::add::Description;
use crate::api::display::with_hint;
use crate::api::request;
use crate::api::wire::OrderView;
use crate::base::error::{Error, Result};
use crate::base::text::one_line;
use crate::front::cli::{Invocation, candidates, output};

/// Make a lane of each open issue that has a label, now and from now on
///
/// Only a label counts that was given by somebody who may write to the repository. The flags are those of `lane add`, and
/// hold for every lane. An order needs the sandbox, or --no-sandbox. With no flags, this lists the orders.
#[derive(clap::Args)]
#[command(mut_arg("reviewers", |flag| flag.add(candidates::harnesses())))]
#[command(after_help = "\
Examples:
  lanemux lane watch --label agent --deliver pr --reviewer codex
  lanemux lane watch
  lanemux lane watch --stop agent")]
pub struct Args {
    /// The label; the same label again replaces its order
    #[arg(long, value_name = "LABEL")]
    label: Option<String>,
    /// End the order for this label; its lanes go on [default: the only one]
    #[arg(long, value_name = "LABEL")]
    stop: Option<Option<String>>,
    #[command(flatten)]
    description: Description,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let common = self.description.into_lane(String::new(), String::new())?;
        match (self.stop, self.label) {
            (Some(named), label) => {
                let cwd = cx.client.locate(Path::new(".")).canonicalize().unwrap_or_default();
                let order = cx.client.ask(request::LaneUnwatch { label: named.or(label), cwd })?;
                cx.show(&order, |order| {
                    format!("ended the order for `{}` of {}", one_line(&order.label), order.repository)
                })
            }
            (None, Some(label)) => {
                let order = cx.client.ask(request::LaneWatch { common, label: label.trim().into() })?;
                order.warnings.iter().for_each(|warning| output::note(warning));
                cx.show(&order, describe)
            }
            (None, None) if common.flags != Default::default() => {
                Err(Error::usage("an order needs a label").hint("add --label LABEL"))
            }
            (None, None) => {
                let orders = cx.client.ask(request::LaneOrders {})?;
                let none = "No orders. Give one with `lanemux lane watch --label LABEL`.";
                cx.show_list(&orders, none, || orders.iter().map(describe).collect())
            }
        }
    }
}

fn describe(OrderView { label, repository, target, taken, skipped, reason, .. }: &OrderView) -> String {
    let mut text = format!("`{}` of {repository}, into {target}\n", one_line(label));
    let taken = Vec::from_iter(taken.iter().map(|number| format!("#{number}"))).join(", ");
    text += &format!("  taken: {}\n", if taken.is_empty() { "no open issue" } else { &taken });
    text.extend(skipped.iter().map(|issue| format!("  not #{}: {}\n", issue.number, one_line(&issue.why))));
    text.extend(reason.iter().map(|reason| format!("  it waits: {}\n", one_line(&with_hint(reason)))));
    text
}

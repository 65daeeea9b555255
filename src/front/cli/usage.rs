use std::collections::BTreeMap;
use std::time::Duration;

use super::Invocation;
use super::arguments::tag_filter;
use crate::api::display::columns::cost_text;
use crate::api::display::table;
use crate::api::wire::{Group, Grouping, TagFilter, UsageQuery, UsageRow};
use crate::base::error::Result;
use crate::base::time::{Time, parse_duration};

/// Add up the tokens and the cost that agents have reported
///
/// Removed sessions count too, with the tags that they last had. Days are in UTC.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanemux usage --since 12h --by lane
  lanemux usage --by day --tag batch=7")]
pub struct Args {
    /// Only the usage of the last DURATION; beyond eight days, whole days count
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    since: Option<Duration>,
    /// Only sessions with this tag; may be repeated
    #[arg(long = "tag", value_name = "K[=V]", value_parser = tag_filter)]
    tags: Vec<TagFilter>,
    /// What each row stands for
    #[arg(long, value_name = "WHAT", default_value = "session")]
    by: Grouping,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let query = UsageQuery { since: self.since.map(|span| Time::now() - span), tags: self.tags, by: self.by };
        let rows = cx.client.ask(query)?;
        cx.show_list(&rows, "No agent has reported any such usage.", || describe(self.by, &rows))
    }
}

fn describe(by: Grouping, rows: &[UsageRow]) -> String {
    let mut cells = vec![[by.word().to_uppercase(), "TOKENS".into(), "COST".into()]];
    let mut all_tokens = None;
    let mut all_costs = BTreeMap::new();
    for UsageRow { group, usage } in rows {
        let (Group::Session(name) | Group::Harness(name) | Group::Day(name) | Group::Lane(name)) = group;
        let currency = usage.currency.as_deref().unwrap_or_default();
        let cost = usage.cost.map(|cost| cost_text(cost, currency));
        cells.push([name.clone(), tokens_text(usage.tokens), cost.unwrap_or_default()]);
        if let Some(tokens) = usage.tokens {
            all_tokens = Some(tokens.saturating_add(all_tokens.unwrap_or(0)));
        }
        if let Some(cost) = usage.cost {
            *all_costs.entry(currency).or_default() += cost;
        }
    }
    let all_costs: Vec<_> = all_costs.into_iter().map(|(currency, cost)| cost_text(cost, currency)).collect();
    cells.push(["total".into(), tokens_text(all_tokens), all_costs.join(" + ")]);
    table(&cells)
}

fn tokens_text(tokens: Option<u64>) -> String {
    tokens.map(|tokens| tokens.to_string()).unwrap_or_default()
}

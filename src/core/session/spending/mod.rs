//! What a session has used, and the budgets that bound it.

pub mod budget;
pub mod usage;

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::api::wire::{Budget, Usage};
use crate::base::error::Error;

/// Costs are sums of fractions, so 0.1 and 0.2 must not pass a budget of 0.3.
const COST_TOLERANCE: f64 = 1e-9;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spending {
    pub usage: Option<Usage>,
    /// What the session's descendants have used, removed ones too. A worker's includes its reviewers'.
    #[serde(skip_serializing_if = "is_default")]
    pub descendants_usage: Option<Usage>,
    #[serde(skip_serializing_if = "is_default")]
    pub budget: Budget,
    /// A budget has stopped the session: its own, or an ancestor's.
    #[serde(skip_serializing_if = "is_default")]
    pub over_budget: Option<Error>,
    /// The person has been told that the session's own budget is exceeded.
    #[serde(skip_serializing_if = "is_default")]
    pub has_told_of_budget: bool,
    /// The person has been told that the agent reports no cost.
    #[serde(skip_serializing_if = "is_default")]
    pub is_warned_of_cost: bool,
}

impl Spending {
    /// All that counts towards the budget.
    pub fn total(&self) -> Usage {
        let mut total = Usage::default();
        for usage in [&self.usage, &self.descendants_usage].into_iter().flatten() {
            total.add(usage);
        }
        total
    }

    /// Says what has been spent past the budget, and names the flag that raises that budget. `running_tokens` are those
    /// of a turn that has not ended, and so are not counted yet.
    fn excess(&self, running_tokens: u64) -> Option<(String, &'static str)> {
        if self.budget == Budget::default() {
            return None;
        }
        let mut spent = self.total();
        spent.add(&Usage { tokens: Some(running_tokens), ..Usage::default() });
        let (tokens, cost) = (spent.tokens.unwrap_or(0), spent.cost.unwrap_or(0.0));
        match (self.budget.cost, self.budget.tokens) {
            (Some(most), _) if cost > most + COST_TOLERANCE => {
                let currency = spent.currency.unwrap_or_default();
                Some((format!("{cost:.2} {currency}, which is past its budget of {most}"), "--budget AMOUNT"))
            }
            (_, Some(most)) if tokens > most => {
                Some((format!("{tokens} tokens, which is past its budget of {most}"), "--budget-tokens COUNT"))
            }
            _ => None,
        }
    }
}

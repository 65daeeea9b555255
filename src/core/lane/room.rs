//! What bounds all lanes together: the configuration, the person's pause, and the spending of a day.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::api::display::columns::{cost_text, tokens_text};
use crate::api::wire::{Budget, Usage};
use crate::base::error::{Code, Error};
use crate::base::time::Time;

/// What the configuration allows all lanes together.
#[derive(Clone, Copy, Default)]
pub struct Room {
    /// How many lanes may have an agent at work, and how many checks may run.
    pub lanes: usize,
    pub checks: usize,
    pub daily_budget: Budget,
}

pub(super) const DAY: Duration = Duration::from_secs(24 * 3600);

/// The person's pause. This shape is stored.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Pause {
    From(Time),
    Begun,
}

/// The lanes have reached this budget within the last 24 hours.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Overspending {
    pub budget: Budget,
    /// The amount and its key in the configuration.
    reached: String,
    /// When enough of the spending is more than a day old.
    pub until: Time,
}

impl Overspending {
    /// `moments` has the latest first. Costs in different currencies are not added up.
    pub fn of(budget: Budget, moments: &[(Time, Usage)]) -> Option<Self> {
        let (mut tokens, mut costs) = (0_u64, BTreeMap::new());
        moments.iter().find_map(|(at, usage)| {
            let currency = usage.currency.as_deref().unwrap_or_default();
            let cost = costs.entry(currency).or_insert(0.0);
            *cost += usage.cost.unwrap_or_default();
            tokens = tokens.saturating_add(usage.tokens.unwrap_or_default());
            let of_cost = budget
                .cost
                .filter(|most| *cost >= *most)
                .map(|most| format!("{} (daily_budget)", cost_text(most, currency)));
            let of_tokens = budget
                .tokens
                .filter(|most| tokens >= *most)
                .map(|most| format!("{} (daily_budget_tokens)", tokens_text(most)));
            Some(Self { budget, reached: of_cost.or(of_tokens)?, until: *at + DAY })
        })
    }

    pub fn reason(&self) -> Error {
        let why =
            format!("the lanes have reached their budget of {} in 24 hours, and go on at {}", self.reached, self.until);
        Error::new(Code::BudgetDaily, why).hint("raise it in config.toml, then: lanemux lane resume")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_lasts_until_less_than_the_budget_is_within_a_day() {
        let cost = |at, cost, currency: &str| {
            (Time(at), Usage { tokens: None, cost: Some(cost), currency: Some(currency.into()) })
        };
        let moments = [cost(40, 2.0, "USD"), cost(30, 4.0, "EUR"), cost(20, 3.0, "USD"), cost(10, 1.0, "USD")];
        let until =
            |most| Overspending::of(Budget { cost: Some(most), tokens: Some(1) }, &moments).map(|over| over.until);
        assert_eq!(
            [2.0, 5.0, 6.0, 7.0].map(until),
            [Some(Time(40) + DAY), Some(Time(20) + DAY), Some(Time(10) + DAY), None]
        );
    }
}

//! While the lanes are paused no lane and no round starts, and checks, reviews and landings go on. The person pauses
//! them, and so does a daily budget.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Board, Lanes};
use crate::api::display::columns::{cost_text, tokens_text};
use crate::api::wire::{Budget, LanesPause, Usage};
use crate::base::error::{Code, Error, Result};
use crate::base::time::Time;
use crate::core::session::{Caller, Effect};

const DAY: Duration = Duration::from_secs(24 * 3600);

/// The person's pause. This shape is stored.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Pause {
    From(Time),
    Begun,
}

/// The lanes have reached this budget within the last 24 hours.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Overspending {
    budget: Budget,
    /// The amount and its key in the configuration.
    reached: String,
    /// When enough of the spending is more than a day old.
    until: Time,
}

impl Overspending {
    /// `moments` has the latest first. Costs in different currencies are not added up.
    fn of(budget: Budget, moments: &[(Time, Usage)]) -> Option<Self> {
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

    fn reason(&self) -> Error {
        let why = format!("the lanes have used {} in 24 hours, and go on at {}", self.reached, self.until);
        Error::new(Code::BudgetDaily, why).hint("raise it in config.toml, then: lanemux lane resume")
    }
}

impl Lanes {
    pub fn pause_view(&self) -> LanesPause {
        let pauses_at = if let Some(Pause::From(at)) = self.pause { Some(at) } else { None };
        let of_person = self
            .is_paused_by_person()
            .then(|| Error::new(Code::LanePaused, "the lanes are paused").hint("lanemux lane resume"));
        LanesPause { reason: of_person.or(self.overspending.as_ref().map(Overspending::reason)), pauses_at }
    }

    pub(super) fn is_paused_by_person(&self) -> bool {
        self.pause == Some(Pause::Begun)
    }

    /// With no lane, nothing depends on the time.
    pub(super) fn next_change_of_pause(&self) -> Option<Time> {
        let begins = self.pause_view().pauses_at;
        begins.into_iter().chain(self.overspending.as_ref().map(|over| over.until)).min().filter(|_| !self.is_empty())
    }
}

impl Board<'_, '_> {
    /// With no time, the pause begins at once.
    pub fn pause_all(&mut self, caller: Caller, at: Option<Time>) -> Result<()> {
        self.step.core().require_person(caller, "pause the lanes")?;
        self.set_pause(Some(at.map_or(Pause::Begun, Pause::From)))
    }

    pub fn resume_all(&mut self, caller: Caller) -> Result<()> {
        self.step.core().require_person(caller, "resume the lanes")?;
        self.set_pause(None)
    }

    fn set_pause(&mut self, pause: Option<Pause>) -> Result<()> {
        (self.lanes.pause, self.has_news) = (pause, true);
        self.records.save_pause(pause)
    }

    /// Follows the time, and a change of the budget.
    pub(super) fn update_pause(&mut self) -> Result<()> {
        let over = self.lanes.overspending.as_ref();
        if over.is_some_and(|over| over.budget != self.lanes.room.daily_budget || self.is_due(over.until, DAY)) {
            (self.lanes.overspending, self.has_news) = (None, true);
        }
        match self.lanes.pause {
            Some(Pause::From(at)) if at <= self.step.now() => self.set_pause(Some(Pause::Begun)),
            _ => Ok(()),
        }
    }

    /// Call it only when a lane or a round is about to start, since it may read a day's spending.
    pub(super) fn is_paused(&mut self) -> Result<bool> {
        if self.lanes.is_paused_by_person() || self.lanes.overspending.is_some() {
            return Ok(true);
        }
        let budget = self.lanes.room.daily_budget;
        if budget == Budget::default() {
            return Ok(false);
        }
        let Some(over) = Overspending::of(budget, &self.records.spending_since(self.step.now() - DAY)?) else {
            return Ok(false);
        };
        let env = self.lanes.open.keys().find_map(|id| self.env(*id));
        self.step.effects.push(Effect::Notify {
            name: String::new(),
            env,
            event: "budget",
            text: over.reason().message,
        });
        (self.lanes.overspending, self.has_news) = (Some(over), true);
        Ok(true)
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

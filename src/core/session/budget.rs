//! Budgets. A session's covers its own spending and that of all its descendants, removed ones included.

use super::message::Place;
use super::run::{Cancel, Turn};
use super::state::Agent;
use super::{Core, Session, Step};
use crate::api::wire::{Budget, SessionId, SpendingChange, Usage};
use crate::base::error::{Code, Error, Result};

/// Costs are sums of fractions, so 0.1 and 0.2 must not pass a budget of 0.3.
const COST_TOLERANCE: f64 = 1e-9;

impl Session {
    /// `running_tokens` are those of a turn that has not ended, and so are not counted yet.
    fn budget_error(&self, running_tokens: u64) -> Option<Error> {
        if self.budget == Budget::default() {
            return None;
        }
        let mut spent = self.total_usage();
        spent.add(&Usage { tokens: Some(running_tokens), ..Usage::default() });
        let (tokens, cost) = (spent.tokens.unwrap_or(0), spent.cost.unwrap_or(0.0));
        let (what, flag) = match (self.budget.cost, self.budget.tokens) {
            (Some(most), _) if cost > most + COST_TOLERANCE => {
                let currency = spent.currency.unwrap_or_default();
                (format!("{cost:.2} {currency}, which is past its budget of {most}"), "--budget AMOUNT")
            }
            (_, Some(most)) if tokens > most => {
                (format!("{tokens} tokens, which is past its budget of {most}"), "--budget-tokens COUNT")
            }
            _ => return None,
        };
        let name = self.name();
        let error = Error::new(Code::BudgetExceeded, format!("`{name}` has spent {what}"));
        Some(match self.visitor {
            Some(_) => error.hint(format!("raise it with {flag}, on the machine that runs that agent")),
            None => error.hint(format!("raise it: lanemux set {name} {flag}")),
        })
    }
}

impl Core {
    /// Says which budget the session is past: its own, or an ancestor's.
    pub fn exceeded_budget(&self, id: SessionId) -> Option<Error> {
        let session = self.sessions.get(&id).filter(|session| session.agent != Agent::External)?;
        let running_tokens = session.turn().map_or(0, |turn| turn.tokens_so_far);
        self.budget_holders(id).find_map(|holder| holder.budget_error(running_tokens))
    }
}

impl Step<'_> {
    pub fn change_spending(&mut self, id: SessionId, change: SpendingChange) -> Result<()> {
        let session = self.edit(id);
        if change.on_limit.is_some() {
            session.on_limit = change.on_limit;
        }
        if let Some(cost) = change.cost {
            session.budget.cost = cost.amount();
        }
        if let Some(tokens) = change.tokens {
            session.budget.tokens = tokens.amount();
        }
        if change.cost.is_none() && change.tokens.is_none() {
            return Ok(());
        }
        for member in self.core.covered_by_budget_of(id) {
            self.edit(member).has_told_of_budget = false;
            if self.get(member).over_budget.is_some() && self.core.exceeded_budget(member).is_none() {
                self.edit(member).over_budget = None;
                self.release_held(member, |held| held.is_held_by_budget)?;
            }
        }
        Ok(())
    }

    /// Past a budget, the running turn is cancelled and the queue is held. Says whether it has held anything.
    pub(super) fn enforce_budget(&mut self, id: SessionId) -> Result<bool> {
        let Some(error) = self.core.exceeded_budget(id) else { return Ok(false) };
        let is_own = self.get(id).budget_error(0).is_some();
        let is_news = self.edit(id).over_budget.replace(error.clone()).is_none();
        if is_news {
            self.note(id, &error.message)?;
        }
        if is_own && !self.get(id).has_told_of_budget {
            self.notify(id, "budget", &error.message);
            for member in self.core.covered_by_budget_of(id) {
                self.touch(member);
            }
        }
        self.edit(id).has_told_of_budget = is_own;

        self.cancel_turn(id, Cancel::OverBudget)?;
        let has_queued = self.get(id).counts.queued > 0;
        self.for_each_in(id, Place::Queued, |step, message| {
            message.is_held_by_budget = true;
            step.hold_message(message)
        })?;
        let session = self.edit(id);
        if is_own || session.counts.held + session.counts.waking > 0 {
            session.waiting = Some(error.message);
        }
        Ok(has_queued)
    }

    /// The first turn that ends well under a currency budget shows whether the agent reports a cost at all.
    pub(super) fn warn_of_missing_cost(&mut self, id: SessionId, turn: &Turn) -> Result<Option<String>> {
        let session = self.get(id);
        let has_budget = self.core.budget_holders(id).any(|holder| holder.budget.cost.is_some());
        if !has_budget || session.context.cost.is_some() || session.is_warned_of_cost || turn.is_command {
            return Ok(None);
        }
        let text = format!(
            "warning: `{}` reports no cost, so --budget cannot stop it; --budget-tokens can, if it reports tokens",
            session.spec.harness
        );
        self.edit(id).is_warned_of_cost = true;
        self.log(id, Some(turn.number), crate::api::wire::Entry::Note { text: text.clone() })?;
        Ok(Some(text))
    }
}

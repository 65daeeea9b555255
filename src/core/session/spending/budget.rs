//! Budgets. A session's covers its own spending and that of all its descendants, removed ones included.

use crate::api::wire::{Budget, SessionId, SpendingChange, Usage};
use crate::base::error::{Code, Error, Result};
use crate::core::session::lifecycle::Role;
use crate::core::session::mail::kinds::Place;
use crate::core::session::mail::{holding, queue};
use crate::core::session::process::Agent;
use crate::core::session::turns::cancelling;
use crate::core::session::turns::turn::{Cancel, Turn};
use crate::core::session::{Core, Session, Step};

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

    /// What it and its descendants have used, and for a worker its reviewers too.
    pub fn total_usage(&self) -> Usage {
        let mut total = Usage::default();
        for usage in [&self.usage, &self.descendants_usage].into_iter().flatten() {
            total.add(usage);
        }
        total
    }
}

impl Core {
    /// The session, and every other whose budget covers it.
    pub fn budget_holders(&self, id: SessionId) -> impl Iterator<Item = &Session> {
        std::iter::successors(self.session(id).ok(), |session| match session.membership.map(|own| own.role) {
            Some(Role::Reviewer { worker }) => self.session(worker).ok(),
            _ => self.session(session.parent?).ok(),
        })
    }

    /// The sessions that this one's budget covers.
    pub fn covered_by_budget_of(&self, id: SessionId) -> Vec<SessionId> {
        let is_covered = |other: &SessionId| self.budget_holders(*other).any(|holder| holder.id == id);
        self.sessions.keys().copied().filter(is_covered).collect()
    }

    /// Says which budget the session is past: its own, or an ancestor's.
    pub fn exceeded_budget(&self, id: SessionId) -> Option<Error> {
        let session = self.sessions.get(&id).filter(|session| session.agent != Agent::External)?;
        let running_tokens = session.turn().map_or(0, |turn| turn.tokens_so_far);
        self.budget_holders(id).find_map(|holder| holder.budget_error(running_tokens))
    }
}

pub fn change_spending(step: &mut Step, id: SessionId, change: SpendingChange) -> Result<()> {
    let session = step.edit(id);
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
    for member in step.core.covered_by_budget_of(id) {
        step.edit(member).has_told_of_budget = false;
        if step.get(member).over_budget.is_some() && step.core.exceeded_budget(member).is_none() {
            step.edit(member).over_budget = None;
            holding::release_held(step, member, |held| held.is_held_by_budget)?;
        }
    }
    Ok(())
}

/// Past a budget, the running turn is cancelled and the queue is held. Says whether it has held anything.
pub fn enforce(step: &mut Step, id: SessionId) -> Result<bool> {
    let Some(error) = step.core.exceeded_budget(id) else { return Ok(false) };
    let is_own = step.get(id).budget_error(0).is_some();
    let is_news = step.edit(id).over_budget.replace(error.clone()).is_none();
    if is_news {
        step.note(id, &error.message)?;
    }
    if is_own && !step.get(id).has_told_of_budget {
        step.notify(id, "budget", &error.message);
        for member in step.core.covered_by_budget_of(id) {
            step.touch(member);
        }
    }
    step.edit(id).has_told_of_budget = is_own;

    cancelling::cancel_turn(step, id, Cancel::OverBudget)?;
    let has_queued = step.get(id).counts.queued > 0;
    queue::for_each_in(step, id, Place::Queued, |step, message| {
        message.is_held_by_budget = true;
        holding::hold_message(step, message)
    })?;
    let session = step.edit(id);
    if is_own || session.counts.held + session.counts.waking > 0 {
        session.waiting = Some(error.message);
    }
    Ok(has_queued)
}

/// The first turn that ends well under a currency budget shows whether the agent reports a cost at all.
pub fn warn_of_missing_cost(step: &mut Step, id: SessionId, turn: &Turn) -> Result<Option<String>> {
    let session = step.get(id);
    let has_budget = step.core.budget_holders(id).any(|holder| holder.budget.cost.is_some());
    if !has_budget || session.context.cost.is_some() || session.is_warned_of_cost || turn.is_command {
        return Ok(None);
    }
    let text = format!(
        "warning: `{}` reports no cost, so --budget cannot stop it; --budget-tokens can, if it reports tokens",
        session.spec.harness
    );
    step.edit(id).is_warned_of_cost = true;
    step.log(id, Some(turn.number), crate::api::wire::Entry::Note { text: text.clone() })?;
    Ok(Some(text))
}

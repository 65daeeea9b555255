//! Budgets. A session's covers its own spending and that of all its descendants, removed ones included.

use crate::api::wire::Cap;
use crate::api::wire::{Entry, SessionId, SpendingChange};
use crate::base::error::{Code, Error, Result};
use crate::core::session::lifecycle::Role;
use crate::core::session::mail::{Place, holding, queue};
use crate::core::session::process::Agent;
use crate::core::session::turns::{Cancel, Turn, cancelling};
use crate::core::session::{Core, Session, Step};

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
        self.ids_where(|other| self.budget_holders(other.id).any(|holder| holder.id == id))
    }

    /// Says which budget the session is past: its own, or an ancestor's.
    pub fn exceeded_budget(&self, id: SessionId) -> Option<Error> {
        let session = self.sessions.get(&id).filter(|session| session.process.agent != Agent::External)?;
        let running_tokens = session.turn().map_or(0, |turn| turn.tokens_so_far);
        let (holder, (what, flag)) =
            self.budget_holders(id).find_map(|holder| Some((holder, holder.spending.excess(running_tokens)?)))?;
        let name = holder.name();
        let error = Error::new(Code::BudgetExceeded, format!("`{name}` has spent {what}"));
        Some(match holder.remote.visitor {
            Some(_) => error.hint(format!("raise it with {flag}, on the machine that runs that agent")),
            None => error.hint(format!("raise it: lanemux set {name} {flag}")),
        })
    }
}

pub fn change_spending(step: &mut Step, id: SessionId, change: SpendingChange) -> Result<()> {
    let session = step.edit(id);
    session.limit.choice = change.on_limit.or(session.limit.choice);
    let budget = &mut session.spending.budget;
    budget.cost = change.cost.map_or(budget.cost, Cap::amount);
    budget.tokens = change.tokens.map_or(budget.tokens, Cap::amount);
    if change.cost.is_none() && change.tokens.is_none() {
        return Ok(());
    }
    for member in step.core.covered_by_budget_of(id) {
        step.edit(member).spending.has_told_of_budget = false;
        if step.get(member).spending.over_budget.is_some() && step.core.exceeded_budget(member).is_none() {
            step.edit(member).spending.over_budget = None;
            holding::release_held(step, member, |held| held.is_held_by_budget)?;
        }
    }
    Ok(())
}

/// Past a budget, the running turn is cancelled and the queue is held. Says whether it has held anything.
pub fn enforce(step: &mut Step, id: SessionId) -> Result<bool> {
    let Some(error) = step.core.exceeded_budget(id) else { return Ok(false) };
    let is_own = step.get(id).spending.excess(0).is_some();
    let is_news = step.edit(id).spending.over_budget.replace(error.clone()).is_none();
    if is_news {
        step.note(id, &error.message)?;
    }
    if is_own && !step.get(id).spending.has_told_of_budget {
        step.notify(id, "budget", &error.message);
        step.tick(&step.core.covered_by_budget_of(id));
    }
    step.edit(id).spending.has_told_of_budget = is_own;

    cancelling::cancel_turn(step, id, Cancel::OverBudget)?;
    let has_queued = step.get(id).mail.counts.queued > 0;
    queue::for_each_in(step, id, Place::Queued, |step, message| {
        message.is_held_by_budget = true;
        holding::hold_message(step, message)
    })?;
    let session = step.edit(id);
    if is_own || session.mail.counts.held + session.mail.counts.waking > 0 {
        session.waiting = Some(error.message);
    }
    Ok(has_queued)
}

/// The first turn that ends well under a currency budget shows whether the agent reports a cost at all.
pub fn warn_of_missing_cost(step: &mut Step, id: SessionId, turn: &Turn) -> Result<Option<String>> {
    let session = step.get(id);
    let has_budget = step.core.budget_holders(id).any(|holder| holder.spending.budget.cost.is_some());
    if !has_budget || session.context.cost.is_some() || session.spending.is_warned_of_cost || turn.is_command {
        return Ok(None);
    }
    let text = format!(
        "warning: `{}` reports no cost, so --budget cannot stop it; --budget-tokens can, if it reports tokens",
        session.spec.harness
    );
    step.edit(id).spending.is_warned_of_cost = true;
    step.log(id, Some(turn.number), Entry::Note { text: text.clone() })?;
    Ok(Some(text))
}

//! Adding up what an agent uses, for its session and for the work that it is doing at the time.

use crate::api::wire::{SessionId, Usage};
use crate::base::error::Result;
use crate::core::session::protocol::Used;
use crate::core::session::{Session, Step};

pub fn add(step: &mut Step, id: SessionId, spending: Used) -> Result<()> {
    let session = step.edit(id);
    let usage = match spending {
        Used::Tokens(tokens) => Usage { tokens: Some(tokens), ..Usage::default() },
        Used::UncountedTokens => {
            if let Some(turn) = session.process.turn_mut() {
                turn.has_uncounted_tokens = true;
            }
            return Ok(());
        }
        Used::TokensSoFar(tokens) => {
            if let Some(turn) = session.process.turn_mut() {
                turn.tokens_so_far = tokens;
            }
            return Ok(());
        }
        Used::Cost { amount, currency, total } => {
            // The total of a context that has been discarded says nothing about the next.
            if session.run().is_some_and(|run| !run.is_context_discarded()) {
                session.context.cost = Some(total);
            }
            Usage { tokens: None, cost: Some(amount), currency: Some(currency) }
        }
    };
    session.spending.usage.get_or_insert_default().add(&usage);
    if let Some(turn) = session.process.turn_mut() {
        turn.usage.get_or_insert_default().add(&usage);
        if usage.tokens.is_some() {
            turn.tokens_so_far = 0;
        }
    } else if let Some(task) = session.turns.unsettled.last_mut() {
        task.later_usage.get_or_insert_default().add(&usage);
    }
    for holder in step.core.budget_holders(id).skip(1).map(|holder| holder.id).collect::<Vec<_>>() {
        step.edit(holder).spending.descendants_usage.get_or_insert_default().add(&usage);
    }
    step.ledger.add_usage(step.get(id), step.core.paying_lane(id), step.now, &usage)
}

impl Session {
    /// The total that the agent will go on counting from, if it resumes its context.
    pub fn cost_when_resumed(&self, is_saved_at_exit: bool) -> f64 {
        let total = match self.context.cost {
            Some(_) if is_saved_at_exit => self.context.cost_at_orderly_exit,
            Some(total) => Some(total),
            // Release 0.1.0 kept only the session's sum, which is the context's unless it was reset.
            None => self.spending.usage.as_ref().and_then(|usage| usage.cost),
        };
        total.unwrap_or(0.0)
    }
}

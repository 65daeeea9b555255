//! Telling an agent's process to end, because it is not wanted or because it will not do.

use super::{Fate, Phase, Rest, Transition};
use crate::api::wire::SessionId;
use crate::base::error::{Code, Error, Result};
use crate::core::session::Step;
use crate::core::session::protocol::Order;

/// Tells the process to end. If it has been told already, only its fate changes.
pub fn kill(step: &mut Step, id: SessionId, fate: Fate) {
    let error = match &fate {
        Fate::Fail(error) => error.clone(),
        Fate::Rest(_) => Error::new(Code::AgentExited, "the agent was stopped before it confirmed the settings"),
    };
    step.edit(id).process.abandon_settings(error);
    let Some(run) = step.run_mut(id) else { return };
    let was_exiting = run.is_exiting();
    run.set_fate(fate);
    if !was_exiting {
        step.order(id, Order::Kill);
    }
}

pub fn restart(step: &mut Step, id: SessionId, could_not_resume: bool) {
    let session = step.edit(id);
    if !session.process.can_go_on() {
        return;
    }
    if could_not_resume {
        // A program that exits gives no reason, and one failure may be a passing one.
        if session.context.failed_to_resume {
            session.context.id = None;
        }
        session.context.failed_to_resume = true;
    }
    kill(step, id, Fate::Rest(Rest::Wanted));
}

/// The start, the reset or the change of settings that was under way has failed.
pub fn refused(step: &mut Step, id: SessionId, error: Error) -> Result<()> {
    let Some(run) = step.get(id).run().filter(|run| !run.is_exiting()) else { return Ok(()) };
    match run.phase {
        Phase::Starting { resetting: true, .. } => {
            kill(step, id, Fate::Rest(Rest::Wanted));
            step.note(id, format!("restarting the agent to reset it: {error}"))?;
        }
        Phase::Starting { .. } => kill(step, id, Fate::Fail(error)),
        _ if matches!(run.transition, Some(Transition::Configuring { rules: None, .. })) => {
            kill(step, id, Fate::Fail(error))
        }
        _ => step.edit(id).process.abandon_settings(error),
    }
    Ok(())
}

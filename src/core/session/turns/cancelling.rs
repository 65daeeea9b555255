//! Cancelling a turn, whether it runs or waits for a usage limit to reset.

use super::{Cancel, results};
use crate::api::wire::{MessageId, SessionId};
use crate::base::error::Result;
use crate::core::session::access::requests;
use crate::core::session::mail::{Place, holding};
use crate::core::session::process::Phase;
use crate::core::session::protocol::Order;
use crate::core::session::{Caller, Step};

/// Gives the turn that was running, if one was. Work that the agent woke for counts as more of its last turn.
pub fn cancel(step: &mut Step, caller: Caller, id: SessionId) -> Result<Option<u64>> {
    step.core.require_authority(caller, id, "cancel a turn of")?;
    let paused = cancel_cut_short_turns(step, id)?;
    cancel_turn(step, id, Cancel::Asked)?;
    Ok(step.get(id).turn_at_work().or(paused))
}

/// Ends this message whether it waits or runs, and never another's turn.
pub fn cancel_message(step: &mut Step, caller: Caller, id: SessionId, message: MessageId) -> Result<()> {
    if step.ledger.message(message)?.is_queued_or_held() {
        return holding::withdraw(step, caller, id, message);
    }
    if step.core.session(id)?.turn().is_some_and(|turn| turn.message == message) {
        cancel(step, caller, id)?;
    }
    Ok(())
}

pub fn cancel_turn(step: &mut Step, id: SessionId, why: Cancel) -> Result<()> {
    if why == Cancel::Asked {
        cancel_cut_short_turns(step, id)?;
    }
    let now = step.now;
    match step.run_mut(id).map(|run| &mut run.phase) {
        Some(Phase::Turn(turn)) if turn.cancel.is_none() => turn.cancel = Some((why, now)),
        Some(Phase::Awake(wake)) if wake.cancelled_at.is_none() => wake.cancelled_at = Some(now),
        _ => return Ok(()),
    }
    step.order(id, Order::Cancel);
    requests::withdraw(step, id, |request| request.pending.answerable)
}

/// A turn that waits out a pause is cancelled like one that runs. Gives its number.
fn cancel_cut_short_turns(step: &mut Step, id: SessionId) -> Result<Option<u64>> {
    let mut cancelled = None;
    for message in step.get(id).turns.cut_short.clone() {
        let mut message = step.ledger.message(message)?;
        if message.place == Place::Queued {
            cancelled = message.turn;
            results::drop_message(step, &mut message, None)?;
        }
    }
    Ok(cancelled)
}

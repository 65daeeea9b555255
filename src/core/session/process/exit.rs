//! What the end of an agent's process means for its turn and its queue.

use super::{Agent, Fate, Phase, Rest, Run};
use crate::api::wire::{EventKind, SessionId};
use crate::base::error::{Error, Result};
use crate::core::session::Step;
use crate::core::session::access::requests;
use crate::core::session::handoff::switching;
use crate::core::session::limits::{accounts, pauses};
use crate::core::session::mail::{Counts, Kind, holding};
use crate::core::session::protocol::Ending;
use crate::core::session::turns::{CutBy, ending, results, steering, unsettled};

pub fn exited(step: &mut Step, id: SessionId, error: Error) -> Result<()> {
    requests::forget(step, id, |_| true)?;
    step.edit(id).process.abandon_settings(error.clone());
    let session = step.edit(id);
    let Agent::Live(run) = std::mem::replace(&mut session.process.agent, Agent::Stopped(Rest::Wakeable)) else {
        return Ok(());
    };
    let was_resetting = run.is_context_discarded() || matches!(run.phase, Phase::Starting { resetting: true, .. });
    let (rest, error, is_unexpected) = match run.fate().cloned() {
        Some(Fate::Rest(rest)) => (rest, error, false),
        _ if was_resetting => (Rest::Wanted, error, false),
        Some(Fate::Fail(cause)) => (Rest::Wakeable, cause, true),
        None => (Rest::Wakeable, error, true),
    };
    session.process.agent = Agent::Stopped(rest);
    if is_unexpected && step.get(id).is_in_open_lane() && step.core.own_env(id).is_none() {
        return outlive_reboot(step, id, *run, &error);
    }
    let session = step.edit(id);
    if is_unexpected && session.handoffs.has_switched() {
        return switching::undo(step, id, error, None);
    }
    if is_unexpected {
        step.note(id, &error.message)?;
    } else {
        session.context.cost_at_orderly_exit = session.context.cost;
    }
    if step.get(id).process.is_parked() {
        step.emit(id, EventKind::Parked, None)?;
    }
    unsettled::settle_by_signal(step, id)?;

    let Counts { queued, waking, .. } = step.get(id).mail.counts;
    let has_cut_work_short = match run.phase {
        Phase::Turn(turn) => {
            let was_cancelled = turn.cancel.is_some();
            ending::close_turn(step, id, *turn, &Ending::Failed(error.clone()))?;
            is_unexpected && !was_cancelled
        }
        // An agent that dies between being ready and its first turn has failed to start too. Otherwise its work
        // would have it started without end.
        Phase::Replaying { .. } | Phase::Idle { .. } | Phase::Awake(_) if run.prompted || queued + waking == 0 => false,
        _ if is_unexpected => {
            fail_start(step, id, &error)?;
            true
        }
        _ => false,
    };
    for steer in &run.steering {
        steering::abandon(step, steer, &error)?;
    }
    if has_cut_work_short {
        // The tasks that are queued may depend on the one that was cut short.
        holding::hold(step, id, |queued| queued.kind == Kind::Task)?;
    }
    // A sibling may have been waiting for this one's place among its parent's children.
    if step.get(id).parent.is_some() {
        step.touch_stopped_sessions_that_wait();
    }
    Ok(())
}

/// Only a reboot takes both an agent and its environment. A lane may get that back, so the work of its sessions stays
/// queued, and a turn goes on later as it does after a usage limit.
fn outlive_reboot(step: &mut Step, id: SessionId, run: Run, error: &Error) -> Result<()> {
    step.note(id, "the machine has restarted")?;
    unsettled::settle_by_signal(step, id)?;
    match run.phase {
        Phase::Turn(turn) if turn.cancel.is_some() || turn.is_command => {
            ending::close_turn(step, id, *turn, &Ending::Failed(error.clone()))?
        }
        Phase::Turn(turn) => {
            let progress = turn.heard;
            pauses::set_turn_aside(step, id, *turn, progress, CutBy::Reboot)?
        }
        _ => {}
    }
    accounts::end_try(step, id);
    run.steering.iter().try_for_each(|steer| steering::abandon(step, steer, error))
}

/// The message that the start was for fails, so that its sender learns why and no start is tried for ever.
fn fail_start(step: &mut Step, id: SessionId, error: &Error) -> Result<()> {
    let now = step.now;
    let session = step.edit(id);
    session.process.error = Some(error.clone());
    session.mail.waking.postpone(now);
    match step.ledger.first_queued(id, false)? {
        Some(mut first) => results::drop_message(step, &mut first, Some(error.clone())),
        None => {
            step.notify(id, "failed", &error.message);
            Ok(())
        }
    }
}

//! Work that an agent begins by itself between turns, as when a background command of its own ends.
//!
//! The session is `running` meanwhile, and is given no prompt, so that the words of that work cannot be taken for the
//! answer to one.

use std::time::Duration;

use super::{Cancel, cancelling, unsettled};
use crate::api::wire::SessionId;
use crate::base::error::Result;
use crate::base::time::{Time, brief};
use crate::core::session::Step;
use crate::core::session::process::{PATIENCE, Phase, Wake};

/// An agent that gives no other sign of having finished has done so when it has been silent for this long.
const WAKE_SILENCE: Duration = Duration::from_secs(5);

/// Words that trail a turn's end are read once the turn has been over for this long.
const STRAY_WORDS_PAUSE: Duration = Duration::from_secs(1);

pub fn began(step: &mut Step, id: SessionId, is_surely_busy: bool) {
    let now = step.now;
    let session = step.edit(id);
    let Some(run) = session.process.run_mut() else { return };
    // What an agent says before its first prompt is a greeting, or history.
    if !run.prompted || run.is_exiting() {
        return;
    }
    let cancelled_at = match &run.phase {
        Phase::Idle { .. } => None,
        Phase::Awake(wake) => wake.cancelled_at,
        _ => return,
    };
    run.phase = Phase::Awake(Wake { heard_at: now, is_surely_busy, cancelled_at });
    session.reviews.forget_ship();
}

pub fn ended(step: &mut Step, id: SessionId) -> Result<()> {
    let now = step.now;
    let Some(run) = step.run_mut(id) else { return Ok(()) };
    match &mut run.phase {
        // The agent has said nothing since the prompt, so no words can be mistaken for its answer. This happens when
        // its report that the last turn is over arrives after the next prompt.
        Phase::Turn(turn) if turn.heard <= turn.prompted => {}
        Phase::Turn(turn) => turn.wake_ended = Some(turn.heard),
        Phase::Awake(wake) => {
            // Words that were cut short state nothing.
            if wake.cancelled_at.is_some() {
                run.stray_words_after = None;
            }
            run.phase = Phase::Idle { since: now };
            unsettled::read_stray_words(step, id)?;
        }
        Phase::Starting { .. } | Phase::Replaying { .. } | Phase::Idle { .. } => {}
    }
    Ok(())
}

/// Says whether it did anything.
pub fn act_awake(step: &mut Step, id: SessionId, is_blocked: bool) -> Result<bool> {
    let session = step.get(id);
    let stall_timeout = session.settings.harness.stall_timeout;
    let Some(wake) = session.process.wake().cloned() else { return Ok(false) };
    let is_over = match wake.cancelled_at {
        Some(cancelled_at) => step.is_overdue(id, cancelled_at, PATIENCE),
        None if is_blocked || step.core.waits.is_in_waiting_command(id) => false,
        None if !wake.is_surely_busy => step.is_overdue(id, wake.heard_at, WAKE_SILENCE),
        None if step.is_overdue(id, wake.heard_at, stall_timeout) => {
            let silence = brief(stall_timeout);
            step.note(id, format!("cancelled: the agent woke by itself, and showed nothing new for {silence}"))?;
            cancelling::cancel_turn(step, id, Cancel::Stalled)?;
            return Ok(true);
        }
        None => false,
    };
    if is_over {
        ended(step, id)?;
    }
    Ok(is_over)
}

/// Says whether it did anything.
pub fn read_stray_words_after_pause(step: &mut Step, id: SessionId, idle_since: Time) -> Result<bool> {
    let session = step.get(id);
    let has_words = session.run().is_some_and(|run| run.stray_words_after.is_some());
    if !has_words || session.turns.unsettled.is_empty() || !step.is_due(id, idle_since + STRAY_WORDS_PAUSE) {
        return Ok(false);
    }
    unsettled::read_stray_words(step, id)?;
    Ok(true)
}

//! What the core does with each report from an agent's driver.

use std::time::Duration;

use super::Step;
use super::access::requests;
use super::limits::accounts;
use super::process::{Agent, Fate, Phase, Rest, exit, kill, start};
use super::protocol::{Piece, Report};
use super::settings::changes;
use super::spending::usage;
use super::turns::{ending, prompts, steering, wake};
use crate::api::wire::{Entry, RunId, SessionId};
use crate::base::error::{Error, Result};

/// The pause before an agent is asked again to resume its context.
const RESUME_PAUSE: Duration = Duration::from_secs(1);

/// A report from any run but the session's present one changes nothing.
pub fn hear(step: &mut Step, id: SessionId, from: RunId, report: Report) -> Result<()> {
    if step.core.sessions.get(&id).and_then(|session| session.run()).is_none_or(|run| run.id != from) {
        return Ok(());
    }
    let now = step.now;
    let session = step.edit(id);
    let Agent::Live(run) = &mut session.process.agent else { return Ok(()) };
    match report {
        Report::Spawned { pid } => run.pid = Some(pid),
        Report::Awaiting(step) => {
            if let Phase::Starting { awaiting, .. } = &mut run.phase {
                *awaiting = Some(step);
            }
        }
        Report::ResumeFailed => {
            if let Phase::Starting { retry_at, .. } = &mut run.phase {
                *retry_at = Some(now + RESUME_PAUSE);
            }
        }
        Report::Replaying => match &mut run.phase {
            Phase::Starting { replays, .. } => *replays = true,
            Phase::Replaying { heard_at, .. } => *heard_at = now,
            Phase::Idle { since } => run.phase = Phase::Replaying { since: *since, heard_at: now },
            Phase::Awake(_) | Phase::Turn(_) => {}
        },
        Report::Context(context) => {
            if !run.is_context_discarded() {
                session.context.id = Some(context);
            }
        }
        Report::Resumable => run.can_resume = true,
        Report::Takes(takes) => session.settings.takes = Some(takes),
        Report::Attached(is_attached) => {
            run.is_attached = is_attached;
            // The agent does not count as idle while someone is attached to its terminal.
            if let Phase::Idle { since } = &mut run.phase {
                *since = now;
            }
        }
        Report::Timer(has_timer) => run.has_timer = has_timer,
        Report::Window { fraction_used, resets } => accounts::read_window(step, id, fraction_used, resets),
        Report::Offers(offers) => session.settings.offers = offers,
        Report::Commands(commands) => start::replace_commands(step, id, &commands)?,
        Report::ContextSize(size) => {
            if !run.is_context_discarded() {
                session.context.size = Some(size);
            }
        }
        Report::Active => {
            if let Phase::Turn(turn) = &mut run.phase {
                turn.heard_at = now;
            }
        }
        Report::Doubted => {
            if let Phase::Turn(turn) = &mut run.phase {
                turn.doubted = true;
            }
        }
        Report::Ready { steers, resumed } => start::ready(step, id, steers, resumed)?,
        Report::Configured => changes::settings_confirmed(step, id)?,
        Report::Drifted { ended } => changes::drifted(step, id, &ended),
        Report::Refused(error) => kill::refused(step, id, error)?,
        Report::Restart { could_not_resume } => kill::restart(step, id, could_not_resume),
        Report::Record(piece) => record(step, id, &piece)?,
        Report::Typed(text) => prompts::typed(step, id, text)?,
        Report::Asked(ask) => requests::asked(step, id, ask)?,
        Report::Withdrawn { request } => requests::forget(step, id, |open| open.key == request)?,
        Report::Steered { message, outcome } => steering::steered(step, id, message, outcome)?,
        Report::Awake { is_surely_busy } => wake::began(step, id, is_surely_busy),
        Report::WakeEnded => wake::ended(step, id)?,
        Report::Spent(spending) => usage::add(step, id, spending)?,
        Report::Ended { turn, ending } => ending::ended(step, id, turn, ending)?,
        Report::Exited(error) => exit::exited(step, id, error)?,
    }
    Ok(())
}

/// The keeper was never started, or is gone without a trace. A start is simply tried again.
pub fn vanished(step: &mut Step, id: SessionId, from: RunId, error: Error) -> Result<()> {
    let run = step.core.sessions.get(&id).and_then(|session| session.run());
    let was_starting =
        run.is_some_and(|run| run.id == from && !run.is_exiting() && matches!(run.phase, Phase::Starting { .. }));
    if was_starting && let Some(run) = step.run_mut(id) {
        run.set_fate(Fate::Rest(Rest::Wanted));
    }
    hear(step, id, from, Report::Exited(error))
}

fn record(step: &mut Step, id: SessionId, piece: &Piece) -> Result<()> {
    let now = step.now;
    let seq = step.ledger.add_record(id, step.get(id).run().map(|run| run.id), now, piece)?;
    let Some(run) = step.run_mut(id) else { return Ok(()) };
    match &mut run.phase {
        Phase::Turn(turn) if piece.turn == Some(turn.number) => {
            turn.hear(piece, seq, now);
            accounts::watch_try(step, id, &piece.entry);
        }
        _ if piece.turn.is_none() && matches!(piece.entry, Entry::Reply { .. }) => {
            run.stray_words_after.get_or_insert(seq - 1);
        }
        _ => {}
    }
    Ok(())
}

pub fn note_dropped_output(step: &mut Step, id: SessionId, cause: &Error) -> Result<()> {
    step.core.session(id)?;
    step.note(id, format!("the agent was stopped, and the rest of its output was dropped: {cause}"))
}

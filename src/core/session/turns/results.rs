//! Giving each message its one result, and telling everyone who should know.

use super::{Turn, verdicts};
use crate::api::wire::{Ended, Entry, EventKind, MessageId, Seq, SessionId, Status, TurnResult};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::core::reply::Nonce;
use crate::core::session::mail::{CutShort, Kind, Message, Place, inbox, queue, reports};
use crate::core::session::{Effect, Step};

/// `ls` gives this much of a summary; `harvest` gives it whole.
const SUMMARY_BYTES: usize = 4096;

/// Gives the result to the turn's message, to those that joined it, and to the task that it continues. `progress` is
/// how far into the transcript the model is known to have got.
pub(super) fn conclude_turn(
    step: &mut Step,
    message: &mut Message,
    turn: Turn,
    result: TurnResult,
    progress: Seq,
) -> Result<()> {
    let id = message.session;
    step.log(id, Some(turn.number), Entry::Result(ended_record(&result)))?;
    if let Some(task) = step.edit(id).turns.task.as_mut().filter(|task| task.message == turn.message) {
        task.review = turn.review;
    }

    let first_prompted = turn.first_prompted.unwrap_or(turn.prompted);
    inbox::settle_notice(step, message, progress > first_prompted || result.channel.is_some())?;
    let result = conclude(step, message, result)?;
    for (joined, at) in turn.joined {
        let mut joined = step.ledger.message(joined)?;
        inbox::settle_notice(step, &joined, progress > at)?;
        assign(step, &mut joined, &result)?;
    }
    match turn.continues {
        Some(task) if result.channel.is_some() && is_open_to_outcome(step, task)? => {
            stop_awaiting_outcome(step, id, task);
            conclude(step, &mut step.ledger.message(task)?, result).map(drop)
        }
        Some(task) => reports::retract(step, task),
        None => Ok(()),
    }
}

/// A signal may have settled the task while the turn that continues it was running.
fn is_open_to_outcome(step: &Step, task: MessageId) -> Result<bool> {
    let Some(seq) = step.ledger.message(task)?.result else { return Ok(true) };
    let status = step.ledger.result(seq)?.map(|result| result.status);
    Ok(matches!(status, Some(Status::Replied | Status::Question | Status::Review)))
}

/// Stores the message's result and tells everyone who should know. Gives the result with its sequence number.
pub(super) fn conclude(step: &mut Step, message: &mut Message, mut result: TurnResult) -> Result<TurnResult> {
    result.message = Some(message.id);
    result.seq = Some(step.emit_with(message.session, EventKind::Result, result.message, Some(result.clone()))?);
    let said = result.summary.as_deref().or(result.error.as_ref().map(|error| &*error.message)).unwrap_or_default();
    let is_unawaited_task = message.kind == Kind::Task && !step.core.waits.is_awaited(message.id);
    match result.status {
        Status::Failed | Status::Stalled if !message.steer_only => step.notify(message.session, "failed", said),
        Status::Question if message.kind == Kind::Task => step.notify(message.session, "question", said),
        Status::Done | Status::Review | Status::Replied if is_unawaited_task => {
            step.notify(message.session, "finished", said)
        }
        _ => {}
    }
    assign(step, message, &result)?;
    Ok(result)
}

/// Gives the message a result that is already stored: its own, or that of the turn which it joined.
pub(super) fn assign(step: &mut Step, message: &mut Message, result: &TurnResult) -> Result<()> {
    message.result = result.seq;
    queue::place(step, message, Place::Ended)?;
    if let Some(task) = step.edit(message.session).turns.task.as_mut().filter(|task| task.message == message.id) {
        task.status = result.status;
        task.unstated = result.is_unstated();
        task.summary = result.summary.as_deref().map(|summary| text::clip(summary, SUMMARY_BYTES).into());
        task.verdict = result.verdict;
    }
    verdicts::note_verdict(step, message, result.verdict);
    reports::send(step, message, result)
}

/// Ends a message that no turn will run: as `failed` if there is an error, and otherwise as `cancelled`.
pub fn drop_message(step: &mut Step, message: &mut Message, error: Option<Error>) -> Result<()> {
    let status = if error.is_some() { Status::Failed } else { Status::Cancelled };
    let result = TurnResult { error, ..TurnResult::new(step.get(message.session).name(), Some(message.id), status) };
    if let Some(CutShort { turn, progress }) = take_cut_short(step, message) {
        let result = TurnResult { turn: Some(turn.number), usage: turn.usage.clone(), ..result };
        return conclude_turn(step, message, turn, result, progress);
    }
    inbox::recall_mail(step, message)?;
    conclude(step, message, result)?;
    Ok(())
}

pub fn drop_all(step: &mut Step, id: SessionId, place: Place) -> Result<()> {
    queue::for_each_in(step, id, place, |step, message| drop_message(step, message, None))
}

/// Takes back the turn that the message was set aside with, if it was.
pub(super) fn take_cut_short(step: &mut Step, message: &mut Message) -> Option<CutShort> {
    let cut_short = message.cut_short.take()?;
    step.edit(message.session).turns.cut_short.retain(|other| *other != message.id);
    Some(*cut_short)
}

/// Closes every nonce of the task. It has several if later turns have continued it.
pub(super) fn stop_awaiting_outcome(step: &mut Step, id: SessionId, message: MessageId) {
    for task in step.get(id).turns.unsettled.clone() {
        if task.message == message {
            close_nonce(step, id, task.nonce);
        }
    }
}

pub(super) fn close_nonce(step: &mut Step, id: SessionId, nonce: Nonce) {
    let session = step.edit(id);
    session.turns.unsettled.retain(|task| task.nonce != nonce);
    let session = session.name().to_owned();
    step.effects.push(Effect::SignalRead { session, nonce, reopen: false });
}

pub(super) fn ended_record(result: &TurnResult) -> Ended {
    let TurnResult { message, status, channel, verdict, ref summary, ref error, ref usage, .. } = *result;
    Ended { message, status, channel, summary: summary.clone(), verdict, error: error.clone(), usage: usage.clone() }
}

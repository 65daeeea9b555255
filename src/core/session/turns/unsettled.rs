//! Tasks that ended with no outcome. The agent may still be waiting for work of its own, so a later signal or sentinel
//! with such a task's nonce settles it. A prefix cannot, since nothing says which task it is about.

use super::{UnsettledTask, results};
use crate::api::wire::{Channel, Entry, SessionId};
use crate::base::error::Result;
use crate::core::reply::{self, Nonce, Occasion, ReplyFilter, Stated};
use crate::core::session::Step;

/// A session keeps this many nonces open. Past it, the oldest task stays `replied`.
const MAX_UNSETTLED: usize = 8;

pub(super) fn keep_open(step: &mut Step, id: SessionId, task: UnsettledTask) -> Result<()> {
    // A turn may continue a task that has an outcome already, such as a question.
    let message = step.ledger.message(task.message)?;
    if message.result.is_some() && !step.core.stored_result(step.ledger, &message)?.is_unstated() {
        results::close_nonce(step, id, task.nonce);
        return Ok(());
    }
    step.edit(id).turns.unsettled.push(task);
    if step.get(id).turns.unsettled.len() > MAX_UNSETTLED {
        take_signal_and_close(step, id, step.get(id).turns.unsettled[0].nonce, "")?;
    }
    Ok(())
}

/// Closes every nonce, because the agent is losing the context in which it knew them.
pub fn close_all(step: &mut Step, id: SessionId) -> Result<()> {
    while let Some(task) = step.get(id).turns.unsettled.first() {
        take_signal_and_close(step, id, task.nonce, "")?;
    }
    Ok(())
}

/// Takes in the signals that have come for unsettled tasks, and says whether there were any. While the agent is
/// awake they are left until it has finished, so that the result has all that it said and spent.
pub fn settle_by_signal(step: &mut Step, id: SessionId) -> Result<bool> {
    if step.core.session(id)?.process.wake().is_some() {
        return Ok(false);
    }
    take_signals(step, id, "")
}

/// Reads what the agent has said outside any turn since that was last done.
pub(super) fn read_stray_words(step: &mut Step, id: SessionId) -> Result<()> {
    let after = step.run_mut(id).and_then(|run| run.stray_words_after.take());
    let words = match after {
        Some(after) if !step.get(id).turns.unsettled.is_empty() => step.ledger.reply(id, None, after)?,
        _ => String::new(),
    };
    take_signals(step, id, &words)?;
    settle_by_sentinel(step, id, &words, &words)?;
    Ok(())
}

/// Says whether `words` have the nonce of an unsettled task, whether or not they settle it. A task that they do
/// settle gets `added_reply` after its reply.
pub(super) fn settle_by_sentinel(step: &mut Step, id: SessionId, words: &str, added_reply: &str) -> Result<bool> {
    let mut has_nonce = false;
    for nonce in unsettled_nonces(step, id) {
        if !words.contains(&nonce.to_string()) {
            continue;
        }
        has_nonce = true;
        let occasion = Occasion { nonce: Some(nonce), is_doubted: true };
        if let Some((channel, stated)) = reply::read(words, occasion, None).outcome {
            settle_task(step, id, nonce, channel, stated, added_reply)?;
        }
    }
    Ok(has_nonce)
}

fn unsettled_nonces(step: &Step, id: SessionId) -> Vec<Nonce> {
    step.get(id).turns.unsettled.iter().map(|task| task.nonce).collect()
}

fn take_signals(step: &mut Step, id: SessionId, added_reply: &str) -> Result<bool> {
    let mut has_settled = false;
    for nonce in unsettled_nonces(step, id) {
        if step.ledger.has_signal(step.get(id).name(), nonce) {
            take_signal_and_close(step, id, nonce, added_reply)?;
            has_settled = true;
        }
    }
    // The running turn's words may be about that task too.
    if has_settled && let Some(turn) = step.turn_mut(id) {
        turn.doubted = true;
    }
    Ok(has_settled)
}

/// A signal that was accepted up to this moment still counts.
fn take_signal_and_close(step: &mut Step, id: SessionId, nonce: Nonce, added_reply: &str) -> Result<()> {
    match step.ledger.claim_signal(step.get(id).name(), nonce) {
        Some(stated) => settle_task(step, id, nonce, Channel::Signal, stated, added_reply)?,
        None => results::close_nonce(step, id, nonce),
    }
    Ok(())
}

/// Does nothing if another of the task's nonces has just settled it.
fn settle_task(
    step: &mut Step,
    id: SessionId,
    nonce: Nonce,
    channel: Channel,
    stated: Stated,
    added_reply: &str,
) -> Result<()> {
    let unsettled = &step.get(id).turns.unsettled;
    let Some(task) = unsettled.iter().find(|task| task.nonce == nonce) else { return Ok(()) };
    let mut message = step.ledger.message(task.message)?;
    let mut result = step.core.stored_result(step.ledger, &message)?;
    result.turn = Some(task.turn);
    stated.apply_to(&mut result, channel);
    let added_reply = ReplyFilter::apply(Some(nonce), added_reply);
    if !added_reply.is_empty() {
        result.reply = Some(format!("{}\n{added_reply}", result.reply.unwrap_or_default()));
    }
    for usage in unsettled.iter().filter(|other| other.message == task.message).flat_map(|task| &task.later_usage) {
        result.usage.get_or_insert_default().add(usage);
    }

    results::stop_awaiting_outcome(step, id, message.id);
    step.log(id, result.turn, Entry::Result(results::ended_record(&result)))?;
    results::conclude(step, &mut message, result)?;
    Ok(())
}

//! What follows the end of a prompt: the turn's result, a further prompt, or a wait for a usage limit.

use super::judge::{self, Judgement};
use super::{CutBy, Turn, UnsettledTask, denials, prompts, results, unsettled};
use crate::api::wire::{Entry, Seq, SessionId, TurnResult};
use crate::base::error::{Code, Result};
use crate::core::reply::ReplyFilter;
use crate::core::session::access::requests;
use crate::core::session::limits::{outages, pauses};
use crate::core::session::mail::{Kind, holding};
use crate::core::session::process::Phase;
use crate::core::session::protocol::Ending;
use crate::core::session::spending::budget;
use crate::core::session::{Effect, Step};

pub fn ended(step: &mut Step, id: SessionId, number: u64, ending: Ending) -> Result<()> {
    if step.get(id).turn().is_none_or(|turn| turn.number != number) {
        return Ok(());
    }
    requests::withdraw(step, id, |request| request.pending.answerable)?;
    let ending = match ending {
        Ending::Limited(error, resets) => Ending::Failed(pauses::meet_limit(step, id, error, resets)?),
        other => other,
    };
    let since = step.now;
    let Some(run) = step.run_mut(id) else { return Ok(()) };
    let Phase::Turn(turn) = std::mem::replace(&mut run.phase, Phase::Idle { since }) else { return Ok(()) };
    close_turn(step, id, *turn, &ending)
}

/// Gives a turn its result, prompts the agent again for a verdict or after a denial, or sets the turn aside at a usage
/// limit or an outage. The caller has taken the turn out of its run.
pub fn close_turn(step: &mut Step, id: SessionId, mut turn: Turn, ending: &Ending) -> Result<()> {
    let name = step.get(id).name().to_owned();
    let signal = turn.nonce.and_then(|nonce| step.ledger.claim_signal(&name, nonce));
    let mut reply = step.ledger.reply(id, Some(turn.number), turn.prompted)?;
    let ended_well = *ending == Ending::Finished && turn.cancel.is_none();
    let mut is_about_other_work = unsettled::settle_by_signal(step, id)? || turn.wake_ended.is_some();
    if ended_well {
        unsettled::read_stray_words(step, id)?;
        is_about_other_work |= unsettled::settle_by_sentinel(step, id, &reply, "")?;
    }
    match reply_since_wake(step, id, &turn, &reply)? {
        Some(own) => reply = own,
        None => turn.doubted |= is_about_other_work,
    }

    let judgement = judge::judge(step.get(id), &turn, ending, &reply, signal);
    if judge::has_ignored_outcome(&turn, &reply, &judgement) {
        let text = "these words may be an earlier turn's or a hook's, so only a signal or a sentinel states an outcome";
        step.log(id, Some(turn.number), Entry::Note { text: text.into() })?;
    }
    let has_failed = matches!(&judgement, Judgement::Over(result) if result.error.is_some());
    pauses::note_end_of_try(step, id, &turn, ending, has_failed);
    let can_go_on = step.get(id).process.can_go_on();
    let needs_follow_up = can_go_on && turn.needs_follow_up(ending, &judgement);
    let mut result = match judgement {
        Judgement::Over(result) if !needs_follow_up => result,
        judgement => {
            if let Some(nonce) = turn.nonce {
                step.effects.push(Effect::SignalRead { session: name, nonce, reopen: true });
            }
            return match judgement {
                Judgement::Question(ship) if !needs_follow_up => prompts::ask_for_verdict(step, id, turn, ship),
                _ => denials::follow_up(step, id, turn),
            };
        }
    };
    let progress = progress(&turn, ending, &result);
    if pauses::waits_out_limit(step, id, &turn, &result) {
        return pauses::set_turn_aside(step, id, turn, progress, CutBy::Limit);
    }
    if outages::waits_out(step, id, &mut turn, ending, &mut result)? {
        return pauses::set_turn_aside(step, id, turn, progress, CutBy::Outage);
    }
    denials::queue_untold_reasons(step, id, &turn)?;
    if let Some(nonce) = turn.nonce {
        let reopen = result.is_unstated();
        step.effects.push(Effect::SignalRead { session: name, nonce, reopen });
        if reopen {
            let message = turn.task();
            unsettled::keep_open(step, id, UnsettledTask { message, nonce, later_usage: None, turn: turn.number })?;
        }
    }

    if turn.first_prompted.is_some() {
        reply = step.ledger.reply(id, Some(turn.number), 0)?;
    }
    result.reply = Some(ReplyFilter::apply(turn.nonce, &reply));
    if ended_well && !has_failed {
        result.warning = budget::warn_of_missing_cost(step, id, &turn)?;
    }
    let has_failed_at_limit = result.error.as_ref().is_some_and(|error| error.usage_limit.is_some());
    let session = step.get(id);
    // A lane brings its worker's commits out when it pins them.
    if session.spec.is_confined && session.membership.is_none() {
        step.effects.push(Effect::Export(id));
    }
    let mut message = step.ledger.message(turn.message)?;
    results::conclude_turn(step, &mut message, turn, *result, progress)?;
    if has_failed_at_limit && message.kind == Kind::Task {
        // Each of the queued tasks would fail at the same limit.
        holding::hold(step, id, |queued| queued.kind == Kind::Task)?;
    }
    Ok(())
}

/// If the prompt had to wait for work that the agent had woken for, what it said after that is its own reply. The
/// reply stays whole in a review, so that no BLOCK is lost, and if the turn's own nonce came before that point.
fn reply_since_wake(step: &Step, id: SessionId, turn: &Turn, whole: &str) -> Result<Option<String>> {
    if turn.review {
        return Ok(None);
    }
    let Some(wake_ended) = turn.wake_ended else { return Ok(None) };
    let own = step.ledger.reply(id, Some(turn.number), wake_ended)?;
    let nonces_in = |text: &str| turn.nonce.map(|nonce| text.matches(&nonce.to_string()).count());
    Ok(if own.trim().is_empty() || nonces_in(&own) < nonces_in(whole) { None } else { Some(own) })
}

/// How far into the transcript the model is known to have got.
fn progress(turn: &Turn, ending: &Ending, result: &TurnResult) -> Seq {
    let broke_off = *ending != Ending::Finished || turn.cancel.is_some();
    match &result.error {
        // An agent may pass its model's error on as words.
        Some(error) if error.code == Code::AgentError => turn.acted,
        _ if broke_off || (result.channel.is_none() && result.status.is_failure()) => turn.heard,
        _ => Seq::MAX,
    }
}

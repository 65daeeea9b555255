//! Putting a message into a turn that is already running.

use super::{prompts, results};
use crate::api::wire::{Entry, MessageId, SessionId, Status, TurnResult};
use crate::base::error::{Code, Error, Result};
use crate::core::session::Step;
use crate::core::session::mail::{Kind, Message, Place, attachments, holding, inbox, queue, wording};
use crate::core::session::process::Steer;
use crate::core::session::protocol::{Order, SteerOutcome};

pub fn can_steer_notice(step: &Step, id: SessionId) -> bool {
    let willing =
        step.get(id).run().is_some_and(|run| run.steering.is_empty() && run.turn().is_some_and(|turn| !turn.declines));
    willing && !step.core.waits.is_reading_mail(id) && check(step, id, true).is_ok()
}

/// Whether a steer may be written now. Every steer passes this in the very step that writes it.
pub fn check(step: &Step, id: SessionId, by_agent: bool) -> Result<()> {
    let session = step.get(id);
    let name = session.name();
    let refuse = |code, why: &str| {
        Err(Error::new(code, format!("`{name}` {why}")).hint("send it without --steer-only, and it will wait"))
    };
    if by_agent && step.is_review_box(id) {
        return refuse(Code::SteerReviewBox, "is a review box, which no agent may steer")
            .map_err(Error::for_review_box);
    }
    let running = session.run().filter(|run| !run.is_exiting() && run.turn().is_some_and(|turn| turn.cancel.is_none()));
    match running {
        None => refuse(Code::SteerNoTurn, "has no running turn to steer"),
        Some(run) if !run.steers || session.turns.unsteerable => refuse(Code::SteerUnsupported, "cannot be steered"),
        Some(run) if !run.requests.is_empty() => refuse(Code::SteerBlocked, "is blocked on a permission request"),
        Some(_) if by_agent && session.mail.counts.persons > 0 => {
            refuse(Code::SteerPersonWaiting, "has a message from the person waiting, which goes first")
        }
        Some(_) => Ok(()),
    }
}

/// `back` is where the message goes if the agent declines it.
pub fn steer(step: &mut Step, message: &Message, back: Place) -> Result<()> {
    let text = wording::for_agent(message, step.ledger.text(message.id)?);
    if let Some(run) = step.run_mut(message.session)
        && let Some(turn) = run.turn()
    {
        run.steering.push(Steer { message: message.id, into: turn.message, back });
    }
    let content = attachments::content(step, message, text)?;
    step.order(message.session, Order::Steer { message: message.id, content });
    Ok(())
}

pub fn steered(step: &mut Step, id: SessionId, message: MessageId, outcome: SteerOutcome) -> Result<()> {
    let Some(run) = step.run_mut(id) else { return Ok(()) };
    let Some(position) = run.steering.iter().position(|steer| steer.message == message) else { return Ok(()) };
    let steer = run.steering.remove(position);
    let mut message = step.ledger.message(message)?;
    match outcome {
        SteerOutcome::Taken => join(step, message, steer.into),
        SteerOutcome::Declined => put_back(step, message, &steer),
        SteerOutcome::OwnTurn => {
            step.edit(id).turns.unsteerable = true;
            step.log(id, None, Entry::Steer(prompts::prompt_record(step, &message)?))?;
            message.carrier = Some(steer.into);
            let why = "the agent took it as a turn of its own, whose end cannot be told";
            let name = step.get(id).name();
            let error = Some(Error::new(Code::SteerOwnTurn, why).hint(format!("lanemux log {name} --follow")));
            results::conclude(step, &mut message, TurnResult { error, ..TurnResult::new(name, None, Status::None) })?;
            Ok(())
        }
    }
}

/// Adds a message to the turn that took it. That turn may have ended before the agent said so.
fn join(step: &mut Step, mut message: Message, into: MessageId) -> Result<()> {
    let id = message.session;
    let mut host = step.ledger.message(into)?;
    let at = step.log(id, host.turn, Entry::Steer(prompts::prompt_record(step, &message)?))?;
    message.carrier = Some(into);
    message.turn = host.turn;
    message.nonce = host.nonce;
    if let Some(cut_short) = &mut host.cut_short {
        cut_short.turn.joined.push((message.id, at));
        step.ledger.save_message(&host)?;
        return queue::place(step, &mut message, Place::Joined);
    }
    match step.turn_mut(id).filter(|turn| turn.message == into) {
        Some(turn) => {
            turn.joined.push((message.id, at));
            queue::place(step, &mut message, Place::Joined)
        }
        None => {
            let result = step.core.result_of(step.ledger, &host)?;
            inbox::settle_notice(step, &message, !result.status.is_failure())?;
            results::assign(step, &mut message, &result)
        }
    }
}

/// Ends a steer whose agent has gone without answering it. The agent may have acted on the steer, so it is not run
/// again. The agent may also never have seen it, so it does not share a turn's success. Mail becomes unread again.
pub fn abandon(step: &mut Step, steer: &Steer, error: &Error) -> Result<()> {
    let mut message = step.ledger.message(steer.message)?;
    inbox::recall_mail(step, &message)?;
    let host = step.core.result_of(step.ledger, &step.ledger.message(steer.into)?)?;
    if message.kind == Kind::Notice && !host.status.has_ended() {
        return queue::place(step, &mut message, Place::Ended);
    }
    if host.status.is_failure() || message.kind == Kind::Notice {
        return join(step, message, steer.into);
    }
    message.carrier = Some(steer.into);
    results::drop_message(step, &mut message, Some(error.clone()))
}

fn put_back(step: &mut Step, mut message: Message, steer: &Steer) -> Result<()> {
    let id = message.session;
    if message.kind == Kind::Notice {
        if let Some(turn) = step.turn_mut(id) {
            turn.declines = true;
        }
        inbox::recall_mail(step, &message)?;
        return queue::place(step, &mut message, Place::Ended);
    }
    if message.steer_only {
        let why = format!("the turn of `{}` did not take the steer", step.get(id).name());
        return results::drop_message(step, &mut message, Some(Error::new(Code::SteerNoTurn, why)));
    }
    match steer.back {
        Place::Ended => results::drop_message(step, &mut message, None),
        Place::Held => holding::hold_message(step, &mut message),
        back => queue::place(step, &mut message, back),
    }
}

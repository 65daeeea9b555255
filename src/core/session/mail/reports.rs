//! Reports: the mail that tells an agent how a message that it sent has fared.

use std::time::Duration;

use super::{About, Kind, Message, Place, inbox, queue, wording};
use crate::api::wire::{Class, EventKind, MessageId, SessionId, Status, TurnResult};
use crate::base::error::Result;
use crate::core::session::process::Agent;
use crate::core::session::{Caller, Step};

/// How long after a restart a waiting command has to come back for its result, before that goes out as a report.
const RECONNECT_GRACE: Duration = Duration::from_secs(3);

/// Sends a result to the agent whose message it answers. A report causes no report, and neither does a steer.
pub fn send(step: &mut Step, message: &Message, result: &TurnResult) -> Result<()> {
    let Some(sender) = &message.from else { return Ok(()) };
    let Some(seq) = result.seq else { return Ok(()) };
    let to = sender.id;
    if message.about.is_some() || message.steer_only || !step.core.sessions.contains_key(&to) {
        return Ok(());
    }
    retract(step, message.id)?;
    let text = wording::report(result);
    let ended = !matches!(result.status, Status::Blocked | Status::Held);
    let report = Message {
        class: match result.status {
            status if status.needs_answer() => Class::Question,
            Status::Failed | Status::Stalled => Class::Block,
            _ => Class::Result,
        },
        about: Some(About { message: message.id, result: seq, ended }),
        place: Place::Withheld,
        ..queue::compose(step, to, Kind::Mail, step.core.sender(Caller::Agent(message.session), to), &text)?
    };
    queue::accept(step, report, &text, None)?;
    Ok(())
}

/// Tells the events, and the message's sender, that it is `blocked` or `held`.
pub fn announce_blocked_or_held(step: &mut Step, message: &Message, event: EventKind) -> Result<()> {
    let mut result = step.core.result_of(step.ledger, message)?;
    result.seq = Some(step.emit_with(message.session, event, Some(message.id), Some(result.clone()))?);
    send(step, message, &result)
}

/// The message is no longer `blocked` or `held`. This marks the reports that said so as read, so that they wake
/// nobody.
pub fn retract(step: &mut Step, about: MessageId) -> Result<()> {
    for mut report in step.ledger.reports_about(about)? {
        if report.about.is_some_and(|about| !about.ended) && step.core.sessions.contains_key(&report.session) {
            inbox::mark_message_read(step, &mut report)?;
        }
    }
    Ok(())
}

/// Withdraws the reports about a first task whose session failed to start. Its creator gets the error directly.
pub fn withdraw_reports_about(step: &mut Step, task: MessageId) -> Result<()> {
    for report in step.ledger.reports_about(task)? {
        inbox::mark_read(step, Caller::Agent(report.session), &[report.id])?;
    }
    Ok(())
}

/// Puts in the inbox each withheld report that no waiting command is about to hand over.
pub fn release(step: &mut Step, id: SessionId) -> Result<()> {
    if step.get(id).mail.counts.withheld == 0 {
        return Ok(());
    }
    // A review box takes a report as a turn of its own instead, unless that would start an agent that was stopped.
    let gets_own_turn =
        step.is_review_box(id) && step.get(id).process.agent != Agent::External && !step.get(id).process.is_dormant();
    for mut report in step.ledger.messages_in(id, Place::Withheld)? {
        if let Some(about) = report.about
            && wait_for_collector(step, id, about.message)?
        {
            continue;
        }
        if gets_own_turn {
            report.kind = Kind::Talk;
            queue::place(step, &mut report, Place::Queued)?;
        } else {
            queue::place(step, &mut report, Place::Fresh)?;
        }
    }
    Ok(())
}

/// Returns whether a command may still collect this message's result. A command that was waiting when the last hub died
/// may not have reconnected yet, so it gets a little time, and this sets the alarm for the end of that.
fn wait_for_collector(step: &mut Step, id: SessionId, message: MessageId) -> Result<bool> {
    if step.core.waits.awaits(id, message) {
        return Ok(true);
    }
    let restarted = step.core.watched_from;
    let is_inherited = step.ledger.find_message(message)?.is_none_or(|sent| sent.at < restarted);
    Ok(is_inherited && !step.is_due(id, restarted + RECONNECT_GRACE))
}

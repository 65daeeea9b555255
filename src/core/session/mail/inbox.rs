//! Which mail counts as read. Mail whose notice never reached the model becomes unread again.

use super::{Kind, Message, Place, queue};
use crate::api::wire::MessageId;
use crate::base::error::Result;
use crate::core::session::{Caller, Step};

/// The turn that a message was part of has ended. If that was a notice or digest that the model never got, it
/// announced nothing.
pub fn settle_notice(step: &mut Step, message: &Message, has_reached_model: bool) -> Result<()> {
    if !matches!(message.kind, Kind::Notice | Kind::Digest) {
        return Ok(());
    }
    if has_reached_model {
        step.edit(message.session).mail.waking.failures = 0;
        return Ok(());
    }
    recall_mail(step, message)?;
    let now = step.now;
    step.edit(message.session).mail.waking.postpone(now);
    Ok(())
}

/// Makes the mail that a notice or digest carried unread again.
pub fn recall_mail(step: &mut Step, carrier: &Message) -> Result<()> {
    for mut mail in step.ledger.carried_by(carrier.id)?.into_iter().filter(Message::is_mail) {
        mail.carrier = None;
        queue::place(step, &mut mail, Place::Fresh)?;
    }
    Ok(())
}

/// Marks messages as read once the caller has printed them. Ids that are not its own mail or reports change
/// nothing.
pub fn mark_read(step: &mut Step, caller: Caller, messages: &[MessageId]) -> Result<()> {
    for id in messages {
        if let Some(mut message) = step.ledger.find_message(*id)?
            && caller == Caller::Agent(message.session)
            && step.core.sessions.contains_key(&message.session)
        {
            mark_message_read(step, &mut message)?;
        }
    }
    Ok(())
}

pub(super) fn mark_message_read(step: &mut Step, message: &mut Message) -> Result<()> {
    let waiting_report = (message.about.is_some() || message.result_elsewhere.is_some()) && message.is_queued_or_held();
    if !(message.is_mail() || waiting_report) {
        return Ok(());
    }
    message.kind = Kind::Mail;
    message.carrier = None;
    queue::place(step, message, Place::Read)
}

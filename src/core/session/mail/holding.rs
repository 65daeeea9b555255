//! Holding queued messages back, releasing them, and withdrawing one that waits.

use super::{Message, Place, queue, reports};
use crate::api::wire::{Delivery, EventKind, MessageId, SessionId};
use crate::base::error::{Code, Error, Result};
use crate::core::session::access::authority;
use crate::core::session::turns::results;
use crate::core::session::{Caller, Step};

/// Keeps queued messages from running until `resume`.
pub fn hold(step: &mut Step, id: SessionId, which: impl Fn(&Message) -> bool) -> Result<()> {
    queue::for_each_in(step, id, Place::Queued, |step, one| if which(one) { hold_message(step, one) } else { Ok(()) })
}

pub fn hold_message(step: &mut Step, message: &mut Message) -> Result<()> {
    queue::place(step, message, Place::Held)?;
    reports::announce_blocked_or_held(step, message, EventKind::Held)
}

pub fn release_held(step: &mut Step, id: SessionId, which: impl Fn(&Message) -> bool) -> Result<()> {
    queue::for_each_in(step, id, Place::Held, |step, held| {
        if !which(held) {
            return Ok(());
        }
        reports::retract(step, held.id)?;
        queue::place(step, held, Place::Queued)
    })
}

pub fn withdraw(step: &mut Step, caller: Caller, id: SessionId, message: MessageId) -> Result<()> {
    let mut message = waiting_message(step, id, message)?;
    if message.from.as_ref().is_none_or(|sender| caller != Caller::Agent(sender.id)) {
        authority::require_authority_outside_review(step, caller, id, "withdraw another's message to")?;
    }
    results::drop_message(step, &mut message, None)
}

pub(super) fn waiting_message(step: &Step, id: SessionId, message: MessageId) -> Result<Message> {
    let name = step.core.session(id)?.name();
    let found = step.ledger.find_message(message)?.filter(|found| found.session == id);
    let why = match found {
        Some(found) if found.is_queued_or_held() => return Ok(found),
        Some(found) if found.delivery() == Some(Delivery::Inbox) => "is in the inbox, not the queue, of",
        Some(_) => "is no longer waiting in",
        None => "is not a message to",
    };
    Err(Error::new(Code::MessageNotFound, format!("{message} {why} `{name}`")).hint(format!("lanemux queue {name}")))
}

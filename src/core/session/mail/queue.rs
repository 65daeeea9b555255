//! Accepting a message, and moving it from place to place.

use super::{Kind, Message, Place, Priority, Sender};
use crate::api::wire::{EventKind, MessageId, SessionId};
use crate::base::error::Result;
use crate::core::session::step::fingerprint;
use crate::core::session::turns::LatestTask;
use crate::core::session::{Counter, Step};

pub fn compose(step: &Step, session: SessionId, kind: Kind, from: Option<Sender>, text: &str) -> Result<Message> {
    Ok(Message {
        id: MessageId(step.ledger.next_id(Counter::Message)?),
        session,
        kind,
        place: if kind == Kind::Mail { Place::Fresh } else { Place::Queued },
        priority: match kind {
            Kind::Digest => Priority::Digest,
            Kind::Task if from.is_none() => Priority::Person,
            _ => Priority::Agents,
        },
        thread: from.as_ref().map_or("person", |sender| &sender.name).into(),
        from,
        at: step.now,
        bytes: text.len(),
        fingerprint: fingerprint(text),
        review: kind == Kind::Task && step.is_review_box(session),
        ..Message::default()
    })
}

pub fn accept(step: &mut Step, message: Message, text: &str, key: Option<&str>) -> Result<Message> {
    step.ledger.add_message(&message, text, key)?;
    count_arrival(step, &message);
    if message.kind != Kind::Notice {
        step.emit(message.session, EventKind::Message, Some(message.id))?;
    }
    Ok(message)
}

/// This is the only way that a stored message changes place, so the counts cannot drift.
pub fn place(step: &mut Step, message: &mut Message, place: Place) -> Result<()> {
    step.edit(message.session).mail.counts.tally(message, -1);
    message.place = place;
    message.is_held_by_budget &= place == Place::Held;
    count_arrival(step, message);
    step.ledger.save_message(message)
}

/// Updates the counts and the latest task of a session for a message that has come to a new place.
fn count_arrival(step: &mut Step, message: &Message) {
    let due = step.now + step.core.limits.wake_delay;
    let session = step.edit(message.session);
    let had_waking_mail = session.mail.counts.waking > 0;
    session.mail.counts.tally(message, 1);
    if !had_waking_mail && session.mail.counts.waking > 0 {
        session.mail.waking.at = due;
    }

    let Some(status) = message.open_status() else { return };
    // A steer becomes a task only if it has to wait for a turn of its own.
    let is_task = message.kind == Kind::Task && (message.is_queued_or_held() || message.place == Place::Running);
    match &mut session.turns.task {
        Some(task) if task.message == message.id => task.status = status,
        Some(task) if task.message > message.id => {}
        task if is_task => {
            let Message { id, review, .. } = *message;
            *task = Some(LatestTask { message: id, review, status, unstated: false, summary: None, verdict: None });
        }
        _ => {}
    }
}

/// Each message is read afresh when its turn comes, since moving one can retract a report that is further down the list.
pub fn for_each_in(
    step: &mut Step,
    id: SessionId,
    place: Place,

    apply: impl Fn(&mut Step, &mut Message) -> Result<()>,
) -> Result<()> {
    for listed in step.ledger.messages_in(id, place)? {
        let mut message = step.ledger.message(listed.id)?;
        if message.place == place {
            apply(step, &mut message)?;
        }
    }
    Ok(())
}

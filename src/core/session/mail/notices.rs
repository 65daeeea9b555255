//! Notices: the prompts and steers that tell an agent of its new mail.

use super::{Kind, Message, Place, queue, wording};
use crate::api::wire::{MessageId, SessionId, Status};
use crate::base::error::Result;
use crate::core::session::Step;
use crate::core::session::turns::{prompts, steering};

pub fn steer(step: &mut Step, id: SessionId) -> Result<()> {
    let fresh = step.ledger.messages_in(id, Place::Fresh)?;
    let mut notice = write_notice(step, id, fresh)?;
    queue::place(step, &mut notice, Place::Steering)?;
    steering::steer(step, &notice, Place::Ended)
}

pub fn begin(step: &mut Step, id: SessionId) -> Result<()> {
    let fresh = step.ledger.messages_in(id, Place::Fresh)?;
    let continues = task_continued_by(step, id, &fresh)?;
    let mut notice = write_notice(step, id, fresh)?;
    prompts::begin_turn(step, &mut notice, continues)
}

/// The latest task, if this mail may be what it was waiting for.
pub fn task_continued_by(step: &Step, id: SessionId, mail: &[Message]) -> Result<Option<MessageId>> {
    let Some(task) = &step.get(id).turns.task else { return Ok(None) };
    if task.review || step.is_review_box(id) {
        return Ok(None);
    }
    let is_open = match task.status {
        Status::Replied => task.unstated,
        Status::Question | Status::Review => {
            let asker = step.ledger.message(task.message)?.from.map(|sender| sender.id);
            mail.iter().any(|message| message.from.as_ref().map(|sender| sender.id) == asker)
        }
        _ => false,
    };
    Ok(if is_open { Some(task.message) } else { None })
}

fn write_notice(step: &mut Step, id: SessionId, mut fresh: Vec<Message>) -> Result<Message> {
    fresh.sort_by_key(|message| (message.class, message.id));
    let (text, shown) = wording::notice(&fresh, |message| step.ledger.text(message))?;
    let notice = queue::accept(step, queue::compose(step, id, Kind::Notice, None, &text)?, &text, None)?;
    for message in &mut fresh {
        message.carrier = Some(notice.id);
        queue::place(step, message, if shown.contains(&message.id) { Place::Read } else { Place::Announced })?;
    }
    Ok(notice)
}

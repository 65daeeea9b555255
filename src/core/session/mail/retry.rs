//! Running a task again, as a new message.

use super::{Kind, Message, routing};
use crate::api::wire::{MessageId, Retry, SendMessage, SessionId};
use crate::base::error::{Code, Error, Result};
use crate::core::session::{Caller, Step};

/// Each task has at most one retry, so asking twice joins the one that is under way, and does not run it twice.
pub fn retry(step: &mut Step, caller: Caller, id: SessionId, which: Retry) -> Result<MessageId> {
    let mut task = task_to_retry(step, id, which)?;
    if task.from.as_ref().is_none_or(|sender| caller != Caller::Agent(sender.id)) {
        step.core.require_authority(caller, id, "retry another's task in")?;
    }
    let first = task.id;
    while let Some(again) = step.ledger.message_with_key(id, &retry_key(task.id))? {
        if again.result.is_none() {
            return Ok(again.id);
        }
        task = again;
    }

    let name = step.get(id).name().to_owned();
    let status = step.core.result_of(step.ledger, &task)?.status;
    if !status.is_failure() {
        let which =
            if task.id == first { first.to_string() } else { format!("{first} ran again as {}, which", task.id) };
        let why = format!("{which} is `{status}`; only a failed, stalled or cancelled task can be retried");
        return Err(Error::new(Code::RetryNotFailed, why).hint(format!("lanemux send {name} TEXT")));
    }
    let text = step.ledger.text(task.id)?;
    let key = Some(retry_key(task.id));
    let attachments = step.ledger.attachments(&task)?;
    let again = SendMessage { name, text, attachments, task: true, raw: task.raw, id: key, ..SendMessage::default() };
    routing::send(step, caller, &again)
}

fn task_to_retry(step: &Step, id: SessionId, which: Retry) -> Result<Message> {
    let name = step.get(id).name();
    let (found, why) = match which {
        Retry::LastEnded => (step.ledger.last_ended_task(id)?, format!("no task of `{name}` has ended")),
        Retry::Message(message) => (step.ledger.find_message(message)?, format!("{message} is no task of `{name}`")),
    };
    let task = found.filter(|found| found.session == id && found.kind == Kind::Task);
    task.ok_or_else(|| Error::new(Code::MessageNotFound, why).hint(format!("lanemux log {name}")))
}

fn retry_key(task: MessageId) -> String {
    format!("lanemux.retry.{task}")
}

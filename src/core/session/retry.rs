//! Running a task again, as a new message.

use super::message::{Kind, Message};
use super::{Caller, Step};
use crate::api::wire::{MessageId, Retry, SendMessage, SessionId};
use crate::base::error::{Code, Error, Result};

impl Step<'_> {
    /// Each task has at most one retry, so asking twice joins the one that is under way, and does not run it twice.
    pub fn retry(&mut self, caller: Caller, id: SessionId, which: Retry) -> Result<MessageId> {
        let mut task = self.task_to_retry(id, which)?;
        if task.from.as_ref().is_none_or(|sender| caller != Caller::Agent(sender.id)) {
            self.core.require_authority(caller, id, "retry another's task in")?;
        }
        let first = task.id;
        while let Some(again) = self.ledger.message_with_key(id, &retry_key(task.id))? {
            if again.result.is_none() {
                return Ok(again.id);
            }
            task = again;
        }

        let name = self.get(id).name().to_owned();
        let status = self.core.result_of(self.ledger, &task)?.status;
        if !status.is_failure() {
            let which =
                if task.id == first { first.to_string() } else { format!("{first} ran again as {}, which", task.id) };
            let why = format!("{which} is `{status}`; only a failed, stalled or cancelled task can be retried");
            return Err(Error::new(Code::RetryNotFailed, why).hint(format!("lanemux send {name} TEXT")));
        }
        let text = self.ledger.text(task.id)?;
        let key = Some(retry_key(task.id));
        let attachments = self.ledger.attachments(&task)?;
        self.send(
            caller,
            &SendMessage { name, text, attachments, task: true, raw: task.raw, id: key, ..SendMessage::default() },
        )
    }

    fn task_to_retry(&self, id: SessionId, which: Retry) -> Result<Message> {
        let name = self.get(id).name();
        let (found, why) = match which {
            Retry::LastEnded => (self.ledger.last_ended_task(id)?, format!("no task of `{name}` has ended")),
            Retry::Message(message) => {
                (self.ledger.find_message(message)?, format!("{message} is no task of `{name}`"))
            }
        };
        let task = found.filter(|found| found.session == id && found.kind == Kind::Task);
        task.ok_or_else(|| Error::new(Code::MessageNotFound, why).hint(format!("lanemux log {name}")))
    }
}

fn retry_key(task: MessageId) -> String {
    format!("lanemux.retry.{task}")
}

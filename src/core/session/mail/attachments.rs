//! Which attachments a session takes. One that its agent does not take is refused, and never dropped in silence.

use super::{Kind, Message};
use crate::api::wire::{Attachment, SessionId, Takes, Transport};
use crate::base::error::{Code, Error, Result};
use crate::base::text::clip;
use crate::core::session::protocol::Content;
use crate::core::session::{Session, Step};

impl Session {
    /// This passes if the agent has yet to say what it takes. The message is checked again when its turn comes.
    fn require_takes(&self, attachments: &[Attachment]) -> Result<()> {
        let takes = if self.spec.transport == Transport::Acp { self.settings.takes } else { Some(Takes::default()) };
        for attachment in attachments {
            if let Some(kind) = takes.and_then(|takes| attachment.kind_refused_by(takes)) {
                let (name, harness, uri) = (self.name(), &self.spec.harness, clip(&attachment.uri, 200));
                let why = format!("`{name}` ({harness}) takes no {kind}, such as {uri}");
                return Err(Error::new(Code::AttachmentRefused, why).hint("tell the agent the file's path instead"));
            }
        }
        Ok(())
    }
}

/// Call it before the message is accepted.
pub(super) fn attach(step: &mut Step, message: &mut Message, attachments: &[Attachment]) -> Result<()> {
    if attachments.is_empty() {
        return Ok(());
    }
    let session = step.get(message.session);
    if message.kind == Kind::Mail {
        let why = format!("this would be mail for the inbox of `{}`, and mail has no attachments", session.name());
        return Err(Error::new(Code::AttachmentRefused, why).hint("give the file's path, or add --task"));
    }
    session.require_takes(attachments)?;
    message.has_attachments = true;
    step.ledger.add_attachments(message.id, attachments)
}

/// The session may have changed its harness since it accepted the message.
pub fn refusal(step: &Step, message: &Message) -> Result<Option<Error>> {
    Ok(step.get(message.session).require_takes(&step.ledger.attachments(message)?).err())
}

/// A new session's first task was accepted before its agent had said what it takes.
pub fn refusal_of_first_task(step: &Step, id: SessionId) -> Result<Option<Error>> {
    if step.get(id).turns.count > 0 || step.get(id).handoffs.current.is_some() {
        return Ok(None);
    }
    match step.ledger.first_queued(id, false)? {
        Some(first) => refusal(step, &first),
        None => Ok(None),
    }
}

pub fn content(step: &Step, message: &Message, text: String) -> Result<Content> {
    Ok(Content { text, attachments: step.ledger.attachments(message)? })
}

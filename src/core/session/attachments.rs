//! Which attachments a session takes. One that its agent does not take is refused, and never dropped in silence.

use super::message::{Kind, Message};
use super::protocol::Content;
use super::{Session, Step};
use crate::api::wire::{Attachment, SessionId, Takes, Transport};
use crate::base::error::{Code, Error, Result};
use crate::base::text::clip;

impl Session {
    /// An agent that has yet to say what it takes is given the benefit of the doubt, until its message is due.
    fn require_takes(&self, attachments: &[Attachment]) -> Result<()> {
        let takes = if self.spec.transport == Transport::Acp { self.takes } else { Some(Takes::default()) };
        for attachment in attachments {
            if let Some(kind) = takes.and_then(|takes| attachment.kind_refused_by(takes)) {
                let (name, harness, uri) = (self.name(), &self.spec.harness, clip(&attachment.uri, 200));
                return Err(Error::new(
                    Code::AttachmentRefused,
                    format!("`{name}` ({harness}) takes no {kind}, such as {uri}"),
                )
                .hint("tell the agent the file's path instead"));
            }
        }
        Ok(())
    }
}

impl Step<'_> {
    /// Call it before the message is accepted.
    pub(super) fn attach(&mut self, message: &mut Message, attachments: &[Attachment]) -> Result<()> {
        if attachments.is_empty() {
            return Ok(());
        }
        let session = self.get(message.session);
        if message.kind == Kind::Mail {
            let why = format!("this would be mail for the inbox of `{}`, and mail has no attachments", session.name());
            return Err(Error::new(Code::AttachmentRefused, why).hint("give the file's path, or add --task"));
        }
        session.require_takes(attachments)?;
        message.has_attachments = true;
        self.ledger.add_attachments(message.id, attachments)
    }

    /// The session may have changed its harness since it accepted the message.
    pub(super) fn refusal_of_attachments(&self, message: &Message) -> Result<Option<Error>> {
        Ok(self.get(message.session).require_takes(&self.ledger.attachments(message)?).err())
    }

    /// A new session's first task was accepted before its agent had said what it takes.
    pub(super) fn refusal_of_first_task(&self, id: SessionId) -> Result<Option<Error>> {
        if self.get(id).turns > 0 || self.get(id).handoff.is_some() {
            return Ok(None);
        }
        match self.ledger.first_queued(id, false)? {
            Some(first) => self.refusal_of_attachments(&first),
            None => Ok(None),
        }
    }

    pub(super) fn content(&self, message: &Message, text: String) -> Result<Content> {
        Ok(Content { text, attachments: self.ledger.attachments(message)? })
    }
}

//! Listing a session's mail or queue, and digests.

use super::send::delivered;
use crate::api::request::{self, Ask};
use crate::api::wire::{Digest, InboxQuery, MessageId, MessageView, SessionId};
use crate::base::error::{Code, Error, Result};
use crate::core::session::{self, Awaited, Caller, Core, Ledger, Message, Place, Step};
use crate::hub::Hub;
use crate::hub::connection::{Call, Connection, PAGE_BYTES, Serve, changed_before, deadline};

fn inbox_owner(call: &Connection, name: Option<&str>) -> Result<SessionId> {
    match (name, call.caller) {
        (Some(name), _) => call.hub.find(name),
        (None, Caller::Agent(own)) => Ok(own),
        (None, Caller::Person) => Err(Error::usage("the person has no inbox, so name a session")
            .hint("lanemux inbox NAME, or for an agent: --from NAME")),
    }
}

impl Serve for InboxQuery {
    async fn serve(self, call: &Call<Self>) -> Result<Vec<MessageView>> {
        let hub = call.hub.clone();
        let id = inbox_owner(call, self.name.as_deref())?;
        let marks_read = call.caller == Caller::Agent(id) && !self.peek;
        if marks_read && self.wait {
            hub.change(|step| call.wait_on(step, Awaited::Mail))?;
        }
        let mut changes = hub.news.watch(id);
        let mut given = self.after.is_some();
        let deadline = deadline(self.until);
        loop {
            // Hidden mail stays so until the turn ends, so waiting for it would only hang the review.
            let hidden =
                hub.read(|core, now| core.session(id).map(|session| core.hides_mail(call.caller, session, now)))?;
            if !hidden {
                let wanted = |message: &Message| self.thread.as_ref().is_none_or(|thread| *thread == message.thread);
                let ids = mail_ids(call, id, &self)?;
                given |= send_pages(call, ids, wanted, marks_read).await?;
            }
            if given || hidden || !self.wait {
                return Ok(Vec::new());
            }
            if !changed_before(&mut changes, deadline).await {
                return Err(Error::new(Code::Timeout, "no message came in time"));
            }
        }
    }
}

fn mail_ids(call: &Connection, id: SessionId, query: &InboxQuery) -> Result<Vec<MessageId>> {
    let store = &call.hub.store;
    let mut ids = Vec::new();
    if let Some(one) = query.message {
        let found = store.find_message(one)?.filter(|message| message.session == id && message.is_mail());
        let Some(message) = found else {
            return Err(Error::new(Code::MessageNotFound, format!("there is no {one} in that inbox")));
        };
        ids.push(message.id);
    } else {
        ids.extend(store.message_ids(id, Place::Fresh)?);
        ids.extend(store.message_ids(id, Place::Announced)?);
        if query.all {
            ids.extend(store.message_ids(id, Place::Read)?);
        }
    }
    ids.retain(|id| Some(*id) > query.after);
    ids.sort();
    Ok(ids)
}

/// Takes ids until the wanted messages among them fill a page.
pub fn next_page(
    hub: &Hub,
    ids: &mut impl Iterator<Item = MessageId>,
    wanted: impl Fn(&Message) -> bool,
) -> Result<Vec<MessageView>> {
    let mut page = Vec::new();
    let mut bytes = 0;
    while bytes < PAGE_BYTES
        && let Some(id) = ids.next()
    {
        bytes += 256;
        if let Some(message) = hub.store.find_message(id)?.filter(&wanted) {
            let view = Core::message_view(&hub.store, &message)?;
            let reply = view.result.as_ref().and_then(|result| result.reply.as_ref());
            bytes += message.bytes + reply.map_or(0, String::len);
            page.push(view);
        }
    }
    Ok(page)
}

/// Sends the wanted messages in pages, and says whether there were any.
async fn send_pages(
    call: &Call<impl Ask<Answer = Vec<MessageView>>>,
    ids: Vec<MessageId>,
    wanted: impl Fn(&Message) -> bool,
    marks_read: bool,
) -> Result<bool> {
    let mut ids = ids.into_iter().peekable();
    let mut given = false;
    while ids.peek().is_some() {
        let page = next_page(&call.hub, &mut ids, &wanted)?;
        if !page.is_empty() {
            given = true;
            if marks_read {
                let unread = page.iter().filter(|view| !view.read).map(|view| view.id).collect();
                call.unread(unread).await?;
            }
            call.tell(page).await?;
        }
        tokio::task::yield_now().await;
    }
    Ok(given)
}

impl Serve for request::Queue {
    async fn serve(self, call: &Call<Self>) -> Result<Vec<MessageView>> {
        let store = &call.hub.store;
        let id = call.hub.find(&self.name)?;
        let ids = [store.message_ids(id, Place::Queued)?, store.message_ids(id, Place::Held)?].concat();
        send_pages(call, ids, Message::is_queued_or_held, false).await?;
        Ok(Vec::new())
    }
}

impl Serve for request::Digest {
    async fn serve(self, call: &Call<Self>) -> Result<Digest> {
        let Self { name, thread, dry_run } = self;
        let id = inbox_owner(call, name.as_deref())?;
        let make = |step: &mut Step| {
            let env = if dry_run { None } else { call.env.as_ref() };
            session::offer_env(step, call.caller, id, env)?;
            session::digest(step, call.caller, id, thread.as_deref(), dry_run)
        };
        let owns = call.caller == Caller::Agent(id);
        let (digest, carrier) = if owns || dry_run {
            call.hub.change(make)?
        } else {
            call.once_quoting(&call.hub.view(id)?.name, |step, _| make(step))?
        };
        let delivery = match carrier {
            Some(carrier) => delivered(&call.hub, carrier, None).await?.1,
            None => digest.delivery,
        };
        if owns && !dry_run {
            call.unread(digest.messages.clone()).await?;
        }
        Ok(Digest { delivery, ..digest })
    }
}

impl Serve for request::MarkRead {
    async fn serve(self, call: &Call<Self>) -> Result<()> {
        call.hub.change(|step| session::mark_read(step, call.caller, &self.messages))?;
        call.hub.erase_read_reports();
        Ok(())
    }
}

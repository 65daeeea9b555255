//! Sending a message and following its turn, and what else can be done to one message.

use crate::api::request;
use crate::api::wire::{Delivery, MessageId, Progress, SendMessage, State};
use crate::base::error::{Code, Error, Result};
use crate::base::time::Time;
use crate::core::reply::ReplyFilter;
use crate::core::session::{self, Awaited, Ledger, Message, Session, Step};
use crate::hub::Hub;
use crate::hub::connection::{Call, Connection, PAGE_BYTES, Serve, changed_before, deadline};
use crate::hub::store::ReplyCursor;

impl Serve for SendMessage {
    async fn serve(self, call: &Call<Self>) -> Result<Progress> {
        let hub = call.hub.clone();
        if !self.attachments.is_empty() {
            // An agent that is starting is about to say what it takes.
            let has_said = |session: &Session| session.settings.takes.is_some() || session.state() != State::Starting;
            hub.until(hub.find(&self.name)?, |session| session.is_none_or(has_said)).await;
        }
        let id = accept(call, &self)?;
        let (message, delivery) = delivered(&hub, id, self.until).await?;
        if message.steer_only && delivery != Delivery::Steered {
            let result = hub.read(|core, _| core.result_of(&hub.store, &message))?;
            if let Some(error) = result.error {
                return Err(error);
            }
        }
        call.tell(Progress::Accepted { message: id, delivery }).await?;
        if !self.wait || message.is_mail() {
            return Ok(Progress::Ended(None));
        }
        follow(call, message, &self).await
    }
}

/// Stores the message, unless an earlier attempt at this request has done so. Either way it offers the caller's
/// environment and begins the caller's wait.
fn accept(call: &Connection, send: &SendMessage) -> Result<MessageId> {
    let mut is_repeat = true;
    let id = match send.accepted {
        Some(id) => id,
        None => call.once(|step| {
            let session = step.core().find(&send.name)?.id;
            session::offer_env(step, call.caller, session, call.env.as_ref())?;
            let id = match send.retry {
                Some(which) => session::retry(step, call.caller, session, which)?,
                None => session::send(step, call.caller, send)?,
            };
            // The wait begins in the step that accepts the message, so that a deadlock refuses it whole.
            begin_wait(call, step, send, id)?;
            is_repeat = false;
            Ok(id)
        })?,
    };
    if is_repeat {
        let session = call.hub.store.message(id)?.session;
        call.hub.change(|step| {
            session::offer_env(step, call.caller, session, call.env.as_ref())?;
            begin_wait(call, step, send, id)
        })?;
    }
    Ok(id)
}

/// Records that the caller waits for the message's result, if it asked to. Mail has no result to wait for.
fn begin_wait(call: &Connection, step: &mut Step, send: &SendMessage, id: MessageId) -> Result<()> {
    let message = call.hub.store.message(id)?;
    if send.wait && !message.is_mail() {
        call.wait_on(step, Awaited::All(vec![(message.session, id)]))?;
    }
    Ok(())
}

/// Whether a steer went in is known only once the agent has answered it.
pub async fn delivered(hub: &Hub, id: MessageId, until: Option<Time>) -> Result<(Message, Delivery)> {
    let deadline = deadline(until);
    loop {
        let message = hub.store.message(id)?;
        if let Some(delivery) = message.delivery() {
            return Ok((message, delivery));
        }
        if !changed_before(&mut hub.news.watch(message.session), deadline).await {
            return Err(Error::new(Code::Timeout, format!("the agent has yet to say whether it takes the steer {id}"))
                .hint(format!("lanemux harvest --message {id} --wait")));
        }
    }
}

/// Reports the progress of the message's turn until that ends, or the deadline passes.
async fn follow(call: &Call<SendMessage>, mut message: Message, send: &SendMessage) -> Result<Progress> {
    let hub = call.hub.clone();
    let mut changes = hub.news.watch(message.session);
    let mut reply = None;
    let mut told = None;
    let mut told_limit = None;
    let deadline = deadline(send.until);
    loop {
        message = hub.store.message(message.id)?;
        if send.stream
            && let Some(turn) = message.turn
        {
            let (cursor, filter) =
                reply.get_or_insert_with(|| (ReplyCursor::default(), ReplyFilter::new(message.nonce)));
            let text = hub.store.read_reply(message.session, Some(turn), cursor, PAGE_BYTES)?;
            if !text.is_empty() {
                call.tell(Progress::Text(filter.push(&text))).await?;
                continue;
            }
        }
        if let Some(seq) = message.result
            && let Some(result) = hub.store.result(seq)?
        {
            hub.until_exported(&send.name).await;
            call.unread(call.reports_of(message.id, &result)?).await?;
            return Ok(Progress::Ended(Some(Box::new(result))));
        }

        let result = hub.read(|core, _| core.result_of(&hub.store, &message))?;
        let ahead = hub.read(|core, _| core.request_ahead_of(&message));
        let request_id = result.request.as_ref().or(ahead.as_ref()).map(|request| request.id);
        let news = Some((result.status, request_id));
        if told != news {
            told = news;
            if result.status.needs_answer() {
                call.unread(call.reports_of(message.id, &result)?).await?;
                call.tell(Progress::Stuck(Box::new(result.clone()))).await?;
            } else if let Some(request) = ahead {
                call.tell(Progress::Behind(Box::new(request))).await?;
            }
        }
        let limit = hub.read(|core, _| core.limit_ahead_of(&message));
        if limit != told_limit {
            told_limit.clone_from(&limit);
            if let Some(limit) = limit {
                call.tell(Progress::Limited(limit)).await?;
            }
        }
        if !changed_before(&mut changes, deadline).await {
            return Ok(Progress::Ended(Some(Box::new(result))));
        }
        if let Some(error) = changes.borrow().clone() {
            return Err(error);
        }
    }
}

impl Serve for request::SendNow {
    async fn serve(self, call: &Call<Self>) -> Result<Delivery> {
        call.once(|step| {
            let id = step.core().find(&self.name)?.id;
            session::offer_env(step, call.caller, id, call.env.as_ref())?;
            session::send_now(step, call.caller, id, self.message)
        })?;
        let (_, delivery) = delivered(&call.hub, self.message, None).await?;
        Ok(delivery)
    }
}

impl Serve for request::Withdraw {
    async fn serve(self, call: &Call<Self>) -> Result<()> {
        call.once(|step| session::withdraw(step, call.caller, step.core().find(&self.name)?.id, self.message))
    }
}

impl Serve for request::CancelMessage {
    async fn serve(self, call: &Call<Self>) -> Result<()> {
        call.once(|step| session::cancel_message(step, call.caller, step.core().find(&self.name)?.id, self.message))
    }
}

impl Serve for request::Signalled {
    async fn serve(self, call: &Call<Self>) -> Result<()> {
        call.hub.change(|step| session::settle_by_signal(step, step.core().find(&self.name)?.id)).map(drop)
    }
}

//! `send` and Send now.

use super::{Connection, PAGE_BYTES, changed_before};
use crate::error::{Code, Error, Result};
use crate::harvest::ReplyFilter;
use crate::hub::Hub;
use crate::session::{Awaited, Core, Ledger, Message, Step};
use crate::store::ReplyCursor;
use crate::time::Time;
use crate::wire::{Delivery, MessageId, Progress, SendMessage};

pub async fn send(call: &mut Connection, send: SendMessage) -> Result<()> {
    let hub = call.hub.clone();
    // The wait begins in the step that accepts the message, so that a deadlock refuses it whole.
    let wait = |step: &mut Step, id| match hub.store.message(id)? {
        message if send.wait && !message.is_mail() => call.wait_on(step, Awaited::All(vec![(message.session, id)])),
        _ => Ok(()),
    };
    let accept = |step: &mut Step| {
        step.offer_env(call.caller, step.core().find(&send.name)?.id, call.env.as_ref())?;
        let id = step.send(call.caller, &send)?;
        wait(step, id).map(|()| id)
    };
    let mut is_repeat = true;
    let id = match send.accepted {
        Some(id) => id,
        None => call.once(|step| accept(step).inspect(|_| is_repeat = false))?,
    };
    if is_repeat {
        let session = hub.store.message(id)?.session;
        hub.change(|step| {
            step.offer_env(call.caller, session, call.env.as_ref())?;
            wait(step, id)
        })?;
    }

    let (message, delivery) = delivered(&hub, id, send.until).await?;
    if message.steer_only && delivery != Delivery::Steered {
        hub.read(|core, _| core.result_of(&hub.store, &message))?.error.map_or(Ok(()), Err)?;
    }
    call.reply(Progress::Accepted { message: id, delivery }).await?;
    if !send.wait || message.is_mail() {
        return call.reply(Progress::Ended(None)).await;
    }
    follow(call, message, &send).await
}

/// Whether a steer went in is known only once the agent has answered it.
pub async fn delivered(hub: &Hub, id: MessageId, until: Option<Time>) -> Result<(Message, Delivery)> {
    loop {
        let message = hub.store.message(id)?;
        if let Some(delivery) = message.delivery() {
            return Ok((message, delivery));
        }
        if !changed_before(&mut hub.watch(message.session), until).await {
            return Err(Error::new(Code::Timeout, format!("the agent has yet to say whether it takes the steer {id}"))
                .hint(format!("lanemux harvest --message {id} --wait")));
        }
    }
}

async fn follow(call: &mut Connection, mut message: Message, send: &SendMessage) -> Result<()> {
    let hub = call.hub.clone();
    let mut changes = hub.watch(message.session);
    let mut reply = None;
    let mut told = None;
    loop {
        message = hub.store.message(message.id)?;
        if let Some(turn) = message.turn.filter(|_| send.stream) {
            let (cursor, filter) =
                reply.get_or_insert_with(|| (ReplyCursor::default(), ReplyFilter::new(message.nonce)));
            let text = hub.store.read_reply(message.session, Some(turn), cursor, PAGE_BYTES)?;
            if !text.is_empty() {
                call.reply(Progress::Text(filter.push(&text))).await?;
                continue;
            }
        }
        if let Some(result) = message.result.map(|seq| hub.store.result(seq)).transpose()?.flatten() {
            call.unread(Core::reports_of(&hub.store, call.caller, message.id, &result)?).await?;
            return call.reply(Progress::Ended(Some(Box::new(result)))).await;
        }

        let (result, ahead) =
            hub.read(|core, _| (core.result_of(&hub.store, &message), core.request_ahead_of(&message)));
        let result = result?;
        let news = Some((result.status, result.request.as_ref().or(ahead.as_ref()).map(|request| request.id)));
        if std::mem::replace(&mut told, news) != news {
            if result.status.needs_answer() {
                call.unread(Core::reports_of(&hub.store, call.caller, message.id, &result)?).await?;
                call.reply(Progress::Stuck(Box::new(result.clone()))).await?;
            } else if let Some(request) = ahead {
                call.reply(Progress::Behind(request)).await?;
            }
        }
        if !changed_before(&mut changes, send.until).await {
            return call.reply(Progress::Ended(Some(Box::new(result)))).await;
        }
        changes.borrow().clone().map_or(Ok(()), Err)?;
    }
}

pub async fn send_now(call: &mut Connection, name: &str, message: MessageId) -> Result<()> {
    call.once(|step| {
        let id = step.core().find(name)?.id;
        step.offer_env(call.caller, id, call.env.as_ref())?;
        step.send_now(call.caller, id, message)
    })?;
    let (_, delivery) = delivered(&call.hub, message, None).await?;
    call.reply(delivery).await
}

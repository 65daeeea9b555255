//! What each request does. A request may be repeated after the hub's death, so each change is made through
//! [`Connection::once`], and all that follows it reads only what is stored.

mod editors;
mod harvest;
pub mod hub;
mod inbox;
mod lane_add;
mod lanes;
mod new;
mod operations;
mod search;
mod send;
mod sessions;
mod streams;
mod usage;
mod visits;

use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::Hub;
use super::connection::Connection;
use crate::api::wire::{Pending, Request};
use crate::base::error::{Error, Result};
use crate::base::time::Time;
use crate::core::session;

/// The size of a page of a long answer.
const PAGE_BYTES: usize = 128 << 10;

pub async fn serve(call: &mut Connection, request: Request) -> Result<()> {
    let hub = call.hub.clone();
    let caller = call.caller;
    match request {
        Request::Create(new) => new::create(call, *new).await,
        Request::Delete { names, force, is_unasked } => operations::remove(call, &names, force, is_unasked).await,
        Request::RehearseDelete { names, force } => operations::rehearse_removal(call, &names, force).await,
        Request::Gate(request) => operations::gate(call, *request).await,
        Request::Lane(request) => lanes::serve(call, request).await,
        Request::List { watch } => streams::list(call, watch).await,
        Request::Ls { filter, as_lines } => streams::ls(call, &filter, as_lines).await,
        Request::Log(query) => streams::log(call, query).await,
        Request::Search(search) => search::search(call, &search).await,
        Request::Events { since } => streams::events(call, since).await,
        Request::Send(message) => send::send(call, message).await,
        Request::SendNow { name, message } => send::send_now(call, &name, message).await,
        Request::Harvest(query) => harvest::harvest(call, query).await,
        Request::Inbox(query) => inbox::inbox(call, query).await,
        Request::Digest { name, thread, dry_run } => inbox::digest(call, name, thread, dry_run).await,
        Request::Queue { name } => inbox::queue(call, &name).await,
        Request::Cancel { name } => sessions::cancel(call, &name).await,
        Request::Reset { name } => sessions::reset(call, &name).await,
        Request::Handoff { name, harness } => sessions::hand_off(call, &name, &harness).await,
        Request::Usage(query) => call.reply(usage::report(&hub, &query)?).await,
        Request::Set { name, settings, rules } => sessions::set(call, &name, &settings, &rules).await,
        Request::Stop { names } => sessions::stop(call, &names).await,
        Request::Resume { names, .. } => sessions::resume(call, &names).await,
        Request::Terminal { name, access } => sessions::terminal(call, &name, access).await,
        Request::HubStatus => call.reply(hub::status(&hub)).await,
        Request::HubRestart => hub::restart(call).await,
        Request::HubStop | Request::Lifeline => Ok(()),
        Request::Relayed(_) => Err(Error::usage("a relay passes a request on only once")),
        Request::Depart { host } => visits::depart(call, &host).await,
        Request::VisitedHosts => visits::visited_hosts(call).await,
        Request::Collect(collect) => visits::collect(call, collect).await,
        Request::MarkCopiesRead { host, messages } => {
            hub.change(|step| session::mark_copies_read(step, caller, &host, &messages))?;
            call.reply(()).await
        }
        Request::Show { name } => call.reply(hub.details(&name)?).await,
        Request::OpenChat { name, chat } => editors::open_chat(call, &name, chat).await,
        Request::CloseChat { name, chat } => editors::close_chat(call, &name, chat).await,
        Request::Equip { name, servers } => sessions::equip(call, &name, &servers).await,
        Request::CancelMessage { name, message } => {
            call.once(|step| session::cancel_message(step, caller, step.core().find(&name)?.id, message))?;
            call.reply(()).await
        }
        Request::Identify => {
            let name = match caller.session() {
                Some(own) => Some(hub.view(own)?.name),
                None => None,
            };
            call.reply(name).await
        }
        Request::Pending { name } => {
            let pending = pending_requests(&hub, name.as_deref())?;
            call.reply(pending).await
        }
        Request::Answer { name, id, choice, reason } => {
            let reason = reason.as_deref();
            let answered = call
                .once_quoting(&name, |step, asker| session::answer_request(step, caller, asker, id, choice, reason))?;
            call.reply(answered).await
        }
        Request::Choose { name, id, choices } => {
            let answered =
                call.once_quoting(&name, |step, asker| session::answer_question(step, caller, asker, id, &choices))?;
            call.reply(answered).await
        }
        Request::Withdraw { name, message } => {
            call.once(|step| session::withdraw(step, caller, step.core().find(&name)?.id, message))?;
            call.reply(()).await
        }
        Request::MarkRead { messages } => {
            hub.change(|step| session::mark_read(step, caller, &messages))?;
            hub.erase_read_reports();
            call.reply(()).await
        }
        Request::Signalled { name } => {
            hub.change(|step| session::settle_by_signal(step, step.core().find(&name)?.id))?;
            call.reply(()).await
        }
        Request::Tag { name, set, remove, ttl } => {
            let id = hub.find(&name)?;
            call.once(|step| session::tag(step, caller, id, (&set, ttl), &remove))?;
            call.reply(hub.view(id)?).await
        }
    }
}

/// Lists the open requests of the named session, or of all sessions, in the order of their ids.
fn pending_requests(hub: &Hub, name: Option<&str>) -> Result<Vec<Pending>> {
    let only = name.map(|name| hub.find(name)).transpose()?;
    let mut pending: Vec<_> = hub.read(|core, _| {
        let sessions = core.sessions().filter(|session| only.is_none_or(|id| id == session.id));
        sessions.flat_map(|session| session.requests().cloned()).collect()
    });
    pending.sort_by_key(|request| request.id);
    Ok(pending)
}

/// A client's time limit on the monotonic clock, where setting the wall clock cannot move it.
fn deadline(until: Option<Time>) -> Option<Instant> {
    Instant::now().checked_add(until?.since(Time::now()))
}

/// Waits for a change, and gives false if the deadline comes first.
async fn changed_before<T>(changes: &mut watch::Receiver<T>, deadline: Option<Instant>) -> bool {
    match deadline {
        Some(deadline) => Instant::now() < deadline && timeout_at(deadline, changes.changed()).await.is_ok(),
        None => changes.changed().await.is_ok(),
    }
}

//! The requests of an agent that works on another machine: those to its own hub, and those to the other's.

use std::time::Duration;

use tokio::time::Instant;

use super::inbox::next_page;
use crate::api::request;
use crate::api::wire::{Collect, Collected, SessionId, Visitor};
use crate::base::error::{Error, Result};
use crate::core::session::{self, Awaited, Caller, Place};
use crate::hub::Hub;
use crate::hub::connection::{Call, Serve, changed_before};

/// To find out whether a visitor can expect more mail means looking at every session, so that is done only this often.
const OWED_CHECK: Duration = Duration::from_secs(10);

impl Serve for request::Depart {
    async fn serve(self, call: &Call<Self>) -> Result<Option<Visitor>> {
        let hub = call.hub.clone();
        let Some(id) = call.caller.session() else { return Ok(None) };
        hub.change(|step| {
            hub.store.name_home()?;
            session::depart(step, id, &self.host)?;
            // This stops the caller's stall clock.
            call.wait_on(step, Awaited::All(Vec::new()))
        })?;
        hub.keep_collecting(id, &self.host, Some(call.client_env()));
        Ok(Some(hub.visitor(id, &self.host)?))
    }
}

impl Serve for request::VisitedHosts {
    async fn serve(self, call: &Call<Self>) -> Result<Vec<String>> {
        Ok(call.hub.read(|core, _| {
            let own = call.caller.session().and_then(|id| core.session(id).ok());
            own.iter().flat_map(|own| own.remote.visited_hosts()).map(String::from).collect()
        }))
    }
}

impl Serve for request::MarkCopiesRead {
    async fn serve(self, call: &Call<Self>) -> Result<()> {
        call.hub.change(|step| session::mark_copies_read(step, call.caller, &self.host, &self.messages))
    }
}

impl Serve for Collect {
    async fn serve(self, call: &Call<Self>) -> Result<Collected> {
        let hub = call.hub.clone();
        let id = call.caller.session().ok_or_else(|| Error::usage("the person has no mail to collect"))?;
        hub.change(|step| session::mark_read(step, call.caller, &self.stored))?;
        let mut changes = hub.news.watch(id);
        let mut next_check = Instant::now() + self.linger.min(Duration::from_secs(3600));
        loop {
            let mut unread = hub.store.message_ids(id, Place::Fresh)?;
            unread.sort();
            let mail = next_page(&hub, &mut unread.into_iter(), |_| true)?;
            let usage = hub.read_session(id, |own| own.spending.total())?;
            let mut is_more_owed = true;
            if next_check <= Instant::now() {
                is_more_owed = is_owed_mail(&hub, id)?;
                next_check = Instant::now() + OWED_CHECK;
            }
            if !mail.is_empty() || !usage.is_about(&self.usage) || !is_more_owed {
                return Ok(Collected { mail, usage, is_more_owed });
            }
            changed_before(&mut changes, Some(next_check)).await;
        }
    }
}

fn is_owed_mail(hub: &Hub, id: SessionId) -> Result<bool> {
    let has_operation =
        hub.operations.borrow().values().any(|running| running.operation.borrow().caller == Caller::Agent(id));
    Ok(has_operation
        || hub.lanes.borrow().has_unfinished_of(id)
        || hub.read(|core, _| core.is_owed_mail(&hub.store, id))?)
}

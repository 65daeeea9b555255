//! Listing and answering the permission requests and questions of agents.

use crate::api::request;
use crate::api::wire::Pending;
use crate::base::error::Result;
use crate::core::session;
use crate::hub::connection::{Call, Serve};

impl Serve for request::Pending {
    async fn serve(self, call: &Call<Self>) -> Result<Vec<Pending>> {
        let only = self.name.map(|name| call.hub.find(&name)).transpose()?;
        let mut pending: Vec<_> = call.hub.read(|core, _| {
            let sessions = core.sessions().filter(|session| only.is_none_or(|id| id == session.id));
            let sessions = sessions.filter(|session| core.is_visible_to(call.caller, session.id));
            sessions.flat_map(|session| session.process.requests().cloned()).collect()
        });
        pending.sort_by_key(|request| request.id);
        Ok(pending)
    }
}

impl Serve for request::Answer {
    async fn serve(self, call: &Call<Self>) -> Result<Pending> {
        let Self { name, id, choice, reason } = self;
        call.once_quoting(&name, |step, asker| {
            session::answer_request(step, call.caller, asker, id, choice, reason.as_deref())
        })
    }
}

impl Serve for request::Choose {
    async fn serve(self, call: &Call<Self>) -> Result<Pending> {
        call.once_quoting(&self.name, |step, asker| {
            session::answer_question(step, call.caller, asker, self.id, &self.choices)
        })
    }
}

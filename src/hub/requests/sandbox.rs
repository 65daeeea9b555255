//! The requests that only a sandbox makes.

use crate::api::request;
use crate::api::wire::SessionId;
use crate::base::error::{Error, Result};
use crate::core::reply::{Nonce, Stated};
use crate::core::session;
use crate::hub::connection::{Call, Connection, Serve};

fn confined_caller(call: &Connection) -> Result<SessionId> {
    call.hub
        .read(|core, _| core.confined(call.caller))
        .ok_or_else(|| Error::usage("this request is for a confined agent"))
}

impl Serve for request::Signal {
    async fn serve(self, call: &Call<Self>) -> Result<()> {
        let Self { nonce, status, summary, verdict } = self;
        let (hub, own) = (&call.hub, confined_caller(call)?);
        let name = hub.read_session(own, |session| session.name().to_owned())?;
        call.once(|step| {
            hub.store.signals.write(&name, Nonce(nonce), &Stated { status, summary, verdict })?;
            session::settle_by_signal(step, own).map(drop)
        })
    }
}

impl Serve for request::HostRefused {
    async fn serve(self, call: &Call<Self>) -> Result<()> {
        let own = confined_caller(call)?;
        call.hub.change(|step| {
            session::note_refused_host(step, own, &self.host)?;
            call.hub.change_lanes(step, |board| board.note_refused_host(own, &self.host))
        })
    }
}

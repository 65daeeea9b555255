//! `session/close`, and the editor's exit. Neither cancels a turn: Zed closes every session when its window is closed.

use std::time::Duration;

use serde_json::json;

use super::Server;
use super::attached::Attached;
use super::news::{Link, Outcome};
use super::rpc::Output;
use crate::api::request;
use crate::base::error::{Code, Error, Result};
use crate::base::time::Time;

/// How long to wait for the hub. If it does not answer, it learns of the closing when the chat's connection ends.
const PATIENCE: Duration = Duration::from_secs(5);

impl Server {
    /// Closes the sessions whose prompts have all reached the hub. Any sooner, the hub might take a session for unused.
    pub(super) fn finish_closings(&mut self) -> Result<()> {
        let is_due = |session: &mut Attached| session.closing.is_some() && session.prompts.are_all_accepted();
        for mut session in self.sessions.extract_if(.., is_due) {
            let Some(id) = session.closing.take() else { continue };
            let link = session.leave(&mut self.out);
            self.background.serve(&id, move |_| tell_hub(&link).map(|()| Outcome::Response(json!({}))))?;
        }
        Ok(())
    }

    /// Tells hosts that the editor has exited. The local hub sees its connections end, but to a host that looks like a
    /// broken link.
    pub(super) fn close_sessions_on_hosts(self) {
        let client = &self.background.client;
        std::thread::scope(|scope| {
            for session in self.sessions.iter().filter(|session| client.host_of(&session.link.name).is_some()) {
                let _ = std::thread::Builder::new().spawn_scoped(scope, || tell_hub(&session.link));
            }
        });
    }
}

impl Attached {
    /// Ends all that is open between the editor and this session.
    fn leave(mut self, out: &mut Output) -> Link {
        self.permissions.withdraw_all(out);
        self.fail_openings(&closed_while_opening().into(), out);
        self.prompts.stop_awaiting(out);
        self.link
    }
}

pub fn closed_while_opening() -> Error {
    Error::new(Code::Cancelled, "the session was closed while it was being opened")
}

fn tell_hub(link: &Link) -> Result<()> {
    let request = request::CloseChat { name: link.name.clone(), chat: link.chat };
    link.client().open(request)?.until(Some(Time::now() + PATIENCE)).next()
}

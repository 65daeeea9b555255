//! Making a request, and reading its answer as the type that the table of requests gives it.

use std::os::unix::net::UnixStream;

use serde::de::DeserializeOwned;

use super::deadline::Deadline;
use super::{Call, Client};
use crate::agent::launcher;
use crate::api::request::{self, Ask, Request};
use crate::base::error::{Error, Result};
use crate::base::time::Time;

/// The frames that answer a request.
pub struct Answers<R> {
    /// The request is sent again if the hub is lost. A reader updates it, so that the answer resumes where it broke
    /// off.
    pub request: R,
    pub call: Call,
}

impl Client {
    /// Makes a request that is answered with one frame.
    pub fn ask<R: Ask + Into<Request>>(&self, request: R) -> Result<R::Answer> {
        self.open(request)?.next()
    }

    /// Like [`Self::ask`], but only of this machine's hub, and it starts none.
    pub fn ask_if_running<R: Ask + Into<Request>>(&self, request: R) -> Result<Option<R::Answer>> {
        let Some(stream) = launcher::try_connect(&self.home)? else { return Ok(None) };
        self.here().open(request)?.over(stream).next().map(Some)
    }

    /// Prepares a request, which is sent when its answer is first read. It goes to the host in its names, if they have
    /// one, and otherwise to this client's machine.
    pub fn open<R: Ask + Into<Request>>(&self, mut request: R) -> Result<Answers<R>> {
        let mut parts = request.parts();
        let host = self.route(R::ROW.about, &mut parts.names)?;
        let call = Call::to(self, host, R::ROW, parts)?;
        Ok(Answers { request, call })
    }

    pub fn require_person(&self, doing: &str) -> Result<()> {
        if self.is_person() && !self.may_be_agent() {
            return Ok(());
        }
        let Some(agent) = self.ask(request::Identify)? else { return Ok(()) };
        Err(Error::not_permitted(format!("only the person may {doing}, and this command runs as the agent `{agent}`")))
    }
}

impl<R: Ask + Into<Request>> Answers<R> {
    /// Sets the deadline, in place of the request's own. The call fails if the hub has not answered shortly after it.
    pub fn until(mut self, until: Option<Time>) -> Self {
        self.call.deadline = until.map(Deadline::at);
        self
    }

    pub(super) fn over(mut self, stream: UnixStream) -> Self {
        self.call.prepared = Some(stream);
        self
    }

    pub fn next(&mut self) -> Result<R::Answer> {
        self.next_as()
    }

    /// Gives `None` when the hub has gone in mid-answer. The next read repeats the request.
    pub fn next_unless_lost(&mut self) -> Result<Option<R::Answer>> {
        self.call.next_unless_lost(&|| self.request.clone().into())
    }

    pub(super) fn next_as<T: DeserializeOwned>(&mut self) -> Result<T> {
        loop {
            if let Some(data) = self.call.next_unless_lost(&|| self.request.clone().into())? {
                return Ok(data);
            }
        }
    }
}

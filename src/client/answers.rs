//! The requests whose answers come in several frames, for the command line and the MCP server alike.

use std::ops::ControlFlow;

use serde::Serialize;

use super::{Call, Client};
use crate::agent::launcher;
use crate::api::wire::*;
use crate::base::error::{Error, Result};
use crate::base::time::Time;
use crate::core::reply::{Nonce, Stated};
use crate::work::signals::{Signals, wrong_nonce};

#[derive(Serialize)]
pub struct Sent {
    pub message: MessageId,
    pub delivery: Delivery,
    pub result: Option<Box<TurnResult>>,
}

impl Client {
    /// `watch` sees each step once, and may stop the wait at a stuck one. The call is to be confirmed afterwards.
    pub fn send(
        &self,
        send: SendMessage,
        mut watch: impl FnMut(&Progress) -> Result<ControlFlow<()>>,
    ) -> Result<(Sent, Call)> {
        let name = match (&self.host, split_host(&send.name)) {
            (Some(host), (None, name)) => format!("{host}/{name}"),
            _ => send.name.clone(),
        };
        let until = send.until;
        let mut call = self.open(Request::Send(send))?.until(until);
        let mut sent: Option<Sent> = None;
        // A repeated request brings the reply from its start again. These count the bytes of it that `watch` has seen,
        // and those that the present attempt has brought.
        let mut seen: usize = 0;
        let mut brought = 0;
        loop {
            let mut progress = call.next()?;
            match &mut progress {
                Progress::Accepted { message, delivery } => {
                    brought = 0;
                    if let Request::Send(send) = call.request() {
                        send.accepted = Some(*message);
                    }
                    if sent.is_some() {
                        continue;
                    }
                    sent = Some(Sent { message: *message, delivery: *delivery, result: None });
                }
                Progress::Text(text) => {
                    let repeated = text.ceil_char_boundary(seen.saturating_sub(brought));
                    brought += text.len();
                    seen = seen.max(brought);
                    text.drain(..repeated);
                }
                _ => {}
            }
            let stops = watch(&progress)?.is_break();
            let result = match progress {
                Progress::Ended(result) => result,
                Progress::Stuck(result) if stops => Some(result),
                Progress::Behind(request) if stops => {
                    let queued = TurnResult::new(&name, sent.as_ref().map(|sent| sent.message), Status::Queued);
                    Some(Box::new(TurnResult { request: Some(*request), ..queued }))
                }
                _ => continue,
            };
            if let Some(sent) = sent {
                return Ok((Sent { result, ..sent }, call));
            }
        }
    }

    /// `changed` sees each new stage and reason of the lanes that are waited for.
    pub fn await_lanes(
        &self,
        names: Vec<String>,
        until: Option<Time>,
        mut changed: impl FnMut(&LaneView),
    ) -> Result<Vec<LaneView>> {
        let mut lanes = Vec::new();
        for (_, names) in self.by_machine(&names) {
            let mut call = self.open(Request::Lane(LaneRequest::Wait { names, until }))?.until(until);
            loop {
                match call.next()? {
                    LaneWaiting::Changed(lane) => changed(&lane),
                    LaneWaiting::Over(over) => break lanes.extend(over),
                    LaneWaiting::Unknown(_) => {}
                }
            }
        }
        Ok(lanes)
    }

    /// Gives the caller's name: the one in its environment, else the one that a running hub knows, else `--from`.
    fn own_name(&self) -> Option<String> {
        if let Some(name) = &self.claim.session {
            return Some(name.clone());
        }
        if let Ok(Some(Some(name))) = self.ask_if_running::<Option<String>>(Request::Identify) {
            return Some(name);
        }
        self.claim.from.clone()
    }

    /// Writes the signal file of one of the caller's turns. It needs no hub.
    pub fn signal(&self, nonce: Nonce, stated: &Stated) -> Result<()> {
        if stated.summary.as_ref().is_some_and(|summary| summary.len() > MAX_MESSAGE_BYTES) {
            return Err(Error::limit("a summary holds at most 4 MiB of text"));
        }
        let signals = Signals::of(&self.home);
        // Only where nothing says who is asking does the nonce alone find the turn.
        let session = self.own_name().or_else(|| signals.owner(nonce));
        let session = session.filter(|name| check_name(name).is_ok()).ok_or_else(|| wrong_nonce(nonce))?;
        signals.write(&session, nonce, stated)?;
        // A hub that misses this finds the signal when it starts, or when the agent next falls silent.
        if let Ok(Some(stream)) = launcher::try_connect(&self.home) {
            let call = self.here().open(Request::Signalled { name: session })?;
            let _ = call.over(stream).until(Some(Time::now())).next::<()>();
        }
        Ok(())
    }

    /// Calls `show` with each page of a transcript. With `follow`, an empty page marks the present.
    pub fn log(&self, query: LogQuery, mut show: impl FnMut(Vec<Record>) -> Result<()>) -> Result<()> {
        let follow = query.follow;
        let mut call = self.open(Request::Log(query))?;
        // The last record that was shown whole, while the past is still being read.
        let mut shown = 0;
        loop {
            let Some(mut page) = call.next_unless_lost::<Vec<Record>>()? else { continue };
            let last = page.last().map(|record| record.seq);
            let is_end = page.is_empty();
            page.retain(|record| record.seq > shown);
            shown = shown.max(last.unwrap_or(0));
            if is_end && !follow {
                return Ok(());
            }
            if is_end || !page.is_empty() {
                show(page)?;
            }
            let Request::Log(query) = call.request() else { return Ok(()) };
            let is_following = query.follow && query.since.is_some();
            let reached = if is_end {
                call.next_unless_lost::<Seq>()?
            } else if is_following {
                last
            } else {
                None
            };
            if let Some(reached) = reached
                && let Request::Log(query) = call.request()
            {
                query.since = Some(reached);
            }
        }
    }
}

impl Call {
    /// The next page of an inbox, or `None` at its end.
    pub fn next_mail(&mut self) -> Result<Option<Vec<MessageView>>> {
        let page: Vec<MessageView> = self.next()?;
        let Some(last) = page.last() else { return Ok(None) };
        if let Request::Inbox(query) = self.request() {
            query.after = Some(last.id);
        }
        Ok(Some(page))
    }
}

//! The requests whose answers come in several frames, for the command line and the MCP server alike.

use std::ops::ControlFlow;

use serde::Serialize;
use serde_json::value::RawValue;

use super::{Answers, Call, Client};
use crate::agent::launcher;
use crate::api::request;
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
    /// Sends a message and waits for its result. `watch` sees each step once, and can end the wait if the message is
    /// stuck. The caller confirms the call once it has shown the result.
    pub fn send(
        &self,
        send: SendMessage,
        mut watch: impl FnMut(&Progress) -> Result<ControlFlow<()>>,
    ) -> Result<(Sent, Call)> {
        let name = match (&self.host, split_host(&send.name)) {
            (Some(host), (None, name)) => format!("{host}/{name}"),
            _ => send.name.clone(),
        };
        let is_remote = self.host_of(&send.name).is_some();
        let mut answers = self.open(send)?;
        if is_remote && answers.request.retry.is_none() {
            // An id lets the person wait for this message again with `--id`, if the link breaks for good.
            answers.request.id.get_or_insert_with(|| answers.call.key.clone());
        }
        if let Some(id) = &answers.request.id {
            let id = shlex::try_quote(id).unwrap_or_default();
            answers.call.late_hint =
                format!("to rejoin the message, and not send a second, run the same command with --id {id}");
        }
        let mut sent: Option<Sent> = None;
        // After a reconnection the hub sends the reply from its start. `seen` counts the bytes that `watch` has been
        // given, and `brought` those that have come on the present connection.
        let mut seen: usize = 0;
        let mut brought = 0;
        loop {
            let mut progress = answers.next()?;
            match &mut progress {
                Progress::Accepted { message, delivery } => {
                    brought = 0;
                    answers.request.accepted = Some(*message);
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
                return Ok((Sent { result, ..sent }, answers.call));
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
            let mut call = self.open(request::LaneWait { names, until })?;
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
        let known_to_hub = || self.ask_if_running(request::Identify).ok().flatten().flatten();
        self.claim.session.clone().or_else(known_to_hub).or_else(|| self.claim.from.clone())
    }

    /// Writes the signal file of one of the caller's turns. It needs no hub.
    pub fn signal(&self, nonce: Nonce, stated: &Stated) -> Result<()> {
        if stated.summary.as_ref().is_some_and(|summary| summary.len() > MAX_MESSAGE_BYTES) {
            return Err(Error::limit("a summary holds at most 4 MiB of text"));
        }
        if self.home.is_in_sandbox() {
            let Stated { status, summary, verdict } = stated.clone();
            return self.ask(request::Signal { nonce: nonce.0, status, summary, verdict });
        }
        let signals = Signals::of(&self.home);
        // If the caller's name is unknown, the session is looked up by the nonce.
        let session = self.own_name().or_else(|| signals.owner(nonce));
        let session = session.filter(|name| check_name(name).is_ok()).ok_or_else(|| wrong_nonce(nonce))?;
        signals.write(&session, nonce, stated)?;
        // A hub that misses this finds the signal when it starts, or when the agent next falls silent.
        if let Ok(Some(stream)) = launcher::try_connect(&self.home) {
            let call = self.here().open(request::Signalled { name: session })?;
            let _ = call.over(stream).until(Some(Time::now())).next();
        }
        Ok(())
    }

    /// Calls `show` with each page of a transcript. With `follow`, an empty page marks the present.
    pub fn log(&self, query: LogQuery, mut show: impl FnMut(Vec<Record>) -> Result<()>) -> Result<()> {
        let mut answers = self.open(query)?;
        // The last record that has been shown. A hub that takes over while the past is being read starts it again.
        let mut shown = 0;
        loop {
            match answers.next()? {
                Page::Reached(position) => answers.request.since = Some(position),
                Page::Items(page) if page.is_empty() && !answers.request.follow => return Ok(()),
                Page::Items(mut page) => {
                    let last = page.last().map(|record| record.seq);
                    page.retain(|record| record.seq > shown);
                    shown = shown.max(last.unwrap_or(0));
                    if last.is_none() || !page.is_empty() {
                        show(page)?;
                    }
                    if let LogQuery { follow: true, since: Some(since), .. } = &mut answers.request {
                        *since = last.unwrap_or(*since);
                    }
                }
            }
        }
    }

    /// Gives the sessions of `Ls` as the local hub's own JSON. Leaving it unparsed makes `ls --json` faster.
    pub fn sessions_as_json(&self, filter: SessionFilter) -> Result<Box<RawValue>> {
        let listing: Listing<_> = self.here().open(request::Ls { filter })?.next_as()?;
        Ok(listing.sessions)
    }
}

impl Answers<InboxQuery> {
    /// The next page of an inbox, or `None` at its end.
    pub fn next_mail(&mut self) -> Result<Option<Vec<MessageView>>> {
        let page = self.next()?;
        let Some(last) = page.last() else { return Ok(None) };
        self.request.after = Some(last.id);
        Ok(Some(page))
    }
}

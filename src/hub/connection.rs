//! One client: reading its request, finding out who it is, and writing frames back.

use std::cell::Cell;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use nix::unistd::Pid;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::time::timeout;

use super::state::Stage;
use super::{Hub, complain, requests};
use crate::agent::launcher;
use crate::api::wire::{
    Build, Claim, Env, Envelope, Frame, MAX_REQUEST_BYTES, MessageId, Request, SessionId, TurnResult, Visitor,
    version_numbers,
};
use crate::base::error::{Code, Context, Error, Result};
use crate::base::platform;
use crate::base::text::clip;
use crate::core::session::{self, Awaited, Caller, Step, Wait, WaitId};

/// How long a client may take to say what it wants.
const REQUEST_TIME: Duration = Duration::from_secs(60);

/// Kept from clients, so that a turn's signal and the configuration can always be read.
const SPARE_FILES: u64 = 32;

/// Commands that show or stop agents are let in until only this many are left, if they ask at once.
const LAST_FILES: u64 = 16;
const CROWDED_REQUEST_TIME: Duration = Duration::from_secs(2);

/// A request being served.
pub struct Connection {
    pub hub: Rc<Hub>,
    pub caller: Caller,
    pub env: Option<Env>,
    /// What `--env` gave.
    pub variables: Env,
    /// The binary of the person's command, if that is newer than the hub.
    pub successor: Option<PathBuf>,
    pub key: String,
    /// The request comes from another machine.
    pub is_relayed: bool,
    pub wait: WaitId,
    is_waiting: Cell<bool>,
    writer: OwnedWriteHalf,
}

pub async fn serve(hub: Rc<Hub>, stream: UnixStream) {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    let Ok(peer) = stream.peer_cred() else { return };
    let files_left = platform::files_left_after(&stream);
    let (reader, writer) = stream.into_split();
    let wait = WaitId(CALLS.fetch_add(1, Ordering::Relaxed));
    hub.door.clients.send_modify(|clients| *clients += 1);
    let mut call = Connection {
        hub,
        caller: Caller::Person,
        env: None,
        variables: Env::default(),
        successor: None,
        key: String::new(),
        is_relayed: false,
        wait,
        is_waiting: false.into(),
        writer,
    };
    let served = if peer.uid() != nix::unistd::geteuid().as_raw() {
        Err(Error::not_permitted("this hub belongs to another user"))
    } else if files_left < LAST_FILES {
        Err(crowded())
    } else {
        call.serve(reader, peer.pid().map(Pid::from_raw), files_left < SPARE_FILES).await
    };
    if let Err(error) = served {
        let _ = call.write(&Frame::<()>::Error(error)).await;
    }
}

fn crowded() -> Error {
    Error::limit("the hub has as many sessions and waiting commands as it may open files for")
        .hint("stop some sessions or commands, or raise `ulimit -n` for the command that starts the hub")
}

fn shows_or_stops_agents(request: &Request) -> bool {
    use Request::*;
    matches!(
        request,
        Ls { .. } | List { watch: false } | HubStatus | HubStop | Stop { .. } | Cancel { .. } | Delete { .. }
    )
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.is_waiting.get() {
            self.hub.end_wait(self.wait);
        }
        self.hub.door.clients.send_modify(|clients| *clients -= 1);
        self.hub.news.rearm.notify_one();
    }
}

impl Connection {
    async fn serve(&mut self, reader: OwnedReadHalf, pid: Option<Pid>, is_crowded: bool) -> Result<()> {
        let mut reader = BufReader::new(reader);
        let patience = if is_crowded { CROWDED_REQUEST_TIME } else { REQUEST_TIME };
        let Some(Envelope { build, key, claim, env, request }) = self.read_request(&mut reader, pid, patience).await?
        else {
            return Ok(());
        };
        // The build that a relay states is one that no hub would yield to. It understands what this one says.
        self.is_relayed = matches!(request, Request::Relayed(_));
        let (build, visitor, mut request) = match request {
            Request::Relayed(relayed) => (self.hub.build.clone(), relayed.visitor, relayed.request),
            request => (build, None, request),
        };
        if is_crowded && !shows_or_stops_agents(&request) {
            return Err(crowded());
        }
        let mut stage = self.hub.door.stage.subscribe();
        if *stage.borrow() > Stage::Serving {
            let _ = stage.wait_for(|stage| *stage == Stage::Closing).await;
            return Ok(());
        }
        if build.supersedes(&self.hub.build) && self.is_from_person(pid, &claim) {
            self.successor = Some(build.path.clone());
            if !matches!(request, Request::HubStatus | Request::HubStop | Request::HubRestart) {
                self.yield_to(&build);
            }
        }
        self.caller = self.identify(pid, &claim, visitor, &request)?;
        self.key = key;
        self.variables = request.take_variables(self.hub.now());
        self.hub.read(|core, _| core.require_may_give(self.caller, &self.variables))?;
        self.env = env.map(|sent| self.hub.read(|core, _| core.env_for_command(self.caller, sent)));

        // These two outlive their client, and the hub's closing.
        let hung_up = async { reader.read(&mut [0]).await };
        match request {
            Request::HubStop => return requests::hub::stop(self).await,
            Request::Lifeline => return requests::hub::lifeline(self, hung_up).await,
            _ => {}
        }
        let served = async {
            requests::serve(self, request).await?;
            // The wait lasts until the client has written out what it was given, and said so.
            std::future::pending().await
        };
        let (served, was_interrupted) = tokio::select! {
            biased;
            served = served => (served, false),
            read = hung_up => (Ok(()), read.is_ok_and(|length| length > 0)),
            () = async { _ = stage.wait_for(|stage| *stage == Stage::Closing).await } => {
                return self.write(&Frame::<()>::Closed).await;
            }
        };
        if self.is_relayed && !was_interrupted {
            // It may be only the link that has gone, and then the command will be back.
            self.hub.await_command_of(&self.key);
            return served;
        }
        // The command has gone, whether reading or writing showed that. If it was interrupted, it is waiting for this
        // connection to close.
        self.hub.abandon_operation_of(&self.key).await;
        served
    }

    async fn read_request(
        &self,
        reader: &mut BufReader<OwnedReadHalf>,
        pid: Option<Pid>,
        patience: Duration,
    ) -> Result<Option<Envelope>> {
        #[derive(Deserialize)]
        struct Sender {
            build: Build,
            #[serde(default)]
            claim: Claim,
        }
        let mut line = Vec::new();
        let read = timeout(patience, reader.take(MAX_REQUEST_BYTES as u64).read_until(b'\n', &mut line)).await;
        if line.len() >= MAX_REQUEST_BYTES {
            return Err(Error::limit(format!("a request holds at most {} MiB", MAX_REQUEST_BYTES >> 20)));
        }
        if read.is_err() || !line.ends_with(b"\n") {
            return Ok(None);
        }
        serde_json::from_slice(&line).map_err(|error| {
            let own = &self.hub.build.version;
            if let Ok(Sender { build, claim }) = serde_json::from_slice(&line) {
                if version_numbers(&build.version) < version_numbers(own) {
                    let old = clip(&build.version, 40);
                    let why =
                        format!("this is lanemux {old}, and the newer hub ({own}) does not understand its request");
                    return Error::new(Code::UsageRequest, why)
                        .hint("restart this command or MCP server, so that it runs the lanemux that is installed now");
                }
                // A newer build may ask for what only its own hub understands.
                if self.is_from_person(pid, &claim) {
                    self.yield_to(&build);
                }
            }
            Error::new(Code::UsageRequest, format!("the hub ({own}) does not understand the request: {error}"))
                .hint("after an upgrade, the person has to run `lanemux hub restart`")
        })
    }

    /// A hub that is handed over runs the program that the client names, so only the person may ask for that.
    fn is_from_person(&self, pid: Option<Pid>, claim: &Claim) -> bool {
        let inside = pid.and_then(|pid| self.session_above(pid));
        self.hub.read(|core, _| matches!(core.identify(inside, claim), Ok(Ok(Caller::Person))))
    }

    fn yield_to(&self, build: &Build) {
        // A client's file may have been swapped again since it started, and then its successor would be no newer.
        if build.supersedes(&self.hub.build) && launcher::is_unchanged(build) {
            complain(&self.hub.hand_over(&build.path, &Env::for_child()));
        }
    }

    fn identify(&self, pid: Option<Pid>, claim: &Claim, visitor: Option<Visitor>, request: &Request) -> Result<Caller> {
        if request.is_open_to_all() && claim.from.is_none() {
            return Ok(Caller::Person);
        }
        let inside = pid.and_then(|pid| self.session_above(pid));
        if let (None, Some(visitor)) = (inside, visitor) {
            return self.hub.change(|step| session::receive_visitor(step, &visitor)).map(Caller::Agent);
        }
        match self.hub.read(|core, _| core.identify(inside, claim))? {
            Ok(caller) => Ok(caller),
            Err(name) => self.hub.change(|step| session::create_external(step, &name)).map(Caller::Agent),
        }
    }

    /// The session whose agent a process runs under. A `--setup` command runs as whoever gave it.
    fn session_above(&self, pid: Pid) -> Option<SessionId> {
        let links = self.hub.agents.links.borrow();
        if links.is_empty() && self.hub.operations.borrow().is_empty() {
            return None;
        }
        // A keeper is started with its home and its run, so it is known even before it has answered this hub.
        let arguments = platform::arguments(platform::boundary_above(pid)?);
        if !arguments.iter().any(|argument| self.hub.home.is_at(argument.as_ref())) {
            return None;
        }
        let run = arguments.last()?.to_str()?.parse().ok()?;
        match links.get(&run) {
            Some(link) => Some(link.session),
            None => self.hub.caller_of_job(run)?.session(),
        }
    }

    pub fn client_env(&self) -> Rc<Env> {
        Rc::new(self.env.clone().unwrap_or_default())
    }

    /// Makes a change unless this very request has made it before, and gives what it gave.
    pub fn once<T: Serialize + DeserializeOwned>(&self, apply: impl FnOnce(&mut Step) -> Result<T>) -> Result<T> {
        if let Some(given) = self.hub.store.receipt(&self.key)? {
            return Ok(given);
        }
        self.hub.change(|step| {
            // The caller's session may have been removed since the request was read.
            self.caller.session().map(|own| step.core().session(own)).transpose()?;
            let given = apply(step)?;
            self.hub.store.add_receipt(&self.key, &given).map(|()| given)
        })
    }

    /// Like [`Self::once`], for a change that gives words of this session. Its receipt goes with the session.
    pub fn once_quoting<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        apply: impl FnOnce(&mut Step, SessionId) -> Result<T>,
    ) -> Result<T> {
        self.once(|step| {
            let id = step.core().find(name)?.id;
            self.hub.store.tie_receipt(&self.key, id)?;
            apply(step, id)
        })
    }

    pub fn is_repeat(&self) -> Result<bool> {
        Ok(self.hub.store.receipt::<serde::de::IgnoredAny>(&self.key)?.is_some())
    }

    /// The wait ends with the connection.
    pub fn wait_on(&self, step: &mut Step, on: Awaited) -> Result<()> {
        self.is_waiting.set(true);
        step.begin_wait(self.wait, Wait { waiter: self.caller, on })
    }

    pub fn is_waiting(&self) -> bool {
        self.is_waiting.get()
    }

    pub async fn reply(&mut self, data: impl Serialize) -> Result<()> {
        self.write(&Frame::Data(data)).await
    }

    /// The caller's reports of this result.
    pub fn reports_of(&self, about: MessageId, result: &TurnResult) -> Result<Vec<MessageId>> {
        self.hub.read(|core, _| core.reports_of(&self.hub.store, self.caller, about, result))
    }

    /// Has the client confirm these as read, once it has written out the data that follows.
    pub async fn unread(&mut self, messages: Vec<MessageId>) -> Result<()> {
        if messages.is_empty() { Ok(()) } else { self.write(&Frame::<()>::Unread(messages)).await }
    }

    async fn write(&mut self, frame: &Frame<impl Serialize>) -> Result<()> {
        let mut line = serde_json::to_vec(frame).context("write the answer")?;
        line.push(b'\n');
        self.writer.write_all(&line).await.context("write the answer")
    }
}

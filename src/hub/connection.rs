//! One client of the hub: reading its request, finding out who it is, and what a handler uses to answer it.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::Deref;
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
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, timeout, timeout_at};

use super::state::Stage;
use super::{Hub, complain};
use crate::agent::launcher;
use crate::api::request::{About, Ask, Effect, Priority, Request, Routed, Who};
use crate::api::wire::RunId;
use crate::api::wire::{
    Build, Claim, Env, EnvSource, Envelope, Frame, MAX_REQUEST_BYTES, MessageId, SessionId, TurnResult, Visitor,
    version_numbers,
};
use crate::base::error::{Code, Context, Error, Result};
use crate::base::platform;
use crate::base::text::clip;
use crate::base::time::Time;
use crate::core::session::Session;
use crate::core::session::{self, Awaited, Caller, Step, Wait, WaitId};

/// The size of a page of a long answer.
pub const PAGE_BYTES: usize = 128 << 10;

/// How long a client may take to say what it wants.
const REQUEST_TIME: Duration = Duration::from_secs(60);

/// The hub keeps this many open files for itself, so that it can always read a turn's signal and the configuration.
const SPARE_FILES: usize = 32;

/// Urgent requests may use the spare files until only this many are left, if their clients ask at once.
const LAST_FILES: usize = 16;
const CROWDED_REQUEST_TIME: Duration = Duration::from_secs(2);

/// The handler of a request. It returns the last frame of the answer, and sends any earlier ones with [`Call::tell`].
pub trait Serve: Ask {
    async fn serve(self, call: &Call<Self>) -> Result<Self::Answer>;
}

/// A connection that can send only the answer of the request `R`.
pub struct Call<R>(Rc<Connection>, PhantomData<R>);

impl<R: Ask> Call<R> {
    pub async fn answer(connection: &Rc<Connection>, request: R) -> Result<()>
    where
        R: Serve,
    {
        let call = Self(connection.clone(), PhantomData);
        call.tell(request.serve(&call).await?).await
    }

    pub async fn tell(&self, data: impl std::borrow::Borrow<R::Answer>) -> Result<()> {
        self.write(&Frame::Data(data.borrow())).await
    }
}

impl<R> Deref for Call<R> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.0
    }
}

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
    reader: Mutex<BufReader<OwnedReadHalf>>,
    writer: Mutex<OwnedWriteHalf>,
}

fn crowded() -> Error {
    Error::limit("the hub has as many sessions and waiting commands as it may open files for")
        .hint("stop some sessions or commands, or raise `ulimit -n` for the command that starts the hub")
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
    /// Gives `None` if there is no request to serve. The client has then been told why, or is to ask the next hub.
    pub async fn accept(hub: Rc<Hub>, stream: UnixStream) -> Option<(Self, Request)> {
        static CALLS: AtomicU64 = AtomicU64::new(0);
        let peer = stream.peer_cred().ok()?;
        let files_left = platform::files_left(SPARE_FILES);
        let (reader, writer) = stream.into_split();
        hub.door.clients.send_modify(|clients| *clients += 1);
        let mut connection = Self {
            hub,
            caller: Caller::Person,
            env: None,
            variables: Env::default(),
            successor: None,
            key: String::new(),
            is_relayed: false,
            wait: WaitId(CALLS.fetch_add(1, Ordering::Relaxed)),
            is_waiting: false.into(),
            reader: BufReader::new(reader).into(),
            writer: writer.into(),
        };
        let request = if peer.uid() != nix::unistd::geteuid().as_raw() {
            Err(Error::not_permitted("this hub belongs to another user"))
        } else if files_left < LAST_FILES {
            Err(crowded())
        } else {
            connection.receive(peer.pid().map(Pid::from_raw), files_left < SPARE_FILES).await
        };
        match request {
            Ok(request) => Some((connection, request?)),
            Err(error) => {
                connection.refuse(error).await;
                None
            }
        }
    }

    async fn receive(&mut self, pid: Option<Pid>, is_crowded: bool) -> Result<Option<Request>> {
        let patience = if is_crowded { CROWDED_REQUEST_TIME } else { REQUEST_TIME };
        let Some(Envelope { build, key, claim, env, request }) = self.read_request(pid, patience).await? else {
            return Ok(None);
        };
        let mut confined_run = None;
        let (is_relayed, visitor, mut request) = match request {
            Routed::Confined { run, request } => {
                confined_run = Some(run);
                (false, None, request)
            }
            Routed::Relayed { visitor, request } => (true, visitor, request),
            Routed::Direct(request) => (false, None, request),
        };
        let row = request.row();
        if is_crowded && (row.priority != Priority::Urgent || request.parts().is_watch) {
            return Err(crowded());
        }
        let mut stage = self.hub.door.stage.subscribe();
        if *stage.borrow() > Stage::Serving {
            let _ = stage.wait_for(|stage| *stage == Stage::Closing).await;
            return Ok(None);
        }
        if !is_relayed
            && confined_run.is_none()
            && build.supersedes(&self.hub.build)
            && self.is_from_person(pid, &claim)
        {
            self.successor = Some(build.path.clone());
            if row.about != About::Hub {
                self.yield_to(&build);
            }
        }
        self.caller = match confined_run {
            Some(run) => self.admit_from_sandbox(run, &mut request)?,
            None => self.identify(pid, &claim, visitor, row.who)?,
        };
        // A sandbox sends no environment, and gets that of its session.
        let env = env.or(confined_run.map(|_| Env::default()));
        self.is_relayed = is_relayed;
        self.key = key;
        self.variables = request.parts().take_variables(self.hub.now());
        self.hub.read(|core, _| core.require_may_give(self.caller, &self.variables))?;
        self.env = env.map(|sent| self.hub.read(|core, _| core.env_for_command(self.caller, sent)));
        Ok(Some(request))
    }

    /// Runs the handler until the client hangs up or the hub closes.
    pub async fn attend(&self, effect: Effect, answered: impl Future<Output = Result<()>>) {
        let served = if effect == Effect::EndHub { answered.await } else { self.while_wanted(answered).await };
        if let Err(error) = served {
            self.refuse(error).await;
        }
    }

    async fn while_wanted(&self, answered: impl Future<Output = Result<()>>) -> Result<()> {
        let mut stage = self.hub.door.stage.subscribe();
        let served = async {
            answered.await?;
            // The caller counts as waiting until it has written out the answer and hung up.
            std::future::pending().await
        };
        let (served, was_interrupted) = tokio::select! {
            biased;
            served = served => (served, false),
            was_interrupted = self.until_hung_up() => (Ok(()), was_interrupted),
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

    /// Says whether the command was interrupted, in which case it sends one byte before it hangs up.
    pub async fn until_hung_up(&self) -> bool {
        self.reader.lock().await.read(&mut [0]).await.is_ok_and(|length| length > 0)
    }

    async fn read_request(&mut self, pid: Option<Pid>, patience: Duration) -> Result<Option<Envelope<Routed>>> {
        #[derive(Deserialize)]
        struct Sender {
            build: Build,
            #[serde(default)]
            claim: Claim,
        }
        let mut line = Vec::new();
        let mut reader = self.reader.get_mut().take(MAX_REQUEST_BYTES as u64);
        let read = timeout(patience, reader.read_until(b'\n', &mut line)).await;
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
        // The file at the client's path may have been replaced since the client started, perhaps by an older build.
        if build.supersedes(&self.hub.build) && launcher::is_unchanged(build) {
            complain(&self.hub.hand_over(&build.path, &Env::for_child()));
        }
    }

    fn admit_from_sandbox(&self, run: RunId, request: &mut Request) -> Result<Caller> {
        self.hub.read(|core, _| {
            let is_its =
                |session: &&Session| session.spec.is_confined && session.run().is_some_and(|own| own.id == run);
            let own =
                core.sessions().find(is_its).ok_or_else(|| Error::not_permitted("this sandbox's run is over"))?.id;
            core.require_safe_from_inside(&self.hub.store, own, request).map(|()| Caller::Agent(own))
        })
    }

    fn identify(&self, pid: Option<Pid>, claim: &Claim, visitor: Option<Visitor>, who: Who) -> Result<Caller> {
        if who == Who::Anyone && claim.from.is_none() {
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

    pub fn env_from(&self, source: EnvSource) -> Rc<Env> {
        let inherited = match (source, self.caller) {
            (EnvSource::CallingSession, Caller::Agent(own)) => self.hub.read(|core, _| core.env(own).cloned()),
            _ => None,
        };
        inherited.unwrap_or_else(|| self.client_env())
    }

    /// Makes a change, and stores what it returns as the request's receipt. A repeat of the request gets that receipt.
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

    /// Like [`Self::once`], for a change whose receipt quotes this session. Removing the session erases the receipt.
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

    /// The caller's reports of this result.
    pub fn reports_of(&self, about: MessageId, result: &TurnResult) -> Result<Vec<MessageId>> {
        self.hub.read(|core, _| core.reports_of(&self.hub.store, self.caller, about, result))
    }

    /// Has the client confirm these as read, once it has written out the data that follows.
    pub async fn unread(&self, messages: Vec<MessageId>) -> Result<()> {
        if messages.is_empty() { Ok(()) } else { self.write(&Frame::<()>::Unread(messages)).await }
    }

    async fn refuse(&self, error: Error) {
        let _ = self.write(&Frame::<()>::Error(error)).await;
    }

    async fn write(&self, frame: &Frame<impl Serialize>) -> Result<()> {
        let mut line = serde_json::to_vec(frame).context("write the answer")?;
        line.push(b'\n');
        self.writer.lock().await.write_all(&line).await.context("write the answer")
    }
}

/// A client's time limit on the monotonic clock, where setting the wall clock cannot move it.
pub fn deadline(until: Option<Time>) -> Option<Instant> {
    Instant::now().checked_add(until?.since(Time::now()))
}

/// Waits for a change, and gives false if the deadline comes first.
pub async fn changed_before<T>(changes: &mut watch::Receiver<T>, deadline: Option<Instant>) -> bool {
    match deadline {
        Some(deadline) => Instant::now() < deadline && timeout_at(deadline, changes.changed()).await.is_ok(),
        None => changes.changed().await.is_ok(),
    }
}

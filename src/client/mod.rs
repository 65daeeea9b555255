//! The client side of the hub's socket. It needs no async runtime, and rides out a hub's death by repeating itself.

mod answers;
mod deadline;
mod hang_up;
mod jobs;
mod private;
pub mod terminal;
mod work;

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Weak;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use crate::error::{Code, Context, Error, Result};
use crate::home::Home;
use crate::launcher;
use crate::platform::{self, HangUpOnInterrupt};
use crate::time::Time;
use crate::wire::{AGENT_MARKERS, Build, Claim, Env, Envelope, Frame, MessageId, Request, request_key_at};
pub use answers::{Harvested, Sent};
use deadline::Deadline;
pub use hang_up::HangUpGuard;
pub use jobs::Started;
pub use private::PrivateHome;
pub use work::{ResultWithWork, lane_patch};

/// After this many connections in a row that die at once, the hub is not coming back.
const MAX_QUICK_DEATHS: u32 = 40;

/// How far past a request's own deadline the hub may be with its answer.
const LATENESS: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Client {
    pub home: Home,
    pub claim: Claim,
    build: Build,
    guard: Option<Weak<HangUpGuard>>,
}

/// Works out who is calling from this process's environment. `from` is the `--from` flag.
fn claim_from_env(home: &Home, from: Option<String>) -> Claim {
    let mut session = non_empty_variable("LANEMUX_SESSION");
    let mut implied = None;
    if is_run_of_another_home(home) {
        // That name belongs to no session of this home.
        implied = session.take();
    }
    if implied.is_none()
        && let Some((_, name)) = AGENT_MARKERS.iter().find(|(marker, _)| non_empty_variable(marker).is_some())
    {
        implied = Some((*name).into());
    }
    match from.or_else(|| std::env::var("LANEMUX_FROM").ok()) {
        // An empty name says that this is the person, whatever the markers show.
        Some(name) if name.is_empty() => Claim { session, from: None, implied: None },
        Some(name) => Claim { session, from: Some(name), implied: None },
        None => Claim { session, from: None, implied },
    }
}

fn non_empty_variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_run_of_another_home(home: &Home) -> bool {
    let Some(marker) = std::env::var_os("LANEMUX_RUN") else { return false };
    let state = marker.as_bytes().splitn(2, |byte| *byte == b':').nth(1).unwrap_or_default();
    !home.is_at(Path::new(std::ffi::OsStr::from_bytes(state)))
}

impl Client {
    /// Makes a client for the home and the caller that this process's environment names. `from` is the `--from` flag.
    pub fn from_env(from: Option<String>) -> Result<Self> {
        let home = Home::find()?;
        let claim = claim_from_env(&home, from);
        Self::new(home, claim)
    }

    pub fn new(home: Home, claim: Claim) -> Result<Self> {
        Ok(Self { home, claim, build: launcher::this_build()?, guard: None })
    }

    /// Makes a request that has one answer.
    pub fn ask<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        self.open(request)?.next()
    }

    /// Like [`Self::ask`], but starts no hub.
    pub fn ask_if_running<T: DeserializeOwned>(&self, request: Request) -> Result<Option<T>> {
        let Some(stream) = launcher::try_connect(&self.home)? else { return Ok(None) };
        let answer = self.open(request)?.over(stream).next()?;
        Ok(Some(answer))
    }

    pub fn open(&self, request: Request) -> Result<Call> {
        use Request::*;
        let may_start_agent = matches!(
            request,
            Create(_) | Send(_) | SendNow { .. } | Resume { .. } | Handoff { .. } | Digest { .. } | Terminal { .. }
        );
        let changes_lanes = matches!(&request, Lane(lane) if lane.needs_env());
        let needs_env = may_start_agent || changes_lanes || matches!(request, Delete { .. } | Gate(_) | HubRestart);
        let key = request_key_at(Time::now(), getrandom::u64().context("get random bytes")?);
        let envelope = Envelope {
            build: self.build.clone(),
            key,
            claim: self.claim.clone(),
            env: needs_env.then(|| Env::for_child().with_limits(platform::own_limits())),
            request,
        };
        Ok(Call {
            client: self.clone(),
            envelope,
            reader: None,
            prepared: None,
            deadline: None,
            is_undone_by_interrupt: false,
            hang_up: None,
            unread: Vec::new(),
        })
    }
}

/// A request, and the frames that answer it.
pub struct Call {
    client: Client,
    envelope: Envelope,
    reader: Option<BufReader<UnixStream>>,
    prepared: Option<UnixStream>,
    deadline: Option<Deadline>,
    is_undone_by_interrupt: bool,
    hang_up: Option<HangUpOnInterrupt>,
    /// What [`Self::confirm`] will mark as read.
    pub unread: Vec<MessageId>,
}

impl Call {
    /// Gives up on a hub that has not answered some time after this.
    pub fn until(self, until: Option<Time>) -> Self {
        Self { deadline: until.map(Deadline::at), ..self }
    }

    /// While this is on, Ctrl-C hangs up, and ends the command only when the hub has taken back what it was making.
    fn undone_by_interrupt(self, is_on: bool) -> Self {
        Self { is_undone_by_interrupt: is_on, hang_up: None, ..self }
    }

    fn over(self, stream: UnixStream) -> Self {
        Self { prepared: Some(stream), ..self }
    }

    /// The request as it will be repeated, to note in it how far the answer has come.
    pub fn request(&mut self) -> &mut Request {
        &mut self.envelope.request
    }

    pub fn next<T: DeserializeOwned>(&mut self) -> Result<T> {
        loop {
            if let Some(data) = self.next_unless_lost()? {
                return Ok(data);
            }
        }
    }

    /// Gives `None` when the hub has gone in mid-answer. The next read repeats the request, as it then stands.
    pub fn next_unless_lost<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        let mut quick_deaths = 0;
        let mut unread = Vec::new();
        loop {
            let began = Instant::now();
            let was_answering = self.reader.is_some();
            let frame = self.read_frame()?;
            // An interrupted command must neither repeat its request nor wait on.
            if frame.is_none() || !self.is_undone_by_interrupt {
                platform::exit_if_interrupted();
            }
            match frame {
                Some(Frame::Data(data)) => {
                    self.unread.append(&mut unread);
                    return Ok(Some(data));
                }
                Some(Frame::Unread(messages)) => unread.extend(messages),
                Some(Frame::Error(error)) => return Err(error),
                Some(Frame::Closed) => return Err(Error::new(Code::HubStopped, "the hub was stopped")),
                None if was_answering => return Ok(None),
                None if quick_deaths == MAX_QUICK_DEATHS => {
                    let log = self.client.home.log();
                    return Err(Error::new(Code::HubUnreachable, "the hub keeps exiting")
                        .hint(format!("cat {}", log.display())));
                }
                None => {
                    quick_deaths = if began.elapsed() < Duration::from_secs(1) { quick_deaths + 1 } else { 0 };
                    std::thread::sleep(Duration::from_millis(u64::from(quick_deaths).pow(2) / 8));
                }
            }
        }
    }

    fn read_frame<T: DeserializeOwned>(&mut self) -> Result<Option<Frame<T>>> {
        let mut reader = match self.reader.take() {
            Some(reader) => reader,
            None => self.connect()?,
        };
        if let Some(patience) = self.patience() {
            let _ = reader.get_ref().set_read_timeout(Some(patience));
        }
        let mut line = Vec::new();
        match reader.read_until(b'\n', &mut line) {
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                Err(Error::new(Code::Timeout, "the hub did not answer in time; what was asked may still happen"))
            }
            Ok(_) if line.ends_with(b"\n") => {
                self.reader = Some(reader);
                serde_json::from_slice(&line).context("understand the hub")
            }
            _ => Ok(None),
        }
    }

    fn patience(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.time_left() + LATENESS)
    }

    fn connect(&mut self) -> Result<BufReader<UnixStream>> {
        if let Some(deadline) = self.deadline {
            deadline.restate_in(&mut self.envelope.request, Time::now());
        }
        let mut line = serde_json::to_vec(&self.envelope).context("write the request")?;
        line.push(b'\n');
        let mut stream = match (self.prepared.take(), &self.client.guard) {
            (Some(stream), _) => stream,
            (None, Some(guard)) => hang_up::connect(guard, &self.client.home)?,
            (None, None) => launcher::connect(&self.client.home)?,
        };
        let mut unsent = &line[..];
        while !unsent.is_empty() {
            if let Some(patience) = self.patience() {
                let _ = stream.set_write_timeout(Some(patience));
            }
            match stream.write(unsent) {
                Ok(written) => unsent = &unsent[written..],
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                // The hub has said why, died, or is frozen, and reading shows which.
                Err(_) => break,
            }
        }
        if self.is_undone_by_interrupt {
            self.hang_up = Some(HangUpOnInterrupt::new(&stream).context("reach the hub")?);
        }
        Ok(BufReader::with_capacity(64 << 10, stream))
    }

    /// Marks as read the mail and reports that the answer so far stands for. Call it once that is written out.
    pub fn confirm(&mut self) -> Result<()> {
        let messages = std::mem::take(&mut self.unread);
        if messages.is_empty() { Ok(()) } else { self.client.ask(Request::MarkRead { messages }) }
    }

    /// Says that nothing more is wanted, and waits for the hub to hang up.
    pub fn finish(mut self) {
        let Some(reader) = &mut self.reader else { return };
        let _ = reader.get_ref().shutdown(std::net::Shutdown::Write);
        while reader.skip_until(b'\n').is_ok_and(|read| read > 0) {}
    }
}

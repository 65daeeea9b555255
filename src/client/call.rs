//! One request, and the frames that answer it, however many connections that takes.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::deadline::{Deadline, LATENESS};
use super::trip::Trip;
use super::{Client, HangUpGuard, new_key, paths};
use crate::agent::launcher;
use crate::api::request::{self, Effect, Environment, Parts, Request, Row, Who};
use crate::api::wire::{Env, Envelope, Frame, MessageId, Visitor};
use crate::base::error::{Code, Context, Error, Result};
use crate::base::platform::{self, HangUpOnInterrupt};
use crate::base::time::Time;
use crate::client::remote::protocol::Ask;
use crate::client::remote::{Heard, HostLink, is_timeout};
use crate::config::Host;

/// After this many connections in a row that die at once, the hub is not coming back.
const MAX_QUICK_DEATHS: u32 = 40;

/// How often a client that starts no hub looks for one while there is none.
const HUB_CHECK: Duration = Duration::from_millis(50);

pub struct Call {
    client: Client,
    pub(super) key: String,
    row: Row,
    /// The request changes nothing and watches nothing, so it is safe to give up on it.
    is_single_look: bool,
    /// What the person can do if a host does not answer in time.
    pub(super) late_hint: String,
    way: Way,
    /// A connection to use for the first try, in place of a new one.
    pub(super) prepared: Option<UnixStream>,
    pub(super) deadline: Option<Deadline>,
    is_undone_by_interrupt: bool,
    hang_up: Option<HangUpOnInterrupt>,
    /// What [`Self::confirm`] will mark as read.
    pub unread: Vec<MessageId>,
    /// The calls to other machines that are part of the same answer, and are confirmed with this one.
    pub(super) companions: Vec<Call>,
    /// While this is open, this machine's hub knows that the calling agent is waiting for a host.
    departure: Option<Box<Call>>,
    guard: Option<Arc<HangUpGuard>>,
}

enum Way {
    /// The connection to this machine's hub, once the request has been sent on it.
    Here(Option<BufReader<UnixStream>>),
    Remote(Box<Trip>),
}

impl Client {
    /// Asks the local hub how to introduce a calling agent to the host. That hub counts the agent as waiting until the
    /// returned call is dropped. Nothing is asked for the person, or if the request is the same for anyone.
    pub(super) fn depart(&self, host: &str, who: Who) -> Result<(Option<Visitor>, Option<Box<Call>>)> {
        if who == Who::Anyone || !self.may_be_agent() {
            return Ok((None, None));
        }
        let here = Self { guard: Default::default(), starts_hub: true, ..self.here() };
        let mut answers = here.open(request::Depart { host: host.into() })?;
        Ok((answers.next()?, Some(Box::new(answers.call))))
    }

    /// Sends another machine's request to this one's hub, and gives the connection on which that answers.
    pub fn pass_on(&self, key: String, mut request: Request) -> Result<UnixStream> {
        let call = Call::to(self, None, request.row(), request.parts())?;
        Call { key, deadline: None, ..call }.send_here(request)
    }

    fn connect_here(&self) -> Result<UnixStream> {
        loop {
            self.guard.require_wanted()?;
            let stream =
                if self.starts_hub { Some(launcher::connect(&self.home)?) } else { launcher::try_connect(&self.home)? };
            if let Some(stream) = stream {
                self.guard.note(&stream)?;
                return Ok(stream);
            }
            std::thread::sleep(HUB_CHECK);
        }
    }
}

impl Call {
    /// `host` is the machine that the request goes to. For this machine, its paths are made real here.
    pub(super) fn to(client: &Client, host: Option<Host>, row: Row, mut parts: Parts) -> Result<Self> {
        if host.is_none() {
            paths::resolve(&mut parts, client.relaying.as_ref().map(|relaying| relaying.directory.as_path()))?;
        }
        Ok(Self {
            client: client.on(host.as_ref().map(|host| &*host.name)),
            key: new_key()?,
            row,
            is_single_look: row.effect == Effect::Look && !parts.is_watch,
            late_hint: "run the same command again".into(),
            way: host.map_or(Way::Here(None), |host| Way::Remote(Box::new(Trip::to(host)))),
            prepared: None,
            deadline: parts.deadline.map(|until| Deadline::at(*until)),
            is_undone_by_interrupt: false,
            hang_up: None,
            unread: Vec::new(),
            companions: Vec::new(),
            departure: None,
            guard: None,
        })
    }

    /// While this is on, Ctrl-C hangs up, and the command exits only when the hub has undone its half-finished work.
    pub(super) fn set_undone_by_interrupt(&mut self, is_on: bool) {
        (self.is_undone_by_interrupt, self.hang_up) = (is_on, None);
    }

    /// Takes over the client's guard, so that the connection stays open until the call has been confirmed.
    pub(super) fn keep_guard(&mut self, guard: Arc<HangUpGuard>) {
        self.client.guard = Default::default();
        self.guard = Some(guard);
    }

    /// Gives `None` when the hub has gone in mid-answer. `request` is called for each new connection.
    pub(super) fn next_unless_lost<T: DeserializeOwned>(&mut self, request: &dyn Fn() -> Request) -> Result<Option<T>> {
        let mut quick_deaths = 0;
        let mut unread = Vec::new();
        loop {
            let began = Instant::now();
            let was_answering = self.stream().is_some();
            let heard = self.hear(request)?;
            // An interrupted command must neither repeat its request nor wait on.
            if matches!(heard, Heard::Lost) || !self.is_undone_by_interrupt {
                platform::exit_if_interrupted();
            }
            match heard {
                Heard::Frame(Frame::Data(data)) => {
                    self.unread.append(&mut unread);
                    return Ok(Some(data));
                }
                Heard::Frame(Frame::Unread(messages)) => unread.extend(messages),
                Heard::Frame(Frame::Error(error)) => return Err(error),
                Heard::Frame(Frame::Closed) => return Err(Error::new(Code::HubStopped, "the hub was stopped")),
                Heard::Late => return Err(self.timeout()),
                Heard::Lost if was_answering => return Ok(None),
                Heard::Lost => {
                    quick_deaths = if began.elapsed() < Duration::from_secs(1) { quick_deaths + 1 } else { 0 };
                    self.require_hope(quick_deaths)?;
                    std::thread::sleep(Duration::from_millis(u64::from(quick_deaths.min(100)).pow(2) / 8));
                }
            }
        }
    }

    /// Fails if it is time to stop reconnecting. A request that may have changed a host is repeated until its deadline.
    fn require_hope(&self, quick_deaths: u32) -> Result<()> {
        match &self.way {
            Way::Here(_) if quick_deaths > MAX_QUICK_DEATHS => {
                let log = self.client.home.log();
                Err(Error::new(Code::HubUnreachable, "the hub keeps exiting").hint(format!("cat {}", log.display())))
            }
            Way::Remote(trip) if self.is_single_look => trip.require_tries_left(),
            _ => Ok(()),
        }
    }

    fn timeout(&self) -> Error {
        let Way::Remote(trip) = &self.way else {
            return Error::new(Code::Timeout, "the hub did not answer in time; what was asked may still happen");
        };
        let late = format!("{} did not answer in time; what was asked may still happen", trip.host.name);
        Error::new(Code::Timeout, late).hint(&self.late_hint)
    }

    fn stream(&self) -> Option<&UnixStream> {
        match &self.way {
            Way::Here(reader) => reader.as_ref().map(BufReader::get_ref),
            Way::Remote(trip) => trip.link.as_ref().map(HostLink::stream),
        }
    }

    fn hear<T: DeserializeOwned>(&mut self, request: &dyn Fn() -> Request) -> Result<Heard<T>> {
        if self.stream().is_none() {
            if !self.connect(request())? {
                return Ok(Heard::Late);
            }
            if self.is_undone_by_interrupt
                && let Some(stream) = self.stream()
            {
                self.hang_up = Some(HangUpOnInterrupt::new(stream).context("reach the hub")?);
            }
        }
        let patience = self.patience();
        match &mut self.way {
            Way::Here(reader) => read_frame(reader, patience),
            Way::Remote(trip) => trip.hear(patience),
        }
    }

    fn patience(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.time_left() + LATENESS)
    }

    /// Sends the request on a new connection. It gives false if the deadline passes first.
    fn connect(&mut self, mut request: Request) -> Result<bool> {
        let Way::Remote(trip) = &mut self.way else {
            let stream = self.send_here(request)?;
            self.way = Way::Here(Some(BufReader::with_capacity(64 << 10, stream)));
            return Ok(true);
        };
        if !trip.open(&self.client, self.deadline, !self.is_single_look)? {
            return Ok(false);
        }
        let (visitor, departure) = self.client.depart(&trip.host.name, self.row.who)?;
        self.departure = departure;
        if let Some(deadline) = self.deadline {
            deadline.restate_in(request.parts(), Time::now());
        }
        trip.send(self.key.clone(), visitor, Ask::Hub(request))?;
        Ok(true)
    }

    /// Sends the request to this machine's hub, and gives the connection.
    fn send_here(&mut self, mut request: Request) -> Result<UnixStream> {
        if let Some(deadline) = self.deadline {
            deadline.restate_in(request.parts(), Time::now());
        }
        let Client { build, claim, relaying, .. } = self.client.clone();
        let env = (self.row.environment == Environment::WithEnv)
            .then(|| Env::for_child().with_limits(platform::own_limits()));
        let envelope = Envelope { build, key: self.key.clone(), claim, env, request };
        let line = match relaying {
            Some(relaying) => serde_json::to_vec(&relaying.wrap(envelope)),
            None => serde_json::to_vec(&envelope),
        };
        let mut line = line.context("write the request")?;
        line.push(b'\n');
        let mut stream = self.prepared.take().map_or_else(|| self.client.connect_here(), Ok)?;
        let mut unsent = &line[..];
        while !unsent.is_empty() {
            if let Some(patience) = self.patience() {
                let _ = stream.set_write_timeout(Some(patience));
            }
            match stream.write(unsent) {
                Ok(written) => unsent = &unsent[written..],
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                // The hub has refused the request, died or frozen. Reading the answer will show which.
                Err(_) => break,
            }
        }
        Ok(stream)
    }

    /// Marks as read the mail and the reports that the answer has covered so far. Call it once that has been written out.
    pub fn confirm(&mut self) -> Result<()> {
        for companion in &mut self.companions {
            companion.confirm()?;
        }
        let messages = std::mem::take(&mut self.unread);
        if messages.is_empty() {
            return Ok(());
        }
        let Some(host) = self.client.host.clone() else { return self.client.ask(request::MarkRead { messages }) };
        // If this fails, the worst outcome is that the caller gets a report of a result that it has already seen.
        let mark = self.client.open(request::MarkRead { messages: messages.clone() })?;
        let _ = mark.until(Some(Time::now())).next();
        self.client.here().ask(request::MarkCopiesRead { host, messages })
    }

    /// Closes its connections, so that no hub takes the caller to be waiting. It can still be confirmed.
    pub fn hang_up(&mut self) {
        self.way = Way::Here(None);
        (self.departure, self.guard) = (None, None);
        self.companions.iter_mut().for_each(Self::hang_up);
    }

    /// Says that nothing more is wanted, and waits for this machine's hub to hang up.
    pub fn finish(mut self) {
        let Way::Here(Some(reader)) = &mut self.way else { return };
        let _ = reader.get_ref().shutdown(std::net::Shutdown::Write);
        while reader.skip_until(b'\n').is_ok_and(|read| read > 0) {}
    }
}

/// Reads one frame from the local hub. If none comes, it closes the connection.
fn read_frame<T: DeserializeOwned>(
    connection: &mut Option<BufReader<UnixStream>>,
    patience: Option<Duration>,
) -> Result<Heard<T>> {
    let Some(mut reader) = connection.take() else { return Ok(Heard::Lost) };
    if let Some(patience) = patience {
        let _ = reader.get_ref().set_read_timeout(Some(patience));
    }
    let mut line = Vec::new();
    match reader.read_until(b'\n', &mut line) {
        Err(error) if is_timeout(&error) => Ok(Heard::Late),
        Ok(_) if line.ends_with(b"\n") => {
            *connection = Some(reader);
            serde_json::from_slice(&line).map(Heard::Frame).context("understand the hub")
        }
        _ => Ok(Heard::Lost),
    }
}

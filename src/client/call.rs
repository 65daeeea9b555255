//! One request, and the frames that answer it, however many connections that takes.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::deadline::{Deadline, LATENESS};
use super::trip::Trip;
use super::{Client, HangUpGuard, hang_up};
use crate::api::wire::{Answer, Env, Envelope, Frame, MessageId, Request, SendMessage};
use crate::base::error::{Code, Context, Error, Result};
use crate::base::platform::{self, HangUpOnInterrupt};
use crate::base::time::Time;
use crate::client::remote::Heard;
use crate::client::remote::protocol::Ask;
use crate::config::Host;

/// After this many connections in a row that die at once, the hub is not coming back.
const MAX_QUICK_DEATHS: u32 = 40;

pub struct Call {
    client: Client,
    envelope: Envelope,
    way: Way,
    deadline: Option<Deadline>,
    is_undone_by_interrupt: bool,
    hang_up: Option<HangUpOnInterrupt>,
    /// What [`Self::confirm`] will mark as read.
    pub unread: Vec<MessageId>,
    /// The calls to other machines that are part of the same answer, and are confirmed with this one.
    pub(super) companions: Vec<Call>,
    guard: Option<Arc<HangUpGuard>>,
}

enum Way {
    /// `prepared` is a connection on which the request has yet to be sent.
    Here {
        reader: Option<BufReader<UnixStream>>,
        prepared: Option<UnixStream>,
    },
    Remote(Box<Trip>),
}

impl Call {
    pub(super) fn new(client: &Client, key: String, mut request: Request, host: Option<Host>) -> Self {
        let needs_env = request.needs_env() && host.is_none();
        let env = needs_env.then(|| Env::for_child().with_limits(platform::own_limits()));
        if let (Request::Send(send), Some(_)) = (&mut request, &host)
            && send.retry.is_none()
        {
            // With this the person can rejoin a message whose link has broken for good.
            send.id.get_or_insert_with(|| key.clone());
        }
        let envelope = Envelope { build: client.build.clone(), key, claim: client.claim.clone(), env, request };
        Self {
            client: Client { host: host.as_ref().map(|host| host.name.clone()), ..client.clone() },
            envelope,
            way: match host {
                Some(host) => Way::Remote(Box::new(Trip::to(host))),
                None => Way::Here { reader: None, prepared: None },
            },
            deadline: None,
            is_undone_by_interrupt: false,
            hang_up: None,
            unread: Vec::new(),
            companions: Vec::new(),
            guard: None,
        }
    }

    /// Gives up on a hub that has not answered some time after this.
    pub fn until(self, until: Option<Time>) -> Self {
        Self { deadline: until.map(Deadline::at), ..self }
    }

    /// While this is on, Ctrl-C hangs up, and ends the command only when the hub has taken back what it was making.
    pub(super) fn undone_by_interrupt(self, is_on: bool) -> Self {
        Self { is_undone_by_interrupt: is_on, hang_up: None, ..self }
    }

    pub(super) fn over(self, stream: UnixStream) -> Self {
        Self { way: Way::Here { reader: None, prepared: Some(stream) }, ..self }
    }

    /// Keeps its client's guard from hanging up before the call has been confirmed.
    pub(super) fn keep_guard(&mut self, guard: Arc<HangUpGuard>) {
        self.client.guard = None;
        self.guard = Some(guard);
    }

    /// The request as it will be repeated, to note in it how far the answer has come.
    pub fn request(&mut self) -> &mut Request {
        &mut self.envelope.request
    }

    pub fn next<T: Answer>(&mut self) -> Result<T> {
        loop {
            if let Some(data) = self.next_unless_lost()? {
                return Ok(data);
            }
        }
    }

    /// Gives `None` when the hub has gone in mid-answer. The next read repeats the request, as it then stands.
    pub fn next_unless_lost<T: Answer>(&mut self) -> Result<Option<T>> {
        let mut quick_deaths = 0;
        let mut unread = Vec::new();
        loop {
            let began = Instant::now();
            let was_answering = self.stream().is_some();
            let heard = self.hear()?;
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

    /// A request that may have changed another machine is never given up before its deadline.
    fn require_hope(&self, quick_deaths: u32) -> Result<()> {
        match &self.way {
            Way::Here { .. } if quick_deaths > MAX_QUICK_DEATHS => {
                let log = self.client.home.log();
                Err(Error::new(Code::HubUnreachable, "the hub keeps exiting").hint(format!("cat {}", log.display())))
            }
            Way::Remote(trip) if self.envelope.request.is_single_look() => trip.require_tries_left(),
            _ => Ok(()),
        }
    }

    fn timeout(&self) -> Error {
        let Way::Remote(trip) = &self.way else {
            return Error::new(Code::Timeout, "the hub did not answer in time; what was asked may still happen");
        };
        let host = &trip.host.name;
        let error =
            Error::new(Code::Timeout, format!("{host} did not answer in time; what was asked may still happen"));
        match &self.envelope.request {
            Request::Send(SendMessage { id: Some(id), .. }) => {
                let id = shlex::try_quote(id).unwrap_or_default();
                error.hint(format!("to rejoin the message, and not send a second, run the same command with --id {id}"))
            }
            Request::Create(_) => error.hint("run the same command with --if-missing"),
            _ => error.hint("run the same command again"),
        }
    }

    fn stream(&self) -> Option<&UnixStream> {
        match &self.way {
            Way::Here { reader, .. } => reader.as_ref().map(BufReader::get_ref),
            Way::Remote(trip) => trip.stream(),
        }
    }

    fn hear<T: Answer>(&mut self) -> Result<Heard<T>> {
        if self.stream().is_none() {
            if !self.connect()? {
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
            Way::Here { reader, .. } => read_frame(reader, patience),
            Way::Remote(trip) => trip.hear(patience),
        }
    }

    fn patience(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.time_left() + LATENESS)
    }

    /// Sends the request on a new connection. It gives false if the deadline passes first.
    fn connect(&mut self) -> Result<bool> {
        let Way::Remote(trip) = &mut self.way else {
            let stream = self.send_here()?;
            self.way = Way::Here { reader: Some(BufReader::with_capacity(64 << 10, stream)), prepared: None };
            return Ok(true);
        };
        let Envelope { key, request, .. } = &mut self.envelope;
        if !trip.open(&self.client, self.deadline, !request.is_single_look())? {
            return Ok(false);
        }
        let visitor = if request.is_open_to_all() { None } else { trip.depart(&self.client)? };
        if let Some(deadline) = self.deadline {
            deadline.restate_in(request, Time::now());
        }
        trip.send(key.clone(), visitor, Ask::Hub(request.clone()))?;
        Ok(true)
    }

    /// Sends the request to this machine's hub, and gives the connection.
    pub(super) fn send_here(&mut self) -> Result<UnixStream> {
        if let Some(deadline) = self.deadline {
            deadline.restate_in(&mut self.envelope.request, Time::now());
        }
        let line = match &self.client.relaying {
            Some(relaying) => serde_json::to_vec(&relaying.wrap(&self.envelope)),
            None => serde_json::to_vec(&self.envelope),
        };
        let mut line = line.context("write the request")?;
        line.push(b'\n');
        let prepared = if let Way::Here { prepared, .. } = &mut self.way { prepared.take() } else { None };
        let mut stream = match prepared {
            Some(stream) => stream,
            None => hang_up::connect(&self.client)?,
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
        Ok(stream)
    }

    /// Marks as read the mail and reports that the answer so far stands for. Call it once that is written out.
    pub fn confirm(&mut self) -> Result<()> {
        for companion in &mut self.companions {
            companion.confirm()?;
        }
        let messages = std::mem::take(&mut self.unread);
        if messages.is_empty() {
            return Ok(());
        }
        let Some(host) = self.client.host.clone() else { return self.client.ask(Request::MarkRead { messages }) };
        // If the link is down by now, the caller merely gets a report of what it knows already.
        let mark = self.client.open(Request::MarkRead { messages: messages.clone() })?;
        let _ = mark.until(Some(Time::now())).next::<()>();
        self.client.here().ask(Request::MarkCopiesRead { host, messages })
    }

    /// Closes its connections, so that no hub takes the caller to be waiting. It can still be confirmed.
    pub fn hang_up(&mut self) {
        self.way = Way::Here { reader: None, prepared: None };
        self.guard = None;
        self.companions.iter_mut().for_each(Self::hang_up);
    }

    /// Says that nothing more is wanted, and waits for this machine's hub to hang up.
    pub fn finish(mut self) {
        let Way::Here { reader: Some(reader), .. } = &mut self.way else { return };
        let _ = reader.get_ref().shutdown(std::net::Shutdown::Write);
        while reader.skip_until(b'\n').is_ok_and(|read| read > 0) {}
    }
}

/// The connection is dropped unless a frame comes.
fn read_frame<T: Answer>(
    connection: &mut Option<BufReader<UnixStream>>,
    patience: Option<Duration>,
) -> Result<Heard<T>> {
    let Some(mut reader) = connection.take() else { return Ok(Heard::Lost) };
    if let Some(patience) = patience {
        let _ = reader.get_ref().set_read_timeout(Some(patience));
    }
    let mut line = Vec::new();
    match reader.read_until(b'\n', &mut line) {
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => Ok(Heard::Late),
        Ok(_) if line.ends_with(b"\n") => {
            *connection = Some(reader);
            serde_json::from_slice(&line).map(Heard::Frame).context("understand the hub")
        }
        _ => Ok(Heard::Lost),
    }
}

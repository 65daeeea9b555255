//! The link to another machine: a command, such as `ssh HOST`, whose stdin and stdout lead to `lanemux relay` there.
//!
//! A link carries one request. Nothing is written to it until the relay has greeted, so a link that cannot be opened has
//! had no effect. All that comes back is untrusted.

mod diagnosis;
pub mod protocol;
mod ssh;

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde::Serialize;

use crate::error::{Code, Context, Error, Result};
use crate::harness::Host;
use crate::platform;
use crate::text;
use crate::wire::{Answer, Env, Frame};
use diagnosis::{Cause, Failure};
use protocol::{GREETING, SILENCE};

/// A command says within 15 seconds that a host is unreachable.
pub const CONNECT_TIME: Duration = Duration::from_secs(12);

/// How long the person has for a password, or for the question about a new host key.
const PROMPT_TIME: Duration = Duration::from_secs(180);

/// A link that breaks for no known reason before the greeting is tried again after each of these pauses.
const RETRY_PAUSES: [Duration; 3] = [Duration::ZERO, Duration::from_millis(50), Duration::from_millis(200)];

/// How long a transport that has hung up has to exit, and to say why.
const LAST_WORDS_TIME: Duration = Duration::from_millis(500);
const LAST_WORDS_BYTES: usize = 2048;

/// The most that a login script may print before the greeting.
const MAX_NOISE_BYTES: u64 = 1 << 20;

const MAX_FRAME_BYTES: u64 = 128 << 20;

/// Whether the transport may ask for a password at the terminal.
#[derive(Clone, Copy, PartialEq)]
pub enum Prompts {
    Allowed,
    Never,
}

/// Dropping it ends the transport.
pub struct HostLink {
    host: String,
    /// The relay's.
    pub version: String,
    reader: BufReader<UnixStream>,
    transport: Child,
}

/// What came of waiting for a frame.
pub enum Heard<T> {
    Frame(Frame<T>),
    /// The link has broken, or has been silent for so long that it must have.
    Lost,
    Late,
}

impl HostLink {
    pub fn open(host: &Host, env: &Env, prompts: Prompts, patience: Duration) -> Result<Self> {
        let began = Instant::now();
        let mut pauses = RETRY_PAUSES.into_iter();
        loop {
            let failure = match Self::attempt(host, env, Prompts::Never, began + patience) {
                Ok(link) => return Ok(link),
                Err(failure) => failure,
            };
            match (failure.cause(host), pauses.next()) {
                (Cause::LoginRefused | Cause::UnknownHostKey, _) if prompts == Prompts::Allowed => {
                    let attempt = Self::attempt(host, env, prompts, Instant::now() + PROMPT_TIME);
                    return attempt.map_err(|failure| failure.explain(host));
                }
                (Cause::Unknown, Some(pause)) if began.elapsed() < patience / 4 => std::thread::sleep(pause),
                _ => return Err(failure.explain(host)),
            }
        }
    }

    fn attempt(host: &Host, env: &Env, prompts: Prompts, until: Instant) -> Result<Self, Failure> {
        let argv = if ssh::is_ssh(host) {
            ssh::command_line(host, env, prompts)
        } else {
            [&host.command[..], &[host.binary().into(), "relay".into()]].concat()
        };
        let (stream, mut transport) = spawn(&argv, env, prompts).map_err(Failure::CannotRun)?;
        let last_words = LastWords::collect(transport.stderr.take());
        let mut link = Self {
            host: host.name.clone(),
            version: String::new(),
            reader: BufReader::with_capacity(64 << 10, stream),
            transport,
        };
        let mut noise = Vec::new();
        let failure = match link.await_greeting(until, &mut noise) {
            Ok(true) if link.version.ends_with('\r') => Failure::HasTerminal,
            Ok(true) => return Ok(link),
            Err(error) if is_timeout(&error) => Failure::Silent(last_words.so_far()),
            Ok(false) | Err(_) => {
                let mut said = last_words.when_ended();
                if said.trim().is_empty() {
                    said = text::tail(&String::from_utf8_lossy(&noise), LAST_WORDS_BYTES).into();
                }
                Failure::Ended(said)
            }
        };
        // A transport that never got through may have helpers that will not see the link close.
        if prompts == Prompts::Never && link.is_running() {
            let _ = killpg(Pid::from_raw(link.transport.id() as i32), Signal::SIGKILL);
        }
        Err(failure)
    }

    /// Skips whatever a login script prints. It gives false if the link ends first.
    fn await_greeting(&mut self, until: Instant, noise: &mut Vec<u8>) -> io::Result<bool> {
        let mut reader = (&mut self.reader).take(MAX_NOISE_BYTES);
        let mut line_start = 0;
        loop {
            let time_left = until.checked_duration_since(Instant::now()).ok_or(ErrorKind::TimedOut)?;
            reader.get_ref().get_ref().set_read_timeout(Some(time_left))?;
            let bytes = reader.fill_buf()?;
            let length = bytes.iter().position(|byte| *byte == b'\n').map_or(bytes.len(), |newline| newline + 1);
            if length == 0 {
                return Ok(false);
            }
            noise.extend(&bytes[..length]);
            reader.consume(length);
            if let Some(line) = noise[line_start..].strip_suffix(b"\n") {
                if let Some(version) = line.strip_prefix(GREETING.as_bytes()) {
                    self.version = text::head(&String::from_utf8_lossy(version), 40).into();
                    return Ok(true);
                }
                line_start = noise.len();
            }
        }
    }

    pub fn stream(&self) -> &UnixStream {
        self.reader.get_ref()
    }

    /// A failure to write shows when the answer is read.
    pub fn send(&self, message: &impl Serialize) -> Result<()> {
        let mut line = serde_json::to_vec(message).context("write the request")?;
        line.push(b'\n');
        let _ = self.stream().set_write_timeout(Some(SILENCE));
        if self.stream().write_all(&line).is_err_and(|error| is_timeout(&error)) {
            let _ = self.stream().shutdown(Shutdown::Both);
        }
        Ok(())
    }

    pub fn hear<T: Answer>(&mut self, patience: Option<Duration>) -> Result<Heard<T>> {
        let began = Instant::now();
        loop {
            let time_left = patience.unwrap_or(Duration::MAX).saturating_sub(began.elapsed());
            if time_left.is_zero() {
                return Ok(Heard::Late);
            }
            if let Some(heard) = self.hear_line(time_left.min(SILENCE))? {
                return Ok(heard);
            }
        }
    }

    /// It gives `None` for a heartbeat.
    pub fn hear_line<T: Answer>(&mut self, patience: Duration) -> Result<Option<Heard<T>>> {
        let _ = self.stream().set_read_timeout(Some(patience));
        let mut line = Vec::new();
        match (&mut self.reader).take(MAX_FRAME_BYTES).read_until(b'\n', &mut line) {
            Ok(_) if line == b"\n" => Ok(None),
            Ok(_) if line.ends_with(b"\n") => Ok(Some(Heard::Frame(self.understand(&line)?))),
            Ok(length) if length as u64 == MAX_FRAME_BYTES => {
                Err(self.misbehaves(format!("more than {} MiB at once", MAX_FRAME_BYTES >> 20)))
            }
            Err(error) if is_timeout(&error) && patience < SILENCE => Ok(Some(Heard::Late)),
            Ok(_) | Err(_) => Ok(Some(Heard::Lost)),
        }
    }

    /// Whether bytes have been read from the stream that no frame has used yet.
    pub fn has_unread(&self) -> bool {
        !self.reader.buffer().is_empty()
    }

    fn understand<T: Answer>(&self, line: &[u8]) -> Result<Frame<T>> {
        let mut frame: Frame<T> = serde_json::from_slice(line).map_err(|error| {
            self.misbehaves(format!("what this lanemux cannot read: {}", text::clip(&error.to_string(), 300)))
        })?;
        match &mut frame {
            Frame::Data(data) => data.mark_host(&self.host),
            Frame::Error(error) => {
                error.mark_host(&self.host);
                error.message = format!("on {}: {}", self.host, text::clip(&error.message, 64 << 10));
            }
            Frame::Unread(_) | Frame::Closed => {}
        }
        Ok(frame)
    }

    fn misbehaves(&self, sent: String) -> Error {
        Error::new(Code::HostProtocol, format!("{} sent {sent}", self.host)).hint("lanemux doctor")
    }

    /// A hub reaps all of its children, and after that the process id may be another's.
    fn is_running(&mut self) -> bool {
        matches!(self.transport.try_wait(), Ok(None))
    }
}

impl Drop for HostLink {
    fn drop(&mut self) {
        let _ = self.stream().shutdown(Shutdown::Both);
        if self.is_running() {
            let _ = self.transport.kill();
            let _ = self.transport.wait();
        }
    }
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)
}

fn spawn(argv: &[String], env: &Env, prompts: Prompts) -> io::Result<(UnixStream, Child)> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]).env_clear().envs(env.iter());
    command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs)).stderr(Stdio::piped());
    if prompts == Prompts::Never {
        // In a session of its own it has no terminal to ask at.
        platform::own_session(&mut command);
    }
    Ok((ours, command.spawn()?))
}

/// The end of what a transport has written to stderr.
struct LastWords {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: Option<JoinHandle<()>>,
}

impl LastWords {
    fn collect(stderr: Option<ChildStderr>) -> Self {
        let bytes = Arc::<Mutex<Vec<u8>>>::default();
        let shared = bytes.clone();
        let read = move || {
            let Some(mut stderr) = stderr else { return };
            let mut buffer = [0; LAST_WORDS_BYTES];
            while let Ok(length @ 1..) = stderr.read(&mut buffer) {
                let mut kept = shared.lock().unwrap_or_else(PoisonError::into_inner);
                kept.extend(&buffer[..length]);
                let excess = kept.len().saturating_sub(LAST_WORDS_BYTES);
                kept.drain(..excess);
            }
        };
        Self { bytes, reader: std::thread::Builder::new().spawn(read).ok() }
    }

    fn so_far(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap_or_else(PoisonError::into_inner)).into()
    }

    fn when_ended(&self) -> String {
        let began = Instant::now();
        while self.reader.as_ref().is_some_and(|reader| !reader.is_finished()) && began.elapsed() < LAST_WORDS_TIME {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.so_far()
    }
}

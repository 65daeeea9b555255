//! One run of a host's command, up to the relay's greeting.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::diagnosis::{Cause, Failure};
use super::protocol::GREETING;
use super::{HostLink, Prompts, is_timeout};
use crate::api::wire::Env;
use crate::base::threads::lock;
use crate::base::{platform, text};
use crate::config::Host;
use crate::work::runner::Tail;

/// How long to wait for the rest of a transport's stderr after it has closed the link.
const LAST_WORDS_TIME: Duration = Duration::from_millis(500);
const LAST_WORDS_BYTES: usize = 2048;

/// The most that a login script may print before the greeting.
const MAX_NOISE_BYTES: usize = 1 << 20;

pub struct Attempt<'a> {
    host: &'a Host,
    link: HostLink,
    prompts: Prompts,
    last_words: LastWords,
    /// All that has been read so far, and where its last line starts.
    noise: Vec<u8>,
    line_start: usize,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Waiting,
    Greeted,
    Ended,
}

impl<'a> Attempt<'a> {
    pub fn start(host: &'a Host, argv: &[String], env: &Env, prompts: Prompts) -> Result<Self, Failure> {
        let (stream, mut transport) = spawn(argv, env, prompts)
            .map_err(|error| Failure { cause: Cause::NoTransport, said: error.to_string() })?;
        let last_words = LastWords::collect(transport.stderr.take());
        let reader = BufReader::with_capacity(64 << 10, stream);
        let link = HostLink { host: host.name.clone(), version: String::new(), reader, transport };
        Ok(Self { host, link, prompts, last_words, noise: Vec::new(), line_start: 0, state: State::Waiting })
    }

    /// Waits until the relay greets, the transport ends, or the time has come.
    pub fn wait(&mut self, until: Instant) -> State {
        while self.state == State::Waiting {
            match self.read_some(until) {
                Ok(state) => self.state = state,
                Err(error) if is_timeout(&error) => break,
                Err(_) => self.state = State::Ended,
            }
        }
        self.state
    }

    /// Reads up to the end of a line. Whatever a login script prints is skipped.
    fn read_some(&mut self, until: Instant) -> io::Result<State> {
        let time_left = until.checked_duration_since(Instant::now()).filter(|left| !left.is_zero());
        self.link.stream().set_read_timeout(Some(time_left.ok_or(ErrorKind::TimedOut)?))?;
        let bytes = self.link.reader.fill_buf()?;
        let length = bytes.iter().position(|byte| *byte == b'\n').map_or(bytes.len(), |newline| newline + 1);
        if length == 0 || self.noise.len() >= MAX_NOISE_BYTES {
            return Ok(State::Ended);
        }
        self.noise.extend(&bytes[..length]);
        self.link.reader.consume(length);
        if let Some(line) = self.noise[self.line_start..].strip_suffix(b"\n") {
            if let Some(version) = line.strip_prefix(GREETING.as_bytes()) {
                self.link.version = text::head(&String::from_utf8_lossy(version), 40).into();
                return Ok(State::Greeted);
            }
            self.line_start = self.noise.len();
        }
        Ok(State::Waiting)
    }

    /// Gives the link if the relay greets in time, and otherwise ends the transport.
    pub fn finish(mut self, until: Instant) -> Result<HostLink, Failure> {
        let failure = match self.wait(until) {
            State::Greeted if self.link.version.ends_with('\r') => {
                Failure { cause: Cause::HasTerminal, said: String::new() }
            }
            State::Greeted => return Ok(self.link),
            State::Waiting => Failure { cause: Cause::NoAnswer, said: self.last_words.so_far() },
            State::Ended => {
                let mut said = self.last_words.when_ended();
                if said.trim().is_empty() {
                    said = text::tail(&String::from_utf8_lossy(&self.noise), LAST_WORDS_BYTES).into();
                }
                Failure { cause: Cause::of(&said, self.host), said }
            }
        };
        self.abandon();
        Err(failure)
    }

    /// Kills the transport's process group, since its helpers, such as a proxy, may not notice that the link has
    /// closed.
    pub fn abandon(mut self) {
        if self.prompts == Prompts::Never && self.link.is_running() {
            let _ = killpg(Pid::from_raw(self.link.transport.id() as i32), Signal::SIGKILL);
        }
    }
}

fn spawn(argv: &[String], env: &Env, prompts: Prompts) -> io::Result<(UnixStream, Child)> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]).env_clear().envs(env.iter());
    command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs)).stderr(Stdio::piped());
    if prompts == Prompts::Never {
        // In a new session it has no controlling terminal, so it cannot ask for a password.
        platform::own_session(&mut command);
    }
    Ok((ours, command.spawn()?))
}

/// The end of what a transport has written to stderr.
struct LastWords {
    bytes: Arc<Mutex<Tail>>,
    reader: Option<JoinHandle<()>>,
}

impl LastWords {
    fn collect(stderr: Option<ChildStderr>) -> Self {
        let bytes = Arc::<Mutex<Tail>>::default();
        let shared = bytes.clone();
        let read = move || {
            let Some(mut stderr) = stderr else { return };
            let mut buffer = [0; LAST_WORDS_BYTES];
            while let Ok(length @ 1..) = stderr.read(&mut buffer) {
                lock(&shared).add(&buffer[..length], LAST_WORDS_BYTES);
            }
        };
        Self { bytes, reader: std::thread::Builder::new().spawn(read).ok() }
    }

    fn so_far(&self) -> String {
        lock(&self.bytes).text()
    }

    fn when_ended(&self) -> String {
        let began = Instant::now();
        while self.reader.as_ref().is_some_and(|reader| !reader.is_finished()) && began.elapsed() < LAST_WORDS_TIME {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.so_far()
    }
}

//! The link to another machine: a command, such as `ssh HOST`, whose stdin and stdout lead to `lanemux relay` there.
//!
//! A link carries one request. Nothing is written to it until the relay has greeted, so a link that cannot be opened has
//! had no effect. All that comes back is untrusted.

mod attempt;
mod diagnosis;
mod opening;
pub mod protocol;
mod ssh;

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::api::wire::{Frame, Strings, from_host};
use crate::base::error::{Code, Context, Error, Result};
use crate::base::text;
use crate::config::Host;
pub use diagnosis::PASS_INPUT_ON;
use diagnosis::{Cause, Failure};
use protocol::{Ask, Chore, Crossing, SILENCE};

/// A command says within 15 seconds that a host is unreachable.
pub const CONNECT_TIME: Duration = Duration::from_secs(12);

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
    /// The version of lanemux on the host.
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
    /// Has the relay answer a request that does nothing. Its greeting shows only that the link carries output.
    pub fn try_round_trip(&mut self, host: &Host) -> Result<()> {
        self.send(&Crossing::new(host, String::new(), None, Ask::Chore(Chore::ReadWork(Vec::new()))))?;
        match self.hear::<IgnoredAny>(Some(CONNECT_TIME))? {
            Heard::Frame(Frame::Error(error)) if error.code != Code::HostUnreachable => Err(error),
            Heard::Frame(Frame::Data(_)) => Ok(()),
            _ => Err(Failure { cause: Cause::NoInput, said: String::new() }.explain(host)),
        }
    }

    pub fn stream(&self) -> &UnixStream {
        self.reader.get_ref()
    }

    /// Sends one line. A failure to write is not reported here, but when the answer is read.
    pub fn send(&self, message: &impl Serialize) -> Result<()> {
        let mut line = serde_json::to_vec(message).context("write the request")?;
        line.push(b'\n');
        let _ = self.stream().set_write_timeout(Some(SILENCE));
        if self.stream().write_all(&line).is_err_and(|error| is_timeout(&error)) {
            let _ = self.stream().shutdown(Shutdown::Both);
        }
        Ok(())
    }

    pub fn hear<T: DeserializeOwned>(&mut self, patience: Option<Duration>) -> Result<Heard<T>> {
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

    /// Reads one line, and gives `None` if that is a heartbeat.
    pub fn hear_line<T: DeserializeOwned>(&mut self, patience: Duration) -> Result<Option<Heard<T>>> {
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

    fn understand<T: DeserializeOwned>(&self, line: &[u8]) -> Result<Frame<T>> {
        let mut frame: Frame<T> = from_host::read(&self.host, line).map_err(|error| {
            self.misbehaves(format!("what this lanemux cannot read: {}", text::clip(&error.to_string(), 300)))
        })?;
        if let Frame::Error(error) = &mut frame {
            error.strings().into_iter().for_each(|text| from_host::mark_commands(text, &self.host));
            error.message = format!("on {}: {}", self.host, text::clip(&error.message, 64 << 10));
        }
        Ok(frame)
    }

    fn misbehaves(&self, sent: String) -> Error {
        Error::new(Code::HostProtocol, format!("{} sent {sent}", self.host)).hint("lanemux doctor")
    }

    /// Check this before sending a signal: a hub reaps all of its children, after which the process id may be reused.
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

pub fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)
}

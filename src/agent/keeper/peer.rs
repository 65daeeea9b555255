//! A connection to the keeper. It never blocks, so a slow peer cannot hold the keeper up.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;

use nix::poll::PollFd;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::ready::interest;

pub struct Peer {
    stream: UnixStream,
    incoming: Vec<u8>,
    outgoing: Vec<u8>,
    pub is_hub: bool,
    pub is_closed: bool,
}

impl Peer {
    pub fn new(stream: UnixStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        Ok(Self { stream, incoming: Vec::new(), outgoing: Vec::new(), is_hub: false, is_closed: false })
    }

    pub fn interest(&self) -> PollFd<'_> {
        interest(&self.stream, !self.is_flushed())
    }

    /// The frames that have arrived whole. One that this build does not know is skipped.
    pub fn receive<T: DeserializeOwned>(&mut self) -> Vec<T> {
        let searched = self.incoming.len();
        match (&self.stream).take(1 << 20).read_to_end(&mut self.incoming) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Ok(1..) => {}
            Ok(0) | Err(_) => self.is_closed = true,
        }
        let Some(last) = self.incoming[searched..].iter().rposition(|byte| *byte == b'\n') else { return Vec::new() };
        let rest = self.incoming.split_off(searched + last + 1);
        let lines = std::mem::replace(&mut self.incoming, rest);
        lines.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
    }

    pub fn send(&mut self, frame: &impl Serialize) {
        if serde_json::to_writer(&mut self.outgoing, frame).is_ok() {
            self.outgoing.push(b'\n');
        }
        self.flush();
    }

    pub fn flush(&mut self) {
        if self.is_flushed() {
            return;
        }
        match self.stream.write(&self.outgoing) {
            Ok(written) => self.outgoing = self.outgoing.split_off(written),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            // The peer has gone. What it sent before that is still to be read, and `receive` will then find it closed.
            Err(_) => self.outgoing.clear(),
        }
    }

    /// Gives the connection to another owner, who reads from it from now on.
    pub fn hand_over(&mut self) -> io::Result<UnixStream> {
        let stream = self.stream.try_clone()?;
        self.is_closed = true;
        Ok(stream)
    }

    pub fn is_flushed(&self) -> bool {
        self.outgoing.is_empty()
    }
}

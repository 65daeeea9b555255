//! Waiting for files, and reading those that do not block.
//!
//! The keeper sleeps until there is something to do. It then tries only the files that are ready, so that the echo of a
//! key waits for nothing else.

use std::io::{ErrorKind, Read};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

/// Asks to be woken when the file can be read, and also when it can be written if there is something to write.
pub fn interest(file: &impl AsFd, has_output: bool) -> PollFd<'_> {
    PollFd::new(file.as_fd(), if has_output { PollFlags::POLLIN | PollFlags::POLLOUT } else { PollFlags::POLLIN })
}

/// Reads what is there, up to `limit` bytes, and drops the file at its end.
pub fn read_some(file: &mut Option<impl Read>, limit: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    let Some(reader) = file else { return bytes };
    match reader.take(limit).read_to_end(&mut bytes) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => {}
        Ok(read) if read as u64 == limit => {}
        _ => *file = None,
    }
    bytes
}

/// The files that woke the keeper.
pub struct Ready(Vec<RawFd>);

impl Ready {
    pub fn wait(mut interests: Vec<PollFd>, until: Option<Instant>) -> Self {
        let rounded_up = |at: Instant| at.saturating_duration_since(Instant::now()) + Duration::from_millis(1);
        let timeout = until.map_or(PollTimeout::NONE, |at| rounded_up(at).try_into().unwrap_or(PollTimeout::MAX));
        // If a signal interrupts the poll, every file counts as ready, so that the signal is found in its pipe.
        let interrupted = poll(&mut interests, timeout).is_err();
        let ready = interests.iter().filter(|interest| interrupted || interest.any() != Some(false));
        Self(ready.map(|interest| interest.as_fd().as_raw_fd()).collect())
    }

    pub fn has(&self, file: impl AsFd) -> bool {
        self.0.contains(&file.as_fd().as_raw_fd())
    }
}

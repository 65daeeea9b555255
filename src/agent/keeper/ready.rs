//! Sleeping until there is something to do. The keeper then tries only the files that are ready, so that the echo of a
//! key waits for nothing else.

use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollTimeout, poll};

pub struct Ready(Vec<RawFd>);

impl Ready {
    pub fn wait(mut interests: Vec<PollFd>, until: Option<Instant>) -> Self {
        let timeout = match until {
            Some(at) => {
                let rounded_up = at.saturating_duration_since(Instant::now()) + Duration::from_millis(1);
                rounded_up.try_into().unwrap_or(PollTimeout::MAX)
            }
            None => PollTimeout::NONE,
        };
        // If a signal interrupts the poll, every file counts as ready, so that the signal is found in its pipe.
        let interrupted = poll(&mut interests, timeout).is_err();
        let ready = interests.iter().filter(|interest| interrupted || interest.any() != Some(false));
        Self(ready.map(|interest| interest.as_fd().as_raw_fd()).collect())
    }

    pub fn has(&self, file: impl AsFd) -> bool {
        self.0.contains(&file.as_fd().as_raw_fd())
    }
}

//! The agent's process and everything below it, and ending all of that.

use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

use crate::base::platform;

/// The time between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(3);

/// Processes that are not the keeper's own children give no signal when they go.
const RECHECK: Duration = Duration::from_millis(20);

pub struct Tree {
    root: Pid,
    /// How the root ended, as the end of a sentence.
    ending: Option<String>,
    pub succeeded: bool,
    /// The rest of the tree is left running if the root succeeds.
    spares_leftovers: bool,
    terminate_at: Option<Instant>,
    /// The processes that have been sent SIGTERM.
    asked: Vec<Pid>,
}

impl Tree {
    pub fn new(root: u32, spares_leftovers: bool) -> Self {
        Self {
            root: Pid::from_raw(root as i32),
            ending: None,
            succeeded: false,
            spares_leftovers,
            terminate_at: None,
            asked: Vec::new(),
        }
    }

    /// Begins to end the tree after `delay`, unless that has been asked for sooner.
    pub fn end_in(&mut self, delay: Duration) {
        let at = Instant::now() + delay;
        self.terminate_at = Some(self.terminate_at.map_or(at, |asked| asked.min(at)));
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.terminate_at.map(|at| at.max(Instant::now() + RECHECK))
    }

    /// Collects the children that have ended. If the root is among them, the rest of the tree is due to end.
    fn reap(&mut self) {
        while let Ok(status @ (WaitStatus::Exited(..) | WaitStatus::Signaled(..))) =
            waitpid(None, Some(WaitPidFlag::WNOHANG))
        {
            match status {
                WaitStatus::Exited(pid, code) if pid == self.root => {
                    self.ending = Some(format!("exited with status {code}"))
                }
                WaitStatus::Signaled(pid, signal, _) if pid == self.root => {
                    self.ending = Some(format!("was killed by {signal}"))
                }
                _ => continue,
            }
            self.succeeded = matches!(status, WaitStatus::Exited(_, 0));
            self.end_in(Duration::ZERO);
        }
    }

    /// Reaps children and sends the signals that are due. Once nothing is left, it gives how the root ended.
    pub fn tend(&mut self) -> Option<String> {
        self.reap();
        if self.succeeded && self.spares_leftovers {
            return self.ending.take();
        }
        let overdue = Instant::now().checked_duration_since(self.terminate_at?)?;
        let left = platform::descendants(Pid::this());
        for &pid in &left {
            if overdue >= GRACE {
                let _ = kill(pid, Signal::SIGKILL);
            } else if !self.asked.contains(&pid) {
                self.asked.push(pid);
                let _ = kill(pid, Signal::SIGTERM);
            }
        }
        // A process that this user may not kill must not keep the session stopping for ever.
        if !left.is_empty() && overdue < 2 * GRACE {
            return None;
        }
        let ending = self.ending.take()?;
        // Where orphans cannot be adopted, the process group is the only trace of them.
        let _ = killpg(self.root, Signal::SIGKILL);
        Some(ending)
    }
}

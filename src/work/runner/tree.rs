//! How a process has ended, and the one way to end all that it has started.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

use crate::base::platform;
use crate::base::time::brief;

/// How often to look for survivors, since only this process's own children send it a signal when they end.
const RECHECK: Duration = Duration::from_millis(10);

/// A process that outlives SIGKILL by this long is one that this user may not kill, and is not waited for.
const KILL_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Exited(i32),
    Killed(Signal),
    TimedOut(Duration),
}

impl Ending {
    pub fn is_success(self) -> bool {
        self == Self::Exited(0)
    }

    /// A shell exits with one of these codes when it cannot run a command, or cannot find it.
    pub fn could_not_start(self) -> bool {
        matches!(self, Self::Exited(126 | 127))
    }

    /// The end of a sentence that starts with "the check".
    pub fn in_words(self) -> String {
        match self {
            Self::Exited(code) => format!("failed (exit status: {code})"),
            Self::Killed(signal) => format!("failed (signal: {signal})"),
            Self::TimedOut(limit) => format!("was killed after {}", brief(limit)),
        }
    }
}

/// Collects every child that has ended, adopted ones too: a script that waits for its daemon to go would see it for ever
/// otherwise. Says how `awaited` ended, if it is among them.
pub fn reap(awaited: Pid) -> Option<Ending> {
    let mut ending = None;
    loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Ok(WaitStatus::Exited(pid, code)) if pid == awaited => ending = Some(Ending::Exited(code)),
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid == awaited => ending = Some(Ending::Killed(signal)),
            Ok(WaitStatus::StillAlive) | Err(_) => return ending,
            Ok(_) => {}
        }
    }
}

/// Some processes that are ended together. By default they are all of those below this one, and get no SIGTERM.
#[derive(Default)]
pub struct Tree {
    /// If this is set, the tree is instead every process whose environment has this variable and value.
    marker: Option<(&'static str, OsString)>,
    /// Where orphans cannot be adopted, their process groups are the only trace of them.
    pub groups: Vec<Pid>,
    /// The time between SIGTERM and SIGKILL.
    grace: Duration,
    ends_at: Option<Instant>,
    /// The processes that have been sent SIGTERM.
    asked: Vec<Pid>,
}

impl Tree {
    pub fn below(root: Pid, grace: Duration) -> Self {
        Self { groups: vec![root], grace, ..Self::default() }
    }

    pub fn marked(variable: &'static str, value: impl Into<OsString>) -> Self {
        Self { marker: Some((variable, value.into())), ends_at: Some(Instant::now()), ..Self::default() }
    }

    /// Begins to end the tree after `delay`, unless that has been asked for sooner.
    pub fn end_in(&mut self, delay: Duration) {
        let at = Instant::now() + delay;
        self.ends_at = Some(self.ends_at.map_or(at, |asked| asked.min(at)));
    }

    /// When [`Self::tend`] should next be called.
    pub fn deadline(&self) -> Option<Instant> {
        self.ends_at.map(|at| at.max(Instant::now() + RECHECK))
    }

    /// Sends the signals that are due, without waiting. Says whether the tree has been ended.
    pub fn tend(&mut self) -> bool {
        let Some(overdue) = self.ends_at.and_then(|at| Instant::now().checked_duration_since(at)) else { return false };
        let left = match &self.marker {
            Some((variable, value)) => platform::marked(variable, value),
            None => platform::descendants(Pid::this()),
        };
        if left.is_empty() || overdue >= self.grace {
            self.groups.drain(..).for_each(|group| _ = killpg(group, Signal::SIGKILL));
        }
        for &pid in &left {
            if overdue >= self.grace {
                let _ = kill(pid, Signal::SIGKILL);
            } else if !self.asked.contains(&pid) {
                self.asked.push(pid);
                let _ = kill(pid, Signal::SIGTERM);
            }
        }
        left.is_empty() || overdue >= self.grace + KILL_PATIENCE
    }

    /// Ends the tree, and waits until its processes are gone.
    pub fn end(mut self) {
        self.end_in(Duration::ZERO);
        while !self.tend() {
            std::thread::sleep(RECHECK);
        }
    }
}

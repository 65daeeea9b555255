//! The one runner of set-ups, hooks and checks: a command, a folder and a time limit, with bounded output.
//!
//! It waits for every child of its process, so only a job may use it.

mod output;

use std::ffi::OsStr;
use std::io::{self, ErrorKind, PipeReader, Read};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

use crate::base::platform;
use crate::base::time::brief;
pub use output::Output;

/// Git sets these for its hooks. They would point a command in any other worktree back at the caller's.
pub const LOCATION_VARIABLES: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX"];

/// Every process that a runner starts has its folder in this variable.
const MARKER_VARIABLE: &str = "LANEMUX_SETUP";

/// How often to look for processes that have ended, since one that is left behind keeps the pipe open.
const REAP_MILLIS: u8 = 50;

/// More than a pipe holds, so reading this much gets all that an ended command has left there.
const READ_BYTES: usize = 1 << 20;

/// How often, and how far apart, processes are killed before those that remain are taken to be unkillable.
const KILL_ROUNDS: usize = 200;
const KILL_PAUSE: Duration = Duration::from_millis(10);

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

/// A script as CI runs one: it ends at the first command that fails, also within a pipe.
pub fn strict_shell(script: &str) -> Command {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let bash = std::env::split_paths(&folders).map(|folder| folder.join("bash")).find(|bash| bash.is_file());
    match bash {
        Some(bash) => program(bash, &["-eo", "pipefail", "-c", script]),
        None => program("/bin/sh", &["-ec", script]),
    }
}

pub fn program(name: impl AsRef<OsStr>, arguments: &[&str]) -> Command {
    let mut command = Command::new(name);
    command.args(arguments);
    for variable in LOCATION_VARIABLES {
        command.env_remove(variable);
    }
    command
}

/// Runs commands in one folder. Dropping it kills whatever they have left running, such as a server.
pub struct Runner<'a> {
    folder: &'a Path,
    /// For each command.
    timeout: Option<Duration>,
    groups: Vec<Pid>,
}

impl<'a> Runner<'a> {
    pub fn new(folder: &'a Path, timeout: Option<Duration>) -> Self {
        platform::adopt_orphans();
        Self { folder, timeout, groups: Vec::new() }
    }

    /// What the commands have started goes on, until [`kill_leftovers`].
    pub fn leave_running(mut self) {
        self.groups.clear();
    }

    /// If the command fails, all that this runner has started is killed.
    pub fn run(&mut self, mut command: Command, output: &mut Output) -> io::Result<Ending> {
        let (mut pipe, writer) = io::pipe()?;
        command.current_dir(self.folder).env("PWD", self.folder).env(MARKER_VARIABLE, self.folder).process_group(0);
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let child = Pid::from_raw(command.spawn()?.id() as i32);
        // This closes our own ends of the pipe.
        drop(command);
        self.groups.push(child);
        platform::set_nonblocking(&pipe)?;

        let began = Instant::now();
        let mut closed_at = None;
        let ending = loop {
            if let Some(ending) = reap(child) {
                break ending;
            }
            if let Some(limit) = self.timeout.filter(|limit| began.elapsed() > *limit) {
                break Ending::TimedOut(limit);
            }
            match closed_at {
                // A command nearly always exits as its pipe closes.
                Some(at) => std::thread::sleep(Instant::elapsed(&at).min(Duration::from_millis(REAP_MILLIS.into()))),
                None => {
                    let _ = poll(&mut [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)], REAP_MILLIS);
                    closed_at = read_available(&mut pipe, output)?.then(Instant::now);
                }
            }
        };
        if !ending.is_success() {
            self.kill_all();
        }
        if !read_available(&mut pipe, output)? && ending.is_success() {
            discard_the_rest(pipe)?;
        }
        output.finish();
        Ok(ending)
    }

    fn kill_all(&mut self) {
        if self.groups.is_empty() {
            return;
        }
        // Where orphans cannot be adopted, the process group is the only trace of them.
        for group in self.groups.drain(..) {
            let _ = killpg(group, Signal::SIGKILL);
        }
        kill_until_gone(|| platform::descendants(Pid::this()));
    }
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        self.kill_all();
    }
}

/// Kills what a runner has left running in this folder.
pub fn kill_leftovers(folder: &Path) {
    kill_until_gone(|| platform::marked(MARKER_VARIABLE, folder.as_os_str()));
}

fn kill_until_gone(find: impl Fn() -> Vec<Pid>) {
    for _ in 0..KILL_ROUNDS {
        let left = find();
        if left.is_empty() {
            return;
        }
        for pid in left {
            let _ = kill(pid, Signal::SIGKILL);
        }
        std::thread::sleep(KILL_PAUSE);
    }
}

/// Collects every child that has ended, adopted ones too: a script that waits for its daemon to go would see it for ever
/// otherwise. Says how `awaited` ended, if it is among them.
fn reap(awaited: Pid) -> Option<Ending> {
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

/// Says whether the pipe has closed.
fn read_available(pipe: &mut PipeReader, output: &mut Output) -> io::Result<bool> {
    let mut buffer = [0; 64 << 10];
    let mut total = 0;
    while total < READ_BYTES {
        match pipe.read(&mut buffer) {
            Ok(0) => return Ok(true),
            Ok(length) => {
                output.add(&buffer[..length]);
                total += length;
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => break,
            Err(error) => return Err(error),
        }
    }
    Ok(false)
}

/// A server that the command has started in the background would die of its next write if nobody read the pipe.
fn discard_the_rest(pipe: PipeReader) -> io::Result<()> {
    platform::set_blocking(&pipe)?;
    program("/bin/sh", &["-c", "exec cat"]).stdin(pipe).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    Ok(())
}

//! Running a lane's check: for a limited time, keeping the start and the end of its output, and leaving no process.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::lane_task::CheckFailure;
use crate::error::{Context, Result};
use crate::git::LOCATION_VARIABLES;
use crate::platform;
use crate::time::brief;

const FIRST_BYTES: usize = 8 << 10;
const LAST_BYTES: usize = 24 << 10;

/// What a shell exits with when it cannot run a command, or cannot find it.
const CANNOT_START: [i32; 2] = [126, 127];

/// How often, and how far apart, processes are killed before those that remain are taken to be unkillable.
const KILL_ROUNDS: usize = 200;
const KILL_PAUSE: Duration = Duration::from_millis(10);

/// How long the rest of the output is waited for. A process that the command has left running keeps the pipe open.
const DRAIN_TIME: Duration = Duration::from_millis(200);

/// Runs commands in one directory. Dropping it kills whatever they have left running, such as a server.
pub struct Shell<'a> {
    directory: &'a Path,
    timeout: Duration,
    groups: Vec<Pid>,
}

impl<'a> Shell<'a> {
    pub fn new(directory: &'a Path, timeout: Duration) -> Self {
        platform::adopt_orphans();
        Self { directory, timeout, groups: Vec::new() }
    }

    /// Gives `None` if the command succeeds.
    pub fn run(&mut self, command: &str) -> Result<Option<CheckFailure>> {
        let (status, output) = self.await_command(command).context("run the check")?;
        let ending = match status {
            Some(status) if status.success() => return Ok(None),
            Some(status) => format!("failed ({status})"),
            None => format!("was killed after {}", brief(self.timeout)),
        };
        let could_not_start = status.and_then(|status| status.code()).is_some_and(|code| CANNOT_START.contains(&code));
        Ok(Some(CheckFailure { command: command.into(), ending, output, could_not_start }))
    }

    /// Gives no status if the time ran out.
    fn await_command(&mut self, command: &str) -> io::Result<(Option<ExitStatus>, String)> {
        let (pipe, writer) = io::pipe()?;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", command]).current_dir(self.directory).env("PWD", self.directory).process_group(0);
        shell.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        for variable in LOCATION_VARIABLES {
            shell.env_remove(variable);
        }
        let mut child = shell.spawn()?;
        // This closes our own ends of the pipe.
        drop(shell);
        self.groups.push(Pid::from_raw(child.id() as i32));

        let output = Arc::new(Mutex::new(Ends::default()));
        let (closing, closed) = mpsc::channel::<()>();
        let filling = output.clone();
        std::thread::spawn(move || {
            keep_ends(pipe, &filling);
            drop(closing);
        });
        let (exiting, exited) = mpsc::channel();
        std::thread::spawn(move || exiting.send(child.wait()));

        let status = exited.recv_timeout(self.timeout).ok().transpose()?;
        if status.is_none_or(|status| !status.success()) {
            self.kill_all();
            let _ = closed.recv_timeout(DRAIN_TIME);
        }
        let text = output.lock().map(|ends| ends.text()).unwrap_or_default();
        Ok((status, text))
    }

    fn kill_all(&mut self) {
        // Where orphans cannot be adopted, the process group is the only trace of them.
        for group in self.groups.drain(..) {
            let _ = killpg(group, Signal::SIGKILL);
        }
        for _ in 0..KILL_ROUNDS {
            let left = platform::descendants(Pid::this());
            if left.is_empty() {
                return;
            }
            for pid in left {
                let _ = kill(pid, Signal::SIGKILL);
            }
            std::thread::sleep(KILL_PAUSE);
        }
    }
}

impl Drop for Shell<'_> {
    fn drop(&mut self) {
        self.kill_all();
    }
}

/// The start and the end of some output.
#[derive(Default)]
struct Ends {
    first: Vec<u8>,
    last: VecDeque<u8>,
    left_out: u64,
}

fn keep_ends(mut pipe: PipeReader, ends: &Mutex<Ends>) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(length @ 1..) = pipe.read(&mut buffer)
        && let Ok(mut ends) = ends.lock()
    {
        ends.add(&buffer[..length]);
    }
}

impl Ends {
    fn add(&mut self, bytes: &[u8]) {
        let (first, rest) = bytes.split_at(bytes.len().min(FIRST_BYTES - self.first.len()));
        self.first.extend(first);
        self.last.extend(rest);
        let excess = self.last.len().saturating_sub(LAST_BYTES);
        self.last.drain(..excess);
        self.left_out += excess as u64;
    }

    fn text(&self) -> String {
        let mut bytes = self.first.clone();
        if self.left_out > 0 {
            bytes.extend(format!("\n[{} bytes are left out]\n", self.left_out).bytes());
        }
        bytes.extend(&self.last);
        crate::text::inert(&String::from_utf8_lossy(&bytes)).into()
    }
}

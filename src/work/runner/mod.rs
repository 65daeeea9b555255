//! Starting commands, bounding their output, and ending all that they have started.
//!
//! A keeper uses the parts for its agent. The [`Runner`] uses them for set-ups, hooks and checks, and waits for each.

mod invocation;
mod output;
mod tree;

use std::io::{self, ErrorKind, PipeReader, Read};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::base::platform;
pub use invocation::{Invocation, LOCATION_VARIABLES};
pub use output::{Output, Tail};
pub use tree::{Ending, Tree, reap};

/// Every process that a runner starts has its folder in this variable.
const MARKER_VARIABLE: &str = "LANEMUX_SETUP";

/// How often to look for processes that have ended, since one that is left behind keeps the pipe open.
const REAP_MILLIS: u8 = 50;

/// More than a pipe holds, so reading this much gets all that an ended command has left there.
const READ_BYTES: usize = 1 << 20;

/// Dropping it kills whatever its commands have left running, such as a server. It collects every child of this
/// process, so only a job may use it.
#[derive(Default)]
pub struct Runner(Option<Tree>);

impl Runner {
    /// Leaves the commands' background processes running. [`kill_leftovers`] ends them later.
    pub fn leave_running(mut self) {
        self.0 = None;
    }

    /// If the command fails, its process group is killed. What earlier commands have started goes on, for a teardown to use.
    pub fn run(&mut self, invocation: &Invocation, output: &mut Output) -> io::Result<Ending> {
        platform::adopt_orphans();
        let (mut pipe, writer) = io::pipe()?;
        let mut command = invocation.command();
        command.env(MARKER_VARIABLE, &invocation.folder).process_group(0);
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let child = Pid::from_raw(command.spawn()?.id() as i32);
        // This closes our own ends of the pipe.
        drop(command);
        self.0.get_or_insert_default().groups.push(child);
        platform::set_nonblocking(&pipe)?;

        let began = Instant::now();
        let mut closed_at = None;
        let ending = loop {
            if let Some(ending) = reap(child) {
                break ending;
            }
            if let Some(limit) = invocation.timeout.filter(|limit| began.elapsed() > *limit) {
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
            let _ = killpg(child, Signal::SIGKILL);
        }
        if !read_available(&mut pipe, output)? && ending.is_success() {
            discard_the_rest(pipe)?;
        }
        output.finish();
        Ok(ending)
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Tree::end);
    }
}

/// Kills what a runner has left running in this folder.
pub fn kill_leftovers(folder: &Path) {
    Tree::marked(MARKER_VARIABLE, folder).end();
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
    Command::new("/bin/sh").args(["-c", "exec cat"]).stdin(pipe).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    Ok(())
}

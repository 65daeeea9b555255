//! Running a `--setup` command, and passing on a bounded amount of what it prints.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, ErrorKind, PipeReader, Read};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, kill};

use crate::error::{Code, Context, Error, Result};
use crate::git::LOCATION_VARIABLES;
use crate::platform;

/// This much output is passed on as it comes. Of the rest, only the last [`LAST_LINES`] are, at the end.
const FIRST_BYTES: usize = 1 << 20;
const LAST_LINES: usize = 50;

/// What a line counts as besides its text, so that empty ones are bounded too.
const LINE_OVERHEAD: usize = 16;

/// A longer line is broken up.
const LINE_BYTES: usize = 4096;

/// More than a pipe holds, so one read of this much gets all that an ended command has left there.
const READ_BYTES: usize = 1 << 20;

/// How often to look whether the shell has exited, since a process that it leaves behind keeps the pipe open.
const EXIT_CHECK_MILLIS: u8 = 50;

/// Every process that the command starts has the worktree's path in this variable.
const MARKER_VARIABLE: &str = "LANEMUX_SETUP";

/// How often, and how far apart, processes are killed before those that remain are taken to be unkillable.
const KILL_ROUNDS: usize = 200;
const KILL_PAUSE: Duration = Duration::from_millis(10);

/// Kills what the command has left running, which may be writing into a worktree that is about to be taken back.
pub fn kill_leftovers(worktree: &Path) {
    for _ in 0..KILL_ROUNDS {
        let leftovers = platform::marked(MARKER_VARIABLE, worktree.as_os_str());
        if leftovers.is_empty() {
            return;
        }
        for pid in leftovers {
            let _ = kill(pid, Signal::SIGKILL);
        }
        std::thread::sleep(KILL_PAUSE);
    }
}

pub fn run(command: &str, worktree: &Path, print: impl FnMut(&str)) -> Result<()> {
    let doing = "run the --setup command";
    let (shell, pipe) = spawn(command, worktree).context(doing)?;
    let mut output = BoundedOutput { print, printed_bytes: 0, last_lines: VecDeque::new(), left_out: 0 };
    let status = relay(shell, pipe, &mut output).context(doing)?;
    output.finish();
    if status.success() {
        return Ok(());
    }
    Err(Error::new(Code::GitSetupFailed, format!("the --setup command failed ({status}): {command}")))
}

fn spawn(command: &str, worktree: &Path) -> io::Result<(Child, PipeReader)> {
    let (reader, writer) = io::pipe()?;
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", command]).current_dir(worktree).env("PWD", worktree).env(MARKER_VARIABLE, worktree);
    shell.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    for variable in LOCATION_VARIABLES {
        shell.env_remove(variable);
    }
    Ok((shell.spawn()?, reader))
}

fn relay(mut shell: Child, pipe: PipeReader, output: &mut BoundedOutput<impl FnMut(&str)>) -> io::Result<ExitStatus> {
    platform::set_nonblocking(&pipe)?;
    let mut reader = BufReader::new(pipe);
    let mut line = Vec::new();
    loop {
        let status = shell.try_wait()?;
        let is_closed = read_available(&mut reader, &mut line, output)?;
        if status.is_none() && !is_closed {
            let _ = poll(&mut [PollFd::new(reader.get_ref().as_fd(), PollFlags::POLLIN)], EXIT_CHECK_MILLIS);
            continue;
        }
        if !line.is_empty() {
            output.add(&line);
        }
        if !is_closed {
            discard_the_rest(reader.into_inner())?;
        }
        return shell.wait();
    }
}

/// Passes on the whole lines that are there, and leaves an unfinished one in `line`. Says whether the pipe has closed.
fn read_available(
    reader: &mut impl BufRead,
    line: &mut Vec<u8>,
    output: &mut BoundedOutput<impl FnMut(&str)>,
) -> io::Result<bool> {
    let mut total = 0;
    while total < READ_BYTES {
        let room = LINE_BYTES - line.len();
        match reader.by_ref().take(room as u64).read_until(b'\n', line) {
            Ok(0) => return Ok(true),
            Ok(read) => total += read,
            Err(error) if error.kind() == ErrorKind::WouldBlock => break,
            Err(error) => return Err(error),
        }
        output.add(line);
        line.clear();
    }
    Ok(false)
}

/// A server that the command has started in the background would die of its next write if nobody read the pipe.
fn discard_the_rest(pipe: PipeReader) -> io::Result<()> {
    platform::set_blocking(&pipe)?;
    Command::new("/bin/sh").args(["-c", "exec cat"]).stdin(pipe).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    Ok(())
}

struct BoundedOutput<F> {
    print: F,
    printed_bytes: usize,
    last_lines: VecDeque<String>,
    left_out: u64,
}

impl<F: FnMut(&str)> BoundedOutput<F> {
    fn add(&mut self, line: &[u8]) {
        let line = String::from_utf8_lossy(line);
        let line = line.trim_end_matches(['\n', '\r']);
        if self.printed_bytes < FIRST_BYTES {
            self.printed_bytes += line.len() + LINE_OVERHEAD;
            (self.print)(line);
            return;
        }
        self.last_lines.push_back(line.into());
        if self.last_lines.len() > LAST_LINES {
            self.last_lines.pop_front();
            self.left_out += 1;
        }
    }

    fn finish(mut self) {
        if self.left_out > 0 {
            (self.print)(&format!("[{} lines are left out]", self.left_out));
        }
        for line in &self.last_lines {
            (self.print)(line);
        }
    }
}

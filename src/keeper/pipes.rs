//! An agent that speaks in lines on its standard streams.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::process::{ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags};

use super::flood::FloodDetector;
use super::protocol::Mark;
use super::spool::Writer;
use crate::platform;

pub const MAX_LINE_BYTES: usize = 64 << 20;

/// How much of stderr is kept to explain an exit, and of each end of a line that is too long.
const KEPT_BYTES: usize = 2048;

/// The most that is read at once, so that a flood does not keep the keeper from its other duties.
const READ_BYTES: u64 = 128 << 10;

/// Too short for an agent that writes line by line to fill its pipe.
const FLOOD_PAUSE: Duration = Duration::from_micros(500);

/// An agent that has written this much since the last read gains nothing from a pause, and might be held up by one.
const GATHERED_BYTES: usize = 32 << 10;

pub struct Pipes {
    stdin: Option<ChildStdin>,
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
    input: VecDeque<(u64, Vec<u8>)>,
    /// How much of the first input has gone, once it has been marked in the spool.
    written: Option<usize>,
    line: Vec<u8>,
    /// The start of the current line, once that is too long.
    oversize: Option<Vec<u8>>,
    complaints: Vec<u8>,
    flood: FloodDetector,
    /// To be made before the next read.
    pause: Option<Duration>,
}

impl Pipes {
    /// Gives the process id too. The keeper reaps it.
    pub fn spawn(command: &mut Command) -> io::Result<(Self, u32)> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = platform::own_session(command).spawn()?;
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let pipes = Self {
            stdin,
            stdout,
            stderr,
            input: VecDeque::new(),
            written: None,
            line: Vec::new(),
            oversize: None,
            complaints: Vec::new(),
            flood: FloodDetector::new(FLOOD_PAUSE),
            pause: None,
        };
        let ends = [
            pipes.stdin.as_ref().map(AsFd::as_fd),
            pipes.stdout.as_ref().map(AsFd::as_fd),
            pipes.stderr.as_ref().map(AsFd::as_fd),
        ];
        ends.into_iter().flatten().try_for_each(platform::set_nonblocking)?;
        Ok((pipes, child.id()))
    }

    pub fn interests(&self, reading: bool) -> impl Iterator<Item = PollFd<'_>> {
        let stdin =
            self.stdin.as_ref().filter(|_| !self.input.is_empty()).map(|pipe| (pipe.as_fd(), PollFlags::POLLOUT));
        let stdout = self.stdout.as_ref().filter(|_| reading).map(|pipe| (pipe.as_fd(), PollFlags::POLLIN));
        let stderr = self.stderr.as_ref().map(|pipe| (pipe.as_fd(), PollFlags::POLLIN));
        [stdin, stdout, stderr].into_iter().flatten().map(|(fd, flags)| PollFd::new(fd, flags))
    }

    pub fn push(&mut self, seq: u64, line: String) {
        self.input.push_back((seq, (line + "\n").into_bytes()));
        self.flood.end();
    }

    /// Reads before it writes, so that late output of one turn is spooled ahead of the next one's prompt.
    pub fn pump(&mut self, spool: &mut Writer, reading: bool) {
        read_some(&mut self.stderr, &mut self.complaints);
        self.complaints.drain(..self.complaints.len().saturating_sub(KEPT_BYTES));
        if reading {
            self.read(spool);
        }
        self.write(spool);
    }

    fn read(&mut self, spool: &mut Writer) {
        let mut fresh = self.gather();
        if self.stdout.is_none() && !(self.line.is_empty() && fresh.is_empty()) {
            fresh.push(b'\n');
        }
        let Some(first) = fresh.iter().position(|byte| *byte == b'\n') else { return self.extend_line(&fresh) };
        self.extend_line(&fresh[..first]);
        let mut lines = std::mem::take(&mut self.line);
        if let Some(start) = self.oversize.take() {
            spool.mark(&Mark::Oversize {
                ends: String::from_utf8_lossy(&[start, std::mem::take(&mut lines)].concat()).into(),
            });
        }
        let end = fresh.iter().rposition(|byte| *byte == b'\n').unwrap_or(first) + 1;
        lines.extend(&fresh[first..end]);
        spool.lines(&lines);
        self.extend_line(&fresh[end..]);
    }

    fn gather(&mut self) -> Vec<u8> {
        if let Some(pause) = self.pause.take().filter(|_| self.input.is_empty()) {
            std::thread::sleep(pause);
        }
        let mut fresh = Vec::new();
        read_some(&mut self.stdout, &mut fresh);
        if !fresh.is_empty() {
            self.pause = self.flood.after_read(Instant::now()).filter(|_| fresh.len() < GATHERED_BYTES);
        }
        fresh
    }

    fn extend_line(&mut self, bytes: &[u8]) {
        self.line.extend(bytes);
        if self.line.len() > MAX_LINE_BYTES {
            self.oversize = Some(self.line[..KEPT_BYTES].into());
        }
        if self.oversize.is_some() {
            self.line = self.line.split_off(self.line.len().saturating_sub(KEPT_BYTES));
        }
    }

    fn write(&mut self, spool: &mut Writer) {
        while let Some(((seq, bytes), stdin)) = self.input.front().zip(self.stdin.as_mut()) {
            let written = self.written.get_or_insert_with(|| {
                spool.mark(&Mark::Writing { seq: *seq });
                0
            });
            match stdin.write(&bytes[*written..]) {
                Ok(more) => *written += more,
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => return,
                Err(_) => return self.hang_up(),
            }
            if *written == bytes.len() {
                self.input.pop_front();
                self.written = None;
            }
        }
    }

    pub fn hang_up(&mut self) {
        self.stdin = None;
    }

    /// An agent that can no longer be heard, or spoken to, is as good as dead.
    pub fn is_cut_off(&self) -> bool {
        self.stdout.is_none() || self.stdin.is_none()
    }

    /// Spools what the dead agent left in its pipe, and gives the end of what it wrote to stderr.
    pub fn finish(mut self, spool: &mut Writer) -> String {
        self.hang_up();
        // No pipe holds more than a few reads' worth.
        (0..16).for_each(|_| self.pump(spool, true));
        String::from_utf8_lossy(&self.complaints).trim().into()
    }
}

/// Reads what is there, and drops the pipe at its end.
fn read_some(pipe: &mut Option<impl Read>, into: &mut Vec<u8>) {
    match pipe.as_mut().map(|pipe| pipe.take(READ_BYTES).read_to_end(into)) {
        Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {}
        Some(Ok(read)) if read as u64 == READ_BYTES => {}
        _ => *pipe = None,
    }
}

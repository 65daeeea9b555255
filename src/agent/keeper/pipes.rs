//! An agent that speaks in lines on its standard streams.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::process::{ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags};

use super::flood::FloodDetector;
use super::protocol::Mark;
use super::ready::{interest, read_some};
use super::spool::Writer;
use crate::base::platform;
use crate::work::runner::Tail;

pub const MAX_LINE_BYTES: usize = 64 << 20;

/// How much of stderr is kept to explain an exit, and of each end of a line that is too long.
const KEPT_BYTES: usize = 2048;

/// The most that is read at once, so that a flood does not keep the keeper from its other duties.
const READ_BYTES: u64 = 128 << 10;

/// The pause between reads in a flood. An agent that writes line by line cannot fill its pipe in this time.
const FLOOD_PAUSE: Duration = Duration::from_micros(500);

/// An agent that has written this much since the last read gains nothing from a pause, and might be held up by one.
const GATHERED_BYTES: usize = 32 << 10;

#[derive(Default)]
pub struct Pipes {
    stdin: Option<ChildStdin>,
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
    input: VecDeque<(u64, Vec<u8>)>,
    /// How many bytes of the first input have been written. It is `None` until that input has been marked in the spool.
    written: Option<usize>,
    line: Vec<u8>,
    /// The start of the current line, once that is too long.
    oversize: Option<Vec<u8>>,
    stderr_tail: Tail,
    flood: FloodDetector,
    /// How long to sleep before the next read.
    pause: Option<Duration>,
}

impl Pipes {
    /// Returns the process id too. The keeper reaps the process.
    pub fn spawn(command: &mut Command) -> io::Result<(Self, u32)> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = platform::own_session(command).spawn()?;
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        stdin.iter().try_for_each(platform::set_nonblocking)?;
        stdout.iter().try_for_each(platform::set_nonblocking)?;
        stderr.iter().try_for_each(platform::set_nonblocking)?;
        Ok((Self { stdin, stdout, stderr, flood: FloodDetector::new(FLOOD_PAUSE), ..Self::default() }, child.id()))
    }

    pub fn interests(&self, reading: bool) -> impl Iterator<Item = PollFd<'_>> {
        let stdin = self.stdin.iter().filter(|_| !self.input.is_empty());
        let stdin = stdin.map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLOUT));
        let stdout = self.stdout.iter().filter(move |_| reading).map(|pipe| interest(pipe, false));
        stdin.chain(stdout).chain(self.stderr.iter().map(|pipe| interest(pipe, false)))
    }

    pub fn push(&mut self, seq: u64, line: String) {
        self.input.push_back((seq, (line + "\n").into_bytes()));
        self.flood.end();
    }

    /// Reads before it writes, so that late output of one turn is spooled ahead of the next one's prompt.
    pub fn pump(&mut self, spool: &mut Writer, reading: bool) {
        self.stderr_tail.add(&read_some(&mut self.stderr, READ_BYTES), KEPT_BYTES);
        if reading {
            self.read(spool);
        }
        self.write(spool);
    }

    fn read(&mut self, spool: &mut Writer) {
        let mut fresh = self.gather();
        // When stdout closes, its last line counts even if it has no newline.
        if self.stdout.is_none() && !(self.line.is_empty() && fresh.is_empty()) {
            fresh.push(b'\n');
        }
        let Some(first) = fresh.iter().position(|byte| *byte == b'\n') else {
            return self.extend_line(&fresh);
        };
        self.extend_line(&fresh[..first]);
        let mut lines = std::mem::take(&mut self.line);
        if let Some(start) = self.oversize.take() {
            // Only the two ends of the line were kept, and they are spooled as a mark in its place.
            let ends = [start, std::mem::take(&mut lines)].concat();
            spool.mark(&Mark::Oversize { ends: String::from_utf8_lossy(&ends).into() });
        }
        let end = fresh.iter().rposition(|byte| *byte == b'\n').unwrap_or(first) + 1;
        lines.extend(&fresh[first..end]);
        spool.lines(&lines);
        self.extend_line(&fresh[end..]);
    }

    fn gather(&mut self) -> Vec<u8> {
        if let Some(pause) = self.pause.take()
            && self.input.is_empty()
        {
            std::thread::sleep(pause);
        }
        let fresh = read_some(&mut self.stdout, READ_BYTES);
        if !fresh.is_empty() {
            let pause = self.flood.after_read(Instant::now());
            if fresh.len() < GATHERED_BYTES {
                self.pause = pause;
            }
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
        while let Some((seq, bytes)) = self.input.front()
            && let Some(stdin) = &mut self.stdin
        {
            if self.written.is_none() {
                spool.mark(&Mark::Writing { seq: *seq });
            }
            let written = self.written.get_or_insert(0);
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

    /// Whether stdin or stdout has closed, which makes the agent as good as dead.
    pub fn is_cut_off(&self) -> bool {
        self.stdout.is_none() || self.stdin.is_none()
    }

    /// Spools what the dead agent left in its pipe, and gives the end of what it wrote to stderr.
    pub fn finish(mut self, spool: &mut Writer) -> String {
        self.hang_up();
        // No pipe holds more than a few reads' worth.
        for _ in 0..16 {
            self.pump(spool, true);
        }
        self.stderr_tail.text().trim().into()
    }
}

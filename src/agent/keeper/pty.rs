//! An agent in a terminal: its pseudo-terminal, the pilot that operates it, and the attached viewers.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::process::Command;
use std::time::Instant;

use nix::poll::PollFd;
use nix::sys::termios::{LocalFlags, SpecialCharacterIndices, tcgetattr};

use super::protocol::{Stroke, TerminalLaunch};
use super::ready::{Ready, interest, read_some};
use super::spool::Writer;
use super::viewer::Viewer;
use crate::agent::terminal::screen::Size;
use crate::agent::terminal::{Peek, Pilot};
use crate::api::wire::MAX_MESSAGE_BYTES;
use crate::base::{platform, text};
use crate::work::signals::Signals;

/// The most that is read at once, so that a flood does not keep the keeper from its other duties.
const READ_BYTES: u64 = 1 << 20;

/// The echo of a key is shorter than this.
const ECHO_BYTES: usize = 64;

/// A program with this much unread is not reading, and gets no more.
const MAX_UNREAD_BYTES: usize = 2 * MAX_MESSAGE_BYTES;

/// No system's line buffer is smaller than this.
const LINE_BYTES: usize = 1000;

/// How much of the screen is kept to explain an exit.
const FINAL_SCREEN_BYTES: usize = 1000;

pub struct Pty {
    master: Option<File>,
    pub pilot: Pilot,
    input: VecDeque<u8>,
    pub viewers: Vec<Viewer>,
    session: String,
    signals: Signals,
}

impl Pty {
    /// Gives the process id too. The keeper reaps it.
    pub fn spawn(command: Command, launch: TerminalLaunch, signals: Signals) -> io::Result<(Self, u32)> {
        let (master, pid) = platform::tty::spawn(command, Size::DETACHED)?;
        platform::set_nonblocking(&master)?;
        let TerminalLaunch { session, profile } = launch;
        let pilot = Pilot::new(profile, Instant::now());
        Ok((Self { master: Some(master), pilot, input: VecDeque::new(), viewers: Vec::new(), session, signals }, pid))
    }

    pub fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        let master = self.master.iter().map(|master| interest(master, !self.input.is_empty()));
        master.chain(self.viewers.iter().flat_map(Viewer::interests))
    }

    /// A command that this build does not know is a newer hub's, and is skipped.
    pub fn push(&mut self, line: &str) {
        if let Ok(command) = serde_json::from_slice(line.as_bytes()) {
            self.read();
            self.pilot.command(command, Instant::now());
        }
    }

    pub fn press(&mut self, strokes: &[Stroke]) {
        let application_cursor = self.pilot.screen.cells().application_cursor();
        let bytes = strokes.iter().flat_map(|stroke| match stroke {
            Stroke::Key(key) => key.bytes(application_cursor),
            Stroke::Text(text) => text.clone().into(),
        });
        self.pilot.keys(&bytes.collect::<Vec<_>>(), Instant::now());
    }

    pub fn peek(&mut self, history: bool) -> Peek {
        self.read();
        self.pilot.peek(history)
    }

    /// Moves keys, output and events along. Output is read before the pilot looks, so it never acts on an old screen.
    pub fn pump(&mut self, spool: &mut Writer, ready: &Ready) {
        for viewer in &mut self.viewers {
            let keys = viewer.receive(ready);
            if !keys.is_empty() {
                self.pilot.keys(&keys, Instant::now());
            }
        }
        self.perform_actions(spool);
        self.viewers.retain(|viewer| viewer.is_attached);
        self.pilot.set_watched(!self.viewers.is_empty());
        self.fit_to_viewers();

        let is_due = self.pilot.deadline().is_some_and(|deadline| deadline <= Instant::now());
        if is_due || (self.master.as_ref().is_some_and(|master| ready.has(master)) && !self.read_echo()) {
            self.read();
        }
        // A frame that the program never finishes is shown all the same, when the pilot next looks.
        if is_due || !self.pilot.screen.is_mid_frame() {
            self.paint_viewers();
        }
        if is_due {
            self.check_signal();
            self.pilot.tick(Instant::now());
        }
        self.perform_actions(spool);
    }

    fn paint_viewers(&mut self) {
        for viewer in &mut self.viewers {
            viewer.paint(&self.pilot.screen);
        }
    }

    fn check_signal(&mut self) {
        if self.pilot.awaited_signal().is_some_and(|nonce| self.signals.file(&self.session, nonce).exists()) {
            self.pilot.signalled();
        }
    }

    /// The program gets the largest size that everyone who can type in it can see.
    fn fit_to_viewers(&mut self) {
        let smaller = |a: Size, b: Size| Size { rows: a.rows.min(b.rows), columns: a.columns.min(b.columns) };
        let size =
            self.viewers.iter().filter_map(Viewer::wanted_size).reduce(smaller).unwrap_or(Size::DETACHED).bounded();
        if size != self.pilot.screen.size()
            && let Some(master) = &self.master
        {
            self.pilot.resize(size, Instant::now());
            let _ = platform::tty::set_size(master, size);
        }
    }

    /// Reads a few bytes, and says whether that was all of the output. A second read of an empty terminal is slow, and
    /// would delay the echo of a key.
    fn read_echo(&mut self) -> bool {
        let mut output = [0; ECHO_BYTES];
        let Some(Ok(length @ 1..)) = self.master.as_mut().map(|master| master.read(&mut output)) else { return false };
        self.pilot.output(&output[..length], Instant::now());
        length < ECHO_BYTES
    }

    fn read(&mut self) {
        let output = read_some(&mut self.master, READ_BYTES);
        if !output.is_empty() {
            self.pilot.output(&output, Instant::now());
        }
    }

    fn perform_actions(&mut self, spool: &mut Writer) {
        let actions = self.pilot.actions();
        for event in actions.events {
            spool.lines((serde_json::to_string(&event).unwrap_or_default() + "\n").as_bytes());
        }
        let Some(master) = &mut self.master else { return };
        if self.input.len() < MAX_UNREAD_BYTES {
            self.input.extend(fit_line_buffer(actions.input, master));
        }
        while !self.input.is_empty()
            && let Ok(written @ 1..) = master.write(self.input.as_slices().0)
        {
            self.input.drain(..written);
        }
    }

    pub fn hang_up(&mut self) {
        self.master = None;
    }

    pub fn is_cut_off(&self) -> bool {
        self.master.is_none()
    }

    /// Takes in what the dead program left, and gives the end of its screen.
    pub fn finish(mut self, succeeded: bool, spool: &mut Writer) -> String {
        self.read();
        if succeeded {
            self.check_signal();
            self.pilot.exited(Instant::now());
        }
        self.perform_actions(spool);
        self.paint_viewers();
        text::tail(&self.pilot.peek(false).text, FINAL_SCREEN_BYTES).trim().into()
    }
}

/// Splits long lines with the end-of-file character. While the system does a program's line editing, it drops what does
/// not fit its line buffer. In the middle of a line, that character only passes the buffer on to the program.
fn fit_line_buffer(input: Vec<u8>, master: &File) -> Vec<u8> {
    if input.len() <= LINE_BYTES {
        return input;
    }
    let settings = match tcgetattr(master) {
        Ok(settings) if settings.local_flags.contains(LocalFlags::ICANON) => settings,
        _ => return input,
    };
    let end_of_file = settings.control_chars[SpecialCharacterIndices::VEOF as usize];
    let lines = input.split_inclusive(|byte| b"\r\n".contains(byte));
    lines.flat_map(|line| line.chunks(LINE_BYTES).collect::<Vec<_>>().join(&end_of_file)).collect()
}

//! Someone attached to a terminal session. Their command hands over its terminal, and the keeper reads and draws on
//! that directly, so a key's echo passes through no other process.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;

use nix::poll::PollFd;

use super::protocol::DETACHED;
use super::ready::{Ready, interest};
use crate::agent::terminal::paint::{self, Painter};
use crate::agent::terminal::screen::{Screen, Size};
use crate::base::keys::{self, Press};
use crate::base::platform;
use crate::base::platform::tty;

/// Ctrl-]
const DETACH_KEY: char = '\x1d';

pub struct Viewer {
    /// The `attach` command sends its terminal over this, and then one byte each time the terminal is resized.
    socket: UnixStream,
    read_only: bool,
    terminal: Option<(File, Painter)>,
    /// What the terminal has not taken yet of the last frame.
    unwritten: Vec<u8>,
    pub is_attached: bool,
}

impl Viewer {
    pub fn new(socket: UnixStream, read_only: bool) -> Self {
        Self { socket, read_only, terminal: None, unwritten: Vec::new(), is_attached: true }
    }

    pub fn wanted_size(&self) -> Option<Size> {
        let (_, painter) = self.terminal.as_ref()?;
        if self.read_only { None } else { Some(painter.size) }
    }

    pub fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        let terminal = self.terminal.iter().map(|(file, _)| interest(file, !self.unwritten.is_empty()));
        terminal.chain([interest(&self.socket, false)])
    }

    /// The keys that are for the program.
    pub fn receive(&mut self, ready: &Ready) -> Vec<u8> {
        if ready.has(&self.socket) {
            self.read_socket();
        }
        let Some((file, painter)) = &mut self.terminal else { return Vec::new() };
        if !self.is_attached || !ready.has(&*file) {
            return Vec::new();
        }
        let mut buffer = [0; 4096];
        let mut typed = match file.read(&mut buffer) {
            Ok(length @ 1..) => &buffer[..length],
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => &[],
            Ok(0) | Err(_) => {
                self.is_attached = false;
                &[]
            }
        };
        let detaches =
            |press| press == Press::Char(DETACH_KEY) || (self.read_only && matches!(press, Press::Char('q' | '\x03')));
        if let Some((offset, _)) = keys::presses(typed).find(|(_, press)| detaches(*press)) {
            typed = &typed[..offset];
            self.is_attached = false;
            let _ = self.socket.write_all(DETACHED);
        }
        if self.read_only {
            return Vec::new();
        }
        if keys::presses(typed).any(|(_, press)| matches!(press, Press::Char(_))) {
            painter.drop_hint();
        }
        typed.into()
    }

    fn read_socket(&mut self) {
        match platform::receive_file(&self.socket) {
            Ok(Some(file)) => {
                let hint = if self.read_only { "read-only, q detaches" } else { "Ctrl-] detaches" };
                let painter = Painter::new(tty::size(&file), !self.read_only, hint.into());
                self.terminal = Some((file, painter));
            }
            Ok(None) => {
                if let Some((file, painter)) = &mut self.terminal {
                    painter.resize(tty::size(file));
                }
            }
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Err(_) => {
                self.is_attached = false;
                // The `attach` command was killed, so it cannot restore its terminal itself.
                if let Some((file, _)) = &mut self.terminal {
                    let _ = file.write_all(paint::restore().as_bytes());
                }
            }
        }
    }

    /// A terminal that is behind gets no new frame until it has taken the last.
    pub fn paint(&mut self, screen: &Screen) {
        self.flush();
        if self.unwritten.is_empty()
            && let Some((_, painter)) = &mut self.terminal
        {
            self.unwritten = painter.frame(screen).into();
            self.flush();
        }
    }

    fn flush(&mut self) {
        let Some((file, _)) = &mut self.terminal else { return };
        while !self.unwritten.is_empty()
            && let Ok(written @ 1..) = file.write(&self.unwritten)
        {
            self.unwritten.drain(..written);
        }
    }
}

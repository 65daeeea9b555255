//! Attaching to a terminal session on another machine. What comes from there is drawn on a screen in memory, and that
//! screen on the person's terminal, so no escape sequence of the host's ever reaches it.

use std::io::{ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::time::Instant;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::Client;
use super::terminal::{LentTerminal, Parting};
use super::trip::Trip;
use crate::agent::terminal::paint::Painter;
use crate::agent::terminal::screen::Screen;
use crate::api::wire::{Base64, Frame};
use crate::base::error::{Code, Context, Error, Result};
use crate::base::platform::{self, tty};
use crate::client::remote::protocol::{Chore, SILENCE, Shown, Typed};
use crate::client::remote::{Heard, HostLink};

impl Client {
    pub(super) fn attach_remote(&self, host: &str, name: &str, read_only: bool) -> Result<Parting> {
        let size = tty::size(std::io::stdin());
        let mut trip = Trip::to(self.find_host(host)?);
        let _departure = self.begin_chore(&mut trip, &Chore::Attach { name: name.into(), read_only, size })?;
        let lost = || {
            Error::new(Code::HostUnreachable, format!("the link to {host} broke; the agent goes on"))
                .hint(format!("lanemux attach {host}/{name}"))
        };
        let link = trip.link.as_mut().ok_or_else(lost)?;
        // The terminal is taken only once the host has agreed, so that a refusal leaves the screen as it was.
        let mut heard = Some(link.hear(None)?);
        if let Some(Heard::Frame(Frame::Error(error))) = heard {
            return Err(error);
        }
        let loan = LentTerminal::new().context("use the terminal")?;
        platform::set_blocking(&loan.terminal).context("use the terminal")?;
        let mut painter = Painter::new(size, !read_only, String::new());
        painter.drop_hint();
        let mut view = RemoteView { loan, screen: Screen::new(size), painter, heard_at: Instant::now() };
        loop {
            match heard {
                None | Some(Heard::Late) => {}
                Some(Heard::Frame(Frame::Data(Shown::Output(Base64(output))))) => {
                    view.screen.feed(&output, &mut Vec::new())
                }
                Some(Heard::Frame(Frame::Data(Shown::Detached))) => return Ok(Parting::Detached),
                Some(Heard::Frame(Frame::Data(Shown::Ended))) => return Ok(Parting::Ended),
                Some(Heard::Frame(Frame::Error(error))) => return Err(error),
                Some(_) => return Err(lost()),
            }
            heard = view.draw_and_wait(link)?;
        }
    }
}

struct RemoteView {
    loan: LentTerminal,
    screen: Screen,
    painter: Painter,
    heard_at: Instant,
}

impl RemoteView {
    /// Passes on keys and sizes meanwhile. It gives `None` if no frame has come.
    fn draw_and_wait(&mut self, link: &mut HostLink) -> Result<Option<Heard<Shown>>> {
        if link.has_unread() {
            return link.hear_line(SILENCE);
        }
        if !self.screen.is_mid_frame() {
            let frame = self.painter.frame(&self.screen);
            self.loan.terminal.write_all(frame.as_bytes()).context("draw on the terminal")?;
        }
        let Some(time_left) = SILENCE.checked_sub(self.heard_at.elapsed()) else { return Ok(Some(Heard::Lost)) };
        let sources = [link.stream().as_fd(), self.loan.terminal.as_fd(), self.loan.resized.as_fd()];
        let mut interests = sources.map(|source| PollFd::new(source, PollFlags::POLLIN));
        let _ = poll(&mut interests, PollTimeout::try_from(time_left).unwrap_or(PollTimeout::MAX));
        let [spoke, typed, resized] = interests.map(|interest| interest.any() == Some(true));

        let mut bytes = [0; 4096];
        if resized && self.loan.resized.read(&mut bytes).is_ok() {
            let size = tty::size(&self.loan.terminal);
            self.screen.resize(size);
            self.painter.resize(size);
            link.send(&Typed::Resized(size))?;
        }
        if typed {
            match self.loan.terminal.read(&mut bytes) {
                Ok(length @ 1..) => link.send(&Typed::Keys(Base64(bytes[..length].into())))?,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => return Ok(Some(Heard::Frame(Frame::Data(Shown::Detached)))),
            }
        }
        if !spoke {
            return Ok(None);
        }
        self.heard_at = Instant::now();
        link.hear_line(SILENCE)
    }
}

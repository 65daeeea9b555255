//! The person's terminal, with a command running in it.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::libc;
use nix::pty::{Winsize, openpty};
use nix::sys::termios::{LocalFlags, tcgetattr};

use super::{Exit, eventually};

/// Dropping it kills the command.
pub struct Outer {
    master: File,
    slave: File,
    pub child: Child,
    pub screen: vt100::Parser,
    pub received: String,
}

fn winsize(rows: u16, columns: u16) -> Winsize {
    Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }
}

impl Outer {
    pub fn run(command: &mut Command, rows: u16, columns: u16) -> Self {
        let pty = openpty(&winsize(rows, columns), None).unwrap();
        let (master, slave) = (File::from(pty.master), File::from(pty.slave));
        fcntl(&master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).unwrap();
        [&master, &slave].iter().for_each(|end| _ = fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).unwrap());
        // Otherwise `/dev/tty` would be the terminal that the tests were started from.
        // SAFETY: both calls are async-signal-safe.
        unsafe {
            command.pre_exec(|| {
                nix::unistd::setsid()?;
                Ok(Errno::result(libc::ioctl(0, libc::TIOCSCTTY as _, 0)).map(drop)?)
            });
        }
        let end = || slave.try_clone().unwrap();
        let child = command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        let screen = vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), 1000);
        Self { master, slave, child, screen, received: String::new() }
    }

    fn receive(&mut self) {
        let mut bytes = Vec::new();
        let _ = self.master.read_to_end(&mut bytes);
        self.screen.process(&bytes);
        self.received += &String::from_utf8_lossy(&bytes);
    }

    pub fn text(&self) -> String {
        self.screen.screen().rows(0, u16::MAX).collect::<Vec<_>>().join("\n")
    }

    /// The colour of the first row that starts with this.
    pub fn colour_of(&self, start: &str) -> vt100::Color {
        let row = self.text().lines().position(|row| row.starts_with(start)).unwrap();
        self.screen.screen().cell(row.try_into().unwrap(), 0).unwrap().fgcolor()
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, holds: impl Fn(&Self) -> bool) -> &mut Self {
        eventually(what, || {
            self.receive();
            holds(self).then_some(())
        });
        self
    }

    #[track_caller]
    pub fn shows(&mut self, part: &str) -> &mut Self {
        self.until(&format!("the terminal shows {part:?}"), |outer| outer.screen.screen().contents().contains(part))
    }

    #[track_caller]
    pub fn lacks(&mut self, part: &str) -> &mut Self {
        self.until(&format!("the terminal no longer shows {part:?}"), |outer| !outer.text().contains(part))
    }

    pub fn types(&mut self, keys: &str) -> &mut Self {
        let mut rest = keys.as_bytes();
        eventually("the keys are taken", || {
            match self.master.write(rest) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.receive(),
                written => rest = &rest[written.unwrap()..],
            }
            rest.is_empty().then_some(())
        });
        self
    }

    pub fn resize(&mut self, rows: u16, columns: u16) -> &mut Self {
        self.receive();
        self.screen.screen_mut().set_size(rows.try_into().unwrap(), columns.try_into().unwrap());
        // SAFETY: this request reads one `winsize`.
        assert_eq!(unsafe { libc::ioctl(self.master.as_raw_fd(), libc::TIOCSWINSZ, &winsize(rows, columns)) }, 0);
        self
    }

    pub fn has_kitty_keys(&self) -> bool {
        self.received.rfind("\x1b[>1u") > self.received.rfind("\x1b[<u")
    }

    /// The command ends with this code, and leaves the terminal as it found it.
    #[track_caller]
    pub fn exits(&mut self, exit: Exit) -> &mut Self {
        let status = eventually("the command ends", || {
            self.receive();
            self.child.try_wait().unwrap()
        });
        self.receive();
        assert_eq!(status.code(), exit.code());
        assert!(tcgetattr(&self.slave).unwrap().local_flags.contains(LocalFlags::ICANON | LocalFlags::ECHO));
        let screen = self.screen.screen();
        assert!(
            !screen.bracketed_paste() && !screen.hide_cursor() && !screen.alternate_screen() && !self.has_kitty_keys()
        );
        self
    }

    #[track_caller]
    pub fn ends_clean(mut self, last_words: &str) {
        self.shows(last_words).exits(Exit::Success);
    }
}

impl Drop for Outer {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() {
            eprintln!("the terminal:\n{}", self.text());
        }
    }
}

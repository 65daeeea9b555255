//! Terminals: starting a program in a new one, and their sizes.

use std::fs::File;
use std::io::{self};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::libc;
use nix::pty::{OpenptyResult, Winsize, openpty};
use nix::sys::termios::{InputFlags, SetArg, tcgetattr, tcsetattr};

use crate::base::window_size::Size;

fn winsize(size: Size) -> Winsize {
    Winsize { ws_row: size.rows, ws_col: size.columns, ws_xpixel: 0, ws_ypixel: 0 }
}

fn open(size: Size) -> io::Result<OpenptyResult> {
    let pty = openpty(&winsize(size), None)?;
    for end in [&pty.master, &pty.slave] {
        fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    }
    Ok(pty)
}

/// Gives the terminal's master and the process id. The command is used up, since it holds the other end open.
pub fn spawn(mut command: Command, size: Size) -> io::Result<(File, u32)> {
    let pty = open(size)?;
    let mut settings = tcgetattr(&pty.slave)?;
    settings.input_flags.insert(InputFlags::IUTF8);
    tcsetattr(&pty.slave, SetArg::TCSANOW, &settings)?;
    command.stdin(pty.slave.try_clone()?).stdout(pty.slave.try_clone()?).stderr(pty.slave);
    // SAFETY: `ioctl` is async-signal-safe.
    unsafe {
        super::own_session(&mut command).pre_exec(|| {
            Errno::result(libc::ioctl(0, libc::TIOCSCTTY as _, 0))?;
            Ok(())
        });
    }
    Ok((pty.master.into(), command.spawn()?.id()))
}

/// Gives the master and the other end of a new terminal that passes every byte on as it is.
pub fn open_raw(size: Size) -> io::Result<(File, File)> {
    let pty = open(size)?;
    let mut settings = tcgetattr(&pty.slave)?;
    nix::sys::termios::cfmakeraw(&mut settings);
    tcsetattr(&pty.slave, SetArg::TCSANOW, &settings)?;
    Ok((pty.master.into(), pty.slave.into()))
}

pub fn set_size(terminal: impl AsFd, size: Size) -> io::Result<()> {
    // SAFETY: this request reads one `winsize`.
    Errno::result(unsafe { libc::ioctl(terminal.as_fd().as_raw_fd(), libc::TIOCSWINSZ, &winsize(size)) })?;
    Ok(())
}

/// A terminal that knows no size is taken to have the usual one.
pub fn size(terminal: impl AsFd) -> Size {
    let mut size = winsize(Size::default());
    // SAFETY: this request writes one `winsize`.
    unsafe { libc::ioctl(terminal.as_fd().as_raw_fd(), libc::TIOCGWINSZ, &mut size) };
    if size.ws_row == 0 || size.ws_col == 0 {
        Size { rows: 24, columns: 80 }
    } else {
        Size { rows: size.ws_row, columns: size.ws_col }
    }
}

//! Passing an open file, such as a terminal or a listener, to another process.

use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};

pub fn send_file(socket: &UnixStream, file: impl AsFd) -> io::Result<()> {
    let rights = [ControlMessage::ScmRights(&[file.as_fd().as_raw_fd()])];
    sendmsg::<()>(socket.as_raw_fd(), &[IoSlice::new(b"T")], &rights, MsgFlags::empty(), None)?;
    Ok(())
}

/// Reads a few bytes, and gives the file if one came with them.
pub fn receive_file(socket: &UnixStream) -> io::Result<Option<File>> {
    let mut bytes = [0; 64];
    let mut space = nix::cmsg_space!(RawFd);
    let mut buffers = [IoSliceMut::new(&mut bytes)];
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut buffers, Some(&mut space), MsgFlags::empty())?;
    if message.bytes == 0 {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    let Some(ControlMessageOwned::ScmRights(files)) = message.cmsgs()?.next() else { return Ok(None) };
    // SAFETY: the system has just opened these for this process.
    let files: Vec<_> = files.into_iter().map(|fd| unsafe { File::from_raw_fd(fd) }).collect();
    let file = files.into_iter().next();
    // The programs that this process starts must not hold it open.
    if let Some(file) = &file {
        fcntl(file, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    }
    Ok(file)
}

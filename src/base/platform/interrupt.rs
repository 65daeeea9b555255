//! What Ctrl-C does to a command.

use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32};

const INTERRUPTED_STATUS: i32 = 130;
const NO_SOCKET: i32 = -1;

static SOCKET: AtomicI32 = AtomicI32::new(NO_SOCKET);
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// While it exists, a first SIGINT closes the socket for writing and does not end the process. So the command can wait
/// until the other end has undone its work, and then call [`exit_if_interrupted`]. An empty line goes first, by which a
/// hub on another machine tells this from a broken link.
pub struct HangUpOnInterrupt(UnixStream);

impl HangUpOnInterrupt {
    pub fn new(socket: &UnixStream) -> io::Result<Self> {
        let own = socket.try_clone()?;
        SOCKET.store(own.as_raw_fd(), SeqCst);
        // The signal may have come while there was only an earlier, dead connection to close.
        if INTERRUPTED.load(SeqCst) {
            let _ = (&own).write_all(b"\n");
            let _ = own.shutdown(std::net::Shutdown::Write);
        }
        Ok(Self(own))
    }
}

impl Drop for HangUpOnInterrupt {
    fn drop(&mut self) {
        let _ = SOCKET.compare_exchange(self.0.as_raw_fd(), NO_SOCKET, SeqCst, SeqCst);
    }
}

pub fn exit_if_interrupted() {
    if INTERRUPTED.load(SeqCst) {
        std::process::exit(INTERRUPTED_STATUS);
    }
}

/// Makes SIGINT end the process with the status 130, saying `message` on stderr.
pub fn exit_on_interrupt(message: &'static str) {
    let handler = move || {
        let socket = SOCKET.load(SeqCst);
        if !INTERRUPTED.swap(true, SeqCst) && socket != NO_SOCKET {
            // SAFETY: the descriptor is open for as long as it is stored.
            unsafe {
                nix::libc::write(socket, b"\n".as_ptr().cast(), 1);
                nix::libc::shutdown(socket, nix::libc::SHUT_WR);
            }
            return;
        }
        // SAFETY: the descriptor is stderr, and the bytes are static.
        unsafe { nix::libc::write(2, message.as_ptr().cast(), message.len()) };
        signal_hook::low_level::exit(INTERRUPTED_STATUS)
    };
    // SAFETY: the handler makes only async-signal-safe calls.
    let _ = unsafe { signal_hook::low_level::register(signal_hook::consts::SIGINT, handler) };
}

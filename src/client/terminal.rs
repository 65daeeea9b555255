//! Reaching a terminal session. The hub grants access, and then this process talks to the keeper directly.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use serde::de::DeserializeOwned;
use signal_hook::SigId;
use signal_hook::consts::SIGWINCH;
use signal_hook::low_level::{pipe, unregister};

use super::Client;
use crate::agent::keeper::protocol::{DETACHED, Stroke, ToKeeper, Visit};
use crate::agent::terminal::{Peek, paint};
use crate::api::request;
use crate::api::wire::{Access, split_host};
use crate::base::error::{Context, Error, Result};
use crate::base::platform::{self};
use crate::client::remote::protocol::Chore;

/// A keeper answers at once, unless it has been stopped or is another build's that does not know the request.
const PATIENCE: Duration = Duration::from_secs(10);

/// How an attachment came to an end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Parting {
    Detached,
    /// The program exited, or was stopped or reset.
    Ended,
}

impl Client {
    /// The screen as text; with `history`, after what has scrolled off it.
    pub fn peek(&self, name: &str, history: bool) -> Result<Peek> {
        if let Some(host) = self.host_of(name) {
            return self.have_done(host, Chore::Peek { name: split_host(name).1.into(), history });
        }
        Ok(self.visit_keeper(name, Access::Look, Visit::Peek { history })?.0)
    }

    pub fn press_keys(&self, name: &str, strokes: Vec<Stroke>) -> Result<()> {
        if let Some(host) = self.host_of(name) {
            return self.have_done(host, Chore::PressKeys { name: split_host(name).1.into(), strokes });
        }
        self.visit_keeper(name, Access::PressKeys, Visit::Keys(strokes)).map(|((), _)| ())
    }

    /// Lends this process's terminal to the session. It must not be in raw mode, and comes back as it was.
    pub fn attach(&self, name: &str, read_only: bool) -> Result<Parting> {
        if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
            return Err(Error::usage("attach needs a terminal").hint(format!("lanemux peek {name}")));
        }
        if let Some(host) = self.host_of(name) {
            return self.attach_remote(host, split_host(name).1, read_only);
        }
        let keeper = self.begin_attach(name, read_only)?;
        LentTerminal::new().and_then(|loan| loan.wait_until_returned(&keeper)).context("use the terminal")
    }

    /// Gives the connection to a keeper of this machine, which now expects a terminal.
    pub fn begin_attach(&self, name: &str, read_only: bool) -> Result<UnixStream> {
        let access = if read_only { Access::Look } else { Access::Type };
        Ok(self.visit_keeper::<()>(name, access, Visit::Attach { read_only })?.1)
    }

    /// Asks the hub for `access` to the session's terminal, and then makes a request of its keeper.
    fn visit_keeper<T: DeserializeOwned>(&self, name: &str, access: Access, request: Visit) -> Result<(T, UnixStream)> {
        visit(&self.ask(request::Terminal { name: name.into(), access })?, request)
    }
}

/// Makes one request of a keeper. It gives the answer and the connection, on which the keeper has said nothing more.
pub fn visit<T: DeserializeOwned>(socket: &Path, visit: Visit) -> Result<(T, UnixStream)> {
    let exchange = || -> io::Result<_> {
        let mut keeper = platform::connect(socket)?;
        keeper.set_read_timeout(Some(PATIENCE))?;
        keeper.write_all((serde_json::to_string(&ToKeeper::Visit(visit))? + "\n").as_bytes())?;
        let mut answer = String::new();
        BufReader::new(&keeper).read_line(&mut answer)?;
        Ok((serde_json::from_slice::<Result<T>>(answer.as_bytes())?, keeper))
    };
    let (answer, keeper) = exchange().context("reach the session's terminal")?;
    Ok((answer?, keeper))
}

/// This process's terminal, in raw mode and never blocking, for as long as a session has it.
pub(super) struct LentTerminal {
    pub terminal: File,
    flags: OFlag,
    /// It becomes readable when the terminal is resized.
    pub resized: UnixStream,
    handler: SigId,
}

impl LentTerminal {
    pub fn new() -> io::Result<Self> {
        // The terminal is opened afresh, so that the shell's descriptor does not stay non-blocking if this process is
        // killed.
        let reopen = |path| File::options().read(true).write(true).custom_flags(OFlag::O_NOCTTY.bits()).open(path).ok();
        let terminal = match nix::unistd::ttyname(io::stdin()).ok().and_then(reopen) {
            Some(terminal) => terminal,
            None => io::stdin().as_fd().try_clone_to_owned()?.into(),
        };
        let flags = OFlag::from_bits_retain(fcntl(&terminal, FcntlArg::F_GETFL)?);
        let (resized, writer) = UnixStream::pair()?;
        let loan = Self { terminal, flags, resized, handler: pipe::register(SIGWINCH, writer)? };
        crossterm::terminal::enable_raw_mode()?;
        platform::set_nonblocking(&loan.terminal)?;
        Ok(loan)
    }

    fn wait_until_returned(self, mut keeper: &UnixStream) -> io::Result<Parting> {
        platform::send_file(keeper, &self.terminal)?;
        let mut parting = Parting::Ended;
        loop {
            let mut interests = [keeper, &self.resized].map(|socket| PollFd::new(socket.as_fd(), PollFlags::POLLIN));
            let _ = poll(&mut interests, PollTimeout::NONE);
            let [spoke, resized] = interests.map(|interest| interest.any() == Some(true));
            let mut bytes = [0; 64];
            if resized && (&self.resized).read(&mut bytes).is_ok() {
                let _ = keeper.write_all(b"R");
            }
            if !spoke {
                continue;
            }
            // The keeper hangs up once it has let go of the terminal.
            match keeper.read(&mut bytes) {
                Ok(length) if bytes[..length] == *DETACHED => parting = Parting::Detached,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                _ => return Ok(parting),
            }
        }
    }
}

impl Drop for LentTerminal {
    fn drop(&mut self) {
        unregister(self.handler);
        let _ = fcntl(&self.terminal, FcntlArg::F_SETFL(self.flags));
        let _ = self.terminal.write_all(paint::restore().as_bytes());
        let _ = crossterm::terminal::disable_raw_mode();
    }
}

//! Attaching through a relay. A keeper needs a local terminal, so the relay opens one and copies its bytes to the link.

use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use super::link::reply;
use crate::agent::keeper::protocol::DETACHED;
use crate::api::wire::Base64;
use crate::base::error::{Context, Result};
use crate::base::platform::{self, tty};
use crate::base::threads;
use crate::base::window_size::Size;
use crate::client::remote::protocol::{Shown, Typed};

pub fn serve(mut keeper: UnixStream, size: Size) -> Result<()> {
    let prepare = || -> io::Result<_> {
        let (master, lent) = tty::open_raw(size)?;
        platform::set_nonblocking(&lent)?;
        platform::send_file(&keeper, &lent)?;
        keeper.set_read_timeout(None)?;
        Ok((master.try_clone()?, master, lent, keeper.try_clone()?))
    };
    let (mut output, input, _lent, to_keeper) = prepare().context("lend a terminal")?;
    reply(Shown::Output(Base64(Vec::new())))?;
    threads::spawn(move || {
        let _ = pass_input(input, &to_keeper);
        let _ = to_keeper.shutdown(Shutdown::Both);
    })?;
    threads::spawn(move || {
        let mut bytes = vec![0; 64 << 10];
        while let Ok(length @ 1..) = output.read(&mut bytes)
            && reply(Shown::Output(Base64(bytes[..length].into()))).is_ok()
        {}
    })?;
    // The keeper hangs up once it has let go of the terminal.
    let mut last_words = Vec::new();
    let _ = keeper.read_to_end(&mut last_words);
    reply(if last_words == DETACHED { Shown::Detached } else { Shown::Ended })
}

fn pass_input(mut master: File, mut keeper: &UnixStream) -> io::Result<()> {
    for line in io::stdin().lock().lines() {
        match serde_json::from_slice(line?.as_bytes())? {
            Typed::Keys(Base64(keys)) => master.write_all(&keys)?,
            Typed::Resized(size) => {
                tty::set_size(&master, size)?;
                keeper.write_all(b"R")?;
            }
        }
    }
    Ok(())
}

//! A process that takes over at once if this hub is killed.
//!
//! A client that finds no hub starts one from its own binary. An older build's `lanemux mcp` would start an older hub,
//! which has to refuse this database. The standby shares the home's lock and socket, so no client ever finds none. There
//! is one only while an older client may be running.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use super::{Hub, complain};
use crate::base::error::Context;
use crate::base::home::Home;
use crate::base::platform;

pub struct Standby {
    process: Child,
    /// The standby waits for this lock, which the system releases however the hub ends.
    _lock: File,
}

impl Hub {
    pub(super) fn keep_standby(&self) {
        if self.standby.borrow().is_some() {
            return;
        }
        match self.start_standby().context("start a standby hub") {
            Ok(standby) => *self.standby.borrow_mut() = Some(standby),
            Err(error) => complain(&error),
        }
    }

    fn start_standby(&self) -> io::Result<Standby> {
        let lock = File::create(self.home.standby_lock())?;
        lock.lock()?;
        let mut command = Command::new(platform::own_executable());
        command.arg0(platform::HUB_NAME).args(["hub-process", "--standby"]).args(self.home.arguments());
        command.stdin(self.lock.try_clone()?).stdout(self.listener.as_fd().try_clone_to_owned()?);
        Ok(Standby { process: platform::own_session(&mut command).spawn()?, _lock: lock })
    }

    /// Comes before every exit that is meant.
    pub(super) fn dismiss_standby(&self) {
        if let Some(mut standby) = self.standby.take() {
            let _ = standby.process.kill();
            let _ = standby.process.wait();
        }
    }

    /// A standby that has been reaped must not be killed by its id, which may be another process's by then.
    pub(super) fn forget_standby(&self, reaped: nix::unistd::Pid) {
        self.standby.borrow_mut().take_if(|standby| standby.process.id() == reaped.as_raw().unsigned_abs());
    }
}

/// In the standby: returns when the hub that started it is gone.
pub fn await_turn(home: &Home) -> io::Result<()> {
    platform::name_process(platform::STANDBY_NAME);
    File::open(home.standby_lock())?.lock()
}

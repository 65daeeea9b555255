//! Ending, from another thread, a call that would otherwise wait for as long as the hub has nothing to say.

use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::Client;
use crate::agent::launcher;
use crate::base::error::{Code, Context, Error, Result};

/// How often a client that starts no hub looks for one while there is none.
const RETRY: Duration = Duration::from_millis(50);

/// Holds a copy of a client's latest connection. Dropping the guard hangs up.
#[derive(Default)]
pub struct HangUpGuard(Mutex<Option<UnixStream>>);

impl Client {
    /// Gives a client for one call at a time, which fails once the guard is dropped.
    pub fn with_hang_up_guard(&self) -> (Self, Arc<HangUpGuard>) {
        let guard = Arc::default();
        (Self { guard: Some(Arc::downgrade(&guard)), ..self.clone() }, guard)
    }

    /// Gives a client that waits for this machine's hub, and starts none.
    pub fn starting_no_hub(self) -> Self {
        Self { starts_hub: false, ..self }
    }
}

/// Connects to this machine's hub.
pub(super) fn connect(client: &Client) -> Result<UnixStream> {
    loop {
        require_wanted(client)?;
        let stream = if client.starts_hub {
            Some(launcher::connect(&client.home)?)
        } else {
            launcher::try_connect(&client.home)?
        };
        if let Some(stream) = stream {
            guard(client, &stream)?;
            return Ok(stream);
        }
        std::thread::sleep(RETRY);
    }
}

fn unwanted() -> Error {
    Error::new(Code::Cancelled, "the answer is no longer wanted")
}

pub(super) fn require_wanted(client: &Client) -> Result<()> {
    if client.guard.as_ref().is_some_and(|guard| guard.strong_count() == 0) { Err(unwanted()) } else { Ok(()) }
}

/// Gives the client's guard a copy of the connection, if it has a guard.
pub(super) fn guard(client: &Client, stream: &UnixStream) -> Result<()> {
    let Some(guard) = &client.guard else { return Ok(()) };
    let guard = guard.upgrade().ok_or_else(unwanted)?;
    *guard.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(stream.try_clone().context("reach the hub")?);
    Ok(())
}

impl Drop for HangUpGuard {
    fn drop(&mut self) {
        if let Ok(Some(stream)) = self.0.get_mut() {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }
}

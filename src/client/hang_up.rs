//! Ending, from another thread, a call that would otherwise wait for as long as the hub has nothing to say.

use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use super::Client;
use crate::error::{Code, Context, Error, Result};
use crate::home::Home;
use crate::launcher;

/// How often a client with a guard looks for a hub while there is none.
const RETRY: Duration = Duration::from_millis(50);

/// Holds a copy of a client's latest connection. Dropping the guard hangs up.
#[derive(Default)]
pub struct HangUpGuard(Mutex<Option<UnixStream>>);

impl Client {
    /// Gives a client for one call at a time, which fails once the guard is dropped. It waits for a hub, and starts
    /// none.
    pub fn with_hang_up_guard(&self) -> (Self, Arc<HangUpGuard>) {
        let guard = Arc::default();
        (Self { guard: Some(Arc::downgrade(&guard)), ..self.clone() }, guard)
    }
}

pub(super) fn connect(guard: &Weak<HangUpGuard>, home: &Home) -> Result<UnixStream> {
    loop {
        let guard = guard.upgrade().ok_or_else(|| Error::new(Code::Cancelled, "the answer is no longer wanted"))?;
        if let Some(stream) = launcher::try_connect(home)? {
            let spare = stream.try_clone().context("reach the hub")?;
            *guard.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(spare);
            return Ok(stream);
        }
        std::thread::sleep(RETRY);
    }
}

impl Drop for HangUpGuard {
    fn drop(&mut self) {
        if let Ok(Some(stream)) = self.0.get_mut() {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }
}

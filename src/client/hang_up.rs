//! Ending, from another thread, a call that would otherwise wait for as long as the hub has nothing to say.

use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, Weak};

use crate::base::error::{Code, Context, Error, Result};
use crate::base::threads::lock;

/// Holds a copy of a client's latest connection. Dropping the guard hangs up.
#[derive(Default)]
pub struct HangUpGuard(Mutex<Option<UnixStream>>);

/// A client's hold on its guard, if it has one.
#[derive(Clone, Default)]
pub struct Guarded(pub Option<Weak<HangUpGuard>>);

impl Guarded {
    pub fn require_wanted(&self) -> Result<()> {
        if self.0.as_ref().is_some_and(|guard| guard.strong_count() == 0) { Err(unwanted()) } else { Ok(()) }
    }

    /// Gives the guard a copy of the connection.
    pub fn note(&self, stream: &UnixStream) -> Result<()> {
        let Some(guard) = &self.0 else { return Ok(()) };
        let guard = guard.upgrade().ok_or_else(unwanted)?;
        *lock(&guard.0) = Some(stream.try_clone().context("reach the hub")?);
        Ok(())
    }
}

fn unwanted() -> Error {
    Error::new(Code::Cancelled, "the answer is no longer wanted")
}

impl Drop for HangUpGuard {
    fn drop(&mut self) {
        if let Ok(Some(stream)) = self.0.get_mut() {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }
}

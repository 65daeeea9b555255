//! Starting a thread, which can fail under a limit on processes, and sharing data between threads.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::error::{Context, Result};

pub fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    std::thread::Builder::new().spawn(work).context("start a thread")?;
    Ok(())
}

/// Takes the lock even if a thread has panicked while it held it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

//! Starting a thread, which can fail under a limit on processes.

use super::error::{Context, Result};

pub fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    std::thread::Builder::new().spawn(work).context("start a thread")?;
    Ok(())
}

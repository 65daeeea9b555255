//! Keeping the machine from sleeping while lanes work.

use std::cell::{Cell, RefCell};
use std::process::{ChildStdin, Stdio};

use crate::base::platform;
use crate::work::runner::Invocation;

/// It keeps the machine awake for as long as `cat` runs, which is until the hub closes its input or dies.
const INHIBITOR: &[&str] = if cfg!(target_os = "macos") {
    &["caffeinate", "-i", "cat"]
} else {
    &["systemd-inhibit", "--what=idle:sleep", "--who=lanemux", "--why=Lanes are at work", "cat"]
};

#[derive(Default)]
pub struct Wakefulness {
    /// `keep_awake` in the configuration.
    pub is_wanted: Cell<bool>,
    /// It is set while lanes work, and has the inhibitor's input if that could be started.
    held: RefCell<Option<Option<ChildStdin>>>,
}

impl Wakefulness {
    pub fn follow(&self, are_lanes_at_work: impl FnOnce() -> bool) {
        let is_due = self.is_wanted.get() && are_lanes_at_work();
        let mut held = self.held.borrow_mut();
        if is_due != held.is_some() {
            *held = is_due.then(start_inhibitor);
        }
    }
}

/// Many servers and containers have no such program, and never sleep.
fn start_inhibitor() -> Option<ChildStdin> {
    let mut command = Invocation::new(INHIBITOR).command();
    let started =
        platform::own_session(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null())).spawn();
    started.inspect_err(|error| tracing::info!("cannot keep the machine awake: {error}")).ok()?.stdin
}

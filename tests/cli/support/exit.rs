//! The exit codes of lanemux, as docs/harvesting.md gives them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Failure = 1,
    /// A mistake in the command or in the configuration, or a limit that was exceeded.
    Usage = 2,
    /// The work is not over yet, or the wait has timed out.
    Unfinished = 3,
    NotFound = 4,
    /// A question, a permission request, a held task or a stuck lane waits for someone.
    NeedsYou = 5,
    /// A rule forbids it.
    Refused = 6,
    /// A review's verdict is BLOCK.
    Block = 7,
    /// The agent was asked to state an outcome, and stated none.
    Unstated = 8,
    /// SIGHUP.
    HungUp = 129,
    /// SIGINT, or Ctrl-C.
    Interrupted = 130,
    /// SIGTERM.
    Terminated = 143,
}

impl Exit {
    /// What `ExitStatus::code` gives for it.
    pub fn code(self) -> Option<i32> {
        Some(self as i32)
    }

    /// What the test agent puts in its reply after an `@sh` command that has exited with it.
    pub fn in_reply(self) -> String {
        format!("[exit {}]", self as i32)
    }
}

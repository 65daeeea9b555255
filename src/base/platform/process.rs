//! What the system tells of a process, and which processes are lanemux's own.

use nix::unistd::Pid;

/// The names of lanemux's own processes. A search for a command's ancestors, or for the processes to kill, stops at one.
pub const HUB_NAME: &str = "lanemux-hub";
pub const KEEPER_NAME: &str = "lanemux-keeper";
pub const ENV_HOLDER_NAME: &str = "lanemux-env";

pub struct Process {
    pub name: String,
    pub parent: Pid,
    pub zombie: bool,
}

impl Process {
    pub fn is_boundary(&self) -> bool {
        [HUB_NAME, KEEPER_NAME, ENV_HOLDER_NAME].contains(&self.name.as_str())
    }
}

//! Finds what a test left running.

use std::fs;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// A process that is still there after this was not about to exit.
const GRACE: Duration = Duration::from_secs(5);

/// Kills the processes that live in the test's folder, and returns their command lines.
pub fn end_leftovers(root: &Path) -> Vec<String> {
    // They are not this process's children, so there is no exit to wait for.
    let deadline = Instant::now() + GRACE;
    while !living_in(root).is_empty() && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(20));
    }
    let end = |pid| {
        let line = read(pid, "cmdline").replace('\0', " ");
        let _ = kill(pid, Signal::SIGKILL);
        line
    };
    living_in(root).into_iter().map(end).collect()
}

pub fn command_lines(root: &Path) -> Vec<String> {
    living_in(root).into_iter().map(|pid| read(pid, "cmdline").replace('\0', " ")).collect()
}

/// A daemon leaves its directory and a child may lose its environment, so either one counts.
fn living_in(root: &Path) -> Vec<Pid> {
    let home = format!("HOME={}/", root.display());
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .map(Pid::from_raw)
        .filter(|&pid| {
            let cwd = fs::read_link(format!("/proc/{pid}/cwd"));
            cwd.is_ok_and(|cwd| cwd.starts_with(root)) || read(pid, "environ").contains(&home)
        })
        .collect()
}

fn read(pid: Pid, file: &str) -> String {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

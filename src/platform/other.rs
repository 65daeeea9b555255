//! macOS and the BSDs, which have no `/proc` and cannot adopt orphans.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::unistd::Pid;

use super::{BOUNDARY_NAMES, Process};

pub fn own_executable() -> PathBuf {
    std::env::current_exe().unwrap_or_else(|_| "lanemux".into())
}

/// The name is the first argument here, and whoever started the process has set that.
pub fn name_process(_name: &str) {}

pub fn adopt_orphans() {}

pub fn peer_uid(peer: &UnixStream) -> io::Result<u32> {
    Ok(nix::unistd::getpeereid(peer)?.0.as_raw())
}

fn lines(program: &str, arguments: &[&str]) -> Vec<String> {
    let output = Command::new(program).args(arguments).output().map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&output).lines().map(String::from).collect()
}

pub fn process(pid: Pid) -> Option<Process> {
    let line = lines("/bin/ps", &["-o", "ppid=,stat=,command=", "-p", &pid.to_string()]).pop()?;
    let mut fields = line.split_whitespace();
    let parent = Pid::from_raw(fields.next()?.parse().ok()?);
    let zombie = fields.next()?.starts_with('Z');
    let name = fields.next().filter(|name| BOUNDARY_NAMES.contains(name)).unwrap_or_default();
    Some(Process { name: name.into(), parent, zombie })
}

/// Words are split at spaces, so in a home whose path has one only `LANEMUX_SESSION` identifies an agent.
pub fn arguments(pid: Pid) -> Vec<OsString> {
    lines("/bin/ps", &["-ww", "-o", "command=", "-p", &pid.to_string()]).concat().split(' ').map(Into::into).collect()
}

pub fn children(pid: Pid) -> Vec<Pid> {
    let listed = lines("/usr/bin/pgrep", &["-P", &pid.to_string()]);
    listed.iter().filter_map(|pid| pid.parse().ok()).map(Pid::from_raw).collect()
}

pub fn marked(variable: &str, value: &OsStr) -> Vec<Pid> {
    let wanted = format!(" {variable}={} ", value.display());
    let listed = lines("/bin/ps", &["-Exww", "-o", "pid=,command="]);
    let found = listed.iter().filter(|line| format!("{line} ").contains(&wanted));
    found.filter_map(|line| line.split_whitespace().next()?.parse().ok()).map(Pid::from_raw).collect()
}

/// The space comes back when the run ends.
pub fn free_range(_file: &File, _length: u64) {}

pub fn with_short_path<T>(path: &Path, use_it: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    use_it(path)
}

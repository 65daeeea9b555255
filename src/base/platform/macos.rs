//! macOS, which has no `/proc` and cannot adopt orphans.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use nix::errno::Errno;
use nix::libc;
use nix::unistd::Pid;
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::process::Process;

/// The system gives the path that the process was started by, which may be the link that a hub keeps for agents.
static OWN_EXECUTABLE: LazyLock<PathBuf> = LazyLock::new(|| super::executable_path().unwrap_or("lanemux".into()));

pub fn own_executable() -> PathBuf {
    OWN_EXECUTABLE.clone()
}

/// The name is the first argument here, and whoever started the process has set that.
pub fn name_process(_name: &str) {}

pub fn adopt_orphans() {}

pub fn clock_watch() -> Option<OwnedFd> {
    None
}

pub fn peer_uid(peer: &UnixStream) -> io::Result<u32> {
    Ok(nix::unistd::getpeereid(peer)?.0.as_raw())
}

fn look_at(processes: ProcessesToUpdate, details: ProcessRefreshKind) -> System {
    let mut system = System::new();
    system.refresh_processes_specifics(processes, false, details);
    system
}

fn read_process<T>(pid: Pid, read: impl FnOnce(&sysinfo::Process) -> Option<T>) -> Option<T> {
    let pid = sysinfo::Pid::from_u32(pid.as_raw().try_into().ok()?);
    let with_arguments = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always);
    read(look_at(ProcessesToUpdate::Some(&[pid]), with_arguments).process(pid)?)
}

fn find_processes(details: ProcessRefreshKind, is_wanted: impl Fn(&sysinfo::Process) -> bool) -> Vec<Pid> {
    let system = look_at(ProcessesToUpdate::All, details);
    let wanted = system.processes().values().filter(|process| is_wanted(process));
    wanted.map(|process| plain_pid(process.pid())).collect()
}

fn plain_pid(pid: sysinfo::Pid) -> Pid {
    Pid::from_raw(pid.as_u32().cast_signed())
}

pub fn process(pid: Pid) -> Option<Process> {
    read_process(pid, |process| {
        let name = process.cmd().first().map(|name| name.to_string_lossy().into()).unwrap_or_default();
        Some(Process { name, parent: plain_pid(process.parent()?), zombie: process.status() == ProcessStatus::Zombie })
    })
}

pub fn arguments(pid: Pid) -> Vec<OsString> {
    read_process(pid, |process| Some(process.cmd().to_vec())).unwrap_or_default()
}

pub fn children(pid: Pid) -> Vec<Pid> {
    find_processes(ProcessRefreshKind::nothing(), |process| process.parent().map(plain_pid) == Some(pid))
}

/// The processes that were started with this variable set to this value.
pub fn marked(variable: &str, value: &OsStr) -> Vec<Pid> {
    let wanted = [variable.as_bytes(), b"=", value.as_bytes()].concat();
    let with_environment = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
    find_processes(with_environment, |process| process.environ().iter().any(|entry| entry.as_bytes() == wanted))
}

/// The system compresses an idle process's memory by itself.
pub fn release_idle_memory() {}

/// The space comes back when the run ends.
pub fn free_range(_file: &File, _length: u64) {}

/// Reserves `bytes` of disk space in all for the file, without changing its length.
pub fn allocate_ahead(file: &File, present: &Metadata, bytes: u64) -> io::Result<()> {
    let missing = bytes.saturating_sub(present.blocks() * 512);
    let mut request = libc::fstore_t {
        fst_flags: libc::F_ALLOCATEALL,
        fst_posmode: libc::F_PEOFPOSMODE,
        fst_offset: 0,
        fst_length: missing.try_into().map_err(io::Error::other)?,
        fst_bytesalloc: 0,
    };
    // SAFETY: the file is open, and this command takes a pointer to a `fstore_t`, which outlives the call.
    Errno::result(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_PREALLOCATE, &raw mut request) })?;
    Ok(())
}

pub fn with_short_path<T>(path: &Path, use_it: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    use_it(path)
}

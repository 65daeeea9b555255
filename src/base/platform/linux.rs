//! Linux, where processes are read from `/proc`.

use std::ffi::{CString, OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use nix::fcntl::{FallocateFlags, fallocate};
use nix::sys::prctl;
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use nix::sys::time::TimeSpec;
use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use nix::unistd::Pid;

use super::process::Process;

/// Runs this very build, even after the file has been replaced.
pub fn own_executable() -> PathBuf {
    "/proc/self/exe".into()
}

pub fn name_process(name: &str) {
    if let Ok(name) = CString::new(name) {
        let _ = prctl::set_name(&name);
    }
}

/// Makes this process the parent of any descendant that detaches itself, so that none can slip out of its tree.
pub fn adopt_orphans() {
    let _ = prctl::set_child_subreaper(true);
}

/// A file that becomes readable when the wall clock is set, or the machine wakes.
pub fn clock_watch() -> Option<OwnedFd> {
    let timer = TimerFd::new(ClockId::CLOCK_REALTIME, TimerFlags::TFD_NONBLOCK | TimerFlags::TFD_CLOEXEC).ok()?;
    // The timer itself is never meant to expire. The system cancels it when the clock jumps.
    let far_off = Expiration::OneShot(TimeSpec::from_duration(std::time::Duration::from_secs(1 << 32)));
    timer.set(far_off, TimerSetTimeFlags::TFD_TIMER_ABSTIME | TimerSetTimeFlags::TFD_TIMER_CANCEL_ON_SET).ok()?;
    timer.as_fd().try_clone_to_owned().ok()
}

pub fn peer_uid(peer: &UnixStream) -> io::Result<u32> {
    Ok(getsockopt(peer, PeerCredentials)?.uid())
}

pub fn process(pid: Pid) -> Option<Process> {
    // The fields that matter come first, and this is done for each ancestor of each command.
    let mut start = [0; 128];
    let length = File::open(format!("/proc/{pid}/stat")).and_then(|mut stat| stat.read(&mut start)).ok()?;
    let stat = String::from_utf8_lossy(&start[..length]);
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let mut fields = rest.split(' ');
    let zombie = fields.next()? == "Z";
    Some(Process { name: name.into(), parent: Pid::from_raw(fields.next()?.parse().ok()?), zombie })
}

pub fn arguments(pid: Pid) -> Vec<OsString> {
    let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    line.split(|byte| *byte == 0).filter(|word| !word.is_empty()).map(|word| OsStr::from_bytes(word).into()).collect()
}

fn all() -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Pid::from_raw)
}

pub fn children(pid: Pid) -> Vec<Pid> {
    if !Path::new("/proc/thread-self/children").exists() {
        return all().filter(|other| process(*other).is_some_and(|other| other.parent == pid)).collect();
    }
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let listed: String = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    listed.split_whitespace().filter_map(|pid| pid.parse().ok()).map(Pid::from_raw).collect()
}

/// The processes that were started with this variable set to this value.
pub fn marked(variable: &str, value: &OsStr) -> Vec<Pid> {
    let wanted = [variable.as_bytes(), b"=", value.as_bytes()].concat();
    let has_it = |env: Vec<u8>| env.split(|byte| *byte == 0).any(|entry| entry == wanted);
    all().filter(|pid| fs::read(format!("/proc/{pid}/environ")).is_ok_and(has_it)).collect()
}

/// Gives back the disk space of a file's first `length` bytes, where the file system can.
pub fn free_range(file: &File, length: u64) {
    let hole = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
    if let Ok(length) = length.try_into() {
        let _ = fallocate(file, hole, 0, length);
    }
}

/// Reserves `bytes` of disk space in all for the file, without changing its length.
pub fn allocate_ahead(file: &File, present: &Metadata, bytes: u64) -> io::Result<()> {
    let offset = |bytes: u64| bytes.try_into().map_err(io::Error::other);
    let missing = bytes.saturating_sub(present.len());
    Ok(fallocate(file, FallocateFlags::FALLOC_FL_KEEP_SIZE, offset(present.len())?, offset(missing)?)?)
}

/// Gives the heap's free pages back to the system.
pub fn release_idle_memory() {
    // SAFETY: this call has no precondition.
    #[cfg(target_env = "gnu")]
    unsafe {
        nix::libc::malloc_trim(0)
    };
}

/// Calls `use_it` with a path that is short enough for a socket's address, which holds about a hundred bytes.
pub fn with_short_path<T>(path: &Path, use_it: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    if path.as_os_str().len() > 100
        && let Some(folder) = path.parent()
        && let Some(name) = path.file_name()
    {
        let folder = File::open(folder)?;
        return use_it(&Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name));
    }
    use_it(path)
}

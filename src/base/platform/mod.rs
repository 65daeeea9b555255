//! Processes, sockets and files at the level of the system. All that differs between systems is here, and all `unsafe`.

mod confinement;
mod interrupt;
mod limits;
mod passing;
mod process;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;
pub mod tty;

use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use nix::sys::stat::{fstat, stat};
use nix::unistd::{ForkResult, Pid, fork, setsid};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

pub use confinement::restrict_this_process;
pub use interrupt::{HangUpOnInterrupt, exit_if_interrupted, exit_on_interrupt};
pub use limits::{apply_limits, own_limits};
pub use passing::{receive_file, send_file};
pub use process::{ENV_HOLDER_NAME, HUB_NAME, KEEPER_NAME};
pub use system::{
    adopt_orphans, allocate_ahead, arguments, children, free_range, marked, name_process, own_executable, process,
    release_idle_memory,
};

/// A static binary must not load the system's modules for finding hosts and users, which are made for the system's own glibc.
/// Call it before any other thread starts.
pub fn use_built_in_lookups() {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    {
        use std::ffi::{c_char, c_int};
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
        }
        for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
            // SAFETY: both are strings that end in a zero, and no lookup is under way.
            unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
        }
    }
}

/// The file that this process was started from, with no symbolic link in its path.
pub fn executable_path() -> io::Result<PathBuf> {
    Ok(real_file(std::env::current_exe()?))
}

/// macOS reports an executable by the link that started it. Linux adds a suffix when the file has been replaced.
fn real_file(mut reported: PathBuf) -> PathBuf {
    if let Some(original) = reported.to_str().and_then(|path| path.strip_suffix(" (deleted)")) {
        reported = original.into();
    }
    real_or_given(&reported)
}

/// The path with its links resolved, or as it was given if that fails, as it does for a missing file.
pub fn real_or_given(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// The live processes below `root`. Any hub or keeper among them is left out, with all that is below it.
pub fn descendants(root: Pid) -> Vec<Pid> {
    let mut found = Vec::new();
    let mut unvisited = children(root);
    while let Some(pid) = unvisited.pop() {
        if process(pid).is_some_and(|process| !process.zombie && !process.is_boundary()) {
            found.push(pid);
            unvisited.extend(children(pid));
        }
    }
    found
}

/// The hub or keeper that a process runs under, if the system can tell.
pub fn boundary_above(mut pid: Pid) -> Option<Pid> {
    loop {
        let current = process(pid)?;
        if current.is_boundary() {
            return Some(pid);
        }
        pid = current.parent;
    }
}

/// Waits some seconds at most for a hub or keeper to be gone, since it closes its sockets a moment before that.
pub fn await_exit(pid: u32) {
    let is_there =
        || process(Pid::from_raw(pid as i32)).is_some_and(|process| process.is_boundary() && !process.zombie);
    for _ in (0..5000).take_while(|_| is_there()) {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}

pub fn nobody_listens(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused)
}

pub fn connect(socket: &Path) -> io::Result<UnixStream> {
    system::with_short_path(socket, |path| UnixStream::connect(path))
}

/// Replaces whatever is at the path, so the caller must know that nothing listens there.
pub fn listen(socket: &Path) -> io::Result<UnixListener> {
    let _ = std::fs::remove_file(socket);
    system::with_short_path(socket, |path| UnixListener::bind(path))
}

/// Gives the child a session of its own and the signal handling of a fresh login.
pub fn own_session(command: &mut Command) -> &mut Command {
    // SAFETY: only async-signal-safe calls are made between fork and exec.
    unsafe {
        command.pre_exec(|| {
            for ignored in [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM, Signal::SIGCHLD] {
                signal(ignored, SigHandler::SigDfl)?;
            }
            SigSet::empty().thread_set_mask()?;
            setsid()?;
            Ok(())
        })
    }
}

/// Starts a process that is not the caller's child, so that killing the caller's tree or group does not reach it.
pub fn spawn_detached(command: &mut Command) -> io::Result<()> {
    // SAFETY: as in `own_session`.
    unsafe {
        command.pre_exec(|| match fork()? {
            ForkResult::Parent { .. } => nix::libc::_exit(0),
            ForkResult::Child => Ok(()),
        });
    }
    // The wait fails only if something else has reaped the intermediate process.
    let _ = own_session(command).spawn()?.wait();
    Ok(())
}

/// Takes over stdin and stdout, through which a hub or keeper is handed its sockets, and closes all else that was
/// inherited: a pipe held open here would keep the starter's own caller waiting. Call it before opening anything.
pub fn take_inheritance() -> io::Result<(OwnedFd, OwnedFd)> {
    let open = std::fs::read_dir("/dev/fd")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    for fd in open.filter(|fd| *fd > 2).collect::<Vec<i32>>() {
        // SAFETY: nothing in this process owns these yet.
        unsafe { nix::libc::close(fd) };
    }
    give_up_streams()
}

/// Puts the null device in the place of stdin and stdout, and gives what was there.
pub fn give_up_streams() -> io::Result<(OwnedFd, OwnedFd)> {
    let stdin = io::stdin().as_fd().try_clone_to_owned()?;
    let stdout = io::stdout().as_fd().try_clone_to_owned()?;
    let null = std::fs::File::options().read(true).write(true).open("/dev/null")?;
    nix::unistd::dup2_stdin(&null)?;
    nix::unistd::dup2_stdout(&null)?;
    Ok((stdin, stdout))
}

/// Ignores SIGTERM, here and in the programs that this process starts without [`own_session`].
pub fn ignore_termination() -> io::Result<()> {
    // SAFETY: no handler is installed.
    unsafe { signal(Signal::SIGTERM, SigHandler::SigIgn) }?;
    Ok(())
}

/// On Linux, a thread that waits for a connection then fails with `InvalidInput`.
pub fn stop_listening(listener: &impl AsRawFd) {
    let _ = nix::sys::socket::shutdown(listener.as_raw_fd(), nix::sys::socket::Shutdown::Both);
}

/// A file that becomes readable at the next jump of the wall clock, on a system that can report that.
pub fn watch_clock() -> Option<AsyncFd<OwnedFd>> {
    let file = system::clock_watch()?;
    // SAFETY: an `OwnedFd` is open, and the same file, for as long as it lives.
    unsafe { AsyncFd::register_with_interest(file, Interest::READABLE) }.ok()
}

pub fn set_nonblocking(fd: impl AsFd) -> io::Result<()> {
    let flags = OFlag::from_bits_retain(fcntl(&fd, FcntlArg::F_GETFL)?);
    fcntl(&fd, FcntlArg::F_SETFL(flags | OFlag::O_NONBLOCK))?;
    Ok(())
}

pub fn set_blocking(fd: impl AsFd) -> io::Result<()> {
    let flags = OFlag::from_bits_retain(fcntl(&fd, FcntlArg::F_GETFL)?);
    fcntl(&fd, FcntlArg::F_SETFL(flags - OFlag::O_NONBLOCK))?;
    Ok(())
}

/// Writes a file in one step, so that nobody reads half of it, and waits for the disk. An existing file keeps its mode.
pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    draft.write_all(bytes)?;
    if let Ok(old) = path.metadata() {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}

/// False once the open file has been deleted, moved or replaced.
pub fn is_at(file: impl AsFd, path: &Path) -> bool {
    match (fstat(file), stat(path)) {
        (Ok(open), Ok(named)) => (open.st_dev, open.st_ino) == (named.st_dev, named.st_ino),
        (_, named) => !matches!(named, Err(Errno::ENOENT | Errno::ENOTDIR)),
    }
}

/// How much more a user without privileges can write to the file's disk.
#[allow(clippy::useless_conversion, reason = "the widths of these numbers differ between systems")]
pub fn free_bytes(file: impl AsFd) -> io::Result<u64> {
    let disk = nix::sys::statvfs::fstatvfs(file)?;
    Ok(u64::from(disk.blocks_available()).saturating_mul(u64::from(disk.fragment_size())))
}

/// Raises the limit on open files, since a hub holds two for each session, and one for each command.
pub fn raise_file_limit() {
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(10_240)), hard);
    }
}

/// How many more files could be opened, counted no further than `enough`.
pub fn files_left(enough: usize) -> usize {
    let limit = getrlimit(Resource::RLIMIT_NOFILE).ok().and_then(|(soft, _)| soft.try_into().ok()).unwrap_or(i32::MAX);
    // SAFETY: this reads only a flag, and fails if no file has the number.
    let is_free = |number: &i32| unsafe { nix::libc::fcntl(*number, nix::libc::F_GETFD) } < 0;
    // Each file gets the lowest free number, so the highest are usually all free.
    (0..limit).rev().filter(is_free).take(enough).count()
}

/// A write past a file-size limit then fails like one to a full disk, rather than ending the process.
pub fn survive_file_size_limit() {
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Default::default());
}

/// The first part of the machine's name, in letters, digits and hyphens.
pub fn machine_name() -> String {
    let whole = nix::unistd::gethostname().unwrap_or_default();
    whole.to_string_lossy().chars().take_while(|c| c.is_ascii_alphanumeric() || *c == '-').take(16).collect()
}

pub fn is_same_user(peer: &UnixStream) -> bool {
    system::peer_uid(peer).is_ok_and(|uid| uid == nix::unistd::geteuid().as_raw())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_executable_that_was_started_through_a_link_is_known_by_its_own_path() {
        let folder = tempfile::tempdir().unwrap();
        let binary = folder.path().canonicalize().unwrap().join("binary");
        let link = binary.with_file_name("link");
        std::fs::write(&binary, "").unwrap();
        std::os::unix::fs::symlink(&binary, &link).unwrap();
        assert_eq!(real_file(link), binary);
        assert_eq!(real_file(binary.with_file_name("binary (deleted)")), binary);
    }
}

//! Reaching the hub, and starting one where there is none.
//!
//! Whoever gets the home's lock binds the socket, and hands both to the new hub. So there is never a moment in which
//! a hub lives but cannot be connected to, and only the lock's holder ever unlinks the socket.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, UNIX_EPOCH};

use crate::api::wire::{Build, Env};
use crate::base::error::{Code, Context, Error, Result};
use crate::base::home::Home;
use crate::base::platform;

/// How long another process may hold the lock without listening.
const PATIENCE: Duration = Duration::from_secs(20);

/// The log is emptied when a hub starts and finds it larger than this.
const MAX_LOG_BYTES: u64 = 1 << 20;

/// Gives `None` if no hub is running.
pub fn try_connect(home: &Home) -> Result<Option<UnixStream>> {
    let socket = home.socket();
    match platform::connect(&socket) {
        Ok(stream) => Ok(Some(stream)),
        Err(error) if platform::nobody_listens(&error) => Ok(None),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Err(Error::new(
            Code::HubForbidden,
            format!("not allowed to reach the hub at {}: {error}", socket.display()),
        )
        .hint("inside an agent's sandbox, use the tools of the lanemux MCP server (`lanemux mcp`) instead")),
        Err(error) => Err(error).context(format_args!("reach the hub at {}", socket.display())),
    }
}

pub fn connect(home: &Home) -> Result<UnixStream> {
    let began = Instant::now();
    loop {
        if let Some(stream) = try_connect(home)? {
            return Ok(stream);
        }
        if let Some(stream) = start(home, &platform::own_executable())? {
            return Ok(stream);
        }
        if began.elapsed() > PATIENCE {
            let stuck =
                format!("a process holds {} but nothing listens at {}", home.lock().display(), home.socket().display());
            return Err(
                Error::new(Code::HubUnreachable, stuck).hint("end the lanemux-hub process; no agent stops with it")
            );
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Whether an agent, a job or the holder of environments may be alive.
pub fn may_have_processes(home: &Home) -> bool {
    home.env_socket().exists() || std::fs::read_dir(home.runs()).is_ok_and(|mut files| files.next().is_some())
}

/// Starts a hub for a keeper that has lost its own. The keeper may be an older build, so this prefers the binary of the
/// latest hub.
pub fn revive(home: &Home) {
    if let Ok(None) = try_connect(home)
        && start(home, &home.binary()).is_err()
    {
        let _ = start(home, &platform::own_executable());
    }
}

/// Starts a hub and connects to it. It gives `None` if another process holds the lock.
fn start(home: &Home, binary: &Path) -> Result<Option<UnixStream>> {
    home.create()?;
    let lock = File::options().create(true).append(true).open(home.lock()).context("open the hub's lock")?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(None),
        locked => locked.context("lock the home")?,
    }
    let socket = home.socket();
    let listener = platform::listen(&socket).context(format_args!("listen at {}", socket.display()))?;
    let stream = platform::connect(&socket).context("reach the new hub")?;
    spawn_hub(home, binary, &Env::for_child(), lock.into(), listener.into()).context("start the hub")?;
    Ok(Some(stream))
}

fn open_log(home: &Home) -> io::Result<File> {
    let log = File::options().create(true).append(true).open(home.log())?;
    if log.metadata()?.len() > MAX_LOG_BYTES {
        log.set_len(0)?;
    }
    Ok(log)
}

pub fn spawn_hub(home: &Home, binary: &Path, env: &Env, lock: OwnedFd, listener: OwnedFd) -> io::Result<()> {
    let log = open_log(home).map_or_else(|_| Stdio::null(), Stdio::from);
    let mut hub = Command::new(binary);
    hub.arg0(platform::HUB_NAME).arg("hub-process").args(home.arguments());
    hub.env_clear().envs(env.iter()).current_dir("/");
    hub.stdin(lock).stdout(listener).stderr(log);
    platform::spawn_detached(&mut hub)
}

pub fn this_build() -> Result<Build> {
    let path = platform::executable_path().context("find the lanemux binary")?;
    Ok(Build { version: env!("CARGO_PKG_VERSION").into(), path, modified: modified(&platform::own_executable()) })
}

/// Whether the build's file still holds that build.
pub fn is_unchanged(build: &Build) -> bool {
    modified(&build.path) == build.modified
}

fn modified(path: &Path) -> u64 {
    let time = path.metadata().and_then(|file| file.modified()).ok();
    time.and_then(|time| time.duration_since(UNIX_EPOCH).ok()?.as_nanos().try_into().ok()).unwrap_or(0)
}

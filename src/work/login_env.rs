//! Running `env_command`. Its output may hold secrets, so it is never a job, whose output is written to a file.

use std::ffi::OsStr;
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::api::wire::Env;
use crate::base::error::{Code, Error, Result};
use crate::base::platform;
use crate::base::time::brief;
use crate::work::runner::Invocation;

/// The first NUL parts the variables from whatever the shell's start-up files print.
const DEFAULT_COMMAND: &str = r#"exec "${SHELL:-/bin/sh}" -l -i -c 'printf "\0"; env -0'"#;

const TIME_LIMIT: Duration = Duration::from_secs(30);
const MAX_BYTES: usize = 4 << 20;

/// What a service manager gives a service, and what leads to lanemux's home.
const AT_BOOT: [&str; 9] = [
    "HOME",
    "LANEMUX_HOME",
    "LANG",
    "LOGNAME",
    "SHELL",
    "USER",
    "XDG_CONFIG_HOME",
    "XDG_RUNTIME_DIR",
    "XDG_STATE_HOME",
];

/// The environment that a hub would have at boot, if the person has this one now.
pub fn as_at_boot(now: &Env) -> Env {
    // On macOS each user has a temporary folder, which launchd names.
    let is_kept =
        |name: &OsStr| AT_BOOT.iter().any(|kept| name == *kept) || (cfg!(target_os = "macos") && name == "TMPDIR");
    let mut env: Env =
        now.iter().filter(|(name, _)| is_kept(name)).map(|(name, value)| (name.into(), value.into())).collect();
    env.set("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
    env
}

/// Runs the command in this environment, and gives the variables that it prints. This blocks.
pub fn read(command: Option<&str>, env: Env) -> Result<Env> {
    let failure = |why: String| Error::new(Code::EnvLost, format!("env_command {why}"));
    let printed =
        output_of(command.unwrap_or(DEFAULT_COMMAND), env).map_err(|error| failure(format!("has failed: {error}")))?;
    let variable = |pair: &[u8]| {
        let (name, value) = pair.split_at(pair.iter().position(|byte| *byte == b'=')?);
        Some((OsStr::from_bytes(name).into(), OsStr::from_bytes(&value[1..]).into()))
    };
    let ended = printed.split_inclusive(|byte| *byte == 0).filter_map(|pair| pair.strip_suffix(&[0]));
    let found: Env = ended.filter_map(variable).collect();
    if found == Env::default() {
        return Err(failure("prints no variables as `env -0` does".into()));
    }
    Ok(found)
}

/// A start-up file may leave an agent running that holds the pipe open, so this reads only until the shell has ended.
pub(super) fn output_of(command: &str, env: Env) -> io::Result<Vec<u8>> {
    let mut invocation = Invocation::new(["/bin/sh", "-c", command]);
    invocation.folder =
        env.get("HOME").filter(|home| std::path::Path::new(home).is_dir()).unwrap_or("/".as_ref()).into();
    invocation.env = Some(env);
    let mut command = invocation.command();
    let mut shell =
        platform::own_session(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null())).spawn()?;
    let mut pipe = shell.stdout.take().ok_or(ErrorKind::BrokenPipe)?;
    platform::set_nonblocking(&pipe)?;
    let (began, mut printed) = (Instant::now(), Vec::new());
    while began.elapsed() < TIME_LIMIT && printed.len() < MAX_BYTES {
        // A hub collects all of its children, so an error here means that the shell has ended too.
        let has_ended = !matches!(shell.try_wait(), Ok(None));
        let is_closed = pipe.by_ref().take((MAX_BYTES - printed.len()) as u64).read_to_end(&mut printed).is_ok();
        if (has_ended || is_closed) && printed.len() < MAX_BYTES {
            return Ok(printed);
        }
        let _ = poll(&mut [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)], 50_u8);
    }
    let _ = killpg(Pid::from_raw(shell.id() as i32), Signal::SIGKILL);
    Err(io::Error::other(format!("it has not ended within {}, or has printed over 4 MiB", brief(TIME_LIMIT))))
}

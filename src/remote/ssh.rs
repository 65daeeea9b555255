//! The options that lanemux adds when a host's command is OpenSSH's. None of them bears on the checking of host keys.

use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use super::Prompts;
use crate::harness::Host;
use crate::platform;
use crate::wire::Env;

/// Asking ssh for its settings takes about as long as a whole command, so the answer is kept for this long.
const SETTINGS_LIFE: Duration = Duration::from_secs(60);

/// `Match exec` in its configuration can run anything, which must not hold up the command.
const SETTINGS_TIME: Duration = Duration::from_secs(2);

pub fn is_ssh(host: &Host) -> bool {
    Path::new(&host.command[0]).ends_with("ssh")
}

pub fn command_line(host: &Host, env: &Env, prompts: Prompts) -> Vec<String> {
    let folder = private_folder();
    let settings = settings(folder.as_deref(), host, env);
    let is_set = |key: &str| {
        let value = settings.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' '));
        value.is_some_and(|value| !matches!(value, "0" | "none" | "false"))
    };
    let mut options = Vec::new();
    if prompts == Prompts::Never {
        options.push("BatchMode=yes".to_owned());
    }
    if !is_set("connecttimeout") {
        options.push("ConnectTimeout=10".into());
    }
    if !is_set("serveraliveinterval") {
        options.extend(["ServerAliveInterval=5".into(), "ServerAliveCountMax=3".into()]);
    }
    if !is_set("controlpath")
        && let Some(folder) = folder
    {
        // Two commands for one address may differ in their keys or their proxy, so each has a connection of its own.
        let socket = folder.join(format!("{:08x}-%C", hash(&host.command) as u32));
        let path = format!("ControlPath={}", socket.display());
        options.extend(["ControlMaster=auto".into(), path, "ControlPersist=5m".into()]);
    }

    let mut argv = vec![host.command[0].clone(), "-T".into()];
    argv.extend(options.into_iter().flat_map(|option| ["-o".into(), option]));
    argv.extend_from_slice(&host.command[1..]);
    argv.extend([for_remote_shell(host.binary()), "relay".into()]);
    argv
}

/// ssh hands its arguments to a shell, which is to expand a leading `~/` and nothing else.
fn for_remote_shell(path: &str) -> String {
    let (home, rest) = path.split_at(if path.starts_with("~/") { 2 } else { 0 });
    format!("{home}{}", shlex::try_quote(rest).unwrap_or_default())
}

/// A socket's path holds about a hundred bytes, which a home's own folder or macOS's temporary one may use up.
fn private_folder() -> Option<PathBuf> {
    let user = nix::unistd::geteuid().as_raw();
    let folder = PathBuf::from(format!("/tmp/lanemux-{user}"));
    let _ = DirBuilder::new().mode(0o700).create(&folder);
    let found = folder.symlink_metadata().ok()?;
    let is_private = found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0;
    if is_private { Some(folder) } else { None }
}

/// What `ssh -G` prints for the host: the user's own configuration, as it applies.
fn settings(folder: Option<&Path>, host: &Host, env: &Env) -> String {
    let Some(folder) = folder else { return String::new() };
    let kept = folder.join(format!("{:016x}.settings", hash((&host.command, env.get("PATH"), env.get("HOME")))));
    let age = kept.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
    if age.is_none_or(|age| age > SETTINGS_LIFE) {
        let _ = write_settings(folder, &kept, host, env);
    }
    fs::read_to_string(kept).unwrap_or_default()
}

fn write_settings(folder: &Path, kept: &Path, host: &Host, env: &Env) -> std::io::Result<()> {
    let draft = tempfile::NamedTempFile::new_in(folder)?;
    let mut ssh = Command::new(&host.command[0]);
    ssh.arg("-G").args(&host.command[1..]).env_clear().envs(env.iter());
    ssh.stdin(Stdio::null()).stdout(draft.reopen()?).stderr(Stdio::null());
    let mut ssh = platform::own_session(&mut ssh).spawn()?;
    let began = std::time::Instant::now();
    while matches!(ssh.try_wait(), Ok(None)) {
        if began.elapsed() > SETTINGS_TIME {
            ssh.kill()?;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    draft.persist(kept)?;
    Ok(())
}

fn hash(value: impl std::hash::Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

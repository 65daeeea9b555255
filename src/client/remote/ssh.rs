//! The options that lanemux adds when a host's command is OpenSSH's, and the connections that it shares. No option bears
//! on the checking of host keys.

use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use super::Prompts;
use crate::api::wire::Env;
use crate::base::platform;
use crate::config::Host;

/// Asking ssh for its settings takes about as long as a whole command, so the answer is kept for this long.
const SETTINGS_LIFE: Duration = Duration::from_secs(60);

/// The time limit for `ssh -G`, since `Match exec` in the user's configuration can run any command.
const SETTINGS_TIME: Duration = Duration::from_secs(2);

/// The time limit for telling a master to exit. It answers at once, even with a dead connection, unless it is frozen.
const EXIT_TIME: Duration = Duration::from_millis(500);

/// The user's settings for a host are for logging in there. These undo the ones that would run something other than the
/// relay, take its input away, or hold ports and displays for as long as the connection is shared.
const PLAIN_PIPE: [&str; 7] = [
    "RemoteCommand=none",
    "SessionType=default",
    "StdinNull=no",
    "ForkAfterAuthentication=no",
    "PermitLocalCommand=no",
    "ClearAllForwardings=yes",
    "ForwardX11=no",
];

#[derive(Clone, Copy)]
pub enum Sharing {
    Shared,
    /// Over a connection of its own.
    Alone,
}

pub struct Ssh<'a> {
    host: &'a Host,
    env: &'a Env,
    folder: Option<PathBuf>,
    settings: String,
    plain_pipe: Vec<&'static str>,
}

/// The sockets of the shared connections that lanemux has started to a host, each with the time when it was made.
pub type Masters = Vec<(PathBuf, SystemTime)>;

impl<'a> Ssh<'a> {
    pub fn of(host: &'a Host, env: &'a Env) -> Option<Self> {
        if !Path::new(&host.command[0]).ends_with("ssh") {
            return None;
        }
        let folder = private_folder();
        let settings = settings(folder.as_deref(), host, env);
        Some(Self { host, env, folder, settings, plain_pipe: PLAIN_PIPE.into() })
    }

    /// The user's own value, unless that turns the setting off.
    fn setting(&self, key: &str) -> Option<&str> {
        let value = self.settings.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' '));
        value.filter(|value| !matches!(*value, "0" | "none" | "no" | "false"))
    }

    pub fn command_line(&self, prompts: Prompts, sharing: Sharing) -> Vec<String> {
        let mut options: Vec<String> = self.plain_pipe.iter().map(|option| option.to_string()).collect();
        if prompts == Prompts::Never {
            options.push("BatchMode=yes".into());
        }
        if self.setting("connecttimeout").is_none() {
            options.push("ConnectTimeout=10".into());
        }
        if self.setting("serveraliveinterval").is_none() {
            options.extend(["ServerAliveInterval=5".into(), "ServerAliveCountMax=3".into()]);
        }
        options.extend(self.sharing_options(sharing));

        let mut argv = vec![self.host.command[0].clone(), "-T".into()];
        argv.extend(options.into_iter().flat_map(|option| ["-o".into(), option]));
        argv.extend_from_slice(&self.host.command[1..]);
        argv.extend([for_remote_shell(self.host.binary()), "relay".into()]);
        argv
    }

    fn sharing_options(&self, sharing: Sharing) -> Vec<String> {
        match (sharing, self.setting("controlpath"), &self.folder) {
            (Sharing::Alone, ..) => vec!["ControlPath=none".into()],
            // A master that does not persist would end with this link, and so would the user's logins that had joined it.
            (_, Some(_), _) if self.setting("controlpersist").is_none() => vec!["ControlMaster=no".into()],
            (_, None, Some(folder)) => {
                let path = format!("ControlPath={}/{}%C", folder.display(), self.socket_prefix());
                vec!["ControlMaster=auto".into(), path, "ControlPersist=5m".into()]
            }
            _ => Vec::new(),
        }
    }

    /// Two commands for one address may differ in their keys or their proxy, so each has a connection of its own.
    fn socket_prefix(&self) -> String {
        format!("{:08x}-", hash(&self.host.command) as u32)
    }

    /// An older ssh refuses to start with an option that it does not know. If its last words name one of lanemux's options,
    /// this leaves that out of the next attempt, and gives true.
    pub fn leave_out_rejected_option(&mut self, said: &str) -> bool {
        let (said, before) = (said.to_lowercase(), self.plain_pipe.len());
        self.plain_pipe.retain(|option| {
            let name = option.split('=').next().unwrap_or_default().to_lowercase();
            !said.contains(&format!("bad configuration option: {name}"))
        });
        self.plain_pipe.len() < before
    }

    /// It gives `None` if there is no connection to the host that a link could join.
    pub fn masters(&self) -> Option<Masters> {
        if let Some(users) = self.setting("controlpath") {
            return Path::new(users).exists().then_some(Vec::new());
        }
        let prefix = self.socket_prefix();
        let files = fs::read_dir(self.folder.as_ref()?).ok()?.flatten();
        let sockets = files.filter(|file| file.file_name().to_string_lossy().starts_with(&prefix));
        let own: Vec<_> = sockets.filter_map(|socket| Some((socket.path(), modified(&socket.path())?))).collect();
        if own.is_empty() { None } else { Some(own) }
    }

    /// Ends the masters that lanemux started. One that another command has put in their place since is left alone.
    pub fn end_masters(&self, masters: Masters) {
        for (socket, made) in masters {
            let is_same = || modified(&socket) == Some(made);
            if is_same() {
                let mut exit = ssh_program(self.host, self.env);
                exit.args(["-F", "/dev/null", "-O", "exit", "-S"]).arg(&socket).arg("host").stdout(Stdio::null());
                let _ = run_briefly(&mut exit, EXIT_TIME);
            }
            if is_same() {
                let _ = fs::remove_file(&socket);
            }
        }
    }
}

/// ssh hands its arguments to a shell, which is to expand a leading `~/` and nothing else.
fn for_remote_shell(path: &str) -> String {
    let (home, rest) = path.split_at(if path.starts_with("~/") { 2 } else { 0 });
    format!("{home}{}", shlex::try_quote(rest).unwrap_or_default())
}

/// Gives a private folder in `/tmp` for the control sockets. A socket's path holds only about a hundred bytes, which a
/// folder in the home or in macOS's temporary directory may exceed.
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
    let age = modified(&kept).and_then(|time| time.elapsed().ok());
    if age.is_none_or(|age| age > SETTINGS_LIFE) {
        let _ = write_settings(folder, &kept, host, env);
    }
    fs::read_to_string(kept).unwrap_or_default()
}

fn write_settings(folder: &Path, kept: &Path, host: &Host, env: &Env) -> io::Result<()> {
    let draft = tempfile::NamedTempFile::new_in(folder)?;
    run_briefly(ssh_program(host, env).arg("-G").args(&host.command[1..]).stdout(draft.reopen()?), SETTINGS_TIME)?;
    draft.persist(kept)?;
    Ok(())
}

fn ssh_program(host: &Host, env: &Env) -> Command {
    let mut ssh = Command::new(&host.command[0]);
    ssh.env_clear().envs(env.iter()).stdin(Stdio::null()).stderr(Stdio::null());
    ssh
}

fn run_briefly(command: &mut Command, time: Duration) -> io::Result<()> {
    let mut child = platform::own_session(command).spawn()?;
    let began = Instant::now();
    while matches!(child.try_wait(), Ok(None)) {
        if began.elapsed() > time {
            child.kill()?;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

fn hash(value: impl std::hash::Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

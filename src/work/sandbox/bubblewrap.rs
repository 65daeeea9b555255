//! Starting bubblewrap, and speaking to the first process inside.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::Child;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::inside::Opening;
use super::mounts::Mounts;
use crate::api::wire::Env;
use crate::base::error::{Code, Context, Error, Result};
use crate::base::{platform, text, time};
use crate::work::runner::Invocation;

/// Root would keep its capabilities without `--cap-drop`. As process 1, ours takes no signal from the others.
const FLAGS: &str = "--unshare-user --unshare-pid --unshare-net --unshare-ipc --unshare-uts --cap-drop ALL \
    --die-with-parent --new-session --as-pid-1 --proc /proc --dev /dev --dir /var/tmp --chdir /";
/// The first process is given this very binary as its standard output, so no path to that has to be open inside.
const FIRST_PROCESS: [&str; 2] = ["/proc/self/fd/1", "sandbox-process"];
const MAX_ANSWER_BYTES: u64 = 256 << 20;
const START_TIME: Duration = Duration::from_secs(60);

/// A running sandbox. Dropping it ends all of its processes.
pub struct Started {
    bubblewrap: Child,
    socket: UnixStream,
    /// What bubblewrap and the first process have complained of.
    complaints: tempfile::NamedTempFile,
    /// One for each port that was asked for, on the sandbox's own loopback.
    pub listeners: Vec<TcpListener>,
    /// In an agent's sandbox, the socket that lanemux's commands take for the hub's.
    pub commands: Option<UnixListener>,
    /// The first process waits for an errand, and so will exit when its socket closes.
    is_idle: bool,
}

/// An agent's standard input, output and error.
pub type AgentStreams = [OwnedFd; 3];

/// Starts an empty sandbox, and gives the path of the `bwrap` that made it. An error has the cure as its hint.
pub fn try_out() -> Result<PathBuf> {
    Started::new(&Mounts::of_system(), Vec::new(), &[0], None)?;
    find_bubblewrap()
}

fn find_bubblewrap() -> Result<PathBuf> {
    let unavailable = |why: &str, cure: &str| Error::new(Code::SandboxUnavailable, why).hint(cure);
    if !cfg!(target_os = "linux") {
        return Err(unavailable("the sandbox needs Linux", "run the lane on a Linux host, or in a Linux container"));
    }
    // A relative entry could lead to a folder that a command has written.
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut candidates =
        std::env::split_paths(&path).filter(|folder| folder.is_absolute()).map(|folder| folder.join("bwrap"));
    let missing = || unavailable("bwrap is not on PATH", "install bubblewrap, as with: sudo apt install bubblewrap");
    candidates.find(|program| program.is_file()).ok_or_else(missing)
}

impl Started {
    /// The variables go in bubblewrap's environment, since anyone can read its command line.
    pub fn new(
        mounts: &Mounts,
        variables: Vec<(OsString, OsString)>,
        ports: &[u16],
        streams: Option<AgentStreams>,
    ) -> Result<Self> {
        let mut invocation = Invocation::new([find_bubblewrap()?]);
        invocation.argv.extend(mounts.arguments());
        invocation.argv.extend(FLAGS.split(' ').chain(FIRST_PROCESS).map(OsString::from));
        (invocation.env, invocation.folder) = (Some(Env::default()), "/".into());
        let invocation =
            variables.into_iter().fold(invocation, |invocation, (name, value)| invocation.set(name, value));
        let mut started = Self::spawn(&invocation).context("run bwrap")?;
        match started.open(ports, streams) {
            Ok(()) => Ok(started),
            Err(_) => Err(started.failure_to_start()),
        }
    }

    fn spawn(invocation: &Invocation) -> io::Result<Self> {
        let (socket, inner_end) = UnixStream::pair()?;
        let complaints = tempfile::NamedTempFile::new()?;
        let mut command = invocation.command();
        command
            .stdin(OwnedFd::from(inner_end))
            .stdout(File::open(platform::own_executable())?)
            .stderr(complaints.reopen()?);
        Ok(Self {
            bubblewrap: command.spawn()?,
            socket,
            complaints,
            listeners: Vec::new(),
            commands: None,
            is_idle: false,
        })
    }

    fn open(&mut self, ports: &[u16], streams: Option<AgentStreams>) -> io::Result<()> {
        self.socket.set_read_timeout(Some(START_TIME))?;
        self.send(&Opening { ports: ports.into(), is_for_agent: streams.is_some() })?;
        let receive = || {
            platform::receive_file(&self.socket)?.map(OwnedFd::from).ok_or(io::Error::from(io::ErrorKind::InvalidData))
        };
        for _ in ports {
            self.listeners.push(receive()?.into());
        }
        if let Some(streams) = streams {
            self.commands = Some(receive()?.into());
            streams.into_iter().try_for_each(|stream| platform::send_file(&self.socket, stream))?;
        }
        self.is_idle = true;
        Ok(())
    }

    fn send(&self, line: &impl Serialize) -> io::Result<()> {
        (&self.socket).write_all(&[serde_json::to_vec(line)?, b"\n".into()].concat())
    }

    pub fn ask<R: DeserializeOwned>(
        &mut self,
        errand: &str,
        arguments: impl Serialize,
        limit: Option<Duration>,
    ) -> Result<R> {
        self.send(&(errand, arguments))
            .and_then(|()| self.socket.set_read_timeout(limit))
            .context("reach the sandbox")?;
        self.is_idle = false;
        let mut answer = Vec::new();
        let read = BufReader::new((&self.socket).take(MAX_ANSWER_BYTES)).read_until(b'\n', &mut answer);
        if let (Err(_), Some(limit)) = (read, limit) {
            return Err(Error::new(Code::Timeout, format!("the sandbox was killed after {}", time::brief(limit))));
        }
        let Ok(answer) = serde_json::from_slice::<Result<R>>(&answer) else {
            return Err(Error::new(Code::Io, format!("the sandbox ended without an answer: {}", self.complaint())));
        };
        self.is_idle = true;
        answer
    }

    fn complaint(&self) -> String {
        let said = std::fs::read(self.complaints.path()).unwrap_or_default();
        text::one_line(&text::clip(&String::from_utf8_lossy(&said), 500))
    }

    fn failure_to_start(&self) -> Error {
        let said = self.complaint();
        Error::new(Code::SandboxUnavailable, format!("the sandbox did not start: {said}")).hint(cure_for(&said))
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        // If the first process exits by itself, bubblewrap outlasts every process in the sandbox.
        if !self.is_idle || self.socket.shutdown(Shutdown::Both).is_err() {
            let _ = self.bubblewrap.kill();
        }
        let _ = self.bubblewrap.wait();
    }
}

fn cure_for(complaint: &str) -> &'static str {
    let has_any = |signs: &[&str]| signs.iter().any(|sign| complaint.contains(sign));
    if has_any(&["RTM_NEWADDR", "setting up uid map"]) {
        "AppArmor may forbid it. As root: install apparmor-profiles, copy \
         /usr/share/apparmor/extra-profiles/bwrap-userns-restrict to /etc/apparmor.d, and run apparmor_parser -r on it"
    } else if has_any(&["new namespace", "mount proc"]) {
        "allow user namespaces. In a container, loosen the container, or let that be the sandbox"
    } else {
        "see that bubblewrap works here: bwrap --unshare-all --ro-bind / / true"
    }
}

//! The process that holds a home's environments, so that they outlast their agents and an idle hub.
//!
//! An environment may hold secrets, so it is kept in memory only. A hub connects, is sent all that is held, and then
//! sends each change. While no hub is connected, the holder exits if it holds nothing or its home is gone.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Context;
use nix::poll::{PollFd, PollFlags, poll};
use serde::{Deserialize, Serialize};

use crate::api::wire::Env;
use crate::base::home::Home;
use crate::base::platform;
use crate::core::environments::Owner;

/// How often a holder with no hub looks whether its home is still there.
const HOME_CHECK_MILLIS: u16 = 5000;

/// How long a hub waits for a holder before it goes on without.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
enum Instruction {
    Put(Owner, Rc<Env>),
    Forget(Owner),
    Exit,
}

/// Each distinct environment, with those who have it.
pub type Held = Vec<(Rc<Env>, Vec<Owner>)>;

/// The listening socket comes as stdin, with the hub's connection already waiting on it.
pub fn run(home: &Home) -> anyhow::Result<()> {
    let (listener, _) = platform::take_inheritance().context("cannot take over the socket")?;
    let listener = UnixListener::from(listener);
    platform::name_process(platform::ENV_HOLDER_NAME);
    let socket_file = || home.env_socket().metadata().map(|file| (file.dev(), file.ino())).ok();
    let own_file = socket_file();
    let mut holder = Holder::default();
    while own_file.is_some() && socket_file() == own_file {
        if poll(&mut [PollFd::new(listener.as_fd(), PollFlags::POLLIN)], HOME_CHECK_MILLIS) != Ok(1) {
            continue;
        }
        let (hub, _) = listener.accept().context("cannot accept the hub")?;
        if platform::is_same_user(&hub) {
            holder.serve(&hub);
        }
        if holder.envs.is_empty() {
            // A socket that is left behind is removed by the next hub, which may be replacing it just now.
            break;
        }
    }
    Ok(())
}

#[derive(Default)]
struct Holder {
    envs: BTreeMap<Owner, Rc<Env>>,
    /// Most sessions have the same environment, which is then held once.
    distinct: BTreeSet<Rc<Env>>,
}

impl Holder {
    /// Returns when the hub is gone.
    fn serve(&mut self, hub: &UnixStream) {
        let _ = write_line(hub, &self.held());
        for line in BufReader::new(hub).lines().map_while(Result::ok) {
            match serde_json::from_slice(line.as_bytes()) {
                Ok(Instruction::Put(owner, env)) => {
                    let env = self.distinct.get(&env).cloned().unwrap_or(env);
                    self.distinct.insert(env.clone());
                    self.envs.insert(owner, env);
                }
                Ok(Instruction::Forget(owner)) => {
                    self.envs.remove(&owner);
                }
                Ok(Instruction::Exit) => std::process::exit(0),
                // A hub that was killed leaves half a line, and a newer one may say more than this build knows.
                Err(_) => {}
            }
            self.distinct.retain(|env| Rc::strong_count(env) > 1);
            // While every session is parked, this process and the hub are all that is left.
            platform::release_idle_memory();
        }
    }

    fn held(&self) -> Held {
        let mut owners: BTreeMap<Rc<Env>, Vec<Owner>> = BTreeMap::new();
        for (owner, env) in &self.envs {
            owners.entry(env.clone()).or_default().push(owner.clone());
        }
        owners.into_iter().collect()
    }
}

/// A hub's connection to the holder.
pub struct Connection(UnixStream);

impl Connection {
    /// Fails if no holder is running.
    pub fn open(home: &Home) -> io::Result<(Self, Held)> {
        let connection = Self::over(platform::connect(&home.env_socket())?)?;
        let mut line = String::new();
        BufReader::new(&connection.0).read_line(&mut line)?;
        Ok((connection, serde_json::from_slice(line.as_bytes())?))
    }

    /// Starts an empty holder, in place of any other.
    pub fn start(home: &Home) -> io::Result<Self> {
        let listener = platform::listen(&home.env_socket())?;
        let connection = Self::over(platform::connect(&home.env_socket())?)?;
        let mut holder = Command::new(platform::own_executable());
        holder.arg0(platform::ENV_HOLDER_NAME).arg("env-process").args(home.arguments());
        holder.stdin(OwnedFd::from(listener)).stdout(Stdio::null()).stderr(Stdio::null());
        platform::own_session(&mut holder).spawn()?;
        Ok(connection)
    }

    fn over(stream: UnixStream) -> io::Result<Self> {
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        Ok(Self(stream))
    }

    /// With no environment, the owner is forgotten.
    pub fn set(&self, owner: &Owner, env: Option<&Rc<Env>>) -> io::Result<()> {
        match env {
            Some(env) => write_line(&self.0, &Instruction::Put(owner.clone(), env.clone())),
            None => write_line(&self.0, &Instruction::Forget(owner.clone())),
        }
    }

    /// Returns when the holder has exited.
    pub fn end(self) -> io::Result<()> {
        write_line(&self.0, &Instruction::Exit)?;
        io::copy(&mut &self.0, &mut io::sink())?;
        Ok(())
    }
}

fn write_line(mut stream: &UnixStream, value: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    stream.write_all(&line)
}

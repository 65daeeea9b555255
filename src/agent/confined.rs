//! The process between a keeper and a confined agent. It holds the sandbox, and serves its proxy and its socket.
//!
//! Whatever comes through that socket is passed to the hub as this run's, whoever it claims to be from. So the socket is
//! the caller's identity, and it outlives any hub.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};

use super::launcher;
use crate::api::request::{self, Request};
use crate::api::wire::{Build, Claim, Envelope, MAX_REQUEST_BYTES, RunId, request_key_at};
use crate::base::error::{Context, Result};
use crate::base::home::Home;
use crate::base::time::Time;
use crate::base::{platform, threads};
use crate::work::sandbox::agent::ConfinedAgent;

/// One sandbox cannot use up the hub's open files.
const MAX_COMMANDS: usize = 32;
const MAX_KEY_BYTES: usize = 64;
/// The keeper starts a hub when there is none. This is how long a command waits for that.
const PATIENCE: Duration = Duration::from_secs(30);

struct Gate {
    home: Home,
    run: RunId,
    build: Build,
}

/// Gives the agent's exit code. `agent` is a [`ConfinedAgent`] as JSON.
pub fn run(home: Home, run: RunId, agent: &str) -> Result<u8> {
    let agent: ConfinedAgent = serde_json::from_str(agent).context("understand what to run")?;
    platform::name_process("lanemux-proxy");
    // The keeper signals the agent too. If this process or bubblewrap ended first, the agent could not save its context.
    platform::ignore_termination().context("ignore SIGTERM")?;
    let (input, output) = platform::take_inheritance().context("take over the agent's streams")?;
    let errors = io::stderr().as_fd().try_clone_to_owned().context("take over the agent's streams")?;
    let gate = Arc::new(Gate { home, run, build: launcher::this_build()? });
    let reporter = gate.clone();
    let on_refusal = Box::new(move |host: &str| _ = reporter.report_refusal(host));
    agent.run([input, output, errors], |listener| threads::spawn(move || gate.serve(&listener)), on_refusal)
}

impl Gate {
    fn serve(self: Arc<Self>, listener: &UnixListener) {
        // Each command's thread holds one of these.
        let places = Arc::new(());
        for command in listener.incoming().flatten().filter(|_| Arc::strong_count(&places) <= MAX_COMMANDS) {
            let (gate, place) = (self.clone(), places.clone());
            let _ = threads::spawn(move || {
                let _ = gate.pass_on(&command);
                drop(place);
            });
        }
    }

    fn pass_on(&self, command: &UnixStream) -> io::Result<()> {
        /// All that is taken from a command's envelope.
        #[derive(Deserialize)]
        struct Asked {
            key: String,
            request: Value,
        }

        let (mut from_command, mut line) = (BufReader::new(command), Vec::new());
        from_command.by_ref().take(MAX_REQUEST_BYTES as u64).read_until(b'\n', &mut line)?;
        let Asked { key, request } = serde_json::from_slice(&line)?;
        let hub = self.ask(crate::base::text::head(&key, MAX_KEY_BYTES), request)?;
        std::thread::scope(|scope| {
            // A command that is interrupted sends one more byte.
            std::thread::Builder::new().spawn_scoped(scope, || {
                let _ = io::copy(&mut from_command.take(1), &mut &hub);
                hub.shutdown(Shutdown::Write)
            })?;
            let _ = io::copy(&mut &hub, &mut &*command);
            command.shutdown(Shutdown::Both)
        })
    }

    /// Gives the connection on which the hub answers.
    fn ask(&self, key: &str, request: Value) -> io::Result<UnixStream> {
        let began = Instant::now();
        let mut hub = loop {
            match platform::connect(&self.home.socket()) {
                Err(_) if began.elapsed() < PATIENCE => std::thread::sleep(Duration::from_millis(20)),
                connected => break connected?,
            }
        };
        // With the run in it, a key cannot be that of anybody else's request.
        let (build, key) = (self.build.clone(), format!("{key}@{}", self.run));
        let request = json!({ "confined": { "run": self.run, "request": request } });
        let envelope = Envelope { build, key, claim: Claim::default(), env: None, request };
        hub.write_all(format!("{}\n", json!(envelope)).as_bytes()).map(|()| hub)
    }

    fn report_refusal(&self, host: &str) -> io::Result<()> {
        let refused = Request::from(request::HostRefused { host: host.into() });
        let hub = self.ask(&request_key_at(Time::now(), 0), json!(refused))?;
        hub.set_read_timeout(Some(PATIENCE))?;
        BufReader::new(hub).skip_until(b'\n').map(drop)
    }
}

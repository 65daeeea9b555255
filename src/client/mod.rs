//! The client side of a hub, on this machine or another. It needs no async runtime, and rides out a hub's death or a
//! broken link by repeating itself.

mod answers;
mod call;
mod chores;
mod deadline;
mod hang_up;
mod harnesses;
mod harvest;
mod hosts;
mod jobs;
mod paths;
mod private;
mod relaying;
pub mod remote;
mod remote_terminal;
pub mod terminal;
mod trip;
mod work;

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Weak;

use crate::agent::launcher;
use crate::api::wire::{AGENT_MARKERS, Answer, Build, Claim, Request, request_key_at};
use crate::base::error::{Context, Error, Result};
use crate::base::home::Home;
use crate::base::platform;
use crate::base::time::Time;
pub use answers::Sent;
pub use call::Call;
pub use hang_up::HangUpGuard;
pub use harnesses::Harness;
pub use harvest::Harvested;
pub use jobs::Started;
pub use private::PrivateHome;
pub use relaying::Relaying;
pub use work::{Extent, ResultWithWork, read_work};

#[derive(Clone)]
pub struct Client {
    pub home: Home,
    pub claim: Claim,
    /// The machine for requests whose names do not say: `--host`.
    pub host: Option<String>,
    /// Tells the person of a lost link. It is `None` where no person is watching, and then no password is asked for.
    pub tell_person: Option<fn(&str)>,
    /// It is set in a relay.
    relaying: Option<Relaying>,
    build: Build,
    guard: Option<Weak<HangUpGuard>>,
    starts_hub: bool,
}

/// Works out who is calling from this process's environment. `from` is the `--from` flag.
fn claim_from_env(home: &Home, from: Option<String>) -> Claim {
    let mut session = non_empty_variable("LANEMUX_SESSION");
    let mut implied = None;
    if is_run_of_another_home(home) {
        // That name belongs to no session of this home.
        implied = session.take();
    }
    if implied.is_none()
        && let Some((_, name)) = AGENT_MARKERS.iter().find(|(marker, _)| non_empty_variable(marker).is_some())
    {
        implied = Some((*name).into());
    }
    match from.or_else(|| std::env::var("LANEMUX_FROM").ok()) {
        // An empty name says that this is the person, whatever the markers show.
        Some(name) if name.is_empty() => Claim { session, from: None, implied: None },
        Some(name) => Claim { session, from: Some(name), implied: None },
        None => Claim { session, from: None, implied },
    }
}

fn non_empty_variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_run_of_another_home(home: &Home) -> bool {
    let Some(marker) = std::env::var_os("LANEMUX_RUN") else { return false };
    let state = marker.as_bytes().splitn(2, |byte| *byte == b':').nth(1).unwrap_or_default();
    !home.is_at(Path::new(std::ffi::OsStr::from_bytes(state)))
}

impl Client {
    /// Makes a client for the home and the caller that this process's environment names. `from` is the `--from` flag.
    pub fn from_env(from: Option<String>) -> Result<Self> {
        let home = Home::find()?;
        let claim = claim_from_env(&home, from);
        Self::new(home, claim)
    }

    pub fn new(home: Home, claim: Claim) -> Result<Self> {
        let build = launcher::this_build()?;
        Ok(Self { home, claim, host: None, tell_person: None, relaying: None, build, guard: None, starts_hub: true })
    }

    /// Makes a request that has one answer.
    pub fn ask<T: Answer>(&self, request: Request) -> Result<T> {
        self.open(request)?.next()
    }

    /// Like [`Self::ask`], but only of this machine's hub, and it starts none.
    pub fn ask_if_running<T: Answer>(&self, request: Request) -> Result<Option<T>> {
        let Some(stream) = launcher::try_connect(&self.home)? else { return Ok(None) };
        let answer = self.here().open(request)?.over(stream).next()?;
        Ok(Some(answer))
    }

    /// The request goes to the machine that its names say, or else to this client's own.
    pub fn open(&self, mut request: Request) -> Result<Call> {
        let host = self.route(&mut request)?;
        if host.is_none() {
            paths::resolve(&mut request, self.relaying.as_ref().map(|relaying| relaying.directory.as_path()))?;
        }
        Ok(Call::new(self, new_key()?, request, host))
    }

    pub fn require_person(&self, doing: &str) -> Result<()> {
        if self.is_person() && !self.may_be_agent() {
            return Ok(());
        }
        match self.ask::<Option<String>>(Request::Identify)? {
            Some(agent) => Err(Error::not_permitted(format!(
                "only the person may {doing}, and this command runs as the agent `{agent}`"
            ))),
            None => Ok(()),
        }
    }

    /// Whether a hub may take this command for an agent's. To be sure takes a hub.
    pub fn may_be_agent(&self) -> bool {
        let Claim { session, from, implied } = &self.claim;
        session.is_some()
            || from.is_some()
            || implied.is_some()
            || platform::boundary_above(nix::unistd::getpid()).is_some()
    }
}

fn new_key() -> Result<String> {
    Ok(request_key_at(Time::now(), getrandom::u64().context("get random bytes")?))
}

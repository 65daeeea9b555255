//! The client side of a hub, on this machine or another. It needs no async runtime, and rides out a hub's death or a
//! broken link by repeating itself.

mod answers;
mod ask;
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
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::agent::launcher;
use crate::api::wire::{AGENT_MARKERS, Build, Claim, request_key_at};
use crate::base::error::{Context, Result};
use crate::base::home::Home;
use crate::base::platform;
use crate::base::time::Time;

pub use ask::Answers;
pub use call::Call;
use hang_up::Guarded;
pub use hang_up::HangUpGuard;
pub use harnesses::Harness;
pub use harvest::{Harvested, wait_for};
pub use private::PrivateHome;
pub use relaying::Relaying;
pub use work::{ResultWithWork, read_work};

#[derive(Clone)]
pub struct Client {
    pub home: Home,
    pub claim: Claim,
    /// The machine for requests whose names do not say: `--host`.
    pub host: Option<String>,
    /// Tells the person of a lost link. It is `None` where no person is watching, and then no password is asked for.
    pub tell_person: Option<fn(&str)>,
    /// In a relay, what is known of the remote command that it acts for.
    relaying: Option<Relaying>,
    build: Build,
    guard: Guarded,
    starts_hub: bool,
}

/// Works out who is calling from this process's environment. `from` is the `--from` flag.
fn claim_from_env(home: &Home, from: Option<String>) -> Claim {
    let mut session = non_empty_variable("LANEMUX_SESSION");
    // The name of a session of another home means nothing here, except that the caller is an agent.
    let foreign = session.take_if(|_| is_run_of_another_home(home));
    let marked = AGENT_MARKERS.iter().find(|(marker, _)| non_empty_variable(marker).is_some());
    let implied = foreign.or(marked.map(|(_, name)| (*name).into()));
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
        Ok(Self {
            home,
            claim,
            host: None,
            tell_person: None,
            relaying: None,
            build,
            guard: Guarded::default(),
            starts_hub: true,
        })
    }

    /// Gives a client for one call at a time, which fails once the guard is dropped.
    pub fn with_hang_up_guard(&self) -> (Self, Arc<HangUpGuard>) {
        let guard = Arc::default();
        (Self { guard: Guarded(Some(Arc::downgrade(&guard))), ..self.clone() }, guard)
    }

    /// Gives a client that waits for this machine's hub, and starts none.
    pub fn starting_no_hub(self) -> Self {
        Self { starts_hub: false, ..self }
    }

    pub fn for_relay(relaying: Relaying) -> Result<Self> {
        Ok(Self { relaying: Some(relaying), ..Self::new(Home::find()?, Claim::default())? })
    }

    /// Whether the command claims no name, and is relayed for no agent.
    pub fn is_person(&self) -> bool {
        !self.claims_name() && self.relaying.as_ref().is_none_or(|relaying| relaying.visitor.is_none())
    }

    /// Turns a path that the caller typed into one that this process can open.
    pub fn locate(&self, typed: &Path) -> PathBuf {
        match &self.relaying {
            Some(relaying) => relaying.directory.join(paths::expand_home(typed)),
            None => typed.into(),
        }
    }

    /// Whether a hub might take this command for an agent's. Only the hub can say whether it does.
    pub fn may_be_agent(&self) -> bool {
        self.claims_name() || platform::boundary_above(nix::unistd::getpid()).is_some()
    }

    fn claims_name(&self) -> bool {
        !matches!(self.claim, Claim { session: None, from: None, implied: None })
    }
}

fn new_key() -> Result<String> {
    Ok(request_key_at(Time::now(), getrandom::u64().context("get random bytes")?))
}

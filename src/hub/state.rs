//! What the hub keeps in memory for each of its concerns, beside the cores.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::rc::Rc;

use tokio::sync::{Mutex, Notify, watch};

use crate::api::wire::{Env, RunId, SessionId};
use crate::base::error::Error;

/// The hub's hold on its home, and who has come in.
pub struct Door {
    /// The lock and the socket are handed on to a successor, so that the home is never without them.
    pub lock: OwnedFd,
    pub listener: UnixListener,
    pub stage: watch::Sender<Stage>,
    pub clients: watch::Sender<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Stage {
    #[default]
    Serving,
    /// Agents are being stopped. New commands wait for the next hub.
    Stopping,
    /// No agent is left, and commands still waiting are sent away.
    Closing,
}

/// The agents that are running.
#[derive(Default)]
pub struct Agents {
    pub links: RefCell<BTreeMap<RunId, LinkHandle>>,
    /// Why the output of each of these sessions' agents cannot be stored.
    pub unstored: RefCell<BTreeMap<SessionId, Error>>,
}

pub struct LinkHandle {
    pub session: SessionId,
    /// The outbox may have grown.
    pub posted: Rc<Notify>,
}

/// The sessions and hosts whose mail is being collected, each with the environment of its latest command.
pub type Collectors = BTreeMap<(SessionId, String), Option<Rc<Env>>>;

/// A removed session's rows are *purged* once no command needs them, and its words are then *erased* from the files.
#[derive(Default)]
pub struct Removals {
    /// Removed sessions whose rows a waiting command may still be reading.
    pub waiting: RefCell<BTreeSet<SessionId>>,
    /// Commands that were waiting on the last hub may still come back for the rows of these sessions.
    pub awaited_from_before: RefCell<BTreeSet<SessionId>>,
    /// Removed sessions that could not be purged in one transaction, and are left to be tidied away in steps.
    pub unpurged: RefCell<BTreeSet<SessionId>>,
    /// Sessions have been purged, so the database may have room to give back.
    pub purged: Notify,
    /// Held while the words of purged sessions are being erased.
    pub erasing: Mutex<()>,
    /// Some results of removed sessions cannot be erased until the reports on them are read.
    pub has_lent_results: Cell<bool>,
}

//! The hub: the one process per home that feeds the core and carries out what it decides. It has no rules of its own.
//!
//! It is a single thread that never waits with anything borrowed. A command that waits is a task that reads the store
//! from its own position whenever something changes, so a slow client holds up only itself and needs no queue.

mod agents;
mod change;
mod clock;
mod collector;
mod connection;
pub mod environments;
mod forges;
mod full_disk;
mod job;
mod lanes;
mod lifetime;
mod news;
mod notify;
mod opening;
mod operations;
mod requests;
mod running;
mod snapshots;
mod state;
mod store;
mod upkeep;
mod wakefulness;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use crate::api::wire::{Build, SessionId, SessionView};
use crate::base::error::{Error, Result};
use crate::base::home::Home;
use crate::base::time::Time;
use crate::core::lane::Lanes;
use crate::core::session::{Core, Session};
use clock::Clock;
use news::News;
pub use opening::{is_needed_at_boot, run};
use state::{Agents, Collectors, Door, Removals};
use store::Store;

/// The pause before something is tried again that the store or the system could not do.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub struct Hub {
    home: Home,
    build: Build,
    door: Door,
    store: Store,
    core: RefCell<Core>,
    lanes: RefCell<Lanes>,
    /// The operations that the change under way has begun. They are taken up once it is stored.
    begun: RefCell<Vec<Rc<running::Running>>>,
    /// The operations that the last hub left. They are kept for a while, so that their commands get all their output.
    resumed: RefCell<Vec<Rc<running::Running>>>,
    agents: Agents,
    /// By the key of the request that began each.
    operations: RefCell<BTreeMap<String, Rc<running::Running>>>,
    collectors: RefCell<Collectors>,
    /// The addresses of the forges that have a poller.
    polled_forges: RefCell<BTreeSet<String>>,
    env_holder: RefCell<Option<environments::holder::Connection>>,
    removals: Removals,
    news: News,
    clock: Clock,
    /// The `notify` command of `config.toml`.
    notify: RefCell<Vec<String>>,
    wakefulness: wakefulness::Wakefulness,
}

impl Hub {
    fn now(&self) -> Time {
        let (now, before_jump) = self.clock.read();
        if let Some(expected) = before_jump {
            self.core.borrow_mut().clock_jumped(expected, now);
            self.news.rearm.notify_one();
        }
        now
    }

    /// Looks at the core without being able to wait, and so without being able to keep it borrowed.
    fn read<T>(&self, look: impl FnOnce(&Core, Time) -> T) -> T {
        let now = self.now();
        look(&self.core.borrow(), now)
    }

    fn read_session<T>(&self, id: SessionId, look: impl FnOnce(&Session) -> T) -> Result<T> {
        self.read(|core, _| core.session(id).map(look))
    }

    fn find(&self, name: &str) -> Result<SessionId> {
        self.read(|core, _| core.find(name).map(|session| session.id))
    }

    fn view(&self, id: SessionId) -> Result<SessionView> {
        self.read(|core, now| core.session(id).map(|session| self.view_of(core, session, now)))
    }

    /// Waits until the session, or its absence, satisfies `done`.
    async fn until(&self, id: SessionId, done: impl Fn(Option<&Session>) -> bool) {
        let mut changes = self.news.watch(id);
        while !self.read(|core, _| done(core.session(id).ok())) && changes.changed().await.is_ok() {}
    }
}

/// For what went wrong with nobody waiting to be told.
fn complain(error: &Error) {
    tracing::error!("{}: {error}", error.code);
}

fn complain_of<T>(outcome: Result<T>) -> Option<T> {
    outcome.inspect_err(complain).ok()
}

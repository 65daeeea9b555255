//! The hub: the one process per home that feeds the core and carries out what it decides. It has no rules of its own.
//!
//! It is a single thread that never waits with anything borrowed. A command that waits is a task that reads the store
//! from its own position whenever something changes, so a slow client holds up only itself and needs no queue.

mod admission;
mod background;
mod change;
mod collector;
mod connection;
mod driver;
pub mod env_holder;
mod envs;
mod expiry;
mod job;
mod keepers;
mod lane_env;
mod lanes;
mod launch;
mod lifetime;
mod link;
mod names;
mod notify;
mod operations;
mod requests;
mod snapshots;
mod store;
mod tidying;
mod unstored;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::sync::{Notify, watch};

use crate::agent::launcher;
use crate::api::wire::{Build, Frame, RunId, SessionId, SessionView};
use crate::base::error::{Context, Error, Result};
use crate::base::home::Home;
use crate::base::path_names::Names;
use crate::base::time::Time;
use crate::base::{logging, platform};
use crate::config::{Config, PROJECT_FILE};
use crate::core::lane::Lanes;
use crate::core::operation::Operation;
use crate::core::session::{Core, Limits, Session};
use crate::hub::store::Store;
use crate::work::signals::Signals;

/// If the wall clock and the monotonic one part by this much, the machine has slept or its clock has been set.
const CLOCK_JUMP: Duration = Duration::from_secs(5);

/// The pause before something is tried again that the store or the system could not do.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub struct Hub {
    home: Home,
    build: Build,
    /// Both are handed on to a successor, so that the home is never without them.
    lock: OwnedFd,
    listener: UnixListener,
    store: Store,
    core: RefCell<Core>,
    lanes: RefCell<Lanes>,
    /// The operations that lanes have begun in the change that is under way.
    begun_by_lanes: RefCell<Vec<operations::Begun>>,
    links: RefCell<BTreeMap<RunId, link::Handle>>,
    /// By the key of the request that began each.
    operations: RefCell<BTreeMap<String, Rc<operations::Running>>>,
    /// The sessions and hosts whose mail is being collected, each with the environment of its latest command.
    collectors: RefCell<collector::Collectors>,
    env_holder: RefCell<Option<env_holder::Connection>>,
    /// Fires for every event, and each of `changes` for anything at all in its session, or with the reason why its
    /// agent's output cannot be stored.
    events: watch::Sender<u64>,
    changes: RefCell<BTreeMap<SessionId, watch::Sender<Option<Error>>>>,
    /// Fires for anything at all in any session, lane or operation.
    touched: watch::Sender<()>,
    /// Why the output of each of these sessions' agents cannot be stored.
    unstored: RefCell<BTreeMap<SessionId, Error>>,
    /// Fires when the store refuses a change that may use its reserve.
    reserve_failed: watch::Sender<Option<Error>>,
    /// Has the timer look at its deadlines again.
    rearm: Notify,
    keeper_or_operation_ended: Notify,
    names_changed: Notify,
    stage: watch::Sender<lifetime::Stage>,
    clients: watch::Sender<usize>,
    /// Removed sessions whose rows a waiting command may still be reading.
    removed: RefCell<BTreeSet<SessionId>>,
    /// Removed sessions that could not be purged in one transaction, and are left to be tidied away in steps.
    unpurged: RefCell<BTreeSet<SessionId>>,
    /// Commands that were waiting on the last hub may still come back for the rows of these sessions.
    awaited_from_before: RefCell<BTreeSet<SessionId>>,
    notify: RefCell<Vec<String>>,
    clock: Cell<(Time, Instant)>,
    /// How far the clock has been set back without the sessions' timers having followed. The next change moves them.
    clock_set_back: Cell<Duration>,
    /// The same for a clock that has been set forward, or a machine that has slept.
    clock_set_forward: Cell<Duration>,
    /// Sessions have been purged, so the database may have room to give back.
    purged: Notify,
    /// Held while the words of purged sessions are being erased.
    erasing: tokio::sync::Mutex<()>,
    /// Unread reports keep some results of removed sessions whole.
    has_lent_results: Cell<bool>,
}

/// The home's lock comes as stdin, and the listening socket as stdout.
pub fn run(home: Home) -> Result<()> {
    let (lock, listener) = platform::take_inheritance().context("take over the hub's socket")?;
    let listener = UnixListener::from(listener);
    logging::start();
    platform::name_process(platform::HUB_NAME);
    platform::raise_file_limit();
    platform::survive_file_size_limit();
    listener.set_nonblocking(true).context("prepare the hub's socket")?;

    let spare = listener.try_clone().context("prepare the hub's socket")?;
    let (hub, operations) = Hub::open(home, lock, listener).inspect_err(|error| refuse_waiting(&spare, error))?;
    drop(spare);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().context("start the hub")?;
    tokio::task::LocalSet::new().block_on(&runtime, Rc::new(hub).serve(operations))
}

/// Tells the commands that are waiting for this hub why there will be none.
fn refuse_waiting(listener: &UnixListener, error: &Error) {
    while let Ok((mut client, _)) = listener.accept() {
        let _ = client.set_read_timeout(Some(Duration::from_secs(1)));
        let _ = BufReader::new(&client).skip_until(b'\n');
        let _ = serde_json::to_string(&Frame::<()>::Error(error.clone())).map(|frame| writeln!(client, "{frame}"));
    }
}

impl Hub {
    /// Also gives the operations that the last hub left, by key.
    fn open(home: Home, lock: OwnedFd, listener: UnixListener) -> Result<(Self, Vec<(String, Operation)>)> {
        let store = Store::open(&home.database(), Signals::of(&home))?;
        let build = launcher::this_build()?;
        for folder in [home.runs(), home.bin()] {
            std::fs::create_dir_all(&folder).context(format_args!("create {}", folder.display()))?;
        }
        match link_binary(&home, &build) {
            // The last hub's link will do for stopping agents and freeing space.
            Err(error) if error.kind() == std::io::ErrorKind::StorageFull && home.binary().exists() => {}
            linked => linked.context("link the lanemux binary for agents")?,
        }
        // A mistake in it is reported by whatever next starts a session, and must not keep `ls` from answering.
        let config = Config::load(&home.config).unwrap_or_default();
        let seed = getrandom::u64().context("get random bytes")?;
        let core = Core::restore(store.sessions()?, store.accounts()?, limits(&home, &config), seed, Time::now());
        let open = core.sessions().flat_map(|session| session.open_nonces().map(|nonce| (session.name(), nonce)));
        store.signals.keep_only(open);
        let operations = store.operations()?;
        let hub = Self {
            events: watch::Sender::new(store.last_event()?),
            removed: RefCell::new(store.removed_sessions()?.into_iter().collect()),
            clock_set_back: Cell::new(core.clock_set_back_since_last_change(Time::now())),
            clock_set_forward: Cell::default(),
            purged: Notify::new(),
            erasing: Default::default(),
            has_lent_results: Cell::new(false),
            core: RefCell::new(core),
            lanes: RefCell::new(Lanes::restore(store.open_lanes()?, store.shared_jobs()?, lanes::room(&config))),
            begun_by_lanes: RefCell::default(),
            notify: RefCell::new(config.notify),
            awaited_from_before: RefCell::default(),
            links: RefCell::default(),
            operations: RefCell::default(),
            collectors: RefCell::default(),
            env_holder: RefCell::default(),
            changes: RefCell::default(),
            touched: watch::Sender::default(),
            unstored: RefCell::default(),
            reserve_failed: watch::Sender::default(),
            unpurged: RefCell::default(),
            rearm: Notify::new(),
            keeper_or_operation_ended: Notify::new(),
            names_changed: Notify::new(),
            stage: watch::Sender::default(),
            clients: watch::Sender::default(),
            clock: Cell::new((Time::now(), Instant::now())),
            home,
            build,
            lock,
            listener,
            store,
        };
        Ok((hub, operations))
    }

    fn now(&self) -> Time {
        let now = Time::now();
        let (then, instant) = self.clock.replace((now, Instant::now()));
        let expected = then + instant.elapsed();
        let set_back = expected.since(now);
        let set_forward = now.since(expected);
        if set_back > CLOCK_JUMP || set_forward > CLOCK_JUMP {
            self.clock_set_back.set(self.clock_set_back.get() + set_back);
            self.clock_set_forward.set(self.clock_set_forward.get() + set_forward);
            self.core.borrow_mut().clock_jumped(expected, now);
            self.rearm.notify_one();
        }
        now
    }

    /// Looks at the core without being able to wait, and so without being able to keep it borrowed.
    fn read<T>(&self, look: impl FnOnce(&Core, Time) -> T) -> T {
        let now = self.now();
        look(&self.core.borrow(), now)
    }

    fn find(&self, name: &str) -> Result<SessionId> {
        self.read(|core, _| core.find(name).map(|session| session.id))
    }

    fn view(&self, id: SessionId) -> Result<SessionView> {
        self.read(|core, now| core.session(id).map(|session| self.view_of(core, session, now)))
    }

    fn watch(&self, id: SessionId) -> watch::Receiver<Option<Error>> {
        self.changes.borrow_mut().entry(id).or_default().subscribe()
    }

    /// Waits until the session, or its absence, satisfies `done`.
    async fn until(&self, id: SessionId, done: impl Fn(Option<&Session>) -> bool) {
        let mut changes = self.watch(id);
        while !self.read(|core, _| done(core.session(id).ok())) && changes.changed().await.is_ok() {}
    }
}

fn limits(home: &Home, config: &Config) -> Limits {
    let Config { wake_delay, wake_limit, max_depth, max_children, .. } = *config;
    let mut settings_files = config.agent_files().map(|files| files.settings).unwrap_or_default();
    settings_files.extend([".git".into(), PROJECT_FILE.into()]);
    Limits {
        wake_delay: wake_delay.0,
        wake_limit,
        max_depth,
        max_children,
        own_paths: vec![home.state.clone(), home.workshop(), home.config.clone()],
        settings_files: Names::new(&settings_files),
    }
}

/// Replaces the link in one step, since an agent may be about to run it.
fn link_binary(home: &Home, build: &Build) -> std::io::Result<()> {
    if std::fs::read_link(home.binary()).is_ok_and(|target| target == build.path) {
        return Ok(());
    }
    let draft = home.state.join("lanemux.link");
    let _ = std::fs::remove_file(&draft);
    std::os::unix::fs::symlink(&build.path, &draft)?;
    std::fs::rename(draft, home.binary())
}

/// For what went wrong with nobody waiting to be told.
fn complain(error: &Error) {
    tracing::error!("{}: {error}", error.code);
}

//! Starting a hub: taking over the home, and reading back what the last hub stored.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::rc::Rc;
use std::time::Duration;

use super::Hub;
use super::agents::configured::{limits, room};
use super::clock::Clock;
use super::news::News;
use super::state::{Agents, Door, Removals};
use super::store::Store;
use crate::agent::launcher;
use crate::api::wire::{Build, Frame};
use crate::base::error::{Context, Error, Result};
use crate::base::home::Home;
use crate::base::time::Time;
use crate::base::{logging, platform};
use crate::config::Config;
use crate::core::lane::Lanes;
use crate::core::operation::Operation;
use crate::core::session::Core;
use crate::work::signals::Signals;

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

pub fn is_needed_at_boot(home: &Home) -> bool {
    super::store::may_have_waiting_lanes(&home.database())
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
            door: Door { lock, listener, stage: Default::default(), clients: Default::default() },
            news: News::after(store.last_event()?),
            removals: Removals {
                waiting: RefCell::new(store.removed_sessions()?.into_iter().collect()),
                ..Removals::default()
            },
            clock: Clock::new(core.clock_set_back_since_last_change(Time::now())),
            core: RefCell::new(core),
            lanes: RefCell::new(
                Lanes::restore(store.open_lanes()?, store.shared_jobs()?, store.pause_of_lanes()?, room(&config))
                    .with_orders(store.orders()?),
            ),
            begun: RefCell::default(),
            resumed: RefCell::default(),
            notify: RefCell::new(config.notify),
            wakefulness: Default::default(),
            agents: Agents::default(),
            operations: RefCell::default(),
            collectors: RefCell::default(),
            polled_forges: RefCell::default(),
            env_holder: RefCell::default(),
            home,
            build,
            store,
        };
        hub.wakefulness.is_wanted.set(config.keep_awake);
        Ok((hub, operations))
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

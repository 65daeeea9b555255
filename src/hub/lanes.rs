//! What the hub does for the lanes: it runs their operations, and sees to their environments and their ports.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use tokio::task::{spawn_blocking, spawn_local};
use tokio::time::sleep;

use super::agents::configured::project_of;
use super::environments::detachment::Detachment;
use super::operations::ServicesFor;
use super::{Hub, RETRY_PAUSE, complain_of};
use crate::api::wire::{Env, SessionId};
use crate::base::error::{Context, Result};
use crate::config::Config;
use crate::core::gates::check_text;
use crate::core::job::Target;
use crate::core::lane::{Board, LaneServices, PORTS, Records, Settings, with_identity};
use crate::core::operation::{Operation, OperationKind, Outcome};
use crate::core::session::{Caller, Core, Step};
use crate::work::login_env;

/// These lie below the ports that Linux and macOS give to outgoing connections.
const PORT_RANGE: Range<u16> = 20_000..32_000;

impl LaneServices for Hub {
    fn records(&self) -> &dyn Records {
        &self.store
    }

    fn begin(&self, step: &mut Step, caller: Caller, env: Option<Rc<Env>>, kind: OperationKind) -> Result<String> {
        // A lane's sessions are made with the person's authority, since whoever added it was checked then.
        let author = if matches!(kind, OperationKind::Prepare(_)) { Caller::Person } else { caller };
        let key = Self::new_key(step.now())?;
        let services = ServicesFor { hub: self, key: &key, env: env.as_ref() };
        let mut operation = Operation::begin(step, &services, author, kind)?;
        operation.is_unattended = true;
        operation.caller_of_jobs = Some(caller);
        self.store_new_operation(step, &key, operation, env)?;
        Ok(key)
    }

    fn take_outcome(&self, key: &str) -> Result<Option<Outcome>> {
        self.store.take_outcome(key)
    }

    fn detach(&self, core: &Core, (settings, target): (&Settings, &Target), env: Rc<Env>) -> (Rc<Env>, Vec<String>) {
        let checkout = project_of(core, &settings.worker.cwd).unwrap_or(target.origin().into());
        let (detached, warnings) = self.detachment(&checkout, settings).apply(&env);
        (Rc::new(detached), warnings)
    }

    /// It starts at a random place, so that the hubs of other homes and users are unlikely to pick the same ports.
    fn free_ports(&self, taken: &BTreeSet<u16>) -> Option<u16> {
        let firsts = PORT_RANGE.step_by(PORTS.into());
        let start = getrandom::u32().unwrap_or_default() as usize % firsts.len();
        // A machine with no loopback has no collisions either.
        let is_free = |port| {
            TcpListener::bind((Ipv4Addr::LOCALHOST, port))
                .err()
                .is_none_or(|error| error.kind() != ErrorKind::AddrInUse)
        };
        let mut candidates = firsts.clone().skip(start).chain(firsts.take(start));
        candidates.find(|first| !taken.contains(first) && (*first..first + PORTS).all(is_free))
    }
}

impl Hub {
    pub(super) fn detachment<'a>(&'a self, checkout: &'a Path, settings: &'a Settings) -> Detachment<'a> {
        Detachment {
            checkout,
            state: &self.home.state,
            given: &settings.worker.equipment.variable_names,
            installs_as_editable: settings.commands().iter().any(|command| check_text::installs_as_editable(command)),
        }
    }

    /// The environment for an agent that is about to be launched. A worker may have been given a new one by a message.
    pub(super) fn env_for_launch(&self, core: &Core, id: SessionId, env: Rc<Env>) -> Rc<Env> {
        let lanes = self.lanes.borrow();
        let env = lanes.served_by(core, id).map_or(env.clone(), |lane| lane.settings.without_token(env));
        match lanes.worked_on_by(id) {
            Some(lane) => Rc::new(with_identity(
                &self.detach(core, (&lane.settings, &lane.target), env).0,
                &lane.name,
                lane.worker.port,
            )),
            None => env,
        }
    }

    /// For a new hub, before its first change. After a reboot, the lanes are offered what `env_command` gives.
    pub(super) fn recover_envs_of_lanes(self: &Rc<Self>) {
        if !self.read(|core, _| self.lanes.borrow_mut().begin_recovery(core)) {
            return;
        }
        let hub = self.clone();
        spawn_local(async move {
            let offer = hub.run_env_command(Env::for_child()).await;
            let give = |board: &mut Board| {
                board.offer_env(offer.clone());
                Ok(())
            };
            while complain_of(hub.change(|step| hub.change_lanes(step, give))).is_none() {
                sleep(RETRY_PAUSE).await;
            }
        });
    }

    pub(super) async fn run_env_command(&self, env: Env) -> Result<Env> {
        let command = Config::load(&self.home.config)?.env_command;
        spawn_blocking(move || login_env::read(command.as_deref(), env)).await.context("run env_command")?
    }

    /// Call it whenever the lanes have changed.
    pub(super) fn keep_awake_while_lanes_work(&self) {
        self.wakefulness.follow(|| self.lanes.borrow().are_at_work(&self.core.borrow()));
    }

    /// Call it within a change or a rehearsal, which undo it with the step.
    pub(super) fn change_lanes<T>(&self, step: &mut Step, apply: impl FnOnce(&mut Board) -> Result<T>) -> Result<T> {
        self.lanes.borrow_mut().change(step, self, apply)
    }

    /// Says whether any lane has moved.
    pub(super) fn advance_lanes(&self, step: &mut Step) -> Result<bool> {
        if self.lanes.borrow().is_empty() {
            return Ok(false);
        }
        let before = self.lanes.borrow().version;
        self.change_lanes(step, |_| Ok(()))?;
        Ok(self.lanes.borrow().version != before)
    }
}

//! The environment that a lane's agents and jobs run in. It is held in memory, so a reboot takes it.
//!
//! A new hub then runs `env_command`, and offers what that gives. A lane whose fingerprint fits goes on by itself.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::phase::Phase;
use super::recovery::Recovery;
use super::{Board, Fingerprint, Lane, Lanes, Settings};
use crate::api::wire::{Env, LANE_VARIABLE, LaneId, PORT_VARIABLE};
use crate::base::error::{Code, Error, Result};
use crate::base::text::clip;
use crate::core::environments::Owner;
use crate::core::job::{Job, Target};
use crate::core::session::{self, Core};

/// How many ports a worker's folder, or a check, has to itself.
pub const PORTS: u16 = 10;

/// A command's environment, made ready for a lane.
pub(super) struct Surroundings {
    env: Rc<Env>,
    fingerprint: Fingerprint,
    warnings: Vec<String>,
}

/// Adds the variables that tell a run its lane and its ports.
pub fn with_identity(env: &Env, lane: &str, port: Option<u16>) -> Env {
    let mut env = env.without(&[PORT_VARIABLE]);
    env.set(LANE_VARIABLE, lane);
    port.into_iter().for_each(|port| env.set(PORT_VARIABLE, port.to_string()));
    env
}

impl Lanes {
    /// For a new hub, before its first change. Says whether any lane waits for [`Board::offer_env`].
    pub fn begin_recovery(&mut self, core: &Core) -> bool {
        let lanes = self.open.values().filter(|lane| lane.has_use_for_env()).map(|lane| lane.id);
        let all = lanes.chain(self.orders.keys().copied());
        self.recovery.lanes = all.filter(|id| !core.envs.all.contains_key(&Owner::Lane(*id))).collect();
        !self.recovery.lanes.is_empty()
    }

    /// For `hub stop`, after which no lane goes on by itself.
    pub fn end_recovery(&mut self) {
        self.recovery = Recovery::default();
    }

    /// The first ports of the folders and the checks that there are.
    pub fn taken_ports(&self) -> BTreeSet<u16> {
        let of_checks = self.shared.values().filter_map(|job| Some(job.ports?.1));
        self.open.values().filter_map(|lane| lane.worker.port).chain(of_checks).collect()
    }
}

impl Board<'_, '_> {
    pub(super) fn env(&self, id: LaneId) -> Option<Rc<Env>> {
        self.step.core().envs.all.get(&Owner::Lane(id)).cloned()
    }

    pub(super) fn env_for_agents(&self, lane: &Lane) -> Option<Rc<Env>> {
        self.env(lane.id).map(|env| lane.settings.without_token(env))
    }

    /// The environment of a job, or else of an operation that starts an agent.
    pub(super) fn env_of_run(&self, lane: &Lane, port: Option<u16>, job: Option<&Job>) -> Option<Rc<Env>> {
        let env = match job {
            Some(job) if job.reaches_remote() => self.env(lane.id),
            // It looks for the token in the change, and runs any filter that the worker has set up.
            Some(Job::Pin(_)) => self.env(lane.id).map(|env| env.withholding(&lane.settings.token_variables).into()),
            _ => self.env_for_agents(lane),
        };
        env.map(|env| Rc::new(with_identity(&env, &lane.name, port)))
    }

    pub(super) fn free_ports(&self) -> Option<u16> {
        self.services.free_ports(&self.lanes.taken_ports())
    }

    pub(super) fn surroundings(&self, id: LaneId, lane: (&Settings, &Target), given: Rc<Env>) -> Surroundings {
        // The command may be a worker's, which has these of its own lane.
        let given = Rc::new(given.without(&[LANE_VARIABLE, PORT_VARIABLE]));
        let (env, warnings) = self.services.detach(self.step.core(), lane, given.clone());
        let salt = format!("{}-{}", self.step.now().0, id.0);
        Surroundings { fingerprint: Fingerprint::of(&env, &given, salt), env, warnings }
    }

    /// Gives a lane or an order this environment. Gives the warnings about it.
    pub(super) fn hold_env<'a>(&mut self, id: LaneId, surroundings: &'a Surroundings) -> Result<&'a [String]> {
        self.step.put_env(Owner::Lane(id), Some(surroundings.env.clone()));
        self.lanes.recovery.forget(id);
        self.records.save_fingerprint(id, Some(&surroundings.fingerprint))?;
        Ok(&surroundings.warnings)
    }

    pub(super) fn surround(&mut self, id: LaneId, surroundings: &Surroundings) -> Result<()> {
        self.hold_env(id, surroundings)?.iter().for_each(|warning| self.warn(id, warning.clone()));
        if self.get(id).settings.forge.is_some() {
            let number = self.records.next_number()?;
            let team = &mut self.edit(id).team;
            (team.env_number, team.is_cut_off) = (number, false);
        }
        Ok(())
    }

    pub(super) fn set_env(&mut self, id: LaneId, given: Rc<Env>) -> Result<()> {
        let lane = self.get(id);
        self.surround(id, &self.surroundings(id, (&lane.settings, &lane.target), given))
    }

    /// Gives a lane the environment of the order that has added it.
    pub(super) fn lend_env(&mut self, order: LaneId, lane: LaneId) -> Result<()> {
        self.step.put_env(Owner::Lane(lane), self.env(order));
        self.records.save_fingerprint(lane, self.records.fingerprint(order)?.as_ref())
    }

    pub(super) fn drop_env(&mut self, id: LaneId) -> Result<()> {
        self.step.put_env(Owner::Lane(id), None);
        self.lanes.recovery.forget(id);
        self.records.save_fingerprint(id, None)
    }

    /// Takes what `env_command` has given.
    pub fn offer_env(&mut self, offer: Result<Env>) {
        let recovery = &mut self.lanes.recovery;
        recovery.offer = Some(offer.map(Rc::new)).filter(|_| !recovery.lanes.is_empty());
    }

    /// Gives the lane its environment back, or makes it stuck, once the hub knows which of its agents have died.
    pub(super) fn recover(&mut self, lane: &Lane) -> Result<()> {
        let (id, core) = (lane.id, self.step.core());
        let mut sessions = lane.sessions(core);
        sessions.retain(|session| core.own_env(*session).is_none());
        let may_be_alive = sessions.iter().any(|own| core.session(*own).is_ok_and(|own| own.run().is_some()));
        let Some(offer) = self.lanes.recovery.offer.clone().filter(|_| !may_be_alive) else { return Ok(()) };
        self.lanes.recovery.forget(id);
        self.moves += 1;
        let env = match self.restored(id, (&lane.settings, &lane.target), offer)? {
            Ok(env) => Rc::new(env),
            Err(why) if !lane.needs_env() => {
                return self.record(id, format!("it no longer follows its forge: its environment is gone, {why}"));
            }
            Err(why) => {
                self.dismiss_reviewers(lane)?;
                return self.lose_env(lane, &why);
            }
        };
        self.step.put_env(Owner::Lane(id), Some(env.clone()));
        for own in sessions {
            if Some(own) == lane.worker.id || !self.step.core().session(own)?.is_quiet() {
                session::set_env(self.step, own, lane.settings.without_token(env.clone()));
            }
        }
        // What a check has found while the machine went down must not count against the change.
        self.edit(id).change.attempt = None;
        self.record(id, "the machine has restarted, and the lane goes on")
    }

    /// The inner error says why the lane cannot have its environment back.
    pub(super) fn restored(
        &self,
        id: LaneId,
        lane: (&Settings, &Target),
        offer: Result<Rc<Env>>,
    ) -> Result<Result<Env, String>> {
        let Some(fingerprint) = self.records.fingerprint(id)? else { return Ok(Err("as after a reboot".into())) };
        Ok(offer.map_err(|error| format!("as after a reboot, and {error}")).and_then(|offered| {
            let (offered, _) = self.services.detach(self.step.core(), lane, offered);
            fingerprint.restore(&offered).map_err(|lost| {
                format!("as after a reboot, and env_command does not give the same {}", clip(&lost.join(", "), 1000))
            })
        }))
    }

    /// `how` follows the words that the environment is gone.
    pub(super) fn lose_env(&mut self, lane: &Lane, how: &str) -> Result<()> {
        if let Some(worker) = self.worker(lane).filter(|worker| worker.run().is_none()).map(|worker| worker.id) {
            session::hold_queue(self.step, worker)?;
        }
        let equipment = &lane.settings.worker.equipment;
        let which = if equipment.variable_names.is_empty() { "--reason env.lost" } else { &lane.name };
        let why = format!("the environment that it was added in is gone, {how}");
        let reason = Error::new(Code::EnvLost, why).hint(equipment.command_with_given("lane retry", which));
        // The gates run again after the retry, so only a prompt that was waiting for a place is kept.
        let feedback = if let Phase::Returning { prompt } = &lane.phase { prompt.clone() } else { None };
        self.get_stuck(lane.id, reason, feedback)
    }
}

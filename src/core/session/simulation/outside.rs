//! The agents, their drivers and the witness. They take part in a step, as the hub's drivers do, so they are rolled
//! back with a step that fails.

use std::collections::BTreeMap;

use super::agent::{Agent, failure};
use super::commands::harness_settings;
use super::driver::Driver;
use super::invariants;
use super::ledger::Memory;
use super::witness::Witness;
use super::world::MAX_ROUNDS;
use crate::api::wire::{RunId, SessionId};
use crate::base::error::Result;
use crate::core::session::protocol::{Order, Report};
use crate::core::session::{self, Effect, Step};

/// A report, with the session and the run that it comes from.
pub type Heard = (SessionId, RunId, Report);

pub struct Outside<'a> {
    pub ledger: &'a Memory,
    pub drivers: &'a BTreeMap<SessionId, Driver>,
    pub agents: &'a mut BTreeMap<RunId, Agent>,
    pub witness: &'a mut Witness,
}

impl Outside<'_> {
    pub fn tell_core(&mut self, step: &mut Step, reports: Vec<Heard>) -> Result<()> {
        for (session, run, report) in reports {
            self.witness.reported(session, run, &report);
            if matches!(report, Report::Exited(_)) {
                self.agents.remove(&run);
            }
            session::hear(step, session, run, report)?;
            invariants::no_request_is_allowed_beyond_the_policy(step.core(), self.ledger, self.witness);
        }
        Ok(())
    }

    /// Goes round until the core has nothing more to say, like `Hub::settle`. Gives the effects that have to wait for
    /// the commit.
    pub fn settle(&mut self, step: &mut Step) -> Result<Vec<Effect>> {
        let mut after_commit = Vec::new();
        for _ in 0..MAX_ROUNDS {
            let effects = session::settle(step)?;
            if effects.is_empty() {
                return Ok(after_commit);
            }
            // The witness judges an order by the state in which it was given, so it sees all of them before any answer.
            let mut answers = Vec::new();
            for effect in effects {
                match effect {
                    Effect::Launch { session, run, .. } => {
                        let harness = harness_settings(&step.core().session(session)?.spec.harness);
                        session::launched(step, session, harness, Default::default())?;
                        answers.extend(self.launch(session, run));
                    }
                    Effect::Order { run, order } => answers.extend(self.order(step, run, order)),
                    Effect::MayPark { session, run } => {
                        let agent = &self.agents[&run];
                        assert!(agent.can_resume, "an agent that cannot resume is to be parked");
                        session::park(step, session, run, agent.has_background_process)?;
                    }
                    // Every other survey never ends.
                    Effect::Survey(session) if session.0 % 2 == 0 => session::surveyed(step, session, "one commit"),
                    later => after_commit.push(later),
                }
            }
            invariants::no_request_is_allowed_beyond_the_policy(step.core(), self.ledger, self.witness);
            self.tell_core(step, answers)?;
        }
        panic!("the core spins: a step never settles");
    }

    fn driver(&self, session: SessionId) -> Driver {
        self.drivers.get(&session).copied().unwrap_or_default()
    }

    fn launch(&mut self, session: SessionId, run: RunId) -> Option<Heard> {
        assert!(self.agents.values().all(|agent| agent.session != session), "a session has two agents");
        self.witness.launched(session, run);
        if self.driver(session) == Driver::Unlaunchable {
            return Some((session, run, Report::Exited(failure())));
        }
        self.agents.insert(run, Agent::start(session));
        None
    }

    fn order(&mut self, step: &Step, run: RunId, order: Order) -> Vec<Heard> {
        let Some(id) = self.agents.get(&run).map(|agent| agent.session) else { return Vec::new() };
        let session = step.core().session(id).unwrap();
        let running = session.turn().map(|turn| self.ledger.peek(turn.message));
        invariants::no_work_begins_in_a_pause(step, session, &order);
        self.witness.ordered(session, &running, run, &order, step.now);
        match self.driver(id).answer(session, &order) {
            Some(reports) => reports.into_iter().map(|report| (id, run, report)).collect(),
            None => {
                self.agents.get_mut(&run).unwrap().take(order);
                Vec::new()
            }
        }
    }
}

//! The hub's part, with a clock that moves only when told to: committing or undoing steps, carrying out their effects,
//! serving the commands that wait, and dying.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use super::agent::{Agent, Move, Temper, Words, failure};
use super::driver::Driver;
use super::invariants;
use super::ledger::Memory;
use super::outside::{Heard, Outside};
use super::witness::Witness;
use crate::api::wire::{MessageId, RunId, Seq, SessionId, Status, Verdict};
use crate::base::error::Result;
use crate::base::path_names::Names;
use crate::base::time::Time;
use crate::core::reply::Stated;
use crate::core::session::protocol::Report;
use crate::core::session::{self, Awaited, Caller, Core, Effect, Ledger, Limits, Place, Session, Step, Wait, WaitId};

pub const LIMITS: Limits = Limits {
    wake_delay: Duration::from_secs(2),
    wake_limit: 3,
    max_depth: 4,
    max_children: 64,
    own_paths: Vec::new(),
    settings_files: Names::NONE,
};

/// More rounds than this with the clock standing still are a spin.
pub const MAX_ROUNDS: usize = 1000;

pub struct World {
    /// The keys of the operations that lanes have given up.
    pub abandoned: Vec<String>,
    pub core: Core,
    pub ledger: Memory,
    pub now: Time,
    pub agents: BTreeMap<RunId, Agent>,
    pub tempers: BTreeMap<SessionId, Temper>,
    pub drivers: BTreeMap<SessionId, Driver>,
    /// The commands that are waiting. They outlive a hub, and come back to the next.
    pub waiters: BTreeMap<WaitId, Wait>,
    pub witness: Witness,
    /// The result that each message was last seen to have.
    pub fates: BTreeMap<MessageId, Seq>,
    /// The call at which the ledger fails in the next step.
    pub fault: Option<u8>,
    serial: u64,
}

impl World {
    pub fn new() -> Self {
        let now = Time(1_000_000);
        Self {
            core: Core::restore(Vec::new(), Default::default(), LIMITS, 0, now),
            ledger: Memory::default(),
            now,
            agents: BTreeMap::new(),
            tempers: BTreeMap::new(),
            drivers: BTreeMap::new(),
            waiters: BTreeMap::new(),
            abandoned: Vec::new(),
            witness: Witness::default(),
            fates: BTreeMap::new(),
            fault: None,
            serial: 0,
        }
    }

    pub fn session(&self, id: SessionId) -> &Session {
        self.core.session(id).unwrap()
    }

    /// A number that has not been given before.
    pub fn serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub fn change<T>(&mut self, apply: impl FnOnce(&mut Step) -> Result<T>) -> Result<T> {
        self.commit(Vec::new(), apply)
    }

    /// One step: the core hears the reports, is changed by `apply`, and settles.
    fn commit<T>(&mut self, reports: Vec<Heard>, apply: impl FnOnce(&mut Step) -> Result<T>) -> Result<T> {
        let core_before = invariants::snapshot(&self.core);
        let tables_before = self.ledger.tables.borrow().clone();
        let agents_before = self.agents.clone();
        let witness_before = self.witness.clone();

        self.ledger.fuse.set(self.fault.take());
        let mut outside = Outside {
            ledger: &self.ledger,
            drivers: &self.drivers,
            agents: &mut self.agents,
            witness: &mut self.witness,
        };
        let mut step = self.core.step(&self.ledger, self.now);
        let stored = outside.tell_core(&mut step, reports).and_then(|()| {
            let value = apply(&mut step)?;
            let effects = outside.settle(&mut step)?;
            step.save()?;
            Ok((value, effects))
        });
        self.ledger.fuse.set(None);

        match stored {
            Ok((value, effects)) => {
                for effect in effects {
                    match effect {
                        Effect::SignalRead { nonce, reopen, .. } => self.ledger.discard_signal(nonce, reopen),
                        Effect::Abandon(key) => self.abandoned.push(key),
                        _ => {}
                    }
                }
                Ok(value)
            }
            Err(error) => {
                step.undo();
                self.ledger.tables.replace(tables_before);
                self.agents = agents_before;
                self.witness = witness_before;
                assert!(
                    invariants::snapshot(&self.core) == core_before,
                    "a step that failed changed the core: {error}"
                );
                Err(error)
            }
        }
    }

    /// Does all that a hub does unasked, and checks the invariants.
    pub fn react(&mut self) {
        for _ in 0..MAX_ROUNDS {
            self.serve_waiters();
            if self.core.next_alarm().is_none_or(|at| at > self.now) {
                return invariants::check(self);
            }
            let due = self.core.due(self.now);
            let _ = self.change(|step| {
                step.tick(&due);
                Ok(())
            });
        }
        panic!("the core spins: it is always due");
    }

    pub fn pass(&mut self, span: Duration) {
        let end = self.now + span;
        self.react();
        while self.now < end {
            self.now = self.core.next_alarm().map_or(end, |at| at.min(end));
            self.react();
        }
    }

    pub fn run_of(&self, id: SessionId) -> Option<RunId> {
        self.agents.iter().find(|(_, agent)| agent.session == id).map(|(run, _)| *run)
    }

    /// The agent acts, and the hub has yet to hear of it.
    pub fn play(&mut self, id: SessionId, step: Move) {
        let Some(agent) = self.agents.values_mut().find(|agent| agent.session == id) else { return };
        let waits = self.waiters.values().any(|wait| wait.waiter == Caller::Agent(id));
        agent.play(step, self.tempers.get(&id).copied().unwrap_or_default(), waits);
        if agent.turn.is_none() {
            self.hang_up(|wait| wait.waiter == Caller::Agent(id));
        }
    }

    pub fn signal(&mut self, id: SessionId, words: Words) {
        let Some(run) = self.run_of(id) else { return };
        let Some((turn, Some(nonce))) = self.agents[&run].turn else { return };
        let (status, verdict) = match words {
            Words::Chat => return,
            Words::Done => (Status::Done, None),
            Words::Review => (Status::Review, None),
            Words::Question => (Status::Question, None),
            Words::Ship => (Status::Done, Some(Verdict::Ship)),
            Words::Block => (Status::Done, Some(Verdict::Block)),
        };
        if self.ledger.signal(nonce, Stated { status, summary: None, verdict }) {
            self.witness.signalled(id, run, turn, words);
        }
    }

    pub fn signal_late(&mut self, id: SessionId) -> Result<()> {
        let Some(run) = self.run_of(id) else { return Ok(()) };
        let Some((turn, nonce)) = self.agents[&run].earlier else { return Ok(()) };
        if self.ledger.signal(nonce, Stated { status: Status::Done, summary: None, verdict: None }) {
            self.witness.signalled(id, run, turn, Words::Done);
        }
        self.change(|step| session::settle_by_signal(step, id)).map(drop)
    }

    /// Reads the agent's whole spool in one step, and says whether there was anything in it.
    pub fn hear(&mut self, id: SessionId) -> bool {
        let Some(run) = self.run_of(id).filter(|run| !self.agents[run].spool.is_empty()) else { return false };
        let reports = self.agents[&run].spool.iter().map(|report| (id, run, report.clone())).collect();
        if self.commit(reports, |_| Ok(())).is_ok()
            && let Some(agent) = self.agents.get_mut(&run)
        {
            agent.spool.clear();
        }
        true
    }

    pub fn act(&mut self, id: SessionId, moves: impl IntoIterator<Item = Move>) {
        moves.into_iter().for_each(|step| self.play(id, step));
        self.hear(id);
        self.react();
    }

    /// Lets every agent do what it owes, with the clock standing still, until none owes anything.
    pub fn work(&mut self) {
        for _ in 0..MAX_ROUNDS {
            let mut busy = false;
            for id in self.live() {
                self.play(id, Move::Proceed);
                busy |= self.hear(id);
            }
            self.react();
            if !busy {
                return;
            }
        }
        panic!("the core spins: its agents never come to rest");
    }

    fn live(&self) -> Vec<SessionId> {
        self.agents.values().map(|agent| agent.session).collect()
    }

    /// A new hub knows only what was stored. It meets the keepers before the waiting commands are back.
    pub fn restart(&mut self) {
        self.replace_hub();
        for id in self.live() {
            self.change(|step| {
                session::set_env(step, id, Rc::default());
                Ok(())
            })
            .unwrap();
            self.hear(id);
        }
        for (id, wait) in self.waiters.clone() {
            if self.change(|step| step.begin_wait(id, wait)).is_err() {
                self.waiters.remove(&id);
            }
        }
    }

    /// Every process dies, and only the spools are left.
    pub fn reboot(&mut self) {
        self.replace_hub();
        self.waiters.clear();
        for id in self.live() {
            self.hear(id);
            let Some(run) = self.run_of(id) else { continue };
            self.agents.remove(&run);
            self.witness.reported(id, run, &Report::Exited(failure()));
            self.change(|step| session::vanished(step, id, run, failure())).unwrap();
        }
    }

    fn replace_hub(&mut self) {
        let through_json = |session: &Rc<Session>| {
            let json = serde_json::to_string(&(session, &session.rules)).unwrap();
            let (session, rules) = serde_json::from_str(&json).unwrap();
            Rc::new(Session { rules, ..session })
        };
        let sessions = self.ledger.tables.borrow().sessions.values().map(through_json).collect();
        (self.now, self.fault) = (self.now + Duration::from_millis(1), None);
        let accounts = serde_json::to_string(&self.ledger.tables.borrow().accounts).unwrap();
        self.core = Core::restore(sessions, serde_json::from_str(&accounts).unwrap(), LIMITS, self.serial(), self.now);
    }

    /// A command that waits for whatever `apply` gives, beginning in the same step.
    pub fn wait(&mut self, waiter: Caller, apply: impl FnOnce(&mut Step) -> Result<Awaited>) -> Result<()> {
        let id = WaitId(self.serial());
        let begun = self.change(|step| {
            let wait = Wait { waiter, on: apply(step)? };
            step.begin_wait(id, wait.clone()).map(|()| wait)
        });
        begun.map(|wait| drop(self.waiters.insert(id, wait))).inspect_err(|_| self.core.end_wait(id, self.now))
    }

    pub fn hang_up(&mut self, which: impl Fn(&Wait) -> bool) {
        for (id, _) in self.waiters.extract_if(.., |_, wait| which(wait)) {
            self.core.end_wait(id, self.now);
        }
    }

    /// A command that has its results marks their reports as read, and goes.
    fn serve_waiters(&mut self) {
        for (id, Wait { waiter, on }) in self.waiters.clone() {
            let (Awaited::All(targets) | Awaited::Any(targets)) = &on else { continue };
            let messages = targets.iter().map(|(_, message)| self.ledger.message(*message).unwrap());
            let over: Vec<_> = messages.filter(|message| message.place == Place::Ended || message.is_mail()).collect();
            if over.len() < if matches!(on, Awaited::Any(_)) { 1 } else { targets.len() } {
                continue;
            }
            for message in over {
                let Some(result) = message.result.and_then(|seq| self.ledger.result(seq).unwrap()) else { continue };
                let reports = self.core.reports_of(&self.ledger, waiter, message.id, &result).unwrap();
                let _ = self.change(|step| session::mark_read(step, waiter, &reports));
            }
            self.waiters.remove(&id);
            self.core.end_wait(id, self.now);
        }
    }
}

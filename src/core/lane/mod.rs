//! Lanes. A lane takes one ticket to a commit on a branch, its *target*. Its life, with the file for each step:
//!
//! 1. It is added, and waits for the lanes that it is after, and for a place (`adding.rs`, `places.rs`, `pause.rs`).
//! 2. Its set-up and the configured check have to pass on the target as that is. This is the *baseline* (`baseline.rs`).
//!    A check of its own is tried there too, while the next step goes on.
//! 3. An agent, the *worker*, does the ticket in a clone of its own (`worker.rs`).
//! 4. The worker's files become one commit, the *pin* (`pinning.rs`).
//! 5. The pin passes the *gates* in order (`gates.rs`). Among them are the check, on the pin merged with the target
//!    (`checking.rs`, `attempt.rs`), the review (`review.rs`), and with `--hold` the person's `land`.
//! 6. It joins the target's queue, is checked on top of the lanes ahead, and the target moves to it (`queue.rs`).
//! 7. The worker is stopped, and its clone is removed (`worker.rs`).
//!
//! With `--deliver pr`, step 6 pushes a branch and follows a pull request instead (`team/`).
//!
//! A failed check, a conflict or a BLOCK sends the lane back to step 3, and a changed pin passes every gate again. A lane
//! that cannot go on is *stuck*, until it is retried (`commands.rs`), its worker goes on, or its target is mended.
//!
//! Lanes touch no file, process or clock. They move within a [`Step`] of the sessions' core, so that both are stored in
//! one transaction. Commands only record what is wanted, and `advance.rs` then does what is due. Whatever is slow is an
//! operation. A lane has at most one of its own, and keeps its phase while that runs. Checks are shared (`shared.rs`).

mod adding;
mod advance;
mod attempt;
mod backlog;
mod baseline;
mod changing;
mod checking;
mod commands;
mod environment;
mod fact;
mod finding;
mod fingerprint;
mod gates;
mod message;
mod noting;
mod pause;
mod phase;
mod pinning;
mod places;
mod queue;
mod recovery;
mod rehearsal;
mod report;
mod revert;
mod review;
mod room;
mod settings;
mod shared;
#[cfg(test)]
mod simulation;
mod state;
mod team;
mod view;
mod wording;
mod worker;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use crate::api::wire::{Class, Env, LaneId, LaneRecord, LaneStage, LaneView, SessionId, Usage};
use crate::base::error::{Code, Error, Result};
use crate::base::time::Time;
use crate::core::job::{Job, Target};
use crate::core::operation::{OperationKind, Outcome};
use crate::core::session::{self, Caller, Core, Effect, Session, Step};
pub use backlog::Backlog;
pub use environment::{PORTS, with_identity};
pub use fact::Fact;
use finding::Wish;
pub use finding::{Finding, MEMORY, SharedJob};
pub use fingerprint::Fingerprint;
use phase::Phase;
use recovery::Recovery;
pub use rehearsal::steps_of_baseline;
use room::Overspending;
pub use room::{Pause, Room};
pub use settings::Settings;
pub use state::{Amendment, Lane};
use team::Seen;
pub use team::{Duty, Order};

/// What lanes need from the hub.
pub trait LaneServices {
    fn records(&self) -> &dyn Records;
    /// Gives the operation's key. Whatever its jobs run has the standing of `caller`.
    fn begin(&self, step: &mut Step, caller: Caller, env: Option<Rc<Env>>, kind: OperationKind) -> Result<String>;
    /// Gives the outcome of an operation that has ended, and forgets it.
    fn take_outcome(&self, key: &str) -> Result<Option<Outcome>>;
    /// The environment without what leads back to the person's checkout, and a warning that says what that was.
    fn detach(&self, core: &Core, lane: (&Settings, &Target), env: Rc<Env>) -> (Rc<Env>, Vec<String>);
    /// The first of ten ports that no program listens on. None of the ten that start at one of `taken` is among them.
    fn free_ports(&self, taken: &BTreeSet<u16>) -> Option<u16>;
}

/// The lanes' part of the store. Its writes are committed with the step.
pub trait Records {
    /// Gives a number that is higher than all earlier ones.
    fn next_number(&self) -> Result<u64>;
    fn add_lane(&self, lane: &Lane, ticket: &str) -> Result<()>;
    fn save_lane(&self, lane: &Lane) -> Result<()>;
    fn delete_lane(&self, id: LaneId) -> Result<()>;
    fn find_lane(&self, name: &str) -> Result<Option<Lane>>;
    fn ticket(&self, id: LaneId) -> Result<String>;
    fn replace_ticket(&self, id: LaneId, ticket: &str) -> Result<()>;
    fn add_to_history(&self, id: LaneId, record: &LaneRecord) -> Result<()>;
    fn add_amendment(&self, id: LaneId, amendment: &Amendment) -> Result<()>;
    fn amendments(&self, id: LaneId) -> Result<Vec<Amendment>>;
    /// Stores the text that an agent is given if it takes the lane over.
    fn save_assignment(&self, id: LaneId, text: &str) -> Result<()>;
    fn add_fact(&self, id: LaneId, at: Time, fact: &Fact) -> Result<()>;
    /// In the order in which they were noted.
    fn facts(&self, id: LaneId) -> Result<Vec<(Time, Fact)>>;
    /// `None` deletes the order.
    fn save_order(&self, id: LaneId, order: Option<&Order>) -> Result<()>;
    /// `None` deletes the lane's.
    fn save_fingerprint(&self, id: LaneId, fingerprint: Option<&Fingerprint>) -> Result<()>;
    fn fingerprint(&self, id: LaneId) -> Result<Option<Fingerprint>>;
    fn save_pause(&self, pause: Option<Pause>) -> Result<()>;
    /// What all lanes have used after this time, the latest first.
    fn spending_since(&self, since: Time) -> Result<Vec<(Time, Usage)>>;
    fn save_shared_jobs(&self, jobs: &BTreeMap<String, SharedJob>) -> Result<()>;
    fn finding(&self, key: &str) -> Result<Option<Finding>>;
    /// The store may drop a finding once it is older than [`MEMORY`].
    fn save_finding(&self, key: &str, finding: &Finding) -> Result<()>;
}

/// All open lanes. A copy is cheap, and the hub undoes a step by going back to one.
#[derive(Clone, Default)]
pub struct Lanes {
    /// A lane that has landed and been tidied up leaves this map, and stays in the records.
    open: BTreeMap<LaneId, Rc<Lane>>,
    /// The open lanes, by name.
    ids: Rc<BTreeMap<String, LaneId>>,
    /// The shared jobs that are running, by the key of the finding that each will give.
    shared: BTreeMap<String, SharedJob>,
    /// The lanes whose check waits for another to end.
    without_room: BTreeSet<LaneId>,
    pause: Option<Pause>,
    /// It is worked out when a lane is about to start, and is not stored.
    overspending: Option<Overspending>,
    recovery: Recovery,
    orders: BTreeMap<LaneId, Rc<Order>>,
    seen: Rc<BTreeMap<LaneId, Seen>>,

    pub room: Room,
    /// This grows with every change, so that a watcher can tell when to look again.
    pub version: u64,
}

impl Lanes {
    pub fn restore(open: Vec<Lane>, shared: BTreeMap<String, SharedJob>, pause: Option<Pause>, room: Room) -> Self {
        let mut lanes = Self { shared, pause, room, ..Self::default() };
        open.into_iter().for_each(|lane| lanes.insert(lane));
        lanes
    }

    fn insert(&mut self, lane: Lane) {
        Rc::make_mut(&mut self.ids).insert(lane.name.clone(), lane.id);
        self.open.insert(lane.id, Rc::new(lane));
    }

    fn remove(&mut self, id: LaneId) {
        if let Some(lane) = self.open.remove(&id) {
            Rc::make_mut(&mut self.ids).remove(&lane.name);
        }
    }

    pub fn with_orders(self, orders: Vec<Order>) -> Self {
        Self { orders: orders.into_iter().map(|order| (order.id, Rc::new(order))).collect(), ..self }
    }

    /// Applies a change, advances every lane, and stores the result. After an error the caller must undo the step.
    pub fn change<T>(
        &mut self,
        step: &mut Step,
        services: &dyn LaneServices,
        apply: impl FnOnce(&mut Board) -> Result<T>,
    ) -> Result<T> {
        let mut board = Board {
            lanes: self,
            step,
            services,
            records: services.records(),
            edited: BTreeSet::new(),
            moves: 0,
            is_shared_edited: false,
            has_news: false,
            wishes: Vec::new(),
        };
        let value = apply(&mut board)?;
        board.advance_all()?;
        board.save()?;
        Ok(value)
    }

    fn lookup(&self, records: &dyn Records, name: &str) -> Result<Option<Rc<Lane>>> {
        match self.ids.get(name).and_then(|id| self.open.get(id)) {
            Some(lane) => Ok(Some(lane.clone())),
            None => Ok(records.find_lane(name)?.map(Rc::new)),
        }
    }

    pub fn find(&self, records: &dyn Records, name: &str) -> Result<Rc<Lane>> {
        self.lookup(records, name)?.ok_or_else(|| {
            let near = crate::base::text::near(name, self.open.values().map(|lane| &*lane.name));
            let guess = near.first().map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
            Error::new(Code::LaneNotFound, format!("there is no lane `{}`{guess}", crate::base::text::clip(name, 80)))
                .hint("lanemux lane ls")
        })
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty() && self.shared.is_empty() && self.orders.is_empty()
    }

    pub fn has_unfinished(&self) -> bool {
        !self.orders.is_empty()
            || self.open.values().any(|lane| !matches!(lane.phase, Phase::Cancelled) || lane.owes_forge())
    }

    /// Whether a lane that this agent added may yet land.
    pub fn has_unfinished_of(&self, creator: SessionId) -> bool {
        self.open.values().any(|lane| lane.ticket.creator == Some(creator) && !matches!(lane.phase, Phase::Cancelled))
    }

    pub fn next_alarm(&self) -> Option<Time> {
        self.open.values().filter_map(|lane| lane.phase.alarm()).chain(self.next_change_of_pause()).min()
    }
}

/// The lanes during one change.
pub struct Board<'a, 'step> {
    lanes: &'a mut Lanes,
    step: &'a mut Step<'step>,
    services: &'a dyn LaneServices,
    records: &'a dyn Records,
    edited: BTreeSet<LaneId>,
    /// How many edits the lanes have had. They are advanced until a whole pass over them adds none.
    moves: usize,
    is_shared_edited: bool,
    /// Whether something has changed that views show and the store does not hold.
    has_news: bool,
    /// The findings that lanes have asked for in the present pass, and that are not stored yet.
    wishes: Vec<Wish>,
}

impl Board<'_, '_> {
    /// Panics unless the lane is open, as [`Self::edit`] does. Look names from outside up with [`Self::find`] first.
    fn get(&self, id: LaneId) -> Rc<Lane> {
        self.lanes.open[&id].clone()
    }

    fn edit(&mut self, id: LaneId) -> &mut Lane {
        self.edited.insert(id);
        self.moves += 1;
        Rc::make_mut(self.lanes.open.get_mut(&id).expect("ids are checked where they enter a change"))
    }

    pub fn find(&self, name: &str) -> Result<Rc<Lane>> {
        self.lanes.find(self.records, name)
    }

    fn worker(&self, lane: &Lane) -> Option<&Session> {
        lane.worker_in(self.step.core())
    }

    /// `port` is the first of the job's ten ports.
    fn begin_job(&mut self, lane: &Lane, port: Option<u16>, job: Job) -> Result<String> {
        let env = self.env_of_run(lane, port, Some(&job));
        self.services.begin(self.step, lane.caller_of_jobs(), env, OperationKind::OneJob(Box::new(job)))
    }

    fn run(&mut self, lane: &Lane, job: Job) -> Result<()> {
        self.edit(lane.id).operation = Some(self.begin_job(lane, lane.worker.port, job)?);
        Ok(())
    }

    fn begin_operation(&mut self, id: LaneId, caller: Caller, port: Option<u16>, kind: OperationKind) -> Result<()> {
        let env = self.env_of_run(&self.get(id), port, None);
        self.edit(id).operation = Some(self.services.begin(self.step, caller, env, kind)?);
        Ok(())
    }

    /// Whether `at` has come. A time more than `longest` away counts too, since the clock must have been set back.
    fn is_due(&self, at: Time, longest: Duration) -> bool {
        at <= self.step.now() || self.step.now() + longest < at
    }

    fn warn(&mut self, id: LaneId, warning: String) {
        if !self.get(id).warnings.contains(&warning) {
            self.edit(id).warnings.push(warning);
        }
    }

    /// Adds a line to the lane's history.
    fn record(&self, id: LaneId, summary: impl Into<String>) -> Result<()> {
        self.record_with(id, summary, None)
    }

    fn record_with(&self, id: LaneId, summary: impl Into<String>, detail: impl Into<Option<String>>) -> Result<()> {
        let (at, round) = (self.step.now(), self.get(id).rounds.used);
        self.records.add_to_history(id, &LaneRecord { at, round, summary: summary.into(), detail: detail.into() })
    }

    fn enter(&mut self, id: LaneId, phase: Phase) -> Result<()> {
        let now = self.step.now();
        let usage = self.get(id).present_usage(self.step.core());
        let lane = self.edit(id);
        let is_new_stage = phase.stage() != lane.phase.stage() || phase.stage() == LaneStage::Stuck;
        // New terms matter only to a pin that was made before them.
        lane.has_new_terms &= !matches!(phase, Phase::Pinning);
        lane.team.proposal.has_turn &= matches!(phase, Phase::Proposed | Phase::Queued { .. });
        (lane.phase, lane.change.attempt, lane.usage) = (phase, None, usage);
        if is_new_stage {
            lane.updated_at = now;
        }
        self.rest_or_wake_worker(&self.get(id));
        if is_new_stage {
            self.announce(id, self.lanes.view(&self.get(id), self.step.core()))?;
        }
        Ok(())
    }

    /// Emits an event for the lane's new stage. If the lane has come to rest, its creator and the person are told too.
    fn announce(&mut self, id: LaneId, view: LaneView) -> Result<()> {
        let lane = self.get(id);
        self.note(id, &Fact::Stage(view.stage))?;
        let (event, class) = match view.stage {
            LaneStage::Landed => (Some("landed"), Some(Class::Result)),
            LaneStage::Stuck => (Some("stuck"), Some(Class::Block)),
            LaneStage::Ready | LaneStage::Cancelled => (None, Some(Class::Result)),
            _ => (None, None),
        };
        session::emit_lane(self.step, lane.worker.id, view.clone())?;
        self.tell(&lane, &view, event, class)
    }

    /// Notifies the person of `event`, and sends the lane's creator a report of `class`.
    fn tell(&mut self, lane: &Lane, view: &LaneView, event: Option<&'static str>, class: Option<Class>) -> Result<()> {
        let news = wording::news(view);
        if let (Some(creator), Some(class)) = (lane.ticket.creator, class) {
            session::report_lane(self.step, creator, &lane.name, class, &news)?;
        }
        if let Some(event) = event {
            let env = self.env(lane.id);
            self.step.effects.push(Effect::Notify { name: lane.name.clone(), env, event, text: news });
        }
        Ok(())
    }

    fn save(self) -> Result<()> {
        if self.is_shared_edited {
            self.records.save_shared_jobs(&self.lanes.shared)?;
        }
        for id in &self.edited {
            let Some(lane) = self.lanes.open.get(id) else { continue };
            self.records.save_lane(lane)?;
            if lane.is_closed() {
                self.lanes.remove(*id);
            }
        }
        let is_gone = |id: &LaneId| !self.lanes.open.contains_key(id) && !self.lanes.orders.contains_key(id);
        for id in Vec::from_iter(self.lanes.seen.keys().copied().filter(is_gone)) {
            Rc::make_mut(&mut self.lanes.seen).remove(&id);
        }
        if self.is_shared_edited || self.has_news || !self.edited.is_empty() {
            self.lanes.version += 1;
        }
        Ok(())
    }
}

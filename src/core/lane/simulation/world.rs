//! The hub's part for lanes: committing or undoing their changes, passing on the person's commands, and dying.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::json;

use super::forge::{Forge, TARGET};
use super::operations::Luck;
use super::repository::{CONFIGURED_CHECK, Kind, OWN_CHECK, Repository, SETUP};
use super::services::{MemoryServices, StoredLane};
use super::team::Poller;
use super::witness::{Story, Witness};
use super::{Plan, Replies, TICKET, invariants};
use crate::api::wire::{
    Budget, Deliver, Env, LaneDefaults, LaneFlags, LaneId, LaneRetry, LaneSet, LaneStage, NewLane, NewSession,
    SendMessage, SessionId, Status,
};
use crate::base::error::Result;
use crate::core::environments::Owner;
use crate::core::job::{Job, Target};
use crate::core::lane::{Board, Lane, Lanes, Room, Settings};
use crate::core::operation::OperationKind;
use crate::core::session::protocol::Ending;
use crate::core::session::simulation::agent::{Move, failure};
use crate::core::session::simulation::world::{MAX_ROUNDS, World};
use crate::core::session::{self, Caller};

pub const ROOM: Room = Room { lanes: 3, checks: 2, daily_budget: Budget { cost: None, tokens: None } };

/// The call that fails in the next change of the lanes.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Ledger(u8),
    Records(usize),
}

pub struct LaneWorld {
    pub sessions: World,
    pub lanes: Lanes,
    pub services: MemoryServices,
    pub repository: Repository,
    /// Whether its lanes open pull requests.
    pub has_forge: bool,
    pub forge: Forge,
    pub poller: Poller,
    pub witness: Witness,
    pub names: Vec<String>,
    /// The operations that have been told to stop.
    pub abandoned: BTreeSet<u64>,
    pub fault: Option<Fault>,
    /// Each lane as it was when it was last found to equal its record, since comparing them is slow.
    pub compared: BTreeMap<LaneId, (Rc<Lane>, Rc<StoredLane>)>,
}

impl LaneWorld {
    pub fn new() -> Self {
        Self {
            sessions: World::new(),
            lanes: Lanes::restore(Vec::new(), BTreeMap::new(), None, ROOM),
            services: MemoryServices::default(),
            repository: Repository::new(),
            has_forge: false,
            forge: Forge::default(),
            poller: Poller::default(),
            witness: Witness::default(),
            names: Vec::new(),
            abandoned: BTreeSet::new(),
            fault: None,
            compared: BTreeMap::new(),
        }
    }

    pub fn name(&self, which: usize) -> String {
        which.checked_rem(self.names.len()).map(|index| self.names[index].clone()).unwrap_or_default()
    }

    /// Picks among the lanes that wait for the person, if there are any.
    pub fn resting_name(&self, which: usize) -> String {
        let resting: Vec<_> = self.lanes.open().filter(|lane| lane.is_at_rest()).collect();
        which.checked_rem(resting.len()).map_or_else(|| self.name(which), |index| resting[index].name.clone())
    }

    pub fn open_lane(&self, name: &str) -> Option<Rc<Lane>> {
        self.lanes.open().find(|lane| lane.name == name).cloned()
    }

    /// `note` tells the witness of a command that was accepted, before what has come of it is judged.
    pub fn change(&mut self, apply: impl FnOnce(&mut Board) -> Result<()>, note: impl FnOnce(&mut Self)) -> bool {
        let (lanes_before, tables_before) = (self.lanes.clone(), self.services.tables.borrow().clone());
        // A lane may start a worker that has been stopped.
        self.sessions.witness.dormant.clear();
        let fault = self.fault.take();
        self.sessions.fault = if let Some(Fault::Ledger(call)) = fault { Some(call) } else { None };
        self.services.begin_change(if let Some(Fault::Records(call)) = fault { Some(call) } else { None });
        let changed = self.sessions.change(|step| self.lanes.change(step, &self.services, apply));
        assert!(!self.services.end_change() || changed.is_err(), "a failure of the records went unnoticed");
        if changed.is_err() {
            self.lanes = lanes_before;
            self.services.tables.replace(tables_before);
            return false;
        }
        self.abandoned.extend(self.sessions.abandoned.drain(..).map(|key| key.parse::<u64>().unwrap()));
        note(self);
        // A writer's words on the forge retry a stuck lane.
        for lane in lanes_before.open().filter(|lane| lane.proposes()) {
            if self.lanes.get(lane.id).is_some_and(|now| now.retried_at != lane.retried_at) {
                self.witness.retried(&lane.name, tables_before.last_number);
            }
        }
        self.watch_lanes();
        invariants::check_the_change(self, &lanes_before, tables_before.last_number);
        true
    }

    fn watch_lanes(&mut self) {
        for lane in self.lanes.open() {
            let story = self.witness.story(&lane.name);
            if !lane.is_being_moved() {
                story.timely_amendments = story.amendments.len();
            }
            // After a reboot a lane keeps its stage for a while, whatever turns its worker has.
            let worker = lane.worker_in(&self.sessions.core).filter(|_| !self.lanes.recovery.awaits(lane.id));
            let task = worker.and_then(|worker| worker.turns.task.as_ref());
            story.wants_review |=
                lane.stage() == LaneStage::Checking && task.is_some_and(|task| task.status == Status::Review);
        }
    }

    /// Does all that a hub does unasked, and checks the invariants.
    pub fn react(&mut self) {
        for _ in 0..MAX_ROUNDS {
            let version = self.lanes.version;
            self.sessions.react();
            if self.change(|_| Ok(()), |_| {}) && self.lanes.version == version {
                invariants::records_equal_memory(self);
                return invariants::check(self);
            }
        }
        panic!("the lanes spin: they never come to rest");
    }

    pub fn add(&mut self, plan: &Plan) {
        let name = format!("lane{}", self.names.len());
        let flags = LaneFlags {
            setup: plan.has_setup.then(|| SETUP.into()),
            check: plan.has_own_check.then(|| OWN_CHECK.into()),
            reviewers: Some((0..plan.reviewers).map(|number| format!("reviewer{number}")).collect()),
            rounds: Some(plan.rounds),
            hold: Some(plan.hold),
            mend: Some(plan.mend),
            hooks: Some(plan.hooks),
            deliver: self.has_forge.then_some(Deliver::PullRequest),
            auto_merge: self.has_forge.then_some(plan.auto_merge),
            ..LaneFlags::default()
        };
        let new = NewLane {
            worker: NewSession { name: name.clone(), ..NewSession::default() },
            ticket: TICKET.into(),
            after: plan.after.map(|which| self.name(which)).into_iter().collect(),
            flags,
            issue: None,
        };
        let check = plan.has_configured_check.then(|| CONFIGURED_CHECK.into());
        let defaults = LaneDefaults { check, ..LaneDefaults::default() };
        let forge = json!({ "forge": "", "kind": "gitea", "path": "" });
        let forge = self.has_forge.then(|| serde_json::from_value(forge).unwrap());
        let target = Target { remote: self.has_forge.then(|| "origin".into()), ..Target::named(TARGET) };
        let add = |board: &mut Board| {
            let settings = Settings { forge, ..Settings::resolve(board.step, Caller::Person, &new, &defaults)? };
            board.add(Caller::Person, &new, settings, (target, Vec::new()), Rc::default()).map(drop)
        };
        self.change(add, |world| {
            let first_tip = world.repository.tips.len() - 1;
            let story = Story { first_draft: Some(plan.first_draft), first_tip, ..Story::default() };
            world.witness.stories.insert(name.clone(), story);
            world.names.push(name);
        });
    }

    pub fn cancel(&mut self, name: &str) {
        self.change(|board| board.cancel(Caller::Person, name), |_| {});
    }

    pub fn retry(&mut self, name: &str, has_advice: bool) {
        let advice = has_advice.then(|| format!("This is advice {}.", self.sessions.serial()));
        let retry = LaneRetry { name: Some(name.into()), advice: advice.clone(), ..LaneRetry::default() };
        let last_number = self.services.tables.borrow().last_number;
        self.change(
            |board| board.retry(Caller::Person, &retry, Rc::default()).map(drop),
            |world| {
                world.witness.retried(name, last_number);
                world.witness.story(name).amendments.extend(advice);
            },
        );
    }

    pub fn prioritise(&mut self, name: &str, priority: i32) {
        let set = LaneSet { name: name.into(), priority: Some(priority), hold: Some(false), ..LaneSet::default() };
        self.change(|board| board.set(Caller::Person, &set), |_| {});
    }

    pub fn set_pause(&mut self, is_paused: bool) {
        let person = Caller::Person;
        self.change(|board| if is_paused { board.pause_all(person, None) } else { board.resume_all(person) }, |_| {});
    }

    pub fn offer_env(&mut self, works: bool) {
        let offer = |board: &mut Board| {
            board.offer_env(if works { Ok(Env::default()) } else { Err(failure()) });
            Ok(())
        };
        self.change(offer, |_| {});
    }

    pub fn send_to_land(&mut self, name: &str) {
        let overruled = self.open_lane(name).map(|lane| invariants::overruled_by_land(self, &lane)).unwrap_or_default();
        self.change(
            |board| board.land(Caller::Person, name, Rc::default()),
            |world| world.witness.story(name).overruled.extend(overruled),
        );
    }

    /// The person's message to a worker, which amends its ticket.
    pub fn send(&mut self, name: &str) {
        let Some(worker) = self.open_lane(name).and_then(|lane| lane.worker.id) else { return };
        let text = format!("This is message {}.", self.sessions.serial());
        let send = SendMessage { name: name.into(), text: text.clone(), ..SendMessage::default() };
        let accept = |board: &mut Board| {
            board.step.core().session(worker)?;
            session::offer_env(board.step, Caller::Person, worker, Some(&Env::default()))?;
            session::send(board.step, Caller::Person, &send).map(drop)
        };
        self.change(accept, |world| world.witness.story(name).amendments.push(text));
    }

    pub fn with_worker(&mut self, name: &str, apply: impl FnOnce(&mut World, SessionId) -> Result<()>) {
        if let Some(worker) = self.sessions.core.lookup(name).map(|worker| worker.id) {
            let _ = apply(&mut self.sessions, worker);
        }
    }

    /// A landing that its lane has yet to hear of is never dropped, since no job could tell that it had happened.
    pub fn drop_tip(&mut self) {
        let tip = self.repository.tip().commit;
        let has_made_tip = |lane: &Lane| self.witness.stories[&lane.name].moved.iter().any(|(_, to)| *to == tip);
        if !self.lanes.open().any(|lane| lane.landing.commit.is_none() && has_made_tip(lane)) {
            self.repository.drop_tip();
        }
    }

    pub fn play(&mut self, which: usize, moves: Vec<Move>) {
        let in_a_turn = self.sessions.agents.values().filter(|agent| agent.turn.is_some());
        let busy: Vec<_> = in_a_turn.map(|agent| agent.session).collect();
        if let Some(index) = which.checked_rem(busy.len()) {
            self.sessions.act(busy[index], moves);
        }
    }

    /// The numbers of the operations under way that move the target, or of all the others.
    pub fn operations(&self, are_moves: bool) -> Vec<u64> {
        let is_move = |operation: &OperationKind| matches!(operation, OperationKind::OneJob(job) if matches!(**job, Job::Land(_) | Job::Propose(_)));
        let tables = self.services.tables.borrow();
        tables
            .operations
            .iter()
            .filter(|(_, operation)| is_move(operation) == are_moves)
            .map(|(number, _)| *number)
            .collect()
    }

    /// Every operation but a move of the target ends well, and every agent does what it owes.
    pub fn proceed(&mut self, Replies { outcome, verdict, fixes }: Replies) {
        for number in self.operations(false) {
            self.finish_operation(number, Luck::Good);
        }
        for id in Vec::from_iter(self.sessions.agents.values().map(|agent| agent.session)) {
            let Ok(session) = self.sessions.core.session(id) else { continue };
            if session.turn().is_none_or(|turn| turn.cancel.is_some()) {
                self.sessions.play(id, Move::Proceed);
            } else {
                let words = if session.spec.single_use { verdict } else { outcome };
                if fixes && session.turns.count > 1 {
                    self.repository.edit(session.name(), Kind::Sound);
                }
                self.sessions.play(id, Move::Say(words));
                self.sessions.play(id, Move::End(Ending::Finished));
            }
            self.sessions.hear(id);
        }
    }

    /// A new hub knows only what was stored. The environments outlast a hub, but not a reboot.
    pub fn replace_hub(&mut self, is_reboot: bool) {
        let (envs, tables) = (self.envs_of_lanes(), self.services.tables.borrow().clone());
        let open = tables.lanes.values().filter(|lane| !lane.is_closed);
        let open = open.map(|lane| serde_json::from_str(&lane.json).unwrap()).collect();
        self.lanes = Lanes::restore(open, serde_json::from_str(tables.shared_jobs()).unwrap(), tables.pause, ROOM);
        self.abandoned.clear();
        self.poller = Poller::default();
        if is_reboot {
            self.sessions.reboot();
        } else {
            self.sessions.restart();
            self.sessions.core.envs.all.extend(envs);
        }
        self.lanes.begin_recovery(&self.sessions.core);
    }

    pub fn envs_of_lanes(&self) -> Vec<(Owner, Rc<Env>)> {
        self.sessions.core.envs.all.clone().into_iter().filter(|(owner, _)| matches!(owner, Owner::Lane(_))).collect()
    }
}

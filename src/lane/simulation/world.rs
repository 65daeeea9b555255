//! The hub's part for lanes: committing or undoing their changes, and carrying out their errands on the model of git.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::json;

use super::host::MemoryHost;
use super::invariants;
use super::repository::{Luck, Repository, lane_of};
use crate::error::{Code, Error, Result};
use crate::harness::LaneDefaults;
use crate::job::lane_task::{LaneTask, Target};
use crate::lane::{Board, Effect, Errand, Lane, Lanes, Room, Settings};
use crate::operation::{Admitted, Outcome};
use crate::session::Caller;
use crate::session::protocol::Ending;
use crate::session::simulation::agent::{Move, Words};
use crate::session::simulation::world::World;
use crate::wire::{self, GateRequest, MessageId, NewLane, NewSession, SessionId, Workplace, Worktree};

pub const ROOM: Room = Room { lanes: 3, checks: 2 };

pub struct LaneWorld {
    pub sessions: World,
    pub lanes: Lanes,
    pub host: MemoryHost,
    pub repository: Repository,
    pub names: Vec<String>,
    /// The reviews that have been asked for, by lane and commit.
    pub reviews: BTreeMap<(String, String), Vec<(String, MessageId)>>,
    /// The keys of the errands that have been told to stop.
    abandoned: BTreeSet<String>,
    /// The call of the sessions' ledger that fails in the next change of the lanes.
    pub fault: Option<u8>,
}

impl LaneWorld {
    pub fn new() -> Self {
        Self {
            sessions: World::new(),
            lanes: Lanes::restore(Vec::new(), BTreeMap::new(), ROOM),
            host: MemoryHost::default(),
            repository: Repository::new(),
            names: Vec::new(),
            reviews: BTreeMap::new(),
            abandoned: BTreeSet::new(),
            fault: None,
        }
    }

    pub fn name(&self, which: usize) -> String {
        which.checked_rem(self.names.len()).map(|index| self.names[index].clone()).unwrap_or_default()
    }

    pub fn lane(&self, which: usize) -> Rc<Lane> {
        self.lanes.find(&self.host, &self.name(which)).unwrap()
    }

    fn change<T>(&mut self, apply: impl FnOnce(&mut Board) -> Result<T>) -> Result<T> {
        let before = (self.lanes.clone(), self.host.0.borrow().clone());
        // A lane may start a worker that has been stopped.
        self.sessions.witness.dormant.clear();
        self.sessions.fault = self.fault.take();
        let changed = self.sessions.change(|step| self.lanes.change(step, &self.host, apply));
        if changed.is_err() {
            self.lanes = before.0;
            self.host.0.replace(before.1);
        }
        for effect in std::mem::take(&mut self.lanes.effects) {
            if let Effect::Abandon(key) = effect {
                self.abandoned.insert(key);
            }
        }
        changed
    }

    /// Does all that a hub does unasked, and checks the invariants.
    pub fn react(&mut self) {
        loop {
            let version = self.lanes.version;
            self.sessions.react();
            let is_stored = self.change(|_| Ok(())).is_ok();
            if is_stored && self.lanes.version == version {
                return invariants::check(self);
            }
        }
    }

    pub fn command(&mut self, which: usize, apply: impl FnOnce(&mut Board, &str) -> Result<()>) {
        let name = self.name(which);
        let _ = self.change(|board| apply(board, &name));
    }

    pub fn with_worker(&mut self, which: usize, apply: impl FnOnce(&mut World, SessionId) -> Result<()>) {
        if let Some(worker) = self.sessions.core.lookup(&self.name(which)).map(|worker| worker.id) {
            let _ = apply(&mut self.sessions, worker);
        }
    }

    pub fn add(&mut self, reviewers: usize, has_check: bool, hold: bool, after: Option<usize>) {
        let name = format!("lane{}", self.names.len());
        let new = NewLane {
            worker: NewSession { name: name.clone(), ..NewSession::default() },
            ticket: "a ticket".into(),
            check: if has_check { Some("check".into()) } else { None },
            reviewers: (0..reviewers).map(|number| format!("reviewer{number}")).collect(),
            after: after.map(|which| self.name(which)).into_iter().collect(),
            rounds: Some(2),
            hold,
            ..NewLane::default()
        };
        let added = self.change(|board| {
            let settings = Settings::resolve(board.step, Caller::Person, &new, &LaneDefaults::default())?;
            board.add(Caller::Person, &new, settings, Target::named("main"), Rc::default())
        });
        if added.is_ok() {
            self.names.push(name);
        }
    }

    fn in_a_turn(&self) -> Vec<SessionId> {
        self.sessions.agents.values().filter(|agent| agent.turn.is_some()).map(|agent| agent.session).collect()
    }

    pub fn play(&mut self, which: usize, moves: Vec<Move>) {
        let busy = self.in_a_turn();
        if let Some(index) = which.checked_rem(busy.len()) {
            self.sessions.act(busy[index], moves);
        }
    }

    pub fn let_all_go_well(&mut self) {
        let errands = self.host.0.borrow().errands.len();
        for _ in 0..errands {
            self.finish_errand(0, Luck::Good);
            self.react();
        }
        for id in Vec::from_iter(self.sessions.agents.values().map(|agent| agent.session)) {
            let Ok(session) = self.sessions.core.session(id) else { continue };
            let words = if session.spec.single_use { Words::Ship } else { Words::Done };
            match session.turn() {
                Some(turn) if turn.cancel.is_none() => {
                    self.sessions.act(id, [Move::Say(words), Move::End(Ending::Finished)])
                }
                _ => self.sessions.act(id, [Move::Proceed]),
            }
        }
    }

    pub fn finish_errand(&mut self, which: usize, luck: Luck) {
        let errands = Vec::from_iter(self.host.0.borrow().errands.clone());
        let Some((key, errand)) = which.checked_rem(errands.len()).map(|index| &errands[index]) else { return };
        let can_stop = !matches!(&**errand, Errand::Job(task) if !task.can_be_abandoned());
        let outcome = match luck {
            // With good luck it ends before it hears that it is to stop.
            Luck::Bad if can_stop && self.abandoned.contains(key) => Err(Error::new(Code::Cancelled, "it was stopped")),
            Luck::Lost => Err(Error::new(Code::GitFailed, "it broke")),
            _ => self.carry_out(errand, luck),
        };
        let mut tables = self.host.0.borrow_mut();
        tables.errands.remove(key);
        tables.outcomes.insert(key.clone(), Rc::new(outcome));
    }

    fn carry_out(&mut self, errand: &Errand, luck: Luck) -> Outcome {
        match errand {
            Errand::StartWorker(new) => {
                let worktree = Worktree { path: new.name.clone().into(), ..Worktree::default() };
                let workplace = Workplace::Worktree { worktree, ran_setup: false };
                let session = self.sessions.create(Caller::Person, NewSession { workplace, ..(**new).clone() })?;
                self.repository.start_branch(&new.name);
                Ok(json!(Admitted { session, first_task: None, note: None, existed: false }))
            }
            Errand::Review(request) => self.convene(request),
            Errand::Job(task) => Ok(self.run_job(task, luck)),
        }
    }

    fn convene(&mut self, request: &GateRequest) -> Outcome {
        let mut reviews = Vec::new();
        for harness in &request.harnesses {
            let name = format!("review{}", self.sessions.serial());
            let workplace = Workplace::Snapshot(Worktree::default());
            let text = Some("review this".into());
            let new = NewSession {
                name: name.clone(),
                text,
                is_review_box: true,
                workplace,
                rules: request.rules.clone(),
                ..NewSession::default()
            };
            let id = self.sessions.create(Caller::Person, new)?;
            let task = self.sessions.session(id).task.as_ref().unwrap().message;
            let subject = (request.session.clone().unwrap(), request.rev.clone().unwrap());
            self.reviews.entry(subject).or_default().push((harness.clone(), task));
            let target = wire::Target { name, message: Some(task), worktree: None };
            reviews.push(wire::Review { harness: harness.clone(), target, reused: false });
        }
        let change = json!({ "dirty": false, "snapshot": "", "fromBase": [], "withheld": [] });
        Ok(json!({ "change": change, "summary": "", "notes": [], "reviews": reviews }))
    }

    fn run_job(&mut self, task: &LaneTask, luck: Luck) -> serde_json::Value {
        let owner = |worktree: &Worktree| worktree.path.display().to_string();
        match task {
            LaneTask::Pin(request) => json!(self.repository.pin(&owner(&request.worktree))),
            LaneTask::Check { worktree, commit, .. } => json!(self.repository.check(&owner(worktree), commit, luck)),
            LaneTask::Try { candidates, recipe, .. } => {
                json!(self.repository.try_merging(candidates, !recipe.checks.is_empty(), luck))
            }
            LaneTask::MoveTarget { from, to, candidates, .. } => {
                let lanes: Vec<_> =
                    candidates.iter().map(|one| self.lanes.find(&self.host, lane_of(one)).unwrap()).collect();
                for (lane, candidate) in lanes.iter().zip(candidates) {
                    invariants::it_may_land(self, lane, &candidate.pin.commit);
                }
                let needs_check = lanes.iter().any(|lane| lane.settings.check.is_some());
                json!(self.repository.advance(from, to, candidates, needs_check, luck))
            }
            LaneTask::CatchUp { worktree, pinned, .. } => json!(self.repository.catch_up(&owner(worktree), pinned)),
            _ => json!(null),
        }
    }

    /// A new hub knows only what was stored. The environments outlast a hub, but not a reboot.
    pub fn replace_hub(&mut self, is_reboot: bool) {
        let envs = self.lanes.envs().clone();
        let open = self.host.lanes().into_iter().filter(|lane| !lane.is_closed()).collect();
        self.lanes = Lanes::restore(open, self.host.queues(), ROOM);
        self.abandoned.clear();
        if is_reboot {
            return self.sessions.reboot();
        }
        self.sessions.restart();
        for (id, env) in envs {
            self.lanes.restore_env(id, env);
        }
    }
}

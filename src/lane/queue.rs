//! Landing. Each target has one queue, and moves only to a commit that has passed its check in that queue's worktree.
//!
//! The lanes at the front that have the same recipe are merged and checked together. A batch that fails is halved, until
//! it is one lane. That one goes back to its worker, unless the target fails without it too.

use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::state::Phase;
use super::{Board, Effect, Errand, Lane, Lanes, Room, read, wording};
use crate::error::{Code, Error, Result};
use crate::job::lane_task::{Candidate, CheckFailure, LaneTask, Merged, Moving, Recipe, Target, Trial};
use crate::operation::Outcome;
use crate::session::Caller;
use crate::time::Time;
use crate::wire::LaneId;

/// The pause before a move that something is in the way of is tried again. It doubles up to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

/// The group of the lanes that have not been in a batch that failed.
const UNSUSPECTED: u64 = 0;

/// These shapes are stored: add, with a default, and never rename.
#[derive(Clone, Serialize, Deserialize)]
pub struct Queue {
    target: Target,
    activity: Activity,
    errand: Option<String>,
    /// The lanes that its activity is about.
    batch: Vec<Member>,
    /// The last commit that has passed in its worktree.
    known_good: Option<(String, Recipe)>,
}

/// A lane that leaves the queue and comes back has a new place, and is not the same member.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Member {
    lane: LaneId,
    place: u64,
}

#[derive(Clone, Serialize, Deserialize)]
enum Activity {
    Idle,
    /// The batch is being merged and checked.
    Trying,
    /// One lane has failed like this, and the target is being checked without it.
    TryingTarget(CheckFailure),
    Moving(Move),
    /// No lane is on its way here, so the worktree is being removed.
    Closing,
}

#[derive(Clone, Serialize, Deserialize)]
struct Move {
    from: String,
    to: String,
    /// The branch has moved, and only the files of a checkout are behind.
    has_moved_branch: bool,
    obstacle: Option<Error>,
    tries: u32,
    next_try: Time,
}

impl Queue {
    pub(super) fn is_checking(&self) -> bool {
        self.errand.is_some() && matches!(self.activity, Activity::Trying | Activity::TryingTarget(_))
    }

    pub(super) fn alarm(&self) -> Option<Time> {
        match &self.activity {
            Activity::Moving(moving) if self.errand.is_none() => Some(moving.next_try),
            _ => None,
        }
    }

    fn has(&self, lane: LaneId) -> bool {
        self.batch.iter().any(|member| member.lane == lane)
    }
}

impl Lanes {
    /// Whether the target may have moved for this lane already. Nothing can take it out of the queue then.
    pub(super) fn is_being_moved(&self, lane: LaneId) -> bool {
        self.queues.values().any(|queue| match &queue.activity {
            Activity::Moving(moving) => queue.has(lane) && (queue.errand.is_some() || moving.has_moved_branch),
            _ => false,
        })
    }

    pub(super) fn has_moved_target_for(&self, lane: LaneId) -> bool {
        self.queues.values().any(|queue| {
            queue.has(lane) && matches!(queue.activity, Activity::Moving(Move { has_moved_branch: true, .. }))
        })
    }

    /// What keeps this lane's target from moving.
    pub(super) fn obstacle_for(&self, lane: &Lane) -> Option<&Error> {
        match &self.queues.values().find(|queue| queue.target.is_same_as(&lane.target))?.activity {
            Activity::Moving(moving) => moving.obstacle.as_ref(),
            _ => None,
        }
    }

    /// Whether a worktree that this lane has used is still being removed.
    pub fn is_tidying_after(&self, lane: &Lane) -> bool {
        let is_closing =
            |queue: &Rc<Queue>| matches!(queue.activity, Activity::Closing) && queue.target.is_same_as(&lane.target);
        matches!(lane.phase, Phase::Retiring) || self.queues.values().any(is_closing)
    }

    /// The lanes in this target's queue, in order, each with its group.
    fn queued_for(&self, target: &Target) -> Vec<(Member, u64)> {
        let mut queued = Vec::new();
        for lane in self.open.values().filter(|lane| lane.target.is_same_as(target)) {
            if let Phase::Queued { place, group } = lane.phase {
                queued.push((Member { lane: lane.id, place }, group));
            }
        }
        queued.sort_by_key(|(member, _)| member.place);
        queued
    }

    fn is_still_queued(&self, member: &Member) -> bool {
        let phase = self.open.get(&member.lane).map(|lane| &lane.phase);
        matches!(phase, Some(Phase::Queued { place, .. }) if *place == member.place)
    }

    /// While this is so, the queue's worktree is kept, with what the last check has built there.
    fn has_lanes_on_their_way(&self, target: &Target) -> bool {
        let is_on_its_way =
            |lane: &Lane| !lane.is_at_rest() && lane.commit.is_none() && self.blockers(lane).next().is_none();
        self.open.values().any(|lane| lane.target.is_same_as(target) && is_on_its_way(lane))
    }
}

impl Board<'_, '_> {
    pub(super) fn enqueue(&mut self, lane: &Lane) -> Result<()> {
        if self.lanes.blockers(lane).next().is_some() {
            // A retry has put it after a lane, and the person's message has taken it on before that one landed.
            return self.enter(lane.id, Phase::Returning { prompt: None });
        }
        let place = self.host.records().next_number()?;
        if !self.lanes.queues.values().any(|queue| queue.target.is_same_as(&lane.target)) {
            let target = lane.target.clone();
            let queue = Queue { target, activity: Activity::Idle, errand: None, batch: Vec::new(), known_good: None };
            self.lanes.queues.insert(place, Rc::new(queue));
            self.are_queues_edited = true;
        }
        self.enter(lane.id, Phase::Queued { place, group: UNSUSPECTED })
    }

    fn edit_queue(&mut self, number: u64) -> &mut Queue {
        self.are_queues_edited = true;
        Rc::make_mut(self.lanes.queues.get_mut(&number).expect("numbers come from the map itself"))
    }

    fn set_activity(&mut self, number: u64, activity: Activity, batch: Vec<Member>) {
        let queue = self.edit_queue(number);
        queue.activity = activity;
        queue.batch = batch;
    }

    /// Takes at most one action, and says whether it has. Trouble makes the lanes of the batch stuck.
    pub(super) fn advance_queue(&mut self, number: u64, room: &mut Room) -> Result<bool> {
        let queue = self.lanes.queues[&number].clone();
        let is_whole = queue.batch.iter().all(|member| self.lanes.is_still_queued(member));
        let outcome = match &queue.errand {
            Some(key) => self.host.outcome(key)?,
            None if is_whole => return self.begin_activity(number, &queue, room),
            None => None,
        };
        if let (Some(key), None) = (&queue.errand, &outcome) {
            if !is_whole {
                self.lanes.effects.push(Effect::Abandon(key.clone()));
            }
            return Ok(false);
        }
        self.edit_queue(number).errand = None;
        self.set_activity(number, Activity::Idle, Vec::new());
        let Some(outcome) = outcome.filter(|_| is_whole) else { return Ok(true) };
        match self.take_queues_outcome(number, &queue, outcome) {
            Err(error) if error.code.is_of_the_store() => return Err(error),
            Err(error) if error.code != Code::Cancelled => {
                for member in &queue.batch {
                    self.get_stuck(member.lane, error.clone(), None)?;
                }
            }
            Ok(()) | Err(_) => {}
        }
        Ok(true)
    }

    fn begin_activity(&mut self, number: u64, queue: &Queue, room: &mut Room) -> Result<bool> {
        let target = queue.target.clone();
        let landing = target.landing_worktree(number);
        let Some(first) = queue.batch.first().map(|member| self.get(member.lane)) else {
            return self.choose_batch(number, queue, room);
        };
        let candidates = queue.batch.iter().filter_map(|member| candidate(&self.get(member.lane))).collect();
        let recipe = first.settings.recipe();
        let now = self.step.now();
        let task = match &queue.activity {
            // A time that is further off than any pause was set before the clock was set back.
            Activity::Moving(moving) if now < moving.next_try && moving.next_try <= now + LONGEST_PAUSE => {
                return Ok(false);
            }
            Activity::Moving(Move { from, to, .. }) => {
                LaneTask::MoveTarget { target, from: from.clone(), to: to.clone(), candidates }
            }
            _ if room.checks == 0 => return Ok(false),
            Activity::TryingTarget(_) => LaneTask::Try { target, landing, candidates: Vec::new(), recipe },
            _ => LaneTask::Try { target: first.target.clone(), landing, candidates, recipe },
        };
        if matches!(task, LaneTask::Try { .. }) {
            room.checks -= 1;
        }
        self.edit_queue(number).errand = Some(self.begin_job(&first, task)?);
        Ok(true)
    }

    /// The batch is chosen only when its check can begin, so that it has every lane that waits by then.
    fn choose_batch(&mut self, number: u64, queue: &Queue, room: &mut Room) -> Result<bool> {
        let queued = self.lanes.queued_for(&queue.target);
        let Some(&(first, group)) = queued.first() else {
            if self.lanes.has_lanes_on_their_way(&queue.target) {
                return Ok(false);
            }
            let removal = Errand::Job(Box::new(LaneTask::RemoveLanding(queue.target.landing_worktree(number))));
            self.edit_queue(number).errand = Some(self.host.begin(self.step, Caller::Person, None, removal)?);
            self.set_activity(number, Activity::Closing, Vec::new());
            return Ok(true);
        };
        if room.checks == 0 {
            return Ok(false);
        }
        let recipe = self.get(first.lane).settings.recipe();
        let belongs = |(member, own_group): &(Member, u64)| {
            *own_group == group && self.get(member.lane).settings.recipe() == recipe
        };
        let batch = queued.into_iter().filter(belongs).map(|(member, _)| member).collect();
        self.set_activity(number, Activity::Trying, batch);
        self.begin_activity(number, &self.lanes.queues[&number].clone(), room)
    }

    /// `queue` is as it was during the errand. It is idle by now, unless this gives it another activity.
    fn take_queues_outcome(&mut self, number: u64, queue: &Queue, outcome: Outcome) -> Result<()> {
        match &queue.activity {
            Activity::Trying => self.tried(number, queue, read(outcome)?),
            Activity::TryingTarget(failure) => self.tried_target(number, queue, failure, read(outcome)?),
            Activity::Moving(moving) => self.moved(number, queue, moving, read(outcome)?),
            Activity::Closing if self.lanes.queued_for(&queue.target).is_empty() => {
                self.lanes.queues.remove(&number);
                Ok(())
            }
            Activity::Closing | Activity::Idle => Ok(()),
        }
    }

    fn tried(&mut self, number: u64, queue: &Queue, trial: Trial) -> Result<()> {
        let mut included = Vec::new();
        for (member, merged) in queue.batch.iter().zip(&trial.merged) {
            match merged {
                Merged::Included => included.push(*member),
                Merged::MustWait => {}
                Merged::AlreadyThere => self.landed(member.lane, &trial.base, "its change was there already")?,
                Merged::ConflictsWithTarget => self.enter(member.lane, Phase::CatchingUp { failure: None })?,
                Merged::Stale => {
                    self.return_to_work(member.lane, "its branch, or the commit that it is built on, has changed")?
                }
            }
        }
        let Some(first) = included.first().map(|member| self.get(member.lane)) else { return Ok(()) };
        let recipe = first.settings.recipe();
        let Some(failure) = trial.failure else {
            self.edit_queue(number).known_good = Some((trial.head.clone(), recipe));
            let (from, to, next_try) = (trial.base, trial.head, self.step.now());
            let moving = Move { from, to, has_moved_branch: false, obstacle: None, tries: 0, next_try };
            self.set_activity(number, Activity::Moving(moving), included);
            return Ok(());
        };
        if included.len() > 1 {
            return self.halve(&included);
        }
        self.record_failure(first.id, &format!("after the merge, the check {}", failure.ending), &failure)?;
        if queue.known_good == Some((trial.base, recipe)) {
            return self.enter(first.id, Phase::CatchingUp { failure: Some(failure) });
        }
        self.set_activity(number, Activity::TryingTarget(failure), included);
        Ok(())
    }

    fn halve(&mut self, batch: &[Member]) -> Result<()> {
        for half in batch.chunks(batch.len().div_ceil(2)) {
            let group = self.host.records().next_number()?;
            for member in half {
                self.edit(member.lane).phase = Phase::Queued { place: member.place, group };
                self.record(member.lane, format!("a merge of {} lanes failed, and is halved", batch.len()), None)?;
            }
        }
        Ok(())
    }

    fn tried_target(&mut self, number: u64, queue: &Queue, with_lane: &CheckFailure, trial: Trial) -> Result<()> {
        let Some(lane) = queue.batch.first().map(|member| self.get(member.lane)) else { return Ok(()) };
        let Some(alone) = trial.failure else {
            self.edit_queue(number).known_good = Some((trial.base, lane.settings.recipe()));
            return self.enter(lane.id, Phase::CatchingUp { failure: Some(with_lane.clone()) });
        };
        let (name, branch) = (&lane.name, &lane.target.branch);
        let why = format!("{branch} fails the check without this lane too, at {}", wording::short(&trial.base));
        self.record_failure(lane.id, &format!("on {branch} alone, the check {}", alone.ending), &alone)?;
        Err(Error::new(Code::TargetBroken, why)
            .hint(format!("see `lanemux lane show {name}`, mend {branch}, then: lanemux lane retry {name}")))
    }

    fn moved(&mut self, number: u64, queue: &Queue, moving: &Move, result: Moving) -> Result<()> {
        let (obstacle, has_moved_branch) = match result {
            Moving::Moved => {
                let company = match queue.batch.len() - 1 {
                    0 => "its merge passed".into(),
                    others => format!("its merge passed together with {}", crate::text::count(others, "other lane")),
                };
                return queue.batch.iter().try_for_each(|member| self.landed(member.lane, &moving.to, &company));
            }
            Moving::Outrun => return Ok(()),
            Moving::Stale(index) => {
                let stale =
                    queue.batch.get(index).ok_or_else(|| Error::new(Code::GitFailed, "no such lane was merged"))?;
                return self.return_to_work(stale.lane, "its branch has a new commit");
            }
            Moving::Obstructed(obstacle) => (obstacle, false),
            Moving::FilesBehind(obstacle) => (obstacle, true),
        };
        if moving.obstacle.as_ref() != Some(&obstacle) {
            for member in &queue.batch {
                self.record(member.lane, format!("it waits: {obstacle}"), None)?;
            }
        }
        let next_try = self.step.now() + LONGEST_PAUSE.min(FIRST_PAUSE * (1 << moving.tries.min(10)));
        let tries = moving.tries.saturating_add(1);
        let again = Move { has_moved_branch, obstacle: Some(obstacle), tries, next_try, ..moving.clone() };
        self.set_activity(number, Activity::Moving(again), queue.batch.clone());
        Ok(())
    }

    fn landed(&mut self, id: LaneId, commit: &str, how: &str) -> Result<()> {
        let lane = self.edit(id);
        lane.commit = Some(commit.into());
        lane.is_cancelled = false;
        let summary = format!("landed on {} as {}: {how}", lane.target.branch, wording::short(commit));
        self.record(id, summary, None)?;
        self.enter(id, Phase::Retiring)
    }
}

fn candidate(lane: &Lane) -> Option<Candidate> {
    let message = format!("{}\n\nLane: {}", lane.title, lane.name);
    Some(Candidate { branch: lane.branch(), pin: lane.pin.clone()?, message, squash: lane.settings.squash })
}

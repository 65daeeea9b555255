//! What a lane does next, given only its own state, its sessions' and the outcome of its errand.

use std::collections::BTreeSet;

use super::state::{Passed, Phase};
use super::{Board, Effect, Lane, Room, read, wording};
use crate::error::{Code, Error, Result};
use crate::job::lane_task::{CheckFailure, Checked, LaneTask, Pin, PinRequest, Pinning};
use crate::operation::Outcome;
use crate::session::Caller;
use crate::text::{self, count};
use crate::wire::{LaneId, LaneStage, Verdict};

/// Further conflicts cost a round each.
const FREE_CONFLICTS: u32 = 5;

/// A check that makes a commit every time would otherwise run for ever.
const MAX_COMMITS_DURING_CHECKS: u32 = 3;

/// What takes a lane out of its phase, whatever that was waiting for.
enum Interruption {
    Cancelled,
    EnvLost,
    WorkerRemoved,
    /// The worker has had a turn since its files were pinned, or is about to.
    WorkerGoesOn,
}

impl Board<'_, '_> {
    pub(super) fn advance_all(&mut self) -> Result<()> {
        loop {
            let mut room = self.free_room();
            let mut has_moved = false;
            // What is ready to land gets a check before what is not, but only once every interruption has been seen.
            for id in Vec::from_iter(self.lanes.open.keys().copied()) {
                has_moved |= self.guarded(id, |board| board.take_news(id))?;
            }
            if has_moved {
                continue;
            }
            for number in Vec::from_iter(self.lanes.queues.keys().copied()) {
                has_moved |= self.advance_queue(number, &mut room)?;
            }
            for id in Vec::from_iter(self.lanes.open.keys().copied()) {
                has_moved |= self.guarded(id, |board| board.act(id, &mut room))?;
            }
            if !has_moved {
                return Ok(());
            }
        }
    }

    /// One lane's trouble makes that lane stuck, and fails no step.
    fn guarded(&mut self, id: LaneId, apply: impl FnOnce(&mut Self) -> Result<bool>) -> Result<bool> {
        match apply(self) {
            Err(error) if !error.code.is_of_the_store() => {
                self.get_stuck(id, error, None)?;
                Ok(true)
            }
            applied => applied,
        }
    }

    /// A lane whose worker has added lanes of its own does not count, since those could otherwise never start.
    fn free_room(&self) -> Room {
        let lanes = || self.lanes.open.values();
        let coordinators: BTreeSet<_> =
            lanes().filter(|lane| !lane.is_at_rest()).filter_map(|lane| lane.creator).collect();
        let takes_room =
            |lane: &Lane| lane.has_agent_at_work() && lane.worker.is_none_or(|id| !coordinators.contains(&id));
        let own_checks = lanes().filter(|lane| matches!(lane.phase, Phase::Checking) && lane.errand.is_some()).count();
        let landing_checks = self.lanes.queues.values().filter(|queue| queue.is_checking()).count();
        Room {
            lanes: self.lanes.room.lanes.saturating_sub(lanes().filter(|lane| takes_room(lane)).count()),
            checks: self.lanes.room.checks.saturating_sub(own_checks + landing_checks),
        }
    }

    fn interruption(&self, lane: &Lane) -> Option<Interruption> {
        if lane.commit.is_some() || self.lanes.is_being_moved(lane.id) {
            return None;
        }
        if lane.is_cancelled {
            return Some(Interruption::Cancelled);
        }
        if matches!(lane.stage(), LaneStage::Stuck | LaneStage::Cancelled) {
            return None;
        }
        if !lane.is_at_rest() && !self.lanes.envs.contains_key(&lane.id) {
            return Some(Interruption::EnvLost);
        }
        match self.worker(lane) {
            None if lane.worker.is_some() => Some(Interruption::WorkerRemoved),
            Some(worker) if lane.rests_on_pin() => {
                let is_as_pinned =
                    worker.turns == lane.turns_at_pin && worker.is_quiet() && worker.turn_at_work().is_none();
                if is_as_pinned { None } else { Some(Interruption::WorkerGoesOn) }
            }
            _ => None,
        }
    }

    /// Takes in the outcome of the lane's errand, or else an interruption. Says whether there was either.
    fn take_news(&mut self, id: LaneId) -> Result<bool> {
        let lane = self.get(id);
        let interruption = self.interruption(&lane);
        if let Some(key) = &lane.errand {
            if interruption.is_some() && matches!(lane.phase, Phase::Checking) && lane.check_cut_at.is_none() {
                self.edit(id).check_cut_at = Some(self.step.now());
            }
            let Some(outcome) = self.host.outcome(key)? else {
                if interruption.is_some() {
                    self.lanes.effects.push(Effect::Abandon(key.clone()));
                }
                return Ok(false);
            };
            self.edit(id).errand = None;
            // Sessions that have been made are the lane's, even if only to stop them.
            let has_made_sessions = outcome.is_ok() && matches!(lane.phase, Phase::Starting | Phase::Convening { .. });
            // An errand that was stopped for an interruption which has passed is simply begun again.
            let was_stopped = outcome.as_ref().is_err_and(|error| error.code == Code::Cancelled);
            if has_made_sessions || (interruption.is_none() && !was_stopped) {
                self.take_outcome(&lane, outcome)?;
                return Ok(true);
            }
        }
        let Some(interruption) = interruption else { return Ok(lane.errand.is_some()) };
        self.dismiss_reviewers(&lane)?;
        match interruption {
            Interruption::Cancelled => {
                if let Some(worker) = self.worker(&lane).map(|worker| worker.id) {
                    self.step.stop(Caller::Person, worker)?;
                }
                self.edit(id).is_cancelled = false;
                self.set_env(id, None);
                self.enter(id, Phase::Cancelled)?;
            }
            Interruption::EnvLost => {
                let why = "the environment that it was added in is gone, as after `hub stop` or a reboot";
                // A fix that was about to be asked for is found again by the gate that found it.
                self.get_stuck(id, Error::new(Code::EnvLost, why).hint("lanemux lane retry --all"), None)?;
            }
            Interruption::WorkerRemoved => {
                self.get_stuck(id, Error::new(Code::WorkerRemoved, "its worker has been removed"), None)?
            }
            Interruption::WorkerGoesOn => self.return_to_work(id, "the worker has gone on")?,
        }
        Ok(true)
    }

    fn take_outcome(&mut self, lane: &Lane, outcome: Outcome) -> Result<()> {
        match &lane.phase {
            Phase::Starting => self.worker_started(lane, read(outcome).map_err(|error| advise_on_start(lane, error))?),
            Phase::Pinning => self.pinned(lane, read(outcome)?),
            Phase::Checking => self.checked(lane, read(outcome)?),
            Phase::Convening { is_second_try } => self.convened(lane, read(outcome)?, *is_second_try),
            Phase::CatchingUp { failure } => self.caught_up(lane, read(outcome)?, failure.as_ref()),
            Phase::Retiring => self.retired(lane, read(outcome).unwrap_or_else(|error| Some(error.message))),
            _ => Ok(()),
        }
    }

    /// Takes at most one action, and says whether it has.
    fn act(&mut self, id: LaneId, room: &mut Room) -> Result<bool> {
        let lane = self.get(id);
        if lane.errand.is_some() || self.interruption(&lane).is_some() {
            return Ok(false);
        }
        match &lane.phase {
            Phase::Waiting | Phase::Returning { .. } | Phase::CatchingUp { .. } => {
                if room.lanes == 0 || self.lanes.blockers(&lane).next().is_some() {
                    return Ok(false);
                }
                room.lanes -= 1;
                self.take_room(&lane)?;
            }
            Phase::Starting => self.start_worker(&lane)?,
            Phase::Working { is_asked_for_outcome } => return self.follow_worker(&lane, *is_asked_for_outcome),
            Phase::Pinning => self.run(&lane, LaneTask::Pin(pin_request(&lane)?))?,
            Phase::Checking if room.checks == 0 => return Ok(false),
            Phase::Checking => {
                room.checks -= 1;
                self.edit(id).check_cut_at = None;
                let (worktree, commit) = (lane.require_worktree()?, lane.require_pin()?.commit);
                let command = lane.settings.check.clone().unwrap_or_default();
                self.run(&lane, LaneTask::Check { worktree, commit, command, timeout: lane.settings.check_timeout })?;
            }
            Phase::Convening { .. } => self.convene(&lane)?,
            Phase::Reviewing { reviews, is_second_try } => return self.follow_reviews(&lane, reviews, *is_second_try),
            Phase::Retiring => return self.retire(&lane),
            Phase::Stuck { task, .. } => return self.go_on_if_worker_has(&lane, *task),
            Phase::Ready | Phase::Queued { .. } | Phase::Landed | Phase::Cancelled => return Ok(false),
        }
        Ok(true)
    }

    fn take_room(&mut self, lane: &Lane) -> Result<()> {
        match &lane.phase {
            Phase::Returning { prompt } => self.resume_worker(lane, prompt.as_deref()),
            Phase::CatchingUp { .. } => {
                let (worktree, pinned) = (lane.require_worktree()?, lane.require_pin()?.commit);
                self.run(lane, LaneTask::CatchUp { worktree, pinned, into: lane.target.branch.clone() })
            }
            _ => self.enter(lane.id, Phase::Starting),
        }
    }

    pub(super) fn run(&mut self, lane: &Lane, task: LaneTask) -> Result<()> {
        self.edit(lane.id).errand = Some(self.begin_job(lane, task)?);
        Ok(())
    }

    fn pinned(&mut self, lane: &Lane, pinning: Pinning) -> Result<()> {
        let id = lane.id;
        if let Some(prompt) = self.edit(id).prompt_if_unchanged.take() {
            let is_new_work = matches!(&pinning, Pinning::Pinned(pin) if lane.pin.as_ref() != Some(pin));
            if !is_new_work {
                return self.instruct(id, &prompt);
            }
            // The worker is still owed the turn that the retry has put off.
            self.edit(id).max_rounds = lane.max_rounds.saturating_add(1);
        }
        let pin = match pinning {
            Pinning::Pinned(pin) => pin,
            Pinning::Unchanged => {
                let reason = Error::new(Code::LaneNoChange, "the worker says that it is done, and has changed nothing");
                return self.get_stuck(id, reason, Some(wording::NO_CHANGE.into()));
            }
            Pinning::ChangesProtected(files) => {
                let why = format!("the change touches what is protected: {}", text::clip(&files.join(", "), 500));
                return self.get_stuck(id, Error::new(Code::LaneProtectedPath, why), Some(wording::protected(&files)));
            }
            Pinning::HasConflictMarkers(files) => {
                self.record(id, "conflict markers are left", Some(files.join("\n")))?;
                return self.ask_for_fix(id, "conflict markers are left", wording::markers(&files));
            }
            Pinning::Unfinished(why) => {
                self.record(id, &why, None)?;
                return self.ask_for_fix(id, &why, wording::unfinished(&why));
            }
        };
        self.adopt_pin(id, &pin)?;
        if lane.blocked_trees.contains(&pin.tree) {
            self.edit(id).verdict = Some(Verdict::Block);
            let reason =
                Error::new(Code::ReviewUnchanged, "the worker has left the change as it was when it was blocked");
            return self.get_stuck(id, reason, lane.findings.as_deref().map(wording::blocked));
        }
        self.pass_on(id)
    }

    fn adopt_pin(&mut self, id: LaneId, pin: &Pin) -> Result<()> {
        let lane = self.edit(id);
        lane.conflicted.clear();
        if lane.pin.as_ref() == Some(pin) {
            return Ok(());
        }
        lane.pin = Some(pin.clone());
        lane.passed = Passed::default();
        // A SHIP does not cover new work, and a BLOCK stands until the next review.
        lane.verdict.take_if(|verdict| *verdict == Verdict::Ship);
        self.record(id, format!("the work is commit {}", wording::short(&pin.commit)), None)
    }

    /// Takes the lane to the first gate that its pin has yet to pass, or else into the queue.
    pub(super) fn pass_on(&mut self, id: LaneId) -> Result<()> {
        let lane = self.get(id);
        if lane.settings.check.is_some() && !lane.passed.check {
            self.enter(id, Phase::Checking)
        } else if !lane.settings.reviewers.is_empty() && !lane.passed.review {
            self.enter(id, Phase::Convening { is_second_try: false })
        } else if lane.settings.hold && !lane.passed.hold {
            self.enter(id, Phase::Ready)
        } else {
            self.enqueue(&lane)
        }
    }

    fn checked(&mut self, lane: &Lane, checked: Checked) -> Result<()> {
        let id = lane.id;
        if checked.has_moved_head {
            self.edit(id).commits_during_checks += 1;
            if lane.commits_during_checks < MAX_COMMITS_DURING_CHECKS {
                return self.return_to_work(id, "a commit was made during the check");
            }
            return Err(Error::new(Code::CheckKeepsCommitting, "each time that the check runs, a commit is made"));
        }
        let Some(failure) = checked.failure else {
            self.edit(id).passed.check = true;
            self.record(id, "the check passed", None)?;
            return self.pass_on(id);
        };
        let summary = format!("the check {}", failure.ending);
        self.record_failure(id, &summary, &failure)?;
        if failure.could_not_start {
            let said = failure.output.lines().last().unwrap_or_default();
            let why = format!("the check cannot start: {}", text::clip(said, 300));
            return Err(
                Error::new(Code::CheckCannotStart, why).hint(format!("lanemux lane retry {} --check CMD", lane.name))
            );
        }
        self.ask_for_fix(id, &summary, wording::check_failed(&failure))
    }

    pub(super) fn record_failure(&mut self, id: LaneId, summary: &str, failure: &CheckFailure) -> Result<()> {
        let output = if failure.output.is_empty() { "(no output)" } else { &failure.output };
        self.record(id, summary, Some(format!("$ {}\n{output}", failure.command)))
    }

    /// `conflicted` is `None` if nothing was merged, because the worktree has new work.
    fn caught_up(
        &mut self,
        lane: &Lane,
        conflicted: Option<Vec<String>>,
        failure: Option<&CheckFailure>,
    ) -> Result<()> {
        let id = lane.id;
        let Some(conflicted) = conflicted else { return self.return_to_work(id, "the worktree has new work") };
        let feedback = wording::merged_in(&lane.target.branch, &conflicted, failure);
        self.edit(id).conflicted.clone_from(&conflicted);
        if let Some(failure) = failure {
            return self.ask_for_fix(id, &format!("after the merge, the check {}", failure.ending), feedback);
        }
        if conflicted.is_empty() {
            return self.return_to_work(id, "the conflict is gone, and the target is merged in");
        }
        let summary = format!("it conflicts with {} in {}", lane.target.branch, count(conflicted.len(), "file"));
        self.record(id, &summary, Some(conflicted.join("\n")))?;
        self.edit(id).conflicts += 1;
        if lane.conflicts < FREE_CONFLICTS {
            self.instruct(id, &feedback)
        } else {
            self.ask_for_fix(id, &summary, feedback)
        }
    }

    /// Sends the work back at the cost of a round, if the lane has one left.
    pub(super) fn ask_for_fix(&mut self, id: LaneId, summary: &str, feedback: String) -> Result<()> {
        let lane = self.get(id);
        if lane.rounds >= lane.max_rounds {
            let why = format!("after {} of fixes, {summary}", count(lane.rounds as usize, "round"));
            return self.get_stuck(id, Error::new(Code::LaneOutOfRounds, why), Some(feedback));
        }
        self.edit(id).rounds += 1;
        self.instruct(id, &feedback)
    }

    /// The worker's files are pinned anew, once it is done.
    pub(super) fn return_to_work(&mut self, id: LaneId, why: &str) -> Result<()> {
        self.record(id, why, None)?;
        self.enter(id, Phase::WORKING)
    }

    pub(super) fn get_stuck(&mut self, id: LaneId, mut reason: Error, feedback: Option<String>) -> Result<()> {
        let lane = self.get(id);
        let name = &lane.name;
        reason.hint.get_or_insert_with(|| format!("lanemux lane show {name}; lanemux lane retry {name} [ADVICE]"));
        self.record(id, format!("stuck: {}", reason.message), None)?;
        let task = self.worker(&lane).and_then(super::worker::latest_task);
        self.enter(id, Phase::Stuck { reason, feedback, task })
    }
}

/// A lane cannot pick another name or base, as the hint for a session would have it.
fn advise_on_start(lane: &Lane, error: Error) -> Error {
    if error.code != Code::GitExists || lane.worktree.is_none() {
        return error;
    }
    let (name, branch) = (&lane.name, lane.branch());
    error.hint(format!(
        "set its earlier work aside with `git branch -m {branch} {name}-earlier`, then: lanemux lane retry {name}"
    ))
}

fn pin_request(lane: &Lane) -> Result<PinRequest> {
    Ok(PinRequest {
        worktree: lane.require_worktree()?,
        into: lane.target.branch.clone(),
        message: lane.title.clone(),
        protect: lane.settings.protect.clone(),
        conflicted: lane.conflicted.clone(),
        check_cut_at: lane.check_cut_at,
    })
}

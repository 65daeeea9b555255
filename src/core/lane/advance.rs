//! What a lane does next, given only its own state, its sessions' and the outcome of its operation.

use super::phase::Phase;
use super::places::Vacancies;
use super::state::Topic;
use super::worker::{is_idle, latest_task};
use super::{Board, Lane};
use crate::api::wire::LaneId;
use crate::base::error::{Code, Error, Result};
use crate::base::text::count;
use crate::core::job::{JobResult, Retired};
use crate::core::operation::{Answer, Outcome};
use crate::core::session::Effect;
use crate::core::session::{self, Caller};

/// An event that ends a lane's phase, whatever the phase was waiting for.
pub(super) enum Interruption {
    /// The forge has merged its pull request.
    Merged,
    Cancelled,
    /// A reboot has taken its environment, which it may yet get back.
    Reboot,
    EnvLost,
    WorkerRemoved,
    /// The worker has had a turn since its files were pinned, or is about to.
    WorkerGoesOn,
    /// `lane set` or an amendment has changed what its pin has to pass.
    NewTerms,
}

impl Board<'_, '_> {
    pub(super) fn advance_all(&mut self) -> Result<()> {
        self.take_amendments()?;
        self.take_denials()?;
        self.update_pause()?;
        self.recover_orders()?;
        loop {
            self.wishes.clear();
            let before = self.moves;
            self.take_findings()?;
            // No lane acts until every interruption has been seen.
            self.for_each_lane(Vec::from_iter(self.lanes.open.keys().copied()), Self::take_news)?;
            let with_forge = self.lanes.open.values().filter(|lane| lane.settings.forge.is_some());
            self.for_each_lane(Vec::from_iter(with_forge.map(|lane| lane.id)), Self::follow_team)?;
            if self.moves > before {
                continue;
            }
            for queue in self.lanes.queues() {
                self.advance_queue(&queue)?;
            }
            let mut vacancies = self.vacancies();
            self.for_each_lane(self.lanes.by_priority(), |board, id| board.act(id, &mut vacancies))?;
            if self.moves == before {
                return self.serve_wishes();
            }
        }
    }

    fn for_each_lane(
        &mut self,
        ids: Vec<LaneId>,
        mut apply: impl FnMut(&mut Self, LaneId) -> Result<()>,
    ) -> Result<()> {
        ids.into_iter().try_for_each(|id| self.guarded(id, |board| apply(board, id)))
    }

    /// An error from `apply` makes this lane stuck, and the others go on. Only an error of the store fails the step.
    pub(super) fn guarded(&mut self, id: LaneId, apply: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        match apply(self) {
            Err(error) if !error.code.is_of_the_store() => self.get_stuck(id, error, None),
            applied => applied,
        }
    }

    pub(super) fn interruption(&self, lane: &Lane) -> Option<Interruption> {
        if lane.is_at_rest() && !lane.is_cancelled && self.lanes.recovery.awaits(lane.id) {
            return Some(Interruption::Reboot);
        }
        if lane.landing.commit.is_some() || lane.is_being_moved() {
            return None;
        }
        if lane.team.proposal.is_merge_news {
            return Some(Interruption::Merged);
        }
        if lane.is_cancelled {
            return Some(Interruption::Cancelled);
        }
        if lane.needs_env() && self.env(lane.id).is_none() {
            return Some(if self.lanes.recovery.awaits(lane.id) {
                Interruption::Reboot
            } else {
                Interruption::EnvLost
            });
        }
        if matches!(lane.phase, Phase::Stuck { .. } | Phase::Cancelled | Phase::Merged { .. }) {
            return None;
        }
        match self.worker(lane) {
            None if lane.worker.id.is_some() => Some(Interruption::WorkerRemoved),
            Some(worker) if lane.rests_on_pin() => {
                let is_as_pinned = worker.turns.count == lane.worker.turns_at_pin && is_idle(worker);
                (!is_as_pinned)
                    .then_some(Interruption::WorkerGoesOn)
                    .or(lane.has_new_terms.then_some(Interruption::NewTerms))
            }
            _ => None,
        }
    }

    /// Handles the outcome of the lane's operation, or else an interruption.
    fn take_news(&mut self, id: LaneId) -> Result<()> {
        let lane = self.get(id);
        let interruption = self.interruption(&lane);
        if let Some(key) = &lane.operation {
            let Some(outcome) = self.services.take_outcome(key)? else {
                if interruption.is_some() {
                    self.step.effects.push(Effect::Abandon(key.clone()));
                }
                return Ok(());
            };
            self.edit(id).operation = None;
            // The lane must learn of sessions that were made for it, even if it will only stop them.
            let has_made_sessions = outcome.is_ok() && matches!(lane.phase, Phase::Starting | Phase::Convening { .. });
            // If an operation was stopped for an interruption that is over, the lane begins it again.
            let was_stopped = outcome.as_ref().is_err_and(|error| error.code == Code::Cancelled);
            if has_made_sessions || lane.is_being_moved() || (interruption.is_none() && !was_stopped) {
                return self.take_outcome(&lane, outcome);
            }
        }
        let Some(interruption) = interruption else { return Ok(()) };
        if !matches!(interruption, Interruption::Reboot) {
            self.dismiss_reviewers(&lane)?;
        }
        match interruption {
            Interruption::Cancelled => {
                if let Some(worker) = self.worker(&lane).map(|worker| worker.id) {
                    session::stop(self.step, Caller::Person, worker)?;
                }
                self.edit(id).is_cancelled = false;
                self.post_cancellation(&lane)?;
                self.enter(id, Phase::Cancelled)?;
                self.let_go_of_env(&self.get(id))
            }
            Interruption::Merged => self.enter_merged(&lane),
            Interruption::Reboot => self.recover(&lane),
            Interruption::EnvLost => self.lose_env(&lane, "as after `hub stop` or a reboot"),
            Interruption::NewTerms => self.enter(id, Phase::Pinning),
            Interruption::WorkerRemoved => {
                self.get_stuck(id, Error::new(Code::WorkerRemoved, "its worker has been removed"), None)
            }
            Interruption::WorkerGoesOn => self.return_to_work(id, "the worker has gone on"),
        }
    }

    fn take_outcome(&mut self, lane: &Lane, outcome: Outcome) -> Result<()> {
        match (outcome, &lane.phase) {
            (Ok(Answer::Admitted(worker)), _) => self.worker_started(lane, worker),
            (Ok(Answer::Panel(panel)), Phase::Convening { is_second_try }) => {
                self.convened(lane, panel, *is_second_try)
            }
            (Ok(Answer::Job(result)), _) => self.take_result(lane, result),
            (Ok(_), _) => Ok(()),
            (Err(error), _) if lane.is_being_moved() => self.lost_move(lane, error),
            (Err(error), Phase::Starting) => Err(advise_on_start(lane, error)),
            (Err(error), Phase::Retiring) => self.retired(lane, Retired::Kept(error.message)),
            (Err(error), _) => Err(error),
        }
    }

    fn take_result(&mut self, lane: &Lane, result: JobResult) -> Result<()> {
        match (result, &lane.phase) {
            (JobResult::Pin(pinning), _) => self.pinned(lane, pinning),
            (JobResult::Combine(None), _) => self.pin_again(lane.id, "it has a new commit"),
            (JobResult::Combine(combined), phase) => {
                self.attempt_of(lane.id)?.combined = combined;
                if matches!(phase, Phase::Checking) { Ok(()) } else { self.leave_if_target_is_broken(lane.id) }
            }
            (JobResult::CatchUp(merge), Phase::CatchingUp { failure }) => self.caught_up(lane, merge, failure.as_ref()),
            (JobResult::SetUp(failure), _) => self.was_set_up(lane, failure),
            (JobResult::Land(landing) | JobResult::Propose(landing) | JobResult::Follow(landing), _) => {
                self.moved(lane, landing)
            }
            (JobResult::Probe(probed), _) => self.probed(lane, probed),
            (JobResult::FindMerge(found), _) => self.found_merge(lane, found),
            (JobResult::FindObstacle(Some(obstacle)), _) => self.step_aside(lane, obstacle),
            (JobResult::FindObstacle(None), _) => self.enqueue(lane),
            (JobResult::Revert(conflicts), _) => self.reverted(lane, &conflicts),
            (JobResult::Retire((retired, teardown)), _) => {
                self.note_teardown(lane.id, teardown.as_ref())?;
                self.retired(lane, retired)
            }
            // The results of the other jobs are shared between lanes, or are not for a lane in this phase.
            (
                JobResult::CatchUp(_)
                | JobResult::Look(_)
                | JobResult::Check(_)
                | JobResult::TrySigning(_)
                | JobResult::ClearCheckout(())
                | JobResult::FindTarget(_)
                | JobResult::VetForge(_)
                | JobResult::CreateTarget(())
                | JobResult::Plan(_)
                | JobResult::Build(())
                | JobResult::TakeBack(())
                | JobResult::Inspect(_)
                | JobResult::InspectWithIgnored(_)
                | JobResult::Dismantle(_)
                | JobResult::Survey(_)
                | JobResult::Export(())
                | JobResult::Frame(_)
                | JobResult::TakeSnapshots(()),
                _,
            ) => Ok(()),
        }
    }

    /// Takes the next action of the lane's phase, if one is due.
    fn act(&mut self, id: LaneId, vacancies: &mut Vacancies) -> Result<()> {
        let lane = self.get(id);
        if lane.operation.is_some() || self.interruption(&lane).is_some() {
            return Ok(());
        }
        if lane.needs_room() && !self.take_place(&lane, vacancies)? {
            return Ok(());
        }
        match &lane.phase {
            Phase::Waiting => self.begin_survey(id),
            Phase::Returning { prompt } => self.resume_worker(&lane, prompt.as_deref()),
            Phase::CatchingUp { .. } => self.begin_catching_up(&lane),
            Phase::Surveying => self.await_baseline(&lane),
            Phase::Starting => self.start_worker(&lane),
            Phase::Reverting => self.begin_reverting(&lane),
            Phase::Working { is_asked_for_outcome } => {
                self.share_env_with_worker(&lane);
                self.follow_workers_place(&lane, vacancies);
                // The baseline runs while the worker works. If its job fails, the lane gets that error when it is
                // pinned.
                match self.follow_baseline(id) {
                    Err(error) if error.code.is_of_the_store() => Err(error),
                    _ => self.follow_worker(&lane, *is_asked_for_outcome),
                }
            }
            Phase::Pinning => self.pin(id),
            Phase::Checking => self.follow_check(&lane),
            Phase::Convening { .. } => self.convene(&lane),
            Phase::Reviewing { reviews, is_second_try } => self.follow_reviews(&lane, reviews, *is_second_try),
            Phase::SettingUp { .. } => self.set_up_again(&lane),
            Phase::Aside(_) | Phase::Following { .. } => self.look_at_obstacle(&lane),
            Phase::Opening | Phase::Proposed => self.follow_request(&lane),
            Phase::Merged { found, .. } => self.follow_merged(&lane, found.as_ref()),
            Phase::Retiring => self.retire(&lane),
            Phase::Stuck { task, .. } if self.go_on_if_worker_has(&lane, *task)? => Ok(()),
            Phase::Stuck { watch, .. } => watch.clone().map_or(Ok(()), |watch| self.watch_target(&lane, watch)),
            Phase::Ready | Phase::Queued { .. } | Phase::Landed | Phase::Cancelled => Ok(()),
        }
    }

    /// Starts the lane from the beginning, with a new worker.
    pub(super) fn start_afresh(&mut self, id: LaneId) -> Result<()> {
        self.edit(id).worker.id = None;
        self.enter(id, Phase::Waiting)
    }

    /// Sends the work back at the cost of a round, if the lane has one left.
    pub(super) fn ask_for_fix(&mut self, id: LaneId, summary: &str, feedback: String) -> Result<()> {
        let lane = self.get(id);
        if lane.rounds.used >= lane.rounds.allowed {
            let mut why = format!("after {} of fixes, {summary}", count(lane.rounds.used as usize, "round"));
            if lane.baseline.own_check_fails && !lane.change.passed.check {
                why += &format!("; {} fails its check too", lane.target.branch);
            }
            return self.get_stuck(id, Error::new(Code::LaneOutOfRounds, why), Some(feedback));
        }
        self.edit(id).rounds.used += 1;
        // A proposed lane has given up its place.
        if self.is_paused()? || matches!(lane.phase, Phase::Proposed) {
            return self.enter(id, Phase::Returning { prompt: Some(feedback) });
        }
        self.instruct(id, &feedback)
    }

    /// Goes back to waiting for the worker, whose files are pinned again when it is done.
    pub(super) fn return_to_work(&mut self, id: LaneId, why: &str) -> Result<()> {
        self.record(id, why)?;
        self.edit(id).worker.dialogue.topic.take_if(|topic| *topic != Topic::Message);
        self.enter(id, Phase::WORKING)
    }

    pub(super) fn get_stuck(&mut self, id: LaneId, mut reason: Error, feedback: Option<String>) -> Result<()> {
        let lane = self.get(id);
        let name = &lane.name;
        let mut hint = format!("lanemux lane show {name}; lanemux lane retry {name} [ADVICE]");
        if lane.can_be_overruled() {
            hint += &format!("; or, to overrule that: lanemux land {name}");
        }
        reason.hint.get_or_insert(hint);
        self.record(id, format!("stuck: {}", reason.message))?;
        self.post_reason(id, &reason, feedback.as_deref())?;
        let task = self.worker(&lane).and_then(latest_task);
        self.enter(id, Phase::Stuck { reason, feedback, task, watch: None })
    }
}

/// Replaces the hint for a branch that exists, since a lane cannot pick another name or base as a session can.
fn advise_on_start(lane: &Lane, error: Error) -> Error {
    if error.code != Code::GitExists || !error.message.contains(&format!("`{}`", lane.branch())) {
        return error;
    }
    let (name, branch) = (&lane.name, lane.branch());
    error.hint(format!(
        "set its earlier work aside with `git branch -m {branch} {name}-earlier`, then: lanemux lane retry {name}"
    ))
}

//! Landing. The lanes of one target form a queue, in which each is checked on top of those ahead of it. The target moves
//! only for the first, and only to the tree that has passed.
//!
//! A failure or a conflict counts against a lane only once it is the first. If a lane leaves the queue, those behind it
//! are checked again without it.

use std::time::Duration;

use super::finding::{Check, Failures, Urgency};
use super::phase::{Backoff, Phase};
use super::state::{Attempt, AttemptStep, Basis};
use super::{Board, Lane, Lanes, message};
use crate::api::wire::LaneId;
use crate::base::error::{Code, Error, Result};
use crate::base::text::short_id;
use crate::core::job::{CheckFailure, Combined, Delivery, FollowRequest, Job, LandRequest, Landing, Rev};

/// The pause before a blocked landing is tried again. It doubles each time, up to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

/// A remote is asked less often than the person's checkout is looked at.
fn slowness(obstacle: &Error) -> u32 {
    if obstacle.code == Code::RemoteUnreachable { 4 } else { 1 }
}

/// The lane is stuck after this many landing jobs have failed. A retry still finds out whether the target has moved.
const MAX_LOSSES: u32 = 5;

impl Lane {
    /// A lane that lands by a pull request has a queue to itself.
    pub(super) fn shares_queue_with(&self, other: &Self) -> bool {
        self.target.is_same_as(&other.target) && !self.proposes() && !other.proposes()
    }
}

impl Lanes {
    /// The lanes of each target's queue, in order.
    pub(super) fn queues(&self) -> Vec<Vec<LaneId>> {
        let place = |lane: &Lane| if let Phase::Queued { place, .. } = lane.phase { Some(place) } else { None };
        let mut queued: Vec<_> = self.open.values().filter(|lane| place(lane).is_some()).collect();
        queued.sort_by_key(|lane| place(lane));
        let mut queues: Vec<Vec<LaneId>> = Vec::new();
        for lane in queued {
            match queues.iter_mut().find(|queue| self.open[&queue[0]].shares_queue_with(lane)) {
                Some(queue) => queue.push(lane.id),
                None => queues.push(vec![lane.id]),
            }
        }
        queues
    }
}

impl Board<'_, '_> {
    pub(super) fn enqueue(&mut self, lane: &Lane) -> Result<()> {
        if lane.team.proposal.merged.is_some() {
            return self.enter_merged(lane);
        }
        if self.lanes.blockers(lane).next().is_some() {
            // `lane retry --after` made it wait, but a message to its worker has brought it here early.
            return self.enter(lane.id, Phase::Returning { prompt: None });
        }
        let place = self.records.next_number()?;
        self.enter(lane.id, Phase::Queued { place, was_outrun: false, pause: None })
    }

    /// Takes the first action that is due in this queue, from the front.
    pub(super) fn advance_queue(&mut self, queue: &[LaneId]) -> Result<()> {
        let before = self.moves;
        let mut ahead: Option<(LaneId, Rev)> = None;
        let mut unpassed = 0;
        for (position, &id) in queue.iter().enumerate() {
            self.guarded(id, |board| board.advance_in_queue(id, position, ahead.as_ref()))?;
            if self.moves > before {
                break;
            }
            let lane = self.get(id);
            let Some(Attempt { combined: Some(combined), step, .. }) = &lane.change.attempt else { break };
            match step {
                _ if !combined.conflicted.is_empty() => continue,
                // The cause may be the target or a lane ahead, and then the lanes behind would fail too.
                AttemptStep::Failed { .. } if position == 0 || unpassed > 0 => break,
                AttemptStep::Failed { .. } => continue,
                AttemptStep::Checking => unpassed += 1,
                _ => {}
            }
            ahead = Some((id, combined.merged.clone()));
            if unpassed == self.lanes.room.checks || matches!(lane.phase, Phase::Queued { was_outrun: true, .. }) {
                break;
            }
        }
        Ok(())
    }

    fn advance_in_queue(&mut self, id: LaneId, position: usize, ahead: Option<&(LaneId, Rev)>) -> Result<()> {
        let lane = self.get(id);
        if lane.operation.is_some() || self.interruption(&lane).is_some() {
            return Ok(());
        }
        let is_on_right_basis = |attempt: &&Attempt| match (&attempt.basis, ahead) {
            (Basis::Lane(other, tree), Some((expected, merged))) => other == expected && *tree == merged.tree,
            (Basis::Tip | Basis::Landed(_), None) => true,
            _ => false,
        };
        let Some(attempt @ Attempt { combined: Some(combined), .. }) =
            lane.change.attempt.as_ref().filter(is_on_right_basis)
        else {
            let is_guarded = lane.change.evidence.as_ref().is_some_and(|evidence| evidence.reconfigures_tests);
            return self.begin_attempt(&lane, ahead.cloned(), lane.test_guard().filter(|_| is_guarded));
        };
        match (&attempt.step, attempt.tip()) {
            (_, None) if !combined.conflicted.is_empty() => Ok(()),
            (_, Some(_)) if !combined.conflicted.is_empty() => self.catch_up(&lane, None),
            (AttemptStep::Checking, _) => self.follow_merge(&lane, attempt, combined, position),
            (_, None) => Ok(()),
            (AttemptStep::Failed { failure, rewritten }, Some(tip)) => self.lay_blame(&lane, &tip, failure, rewritten),
            (_, Some(_)) => self.move_target(&lane, attempt, combined),
        }
    }

    fn follow_merge(&mut self, lane: &Lane, attempt: &Attempt, combined: &Combined, position: usize) -> Result<()> {
        let recipe = lane.settings.recipe();
        if recipe.checks.is_empty() || combined.merged.tree == combined.onto.rev.tree {
            return self.set_step(lane.id, AttemptStep::Passed);
        }
        let urgency = if position == 0 { Urgency::Landing } else { Urgency::Speculation(position) };
        let check = |rev| Check::new(&combined.onto, rev, &recipe, urgency, Failures::Since(attempt.number));
        let Some(finding) = self.consult(lane, &check(&combined.merged))? else { return Ok(()) };
        let mut checked = finding.checked()?;
        if let Some((rev, _)) = combined.with_old_tests.as_ref().filter(|_| checked.failure.is_none()) {
            let Some(finding) = self.consult(lane, &check(rev).without_retries())? else { return Ok(()) };
            checked.failure = finding.checked()?.failure.map(|failure| CheckFailure {
                ending: format!("{} with {}'s configuration of the tests", failure.ending, lane.target.branch),
                ..failure
            });
        }
        self.judge_run(lane, checked)
    }

    /// Makes the lane wait if the target is already known to be broken, which saves a check.
    pub(super) fn leave_if_target_is_broken(&mut self, id: LaneId) -> Result<()> {
        let lane = self.get(id);
        let Some(tip) = lane.change.attempt.as_ref().and_then(Attempt::tip).filter(|_| !lane.settings.mend) else {
            return Ok(());
        };
        let own = lane.settings.own_recipe().filter(|_| !lane.baseline.own_check_fails);
        for recipe in lane.settings.required_recipe().into_iter().chain(own) {
            if let Some(finding) = self.remembered(&lane, &Check::on_tip(&tip, &recipe, Failures::UntilNextTry))?
                && !finding.is_pass()
            {
                return self.wait_for_mending(id, &tip, &recipe, finding);
            }
        }
        Ok(())
    }

    fn move_target(&mut self, lane: &Lane, attempt: &Attempt, combined: &Combined) -> Result<()> {
        if !self.is_pause_over(lane) {
            return Ok(());
        }
        if !matches!(attempt.step, AttemptStep::Moving { .. }) {
            self.set_step(lane.id, AttemptStep::Moving { losses: 0 })?;
        }
        let delivery = Delivery {
            onto: combined.onto.rev.tree.clone(),
            tree: combined.merged.tree.clone(),
            message: message::for_landing(lane),
            squash: lane.settings.squash,
            sign: lane.settings.sign,
        };
        if lane.proposes() {
            return self.propose(lane, &combined.onto.rev.commit, delivery);
        }
        self.run(lane, Job::Land(LandRequest { lane: lane.id.0, candidate: lane.candidate()?, delivery }))
    }

    /// The job has failed without saying whether the target has moved, so it is tried again.
    pub(super) fn lost_move(&mut self, lane: &Lane, error: Error) -> Result<()> {
        match lane.change.attempt {
            // The remote will tell when it is back, so only a cancel ends this wait.
            _ if error.code == Code::RemoteUnreachable && !lane.is_cancelled => match self.env(lane.id) {
                Some(_) => self.pause(lane, error),
                // Git may need the environment that a reboot has taken. The lane gets that back only outside a move.
                None => self.pass_on(lane.id),
            },
            Some(Attempt { step: AttemptStep::Moving { losses }, .. }) if losses < MAX_LOSSES => {
                self.set_step(lane.id, AttemptStep::Moving { losses: losses + 1 })?;
                self.pause(lane, error)
            }
            _ => Err(error),
        }
    }

    pub(super) fn moved(&mut self, lane: &Lane, landing: Landing) -> Result<()> {
        let id = lane.id;
        // A lane in the phase `Following` has no attempt.
        if lane.change.attempt.is_some() {
            self.set_step(id, AttemptStep::Passed)?;
        }
        match landing {
            Landing::Moved { from, to } => self.landed(lane, Some(from), to),
            Landing::Pushed(pushed) => self.was_pushed(lane, *pushed),
            Landing::Overtaken(merge) => self.take_in_theirs(id, merge),
            Landing::AlreadyThere(_) if lane.target.stacked_on.is_some() => self.found_in_base(lane),
            Landing::AlreadyThere(_) if lane.team.proposal.may_have_open_request() => {
                self.edit(id).team.proposal.is_needless = true;
                self.enter(id, Phase::Proposed)
            }
            Landing::AlreadyThere(_) if lane.team.proposal.merged.is_some() => self.enter_merged(lane),
            Landing::AlreadyThere(tip) => self.landed(lane, None, tip),
            Landing::Outrun => match lane.phase {
                Phase::Queued { place, .. } => self.enter(id, Phase::Queued { place, was_outrun: true, pause: None }),
                _ => self.enter(id, Phase::Pinning),
            },
            Landing::Stale => self.pin_again(id, "it has a new commit"),
            Landing::EditInTheWay(obstacle) => self.step_aside(lane, obstacle),
            Landing::Busy(obstacle) => self.pause(lane, obstacle),
            Landing::Refused(error) => Err(error),
        }
    }

    pub(super) fn landed(&mut self, lane: &Lane, from: Option<String>, commit: String) -> Result<()> {
        let id = lane.id;
        if let Some(combined) = lane.change.attempt.as_ref().and_then(|attempt| attempt.combined.as_ref()) {
            let basis = Basis::Lane(id, combined.merged.tree.clone());
            let is_on_it = |other: &Lane| other.change.attempt.as_ref().is_some_and(|attempt| attempt.basis == basis);
            let behind = Vec::from_iter(self.lanes.open.values().filter(|other| is_on_it(other)).map(|other| other.id));
            for other in behind {
                self.attempt_of(other)?.basis = Basis::Landed(commit.clone());
            }
        }
        let how = if from.is_some() { "" } else { ": its change was there already" };
        self.record(id, format!("landed on {} as {}{how}", lane.target.name(), short_id(&commit)))?;
        let edited = self.edit(id);
        (edited.landing.commit, edited.landing.landed_on, edited.is_cancelled) = (Some(commit), from, false);
        self.mark_reverted(lane, true)?;
        self.enter(id, Phase::Retiring)
    }

    fn next_pause(&mut self, lane: &Lane, obstacle: Error) -> Result<Backoff> {
        let earlier = lane.phase.pause().or(lane.landing.last_pause.as_ref());
        if earlier.is_none_or(|pause| pause.obstacle != obstacle) {
            self.record(lane.id, format!("it waits: {obstacle}"))?;
        }
        let tries = earlier.map_or(0, |pause| pause.tries.saturating_add(1));
        let until = self.step.now() + LONGEST_PAUSE.min(FIRST_PAUSE * (1 << tries.min(10))) * slowness(&obstacle);
        let code = if obstacle.code == Code::RemoteUnreachable { obstacle.code } else { Code::TargetBusy };
        Ok(Backoff { obstacle: Error { code, ..obstacle }, tries, until: Some(until) })
    }

    pub(super) fn pause(&mut self, lane: &Lane, obstacle: Error) -> Result<()> {
        let next = self.next_pause(lane, obstacle)?;
        if let Phase::Queued { pause, .. } | Phase::Following { pause, .. } | Phase::Merged { pause, .. } =
            &mut self.edit(lane.id).phase
        {
            *pause = Some(next);
        }
        Ok(())
    }

    pub(super) fn step_aside(&mut self, lane: &Lane, obstacle: Error) -> Result<()> {
        let pause = self.next_pause(lane, obstacle)?;
        self.edit(lane.id).landing.last_pause = Some(pause.clone());
        self.enter(lane.id, Phase::Aside(pause))
    }

    pub(super) fn is_pause_over(&mut self, lane: &Lane) -> bool {
        let Some(until) = lane.phase.alarm() else { return true };
        if !self.is_due(until, LONGEST_PAUSE * lane.phase.pause().map_or(1, |pause| slowness(&pause.obstacle))) {
            return false;
        }
        if let Phase::Queued { pause: Some(pause), .. }
        | Phase::Following { pause: Some(pause), .. }
        | Phase::Merged { pause: Some(pause), .. }
        | Phase::Aside(pause) = &mut self.edit(lane.id).phase
        {
            pause.until = None;
        }
        true
    }

    /// For a lane that waits outside the queue, looks whether its obstacle is gone once the pause is over.
    pub(super) fn look_at_obstacle(&mut self, lane: &Lane) -> Result<()> {
        if !self.is_pause_over(lane) {
            return Ok(());
        }
        let job = match lane.phase.clone() {
            Phase::Following { from, to, .. } => Job::Follow(FollowRequest { target: lane.target.clone(), from, to }),
            _ => Job::FindObstacle(lane.candidate()?),
        };
        self.run(lane, job)
    }
}

//! What must hold at each landing, in each change, once the hub is at rest, and in the end.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use super::repository::{CONFIGURED_CHECK, Kind, fails, has};
use super::witness::{AskedReview, Overruled, subject_of};
use super::world::{LaneWorld, ROOM};
use crate::api::wire::{ConcernCode, LaneStage, Verdict};
use crate::base::error::Code;
use crate::core::job::{HookRun, Job, LandRequest, Pin, Rev};
use crate::core::lane::phase::{Phase, Watch};
use crate::core::lane::state::{Attempt, AttemptStep};
use crate::core::lane::{Lane, Lanes, MEMORY};
use crate::core::operation::OperationKind;
use crate::core::session::Ledger;

/// No wait of a lane's own is longer than this.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// A lane that has lost more moves than this may give up without knowing whether it has landed.
const MAX_LOST_MOVES: u32 = 5;

fn verdict_of(world: &LaneWorld, review: &AskedReview) -> Option<Verdict> {
    let ledger = &world.sessions.ledger;
    ledger.result(ledger.peek(review.task).result?).unwrap()?.verdict
}

fn has_flaws(world: &LaneWorld, pin: &Pin) -> bool {
    let change = world.repository.change_of(pin);
    has(&change, Kind::Secret) || has(&change, Kind::Markers)
}

fn is_protected(world: &LaneWorld, pin: &Pin) -> bool {
    has(&world.repository.change_of(pin), Kind::Protected)
}

fn concerns(world: &LaneWorld, lane: &Lane, pin: &Pin) -> Vec<ConcernCode> {
    let weakens_tests = has(&world.repository.change_of(pin), Kind::WeakensTests);
    let all = [
        (ConcernCode::TestsChanged, weakens_tests && !lane.settings.checks().is_empty()),
        (ConcernCode::ConflictOneSided, world.repository.is_one_sided(&lane.name, pin)),
        (ConcernCode::WorkerWantsReview, world.witness.stories[&lane.name].wants_review),
    ];
    all.into_iter().filter_map(|(code, is_raised)| is_raised.then_some(code)).collect()
}

/// What a `land` would let through now, if it is accepted: the hold, and the first thing that stands in the pin's way.
pub fn overruled_by_land(world: &LaneWorld, lane: &Lane) -> Vec<(Pin, Overruled)> {
    let is_waiting = matches!(lane.stage(), LaneStage::Ready | LaneStage::Stuck);
    let Some(pin) = lane.change.pin.as_ref().filter(|_| is_waiting) else { return Vec::new() };
    let story = &world.witness.stories[&lane.name];
    let mut overruled = vec![Overruled::Hold];
    if has_flaws(world, pin) && !story.is_overruled(pin, Overruled::Flaws) {
        overruled.push(Overruled::Flaws);
    } else if is_protected(world, pin) && !story.is_overruled(pin, Overruled::Protection) {
        overruled.push(Overruled::Protection);
    } else {
        let blocks = |review| verdict_of(world, review) == Some(Verdict::Block);
        let is_blocked = story.reviews.iter().filter(|review| review.tree == pin.tree).any(blocks);
        overruled.extend(is_blocked.then_some(Overruled::Block));
        overruled.extend(lane.concerns().iter().map(|concern| Overruled::Concern(concern.code)));
    }
    overruled.into_iter().map(|what| (pin.clone(), what)).collect()
}

/// Nothing but the person's checkout can keep the target from moving for this request.
pub fn it_may_land(world: &LaneWorld, name: &str, LandRequest { candidate, delivery, .. }: &LandRequest) {
    let (lane, story, pin) = (world.open_lane(name).unwrap(), &world.witness.stories[name], &candidate.pin);
    let (settings, repository) = (&lane.settings, &world.repository);
    assert!(story.moved.is_none() && lane.landing.commit.is_none(), "{name} lands twice");
    let has_landed = |other: &String| world.witness.stories[other].has_landed();
    assert!(
        lane.ticket.after.iter().all(|(_, other)| has_landed(other)),
        "{name} lands before a lane that it is after"
    );

    let (merged, conflicted) = repository.merge_pin(pin, &repository.tip().commit);
    assert!(conflicted.is_empty(), "{name} lands with a conflict");
    assert_eq!(*repository.tree(&delivery.tree), merged, "what lands is not exactly the change of {name}");
    if delivery.tree != delivery.onto {
        for check in settings.checks() {
            let pass = world.witness.passes.get(&(delivery.tree.clone(), settings.setup.clone(), vec![check.clone()]));
            assert!(pass.is_some(), "{name} lands a tree that has not passed the {check}");
            assert!(pass > Some(&story.retried_at), "{name} lands on a pass from before its retry");
        }
    }
    let change = repository.change_of(pin);
    let offends_hook = [Kind::Unformatted, Kind::NeverFormatted, Kind::Rejected].iter().any(|kind| has(&change, *kind));
    assert!(!(settings.hooks && offends_hook), "{name} lands what the hook would not let through");

    let is_overruled = |what| story.is_overruled(pin, what);
    assert!(!settings.hold || is_overruled(Overruled::Hold), "{name} lands without the person");
    assert!(!has_flaws(world, pin) || is_overruled(Overruled::Flaws), "{name} lands a marker or a secret");
    assert!(!is_protected(world, pin) || is_overruled(Overruled::Protection), "{name} lands a protected path");

    let mut open_concerns = concerns(world, &lane, pin);
    open_concerns.retain(|code| !is_overruled(Overruled::Concern(*code)));
    if settings.reviewers.is_empty() || (is_overruled(Overruled::Block) && open_concerns.is_empty()) {
        return assert!(open_concerns.is_empty(), "{name} lands with the open concerns {open_concerns:?}");
    }
    let amendments = story.amendments[..story.timely_amendments].iter().cloned();
    let to_be_told: Vec<_> = amendments.chain(open_concerns.iter().map(|code| code.to_string())).collect();
    for reviewer in &settings.reviewers {
        let is_of_change = |review: &&AskedReview| review.tree == pin.tree && review.fork == pin.fork;
        let says_ship =
            |review: &&AskedReview| review.reviewer == *reviewer && verdict_of(world, review) == Some(Verdict::Ship);
        let ships: Vec<_> = story.reviews.iter().filter(is_of_change).filter(says_ship).collect();
        assert!(!ships.is_empty(), "{name} lands a change that {reviewer} has not said SHIP to");
        let was_told = ships.iter().any(|review| to_be_told.iter().all(|text| review.background.contains(text)));
        assert!(was_told, "{name} lands, and {reviewer} has not heard all of {to_be_told:?}");
    }
}

/// Judges what one change has done. The operations that it has begun have higher numbers than `last_number`.
pub fn check_the_change(world: &LaneWorld, before: &Lanes, last_number: u64) {
    for (_, operation) in world.services.tables.borrow().operations.range(last_number + 1..) {
        match &**operation {
            OperationKind::Prepare(prepare) => it_may_start(world, &world.open_lane(&prepare.new.name).unwrap()),
            OperationKind::OneJob(job) => it_is_not_wasted(world, job),
            _ => {}
        }
    }
    let is_judged = |old: &&Rc<Lane>| matches!(old.phase, Phase::Checking | Phase::Queued { .. }) && !old.proposes();
    for old in before.open().filter(is_judged) {
        let Some(new) = world.lanes.get(old.id) else { continue };
        let is_out_of_rounds =
            matches!(&new.phase, Phase::Stuck { reason, .. } if reason.code == Code::LaneOutOfRounds);
        if new.rounds.used > old.rounds.used || new.worker.merges.len() > old.worker.merges.len() || is_out_of_rounds {
            it_is_to_blame(world, new);
        }
    }
}

fn it_may_start(world: &LaneWorld, lane: &Lane) {
    let (name, settings) = (&lane.name, &lane.settings);
    let checks = Vec::from_iter(settings.configured_check.clone());
    let has_passed =
        |tip: &Rev| world.witness.passes.contains_key(&(tip.tree.clone(), settings.setup.clone(), checks.clone()));
    let has_baseline = world.repository.tips[world.witness.stories[name].first_tip..].iter().any(has_passed);
    let needs_none =
        settings.mend || lane.target.stacked_on.is_some() || (settings.setup.is_none() && checks.is_empty());
    assert!(has_baseline || needs_none, "{name} starts before the target has passed");
}

fn it_is_not_wasted(world: &LaneWorld, job: &Job) {
    let Job::Check(request) = job else { return };
    let is_for_hooks = request.recipe.checks.is_empty() && matches!(request.hooks, HookRun::OnChange { .. });
    let subject = subject_of(request);
    let has_passed = world.witness.sure_passes.get(&subject).is_some_and(|at| world.sessions.now < *at + MEMORY);
    assert!(is_for_hooks || !has_passed, "{subject:?} has passed, and is checked again");
}

/// The lane has just been sent back for its last merge.
fn it_is_to_blame(world: &LaneWorld, lane: &Lane) {
    let (name, settings, witness) = (&lane.name, &lane.settings, &world.witness);
    let (merge, first_tip) = witness.stories[name].last_merge.as_ref().unwrap();
    // The lane ahead may have landed while the merge was being made, and the target may have moved on since.
    let landings = witness.stories.values().filter_map(|story| Some(world.repository.rev(&story.moved.as_ref()?.1)));
    let tips: Vec<_> = world.repository.tips[*first_tip..].iter().cloned().chain(landings).collect();
    let onto = &merge.onto.rev.tree;
    assert!(tips.iter().any(|tip| tip.tree == *onto), "{name} goes back for the sake of a lane that has not landed");
    if let (Phase::CatchingUp { .. }, Some(merge_in)) = (&lane.phase, lane.worker.merges.last()) {
        let is_real = tips.iter().any(|tip| tip.commit == merge_in.tip && tip.tree == *onto);
        assert!(is_real, "{name} is given a commit that is not the target's");
    }
    if !merge.conflicted.is_empty() || witness.hook_failures.contains(&merge.merged.tree) {
        return;
    }
    assert!(witness.check_failures.contains(&merge.merged.tree), "{name} goes back, though nothing has failed");
    if !settings.mend && settings.checks() == [CONFIGURED_CHECK] {
        let is_broken = settings.commands().iter().any(|command| fails(command, world.repository.tree(onto)));
        assert!(!is_broken, "{name} goes back for the sake of a broken target");
    }
}

fn taken_slots(world: &LaneWorld) -> Vec<usize> {
    let slot_of = |job: &Job| match job {
        Job::Check(request) => Some(request.slot),
        Job::ClearCheckout(request) => Some(request.slot),
        _ => None,
    };
    world.services.tables.borrow().jobs().filter_map(slot_of).collect()
}

pub fn records_equal_memory(world: &mut LaneWorld) {
    let tables = world.services.tables.borrow();
    assert_eq!(tables.shared_jobs(), serde_json::to_string(&world.lanes.shared).unwrap(), "the records lag behind");
    for lane in world.lanes.open() {
        let stored = &tables.lanes[&lane.id];
        let earlier = world.compared.insert(lane.id, (lane.clone(), stored.clone()));
        if earlier.is_none_or(|earlier| !Rc::ptr_eq(&earlier.0, lane) || !Rc::ptr_eq(&earlier.1, stored)) {
            assert_eq!(stored.json, serde_json::to_string(lane).unwrap(), "the records lag behind");
        }
    }
}

pub fn check(world: &LaneWorld) {
    let tables = world.services.tables.borrow();
    let slots = taken_slots(world);
    assert!(slots.iter().all(|slot| *slot < ROOM.checks), "checks run in the slots {slots:?}");
    assert_eq!(BTreeSet::from_iter(&slots).len(), slots.len(), "two checks share a slot");
    assert!(tables.jobs().filter(|job| matches!(job, Job::Land(_))).count() <= 1, "two moves are under way");

    assert_eq!(tables.lanes.len(), world.names.len());
    for (id, stored) in &tables.lanes {
        let (name, story) = (&stored.name, &world.witness.stories[&stored.name]);
        let Some(lane) = world.lanes.get(*id) else {
            assert!(stored.is_closed && story.has_landed(), "{name} is closed, and has not landed");
            continue;
        };
        assert!(lane.landing.commit.is_none() || story.has_landed(), "{name} is wrong about having landed");
        if let Some((_, to)) = &story.moved {
            let may_not_know = lane.landing.commit.is_none()
                && (lane.proposes() || lane.is_being_moved() || story.lost_moves > MAX_LOST_MOVES);
            assert!(
                may_not_know || lane.landing.commit.as_ref() == Some(to),
                "{name} does not know that it has landed"
            );
        }
        let has_operation = lane.operation.as_ref().is_some_and(|key| tables.is_running(key));
        assert!(has_operation || has_cause_to_wait(world, lane), "{name} could go on, and is idle: {}", stored.json);
    }
    let owned = world.lanes.open().filter(|lane| lane.operation.is_some()).count() + world.lanes.shared.len();
    assert_eq!(tables.operations.len(), owned, "an operation belongs to nobody");
}

/// Whether one of these trees is being checked, or there is no room for that.
fn awaits_check<'a>(world: &LaneWorld, revs: impl IntoIterator<Item = &'a Rev>) -> bool {
    let tables = world.services.tables.borrow();
    let is_checked =
        |rev: &Rev| tables.jobs().any(|job| matches!(job, Job::Check(request) if request.rev.tree == rev.tree));
    taken_slots(world).len() == ROOM.checks || revs.into_iter().any(is_checked)
}

fn awaits_attempt(world: &LaneWorld, lane: &Lane) -> bool {
    let Some(Attempt { combined: Some(combined), step, .. }) = &lane.change.attempt else { return false };
    match step {
        // In the queue, this step also checks the merge with the target's configuration of the tests.
        AttemptStep::Checking if matches!(lane.phase, Phase::Queued { .. }) => {
            awaits_check(world, combined.with_old_tests.iter().map(|(rev, _)| rev).chain([&combined.merged]))
        }
        AttemptStep::Checking => awaits_check(world, [&combined.merged]),
        AttemptStep::Failed { .. } => awaits_check(world, [&combined.onto.rev]),
        AttemptStep::TryingOldTests => awaits_check(world, combined.with_old_tests.iter().map(|(rev, _)| rev)),
        AttemptStep::Passed | AttemptStep::Proving | AttemptStep::Moving { .. } => false,
    }
}

fn has_cause_to_wait(world: &LaneWorld, lane: &Lane) -> bool {
    let (core, now) = (&world.sessions.core, world.sessions.now);
    let is_busy = |id| core.session(id).is_ok_and(|session| !session.is_quiet());
    let has_alarm = lane.phase.alarm().is_some_and(|at| now < at && at <= now + LONGEST_WAIT);
    let awaits_baseline = |tip: Option<&Rev>| match tip {
        Some(tip) => awaits_check(world, [tip]),
        None => world.services.tables.borrow().jobs().any(|job| matches!(job, Job::Look(_))),
    };
    let has_place = |lane: &&Lane| {
        !matches!(lane.phase, Phase::Working { .. })
            || lane.worker_in(core).is_none_or(|worker| !worker.process.lacks_place)
    };
    let is_full =
        world.lanes.open().map(|other| &**other).filter(|other| other.has_agent_at_work()).filter(has_place).count()
            >= ROOM.lanes;
    match &lane.phase {
        _ if world.lanes.recovery.awaits(lane.id) => true,
        Phase::Stuck { watch: Some(Watch { survey: Some(survey), .. }), .. } => {
            awaits_baseline(survey.tip.as_ref().map(|tip| &tip.rev))
        }
        Phase::Stuck { watch: Some(_), .. } | Phase::Aside(_) => has_alarm,
        Phase::Ready | Phase::Stuck { .. } | Phase::Cancelled => true,
        Phase::Waiting | Phase::Returning { .. } | Phase::CatchingUp { .. } => {
            is_full || world.lanes.is_paused_by_person() || world.lanes.blockers(lane).next().is_some()
        }
        Phase::Surveying | Phase::Pinning => awaits_baseline(lane.baseline.survey.tip.as_ref().map(|tip| &tip.rev)),
        Phase::Working { .. } => lane.worker.id.is_some_and(is_busy) && (is_full || has_place(&lane)),
        Phase::Checking => awaits_attempt(world, lane),
        Phase::Reviewing { reviews, .. } => reviews.iter().any(|review| is_busy(review.session)),
        Phase::Queued { .. } => has_alarm || awaits_lanes_ahead(world, lane) || awaits_attempt(world, lane),
        Phase::Retiring => lane.worker_in(core).is_some_and(|worker| worker.run().is_some_and(|run| run.is_exiting())),
        Phase::Starting
        | Phase::Reverting
        | Phase::Convening { .. }
        | Phase::SettingUp { .. }
        | Phase::Following { .. }
        | Phase::Merged { found: None, .. } => false,
        Phase::Merged { found: Some(found), .. } => awaits_check(world, [&found.merged.rev]),
        Phase::Opening | Phase::Proposed => true,
        Phase::Landed => lane.owes_forge(),
    }
}

/// Whether a queued lane has done what it can on top of those ahead of it, or they are not fit to build on.
fn awaits_lanes_ahead(world: &LaneWorld, lane: &Lane) -> bool {
    let (mut top, mut unpassed) = (None, 0);
    for id in world.lanes.queues().concat().into_iter().take_while(|id| *id != lane.id) {
        let other = world.lanes.get(id).unwrap();
        let Some(Attempt { combined: Some(combined), step, .. }) = &other.change.attempt else { return true };
        let was_outrun = matches!(other.phase, Phase::Queued { was_outrun: true, .. });
        if was_outrun || !combined.conflicted.is_empty() || matches!(step, AttemptStep::Failed { .. }) {
            return true;
        }
        unpassed += usize::from(matches!(step, AttemptStep::Checking));
        top = Some(&combined.merged.tree);
    }
    let Some(top) = top else { return false };
    let is_done = matches!(&lane.change.attempt, Some(Attempt { combined: Some(combined), step, .. })
        if combined.onto.rev.tree == *top && !(combined.conflicted.is_empty() && matches!(step, AttemptStep::Checking)));
    is_done || unpassed >= ROOM.checks
}

pub fn check_the_end(world: &LaneWorld) {
    assert!(world.witness.stories.values().all(|story| story.has_landed()));
    assert!(world.services.tables.borrow().operations.is_empty(), "an operation is left");
    assert!(world.envs_of_lanes().is_empty(), "an environment is left");
    let reviewers_gone =
        world.sessions.core.sessions().filter(|session| session.spec.single_use).all(|session| session.is_quiet());
    assert!(reviewers_gone, "a reviewer is still at work");
}

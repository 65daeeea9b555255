//! What must hold after each step, and in the end. That the target moves only to a commit which has passed is checked by
//! the model of git, in `Repository::advance`.

use super::world::{LaneWorld, ROOM};
use crate::job::lane_task::LaneTask;
use crate::lane::state::Phase;
use crate::lane::{Errand, Lane};
use crate::session::Ledger;
use crate::wire::Verdict;

/// The target is about to move for this lane, at this commit of its own.
pub fn it_may_land(world: &LaneWorld, lane: &Lane, commit: &str) {
    let name = &lane.name;
    let has_landed = |name: &String| world.repository.landed.iter().any(|(landed, _)| landed == name);
    assert!(!has_landed(name), "{name} lands twice");
    assert!(lane.after.iter().all(|(_, other)| has_landed(other)), "{name} lands before a lane that it is after");
    assert!(!lane.settings.hold || lane.passed.hold, "{name} lands without the person");
    let reviews = world.reviews.get(&(name.clone(), commit.into())).map_or(&[][..], Vec::as_slice);
    for reviewer in &lane.settings.reviewers {
        let says_ship = |task| {
            let ledger = &world.sessions.ledger;
            let result = ledger.peek(task).result.and_then(|seq| ledger.result(seq).unwrap());
            result.is_some_and(|result| result.verdict == Some(Verdict::Ship))
        };
        let has_shipped = reviews.iter().any(|(harness, task)| harness == reviewer && says_ship(*task));
        assert!(has_shipped, "{name} lands a commit that {reviewer} has not said SHIP to");
    }
}

pub fn check(world: &LaneWorld) {
    let tables = world.host.0.borrow();
    let is_check = |errand: &Errand| matches!(errand, Errand::Job(task) if matches!(**task, LaneTask::Check { .. } | LaneTask::Try { .. }));
    let checks = tables.errands.values().filter(|errand| is_check(errand)).count();
    assert!(checks <= ROOM.checks, "{checks} checks run at once");

    for stored in world.host.lanes() {
        let has_landed = world.repository.landed.iter().any(|(name, _)| *name == stored.name);
        assert_eq!(stored.commit.is_some(), has_landed, "{} is wrong about having landed", stored.name);
        let in_memory = world.lanes.get(stored.id).map(|lane| serde_json::json!(lane));
        assert!(stored.is_closed() || in_memory == Some(serde_json::json!(stored)), "the records lag behind");
    }
    for lane in world.lanes.open() {
        let has_errand = lane.errand.as_ref().is_some_and(|key| tables.errands.contains_key(key));
        assert!(has_errand || has_cause_to_wait(world, lane, checks), "{} could go on, and is idle", lane.name);
    }
}

fn has_cause_to_wait(world: &LaneWorld, lane: &Lane, checks: usize) -> bool {
    let core = &world.sessions.core;
    let is_busy = |id| core.session(id).is_ok_and(|session| !session.is_quiet());
    let at_work = world.lanes.open().filter(|other| other.has_agent_at_work()).count();
    match &lane.phase {
        Phase::Ready | Phase::Stuck { .. } | Phase::Cancelled => true,
        Phase::Waiting | Phase::Returning { .. } | Phase::CatchingUp { .. } => {
            at_work >= ROOM.lanes || world.lanes.blockers(lane).next().is_some()
        }
        Phase::Working { .. } => lane.worker.is_some_and(is_busy),
        Phase::Checking => checks == ROOM.checks,
        Phase::Reviewing { reviews, .. } => reviews.iter().any(|review| is_busy(review.session)),
        Phase::Queued { .. } => {
            let is_of_queue = |errand: &Errand| {
                matches!(errand, Errand::Job(task)
                    if matches!(**task, LaneTask::Try { .. } | LaneTask::MoveTarget { .. } | LaneTask::RemoveLanding(_)))
            };
            let has_errand = world.host.0.borrow().errands.values().any(|errand| is_of_queue(errand));
            has_errand || checks == ROOM.checks || world.lanes.next_alarm().is_some_and(|at| at > world.sessions.now)
        }
        Phase::Retiring => lane.worker_in(core).is_some_and(|worker| worker.run().is_some_and(|run| run.is_exiting())),
        Phase::Starting | Phase::Pinning | Phase::Convening { .. } | Phase::Landed => false,
    }
}

pub fn check_the_end(world: &LaneWorld) {
    assert_eq!(world.repository.landed.len(), world.names.len());
    assert!(world.host.0.borrow().errands.is_empty() && world.lanes.envs().is_empty());
    let reviewers_gone =
        world.sessions.core.sessions().filter(|session| session.spec.single_use).all(|session| session.is_quiet());
    assert!(reviewers_gone, "a reviewer is still at work");
}

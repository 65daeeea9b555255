//! Which lanes may have an agent at work. There are `max_lanes` *places*, which go by priority.
//!
//! A lane gives its place up whenever it waits for the person, and needs a free one to go on. A worker that waits for
//! the answer to a request has no place and is still alive, so the number of those is bounded too.

use std::cmp::Reverse;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::phase::Phase;
use super::worker::is_idle;
use super::{Board, Lane, Lanes};
use crate::api::wire::{LaneId, LaneStage};
use crate::base::error::Result;
use crate::core::session;

/// How many more lanes may take a place, and how many more workers may be alive.
pub(super) struct Vacancies {
    places: usize,
    workers: usize,
}

impl Vacancies {
    fn take(&mut self, starts_a_worker: bool) -> bool {
        let workers = usize::from(starts_a_worker);
        if self.places == 0 || self.workers < workers {
            return false;
        }
        (self.places, self.workers) = (self.places - 1, self.workers - workers);
        true
    }
}

impl Lanes {
    /// The highest priority comes first, and among equals the oldest. A lane has that of any lane that waits for it.
    pub(super) fn by_priority(&self) -> Vec<LaneId> {
        let mut ids = Vec::from_iter(self.open.keys().copied());
        if self.open.values().all(|lane| lane.settings.priority == 0) {
            return ids;
        }
        let mut lanes = Vec::from_iter(self.open.values());
        lanes.sort_by_key(|lane| Reverse(lane.settings.priority));
        let mut lifted = BTreeMap::new();
        for lifter in lanes {
            let mut unvisited = vec![lifter];
            while let Some(lane) = unvisited.pop() {
                if let Entry::Vacant(entry) = lifted.entry(lane.id) {
                    entry.insert(lifter.settings.priority);
                    unvisited.extend(self.blockers(lane).filter(|_| !matches!(lane.phase, Phase::Cancelled)));
                }
            }
        }
        ids.sort_by_cached_key(|id| Reverse(lifted[id]));
        ids
    }
}

impl Board<'_, '_> {
    /// A worker can add lanes. While it waits for them it does not count, or they could never start.
    pub(super) fn vacancies(&self) -> Vacancies {
        let lanes = || self.lanes.open.values();
        let coordinators: BTreeSet<_> =
            lanes().filter(|lane| !lane.is_at_rest()).filter_map(|lane| lane.ticket.creator).collect();
        let (mut placed, mut asking) = (0, 0);
        for lane in lanes().filter(|lane| lane.has_agent_at_work()) {
            match self.worker(lane) {
                Some(worker) if coordinators.contains(&worker.id) => {}
                Some(worker) if worker.process.lacks_place && matches!(lane.phase, Phase::Working { .. }) => {
                    asking += usize::from(worker.run().is_some())
                }
                _ => placed += 1,
            }
        }
        let most = self.lanes.room.lanes;
        Vacancies {
            places: most.saturating_sub(placed),
            workers: most.saturating_mul(2).saturating_sub(placed + asking),
        }
    }

    /// For a lane that [needs room](Lane::needs_room). Says whether it may go on.
    pub(super) fn take_place(&mut self, lane: &Lane, vacancies: &mut Vacancies) -> Result<bool> {
        let may_go_on = vacancies.places > 0 && self.lanes.blockers(lane).next().is_none() && !self.is_paused()?;
        let has_place = may_go_on && vacancies.take(true);
        if let Some(worker) = lane.worker.id.filter(|_| has_place) {
            session::set_place(self.step, worker, true);
        }
        Ok(has_place)
    }

    /// Frees the place of a worker that asks for something, and finds one for a worker that has an answer or a task.
    pub(super) fn follow_workers_place(&mut self, lane: &Lane, vacancies: &mut Vacancies) {
        let Some(worker) = self.worker(lane) else { return };
        let (id, asks) = (worker.id, worker.process.requests().next().is_some());
        let changes = match worker.process.lacks_place {
            true => !asks && !is_idle(worker) && vacancies.take(worker.run().is_none()),
            false => asks,
        };
        if changes {
            session::set_place(self.step, id, !asks);
            (self.moves, self.has_news) = (self.moves + 1, true);
        }
    }

    /// For a lane that has entered a phase. Its worker is parked, and has no place, while the lane has no work for it.
    pub(super) fn rest_or_wake_worker(&mut self, lane: &Lane) {
        let Some((id, is_idle)) = self.worker(lane).map(|worker| (worker.id, is_idle(worker))) else { return };
        let rests = matches!(
            lane.stage(),
            LaneStage::Waiting | LaneStage::Ready | LaneStage::Landing | LaneStage::Proposed | LaneStage::Stuck
        );
        session::park_at_once(self.step, id, rests);
        if rests && is_idle {
            session::set_place(self.step, id, false);
        } else if matches!(lane.stage(), LaneStage::Stuck | LaneStage::Cancelled | LaneStage::Landed) {
            // The lane will not look for a place for what the worker still has to do.
            session::set_place(self.step, id, true);
        }
    }
}

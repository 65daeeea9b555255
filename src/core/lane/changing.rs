//! `lane set`: changing a lane that has yet to land. What its pin has passed under the old terms no longer counts.

use super::phase::Phase;
use super::state::Passed;
use super::{Board, Lane, adding};
use crate::api::wire::{GateChange, LaneSet, LaneStage, joined};
use crate::base::error::{Code, Error, Result};
use crate::core::session::Caller;
use crate::core::ticket::split_ticket;

impl Lane {
    pub(super) fn change_gates(&mut self, change: &GateChange) {
        let GateChange { check, setup, reviewers, protect, tests, prove } = change.clone();
        let options = &mut self.settings.options;
        if check.is_some() || setup.is_some() {
            (self.baseline.heard, self.baseline.own_check_fails) = (0, false);
        }
        options.check = check.or(options.check.take());
        options.setup = setup.or(options.setup.take());
        options.protect = joined(&options.protect, &protect);
        options.tests.added = joined(&options.tests.added, &tests);
        options.prove = prove.unwrap_or(options.prove);
        if let Some(reviewers) = reviewers.filter(|new| *new != options.reviewers) {
            options.reviewers = reviewers;
            (self.change.passed.review, self.review.verdict) = (false, None);
            self.review.blocked_trees.clear();
        }
    }
}

impl Board<'_, '_> {
    /// The agent that added a lane may change its ticket and its order. Only the person may change its gates.
    pub fn set(&mut self, caller: Caller, set: &LaneSet) -> Result<()> {
        let lane = self.find(&set.name)?;
        let id = lane.id;
        lane.require_authority(self.step.core(), caller, "change")?;
        let changes_gates = set.gates != GateChange::default();
        if changes_gates || set.hold.is_some() {
            self.step.core().require_person(caller, "change a lane's gates")?;
        }
        if lane.stage() == LaneStage::Landed {
            return Err(lane.wrong_stage("yet to land can be changed"));
        }
        if lane.is_being_moved() {
            let why = format!("`{}` is landing at this moment, and can no longer be changed", lane.name);
            return Err(Error::new(Code::LaneWrongStage, why).hint(format!("lanemux lane show {}", lane.name)));
        }

        let mut changed = Vec::new();
        if let Some(priority) = set.priority {
            self.edit(id).settings.options.priority = priority;
            changed.push("priority");
        }
        if let Some(names) = &set.after {
            self.edit(id).ticket.after = self.bind(id, names, &lane.target)?;
            changed.push("order");
        }
        if let Some(hold) = set.hold {
            let edited = self.edit(id);
            (edited.settings.options.hold, edited.change.passed.hold, edited.landing.was_sent_to_land) =
                (hold, false, false);
            changed.push("hold");
        }
        if let Some(ticket) = &set.ticket
            && *ticket != self.records.ticket(id)?
        {
            self.replace_ticket(&lane, ticket)?;
            changed.push("ticket");
        }
        if changes_gates {
            self.replace_gates(&lane, &set.gates)?;
            changed.push("gates");
        }
        let settings = &self.get(id).settings;
        settings.require_valid().and(settings.require_valid_globs())?;
        self.edit(id).has_new_terms |= changed.iter().any(|what| *what != "priority");
        self.write_assignment(id)?;
        if changed.is_empty() {
            return Ok(());
        }
        self.record(id, format!("{} changes its {}", self.step.core().name_of(caller), changed.join(", ")))
    }

    pub(super) fn replace_ticket(&mut self, lane: &Lane, ticket: &str) -> Result<()> {
        adding::require_valid_ticket(ticket)?;
        self.records.replace_ticket(lane.id, ticket)?;
        self.end_verdicts(lane.id);
        let edited = self.edit(lane.id);
        (edited.ticket.title, edited.ticket.is_unread) = (split_ticket(ticket).0, lane.worker.id.is_some());
        edited.worker.dialogue.message = None;
        Ok(())
    }

    fn replace_gates(&mut self, lane: &Lane, gates: &GateChange) -> Result<()> {
        let edited = self.edit(lane.id);
        edited.change_gates(gates);
        // A SHIP is for the change, whatever else that has to pass. A check that has passed is remembered anyway.
        edited.change.passed = Passed { review: edited.change.passed.review, ..Passed::default() };
        edited.change.evidence = None;
        let edited = self.get(lane.id);
        if let Some(worker) = self.worker(lane).map(|worker| worker.id) {
            self.grant_commands(lane.id, worker)?;
        }
        let is_watching = matches!(lane.phase, Phase::Stuck { watch: Some(_), .. });
        if is_watching && edited.settings.recipe() != lane.settings.recipe() {
            return self.stop_watching(&edited);
        }
        Ok(())
    }
}

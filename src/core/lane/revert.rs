//! `lane revert`: a lane that undoes a landed one. Git does the work, and the worker's agent is started only if that has
//! a conflict, or fails a gate.

use std::rc::Rc;

use super::phase::Phase;
use super::state::{Passed, Revert};
use super::{Board, Lane, Settings, wording};
use crate::api::wire::{Env, LaneId, NewLane, SessionId, joined};
use crate::base::error::{Code, Error, Result};
use crate::base::text::{count, head};
use crate::core::job::{Job, RevertRequest};
use crate::core::session::{self, Caller};

impl Lane {
    pub fn name_of_revert(&self) -> String {
        head(&format!("revert-{}", self.name), 64).trim_end_matches('.').into()
    }

    fn to_revert(&self) -> Result<Revert> {
        let Some(commit) = self.landing.commit.clone() else { return Err(self.wrong_stage("landed can be reverted")) };
        let Some(landed_on) = self.landing.landed_on.clone() else {
            let why =
                format!("{} had the change of `{}` already, so it landed no commit", self.target.branch, self.name);
            return Err(Error::new(Code::LaneNoChange, why));
        };
        // Release 0.2.0 kept no evidence, and landed several lanes in one move. The pin has only this lane's change.
        let of_batch =
            self.change.pin.clone().filter(|_| self.change.evidence.is_none()).map(|pin| (pin.fork, pin.commit));
        let (from, to) = of_batch.unwrap_or((landed_on, commit));
        let (lane, reviewers) = ((self.id, self.name.clone()), self.settings.reviewers.clone());
        Ok(Revert { lane, from, to, reviewers, hold: self.settings.hold, has_agents_work: false, is_applied: false })
    }

    /// The lane that would undo this one. It may mend the target, since that is often why it is wanted.
    pub fn plan_revert(&self, reason: Option<&str>) -> Result<(NewLane, Settings)> {
        let Revert { to, .. } = self.to_revert()?;
        let mut settings = self.settings.clone();
        settings.worker.name = self.name_of_revert();
        let options = &mut settings.options;
        (options.reviewers, options.hold, options.prove, options.mend) = (Vec::new(), false, false, true);
        // It is after no lane, and a person waits for it.
        options.priority = options.priority.saturating_add(1000);
        let (title, name, reason) = (&self.ticket.title, &self.name, reason.unwrap_or_default());
        let ticket =
            format!("Revert \"{title}\"\n\nThis reverts commit {to}, which the lane {name} landed.\n\n{reason}");
        Ok((
            NewLane { worker: settings.worker.clone(), ticket: ticket.trim_end().into(), ..NewLane::default() },
            settings,
        ))
    }
}

impl Board<'_, '_> {
    /// Gives the new lane's warnings, or `None` if it is there already. `given` is what `--env` gives.
    pub fn add_revert(
        &mut self,
        original: &Lane,
        (new, mut settings): (NewLane, Settings),
        (env, given): (Rc<Env>, &Env),
    ) -> Result<Option<Vec<String>>> {
        let existing = self.lanes.lookup(self.records, &new.worker.name)?;
        let undoes_it =
            |lane: &Rc<Lane>| lane.ticket.revert.as_ref().is_some_and(|revert| revert.lane.0 == original.id);
        if let Some(existing) = existing.filter(undoes_it) {
            let Some(again) = existing.landing.reverted_by.as_ref() else { return Ok(None) };
            let why = format!("`{}` was reverted, and `{again}` has brought it back", original.name);
            return Err(Error::new(Code::LaneExists, why).hint(format!("lanemux lane revert {again}")));
        }
        let equipment = &mut settings.worker.equipment;
        equipment.note_given(given, self.step.now());
        equipment.require_given_in(&env, &original.name, "lane revert")?;
        let warnings = self.add(Caller::Person, &new, settings, (original.target.clone(), Vec::new()), env)?;
        if warnings.is_some() {
            self.edit(self.find(&new.worker.name)?.id).ticket.revert = Some(original.to_revert()?);
        }
        Ok(warnings)
    }

    /// Call it in the step that has created the worker, whose agent is then not started.
    pub(super) fn begin_without_agent(&mut self, id: LaneId, worker: SessionId) -> Result<()> {
        session::stop(self.step, Caller::Person, worker)?;
        self.edit(id).ticket.revert.iter_mut().for_each(|revert| revert.is_applied = false);
        self.enter(id, Phase::Reverting)
    }

    /// For a lane whose worker has never had a task.
    pub(super) fn go_on_without_agent(&mut self, lane: &Lane) -> Result<()> {
        let Some(revert) = &lane.ticket.revert else { return Ok(()) };
        self.enter(lane.id, if revert.is_applied { Phase::Pinning } else { Phase::Reverting })
    }

    pub(super) fn begin_reverting(&mut self, lane: &Lane) -> Result<()> {
        let Some(Revert { from, to, .. }) = lane.ticket.revert.clone() else {
            return self.enter(lane.id, Phase::Pinning);
        };
        self.run(lane, Job::Revert(RevertRequest { folder: lane.folder()?, target: lane.target.clone(), from, to }))
    }

    pub(super) fn reverted(&mut self, lane: &Lane, conflicts: &[String]) -> Result<()> {
        let id = lane.id;
        self.edit(id).ticket.revert.iter_mut().for_each(|revert| revert.is_applied = true);
        if conflicts.is_empty() {
            self.record(id, "git has undone the change")?;
            return self.enter(id, Phase::Pinning);
        }
        let summary = format!("undoing the change conflicts in {}", count(conflicts.len(), "file"));
        self.record_with(id, summary, conflicts.join("\n"))?;
        self.instruct(id, &wording::revert_conflicts(conflicts))
    }

    /// An agent's work on a revert has to pass all that the first lane had to.
    pub(super) fn give_revert_its_gates(&mut self, id: LaneId) {
        if !self.get(id).is_plain_revert() {
            return;
        }
        let Lane { ticket, settings, change, .. } = self.edit(id);
        if let Some(revert) = &mut ticket.revert {
            revert.has_agents_work = true;
            settings.options.reviewers = joined(&settings.reviewers, &revert.reviewers);
            settings.options.hold |= revert.hold;
            (change.passed, change.evidence) = (Passed::default(), None);
        }
    }

    /// For a lane that has landed, or whose own revert has. If it is a revert, and `is_in_force`, the lane that it undoes gets
    /// its name. Otherwise that lane's change is back.
    pub(super) fn mark_reverted(&mut self, lane: &Lane, is_in_force: bool) -> Result<()> {
        let Some(Revert { lane: (id, name), .. }) = &lane.ticket.revert else { return Ok(()) };
        let Some(original) = self.lanes.lookup(self.records, name)?.filter(|original| original.id == *id) else {
            return Ok(());
        };
        let reverted_by = is_in_force.then(|| lane.name.clone());
        if self.lanes.get(*id).is_some() {
            self.edit(*id).landing.reverted_by = reverted_by;
        } else {
            let mut closed = Lane::clone(&original);
            closed.landing.reverted_by = reverted_by;
            self.records.save_lane(&closed)?;
        }
        self.mark_reverted(&original, !is_in_force)
    }
}

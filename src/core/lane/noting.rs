//! Noting reviews, flakes and denials as facts.

use super::{Board, Fact};
use crate::api::wire::{Denial, LaneId, ReviewNote, SessionId, Verdict};
use crate::base::error::Result;
use crate::base::text;
use crate::core::job::{CheckFailure, Checked, Flake, refusal_of};

/// A fact has this much of a reviewer's notes, or of a check's output. The history has more.
const TEXT_BYTES: usize = 4 << 10;

/// A worker that keeps asking must not fill the store.
const MAX_DENIALS: u32 = 200;

fn end_of(failure: &CheckFailure) -> String {
    text::tail(failure.output.trim_end(), TEXT_BYTES).into()
}

impl Board<'_, '_> {
    pub(super) fn note(&self, id: LaneId, fact: &Fact) -> Result<()> {
        self.records.add_fact(id, self.step.now(), fact)
    }

    pub(super) fn note_review(&self, id: LaneId, reviewer: &str, verdict: Verdict, said: &str) -> Result<()> {
        let is_bare_verdict =
            |line: &str| line.trim_matches(['*', '#', '`', '.', ' ']) == format!("VERDICT: {verdict}");
        let notes = Vec::from_iter(said.lines().filter(|line| !is_bare_verdict(line))).join("\n");
        let notes = text::clip(notes.trim(), TEXT_BYTES).into();
        self.note(id, &Fact::Review(ReviewNote { reviewer: reviewer.into(), verdict, notes }))
    }

    /// Notes what a run shows besides its result. `is_of_change` is false for a baseline.
    pub(super) fn note_run(&mut self, id: LaneId, checked: &Checked, is_of_change: bool) -> Result<()> {
        checked.failure.iter().try_for_each(|failure| self.note_refused_hosts(id, failure))?;
        self.note_teardown(id, checked.teardown_failure.as_ref())?;
        let lane = self.get(id);
        let Some(Flake { at, failure }) = checked.flake.as_ref().filter(|flake| lane.last_flake != Some(flake.at))
        else {
            return Ok(());
        };
        let place = if is_of_change { String::new() } else { format!("on {} alone, ", lane.target.branch) };
        let summary = format!("flaky: {place}{}, and then passed twice", failure.summary());
        self.record_with(id, summary, failure.transcript())?;
        if is_of_change {
            self.edit(id).last_flake = Some(*at);
        }
        self.note(id, &Fact::Flake { at: *at, command: failure.command.clone(), output: end_of(failure) })
    }

    pub(super) fn note_failure(&self, id: LaneId, failure: &CheckFailure) -> Result<()> {
        self.note(id, &Fact::Failure(end_of(failure)))
    }

    pub(super) fn note_teardown(&mut self, id: LaneId, failure: Option<&CheckFailure>) -> Result<()> {
        let Some(failure) = failure else { return Ok(()) };
        let warning = format!("warning: {}", failure.summary());
        if self.get(id).warnings.contains(&warning) {
            return Ok(());
        }
        self.warn(id, warning);
        self.record_with(id, failure.summary(), failure.transcript())
    }

    pub(super) fn note_refused_hosts(&mut self, id: LaneId, failure: &CheckFailure) -> Result<()> {
        failure.refused_hosts.iter().try_for_each(|host| self.note_denial(id, Denial::of_host(host)))
    }

    /// Notes that the proxy has kept this session from a host, if the session is a lane's worker or reviewer.
    pub fn note_refused_host(&mut self, session: SessionId, host: &str) -> Result<()> {
        // What an agent tries as it starts, such as looking for updates, is no part of the lane's work.
        let membership =
            Some(self.step.core().session(session)?).filter(|own| own.turn().is_some()).and_then(|own| own.membership);
        let Some(id) = membership.map(|own| own.lane).filter(|id| self.lanes.get(*id).is_some()) else { return Ok(()) };
        self.record(id, refusal_of(&[host.into()]))?;
        self.note_denial(id, Denial::of_host(host))
    }

    /// Notes the requests that workers have been denied in this step.
    pub(super) fn take_denials(&mut self) -> Result<()> {
        for (id, denial) in std::mem::take(&mut self.step.denials_of_workers) {
            if self.lanes.get(id).is_some() {
                self.note_denial(id, denial)?;
            }
        }
        Ok(())
    }

    fn note_denial(&mut self, id: LaneId, denial: Denial) -> Result<()> {
        if self.get(id).worker.denials >= MAX_DENIALS {
            return Ok(());
        }
        self.edit(id).worker.denials += 1;
        self.note(id, &Fact::Denial(denial))
    }
}

//! An attempt merges a pin with the target, checks that, and finds who caused a failure. The gate and the queue use it.

use super::finding::{Check, Failures};
use super::phase::Phase;
use super::state::{Attempt, AttemptStep, Basis};
use super::{Board, Lane, wording};
use crate::api::wire::LaneId;
use crate::base::error::{Code, Error, Result};
use crate::base::text;
use crate::core::gates::by_products::Rewrite;
use crate::core::job::{
    CheckFailure, Checked, CombineRequest, Combined, Job, MergeIn, Recipe, Rev, Stage, TestGuard, Tip,
};

/// A failure names this many of the files that a check has changed.
const LISTED_FILES: usize = 100;

impl Board<'_, '_> {
    /// `ahead` is the lane and the merge to build on, if that is not the target's tip.
    pub(super) fn begin_attempt(
        &mut self,
        lane: &Lane,
        ahead: Option<(LaneId, Rev)>,
        guard: Option<TestGuard>,
    ) -> Result<()> {
        let basis = ahead.as_ref().map_or(Basis::Tip, |(id, merged)| Basis::Lane(*id, merged.tree.clone()));
        let number = self.records.next_number()?;
        self.edit(lane.id).change.attempt =
            Some(Attempt { number, basis, combined: None, step: AttemptStep::Checking });
        let request = CombineRequest {
            candidate: lane.candidate()?,
            onto: ahead.map(|(_, merged)| merged),
            protect: lane.settings.protect.clone(),
            guard,
        };
        self.run(lane, Job::Combine(request))
    }

    pub(super) fn attempt_of(&mut self, id: LaneId) -> Result<&mut Attempt> {
        self.edit(id).change.attempt.as_mut().ok_or_else(no_merge)
    }

    pub(super) fn set_step(&mut self, id: LaneId, step: AttemptStep) -> Result<()> {
        self.attempt_of(id).map(|attempt| attempt.step = step)
    }

    /// Takes in the result of the attempt's check. A check that rewrites tracked files fails, since what has passed is
    /// then not what would land.
    pub(super) fn judge_run(&mut self, lane: &Lane, checked: Checked) -> Result<()> {
        self.note_run(lane.id, &checked, true)?;
        let mut rewritten = Vec::from_iter(checked.made.rewritten);
        rewritten.retain(|rewrite| !lane.baseline.by_products.excuses(rewrite));
        let step = match checked.failure {
            Some(failure) => AttemptStep::Failed { failure, rewritten: Vec::new() },
            None if rewritten.is_empty() => AttemptStep::Passed,
            None => AttemptStep::Failed { failure: failure_for_rewriting(lane, &rewritten), rewritten },
        };
        self.set_step(lane.id, step)
    }

    /// Finds out who caused the failure of an attempt on the target's tip. If the target fails alone too, the lane
    /// waits until it is mended. Otherwise the failure goes to the worker.
    pub(super) fn lay_blame(
        &mut self,
        lane: &Lane,
        tip: &Tip,
        failure: &CheckFailure,
        rewritten: &[Rewrite],
    ) -> Result<()> {
        let id = lane.id;
        let settings = &lane.settings;
        let is_own_check =
            failure.stage == Stage::Check && settings.configured_check.as_ref() != Some(&failure.command);
        let suspect: Option<Recipe> = match failure.stage {
            _ if !rewritten.is_empty() => Some(settings.recipe()),
            Stage::Hook | Stage::Message => None,
            _ if settings.mend || (is_own_check && lane.baseline.own_check_fails) => None,
            _ if is_own_check => settings.own_recipe(),
            _ => settings.required_recipe(),
        };
        if let Some(recipe) = suspect {
            let accepted = if rewritten.is_empty() { Failures::UntilNextTry } else { Failures::Any };
            let Some(finding) = self.consult(lane, &Check::on_tip(tip, &recipe, accepted))? else { return Ok(()) };
            if !finding.is_pass() && rewritten.is_empty() {
                return self.wait_for_mending(id, tip, &recipe, finding);
            }
            self.learn_from(id, finding.checked()?);
            let by_products = &self.get(id).baseline.by_products;
            if !rewritten.is_empty() && rewritten.iter().all(|rewrite| by_products.excuses(rewrite)) {
                return self.set_step(id, AttemptStep::Passed);
            }
        }
        // A command that could start on the target has been broken by the change.
        let never_started = if is_own_check { lane.baseline.own_check_fails } else { failure.stage == Stage::Hook };
        self.send_back(lane, tip, failure, failure.could_not_start && never_started)
    }

    fn send_back(&mut self, lane: &Lane, tip: &Tip, failure: &CheckFailure, cannot_start: bool) -> Result<()> {
        let (id, name) = (lane.id, &lane.name);
        let has_target_moved = tip.rev.commit != lane.require_pin()?.fork;
        let summary = lane.describe(failure);
        self.record_with(id, &summary, failure.transcript())?;
        self.note_failure(id, failure)?;
        if cannot_start {
            let said = text::clip(failure.output.lines().last().unwrap_or_default(), 300);
            let hint = match failure.stage {
                Stage::Check => format!("lanemux lane retry {name} --check CMD"),
                _ => format!("install what it needs, then: lanemux lane retry {name}"),
            };
            let why = format!("{} cannot start: {said}", failure.stage.in_words());
            return Err(Error::new(Code::CheckCannotStart, why).hint(hint));
        }
        if has_target_moved {
            return self.catch_up(lane, Some(failure.clone()));
        }
        self.ask_for_fix(id, &summary, wording::failed(failure, &lane.left_out_of_own()))
    }

    /// Sends the attempt's merge to the worker's folder, for the worker to resolve its conflicts or fix `failure`.
    pub(super) fn catch_up(&mut self, lane: &Lane, failure: Option<CheckFailure>) -> Result<()> {
        let attempt = lane.change.attempt.as_ref().and_then(|attempt| attempt.tip().zip(attempt.combined.clone()));
        let (tip, Combined { merged, conflicted, .. }) = attempt.ok_or_else(no_merge)?;
        let before = lane.require_pin()?.tree;
        let merge = MergeIn { tip: tip.rev.commit.clone(), before, merged: merged.tree, conflicted, theirs: None };
        let edited = self.edit(lane.id);
        edited.worker.merges.push(merge);
        (edited.baseline.survey.tip, edited.baseline.heard) = (Some(tip), 0);
        self.enter(lane.id, Phase::CatchingUp { failure })
    }
}

fn no_merge() -> Error {
    Error::new(Code::GitFailed, "the lane has no merge with its target")
}

fn failure_for_rewriting(lane: &Lane, rewritten: &[Rewrite]) -> CheckFailure {
    let Recipe { setup, checks, .. } = lane.settings.recipe();
    let paths: Vec<_> = rewritten.iter().take(LISTED_FILES).map(|rewrite| &*rewrite.path).collect();
    let command = Vec::from_iter(setup.into_iter().chain(checks)).join("\n$ ");
    let (paths, branch) = (paths.join("\n"), &lane.target.branch);
    let output = format!("{paths}\n(Each has to be as these commands leave it, or else as it is on {branch}.)");
    CheckFailure { output, ..CheckFailure::new(Stage::Check, &command, "changed tracked files") }
}

//! The gate of the check: the hooks and the checks on the change merged with the target, and the guard on tests.

use super::finding::{Check, Failures, Urgency};
use super::gates::listed;
use super::state::{Attempt, AttemptStep, Topic};
use super::{Board, Lane, wording};
use crate::api::wire::{Concern, ConcernCode};
use crate::base::error::Result;
use crate::core::gates::test_files::TestFiles;
use crate::core::job::{CheckFailure, Checked, Recipe, Stage};

/// The worker may offer this many messages to `commit-msg` for free. Each further one costs a round.
const FREE_MESSAGES: u32 = 3;

impl Board<'_, '_> {
    /// Takes the next step of the lane's attempt, if one is due.
    pub(super) fn follow_check(&mut self, lane: &Lane) -> Result<()> {
        let Some(attempt @ Attempt { combined: Some(combined), .. }) = &lane.change.attempt else {
            return self.begin_attempt(lane, None, lane.test_guard());
        };
        if !combined.conflicted.is_empty() {
            return self.catch_up(lane, None);
        }
        let recipe = lane.settings.recipe();
        let check = |rev| Check::new(&combined.onto, rev, &recipe, Urgency::Gate, Failures::Since(attempt.number));
        match (&attempt.step, &combined.with_old_tests, &combined.only_new_tests) {
            (AttemptStep::Checking, ..) => self.follow_run(lane, check(&combined.merged)),
            (AttemptStep::Failed { failure, rewritten }, ..) => {
                self.lay_blame(lane, &combined.onto, failure, rewritten)
            }
            (AttemptStep::Passed, ..) => {
                if !recipe.checks.is_empty() {
                    self.record(lane.id, "the check passed")?;
                }
                self.set_step(lane.id, AttemptStep::TryingOldTests)
            }
            (AttemptStep::TryingOldTests, Some((rev, files)), _) => {
                let Some(finding) = self.consult(lane, &check(rev).without_retries())? else { return Ok(()) };
                self.tried_old_tests(lane, files, finding.checked()?.failure)
            }
            (AttemptStep::TryingOldTests, None, _) => self.set_step(lane.id, AttemptStep::Proving),
            (AttemptStep::Proving, _, Some(rev)) => {
                let Some(finding) = self.consult(lane, &check(rev).without_retries())? else { return Ok(()) };
                self.proved(lane, finding.checked()?.failure)
            }
            (AttemptStep::Proving | AttemptStep::Moving { .. }, ..) => self.pass_check(lane),
        }
    }

    fn follow_run(&mut self, lane: &Lane, plain: Check) -> Result<()> {
        let message = lane.change.evidence.as_ref().map(|evidence| evidence.message.clone());
        let with_hooks = Check { hooks_with: message.filter(|_| lane.settings.hooks), ..plain.clone() };
        let earlier_pass = self.remembered(lane, &plain)?.filter(|finding| finding.is_pass());
        let checked = match (self.remembered(lane, &with_hooks)?, earlier_pass) {
            (Some(finding), _) => finding.checked()?,
            // The checks have passed on this tree before, so only the hooks are left.
            (None, Some(pass)) => {
                let recipe = Recipe { checks: Vec::new(), ..plain.recipe };
                let Some(finding) = self.consult(lane, &Check { recipe, ..with_hooks })? else { return Ok(()) };
                let Checked { made, overwritten, flake, .. } = pass.checked()?;
                Checked { made, overwritten, flake, ..finding.checked()? }
            }
            (None, None) => return self.consult(lane, &with_hooks).map(drop),
        };
        self.take_run(lane, checked)
    }

    fn take_run(&mut self, lane: &Lane, mut checked: Checked) -> Result<()> {
        let id = lane.id;
        if checked.rewrite.is_some() && !lane.worker.dialogue.is_rewritten {
            let dialogue = &mut self.edit(id).worker.dialogue;
            (dialogue.rewrite, dialogue.is_rewritten) = (checked.rewrite, true);
            return self.pin_again(id, "the pre-commit hook has rewritten files, which are taken in");
        }
        if checked.rewrite.is_some() {
            let ending = "rewrites the files each time that it runs";
            checked.failure.get_or_insert(CheckFailure::new(Stage::Hook, "pre-commit", ending));
        }
        // A baseline that failed stopped early, so it may have missed some of the check's by-products.
        checked.overwritten.retain(|path| !lane.baseline.by_products.has_created(path));
        if (lane.baseline.own_check_fails || lane.settings.mend) && !checked.overwritten.is_empty() {
            self.edit(id).baseline.by_products.created.extend(checked.overwritten);
            return self.pin_again(id, "the check writes files that the change adds, so those are by-products");
        }
        if let Some(failure) = checked.failure.as_ref().filter(|failure| failure.stage == Stage::Message) {
            return self.ask_for_message(lane, failure);
        }
        if let (Some(message), Some(evidence)) = (checked.message.take(), &mut self.edit(id).change.evidence) {
            evidence.message = message;
        }
        if lane.settings.checks().is_empty() {
            // Without a check, it does not matter which tracked files the set-up has rewritten.
            checked.made.rewritten.clear();
        }
        self.judge_run(lane, checked)
    }

    fn ask_for_message(&mut self, lane: &Lane, failure: &CheckFailure) -> Result<()> {
        let id = lane.id;
        self.record_with(id, failure.summary(), failure.transcript())?;
        let prompt =
            wording::message_rejected(lane.change.evidence.as_ref().map_or("", |evidence| &evidence.message), failure);
        self.edit(id).worker.dialogue.asked_for_messages += 1;
        if lane.worker.dialogue.asked_for_messages < FREE_MESSAGES {
            return self.ask(id, Topic::Message, &prompt);
        }
        self.ask_for_fix(id, &failure.summary(), prompt)?;
        self.edit(id).worker.dialogue.topic = Some(Topic::Message);
        Ok(())
    }

    fn tried_old_tests(&mut self, lane: &Lane, files: &[String], failure: Option<CheckFailure>) -> Result<()> {
        let known = TestFiles::new(&lane.settings.tests, &lane.settings.checks());
        let reconfigures_tests = failure.is_none() && files.iter().any(|file| known.decides_which_run(file));
        let combined = lane.change.attempt.as_ref().and_then(|attempt| attempt.combined.as_ref());
        let is_deleted = |file: &String| combined.is_some_and(|combined| combined.deleted_tests.contains(file));
        let (deleted, altered) = files.iter().cloned().partition(is_deleted);
        let (id, branch, files) = (lane.id, &lane.target.branch, listed(files));
        let changed_tests = failure.map(|failure| {
            let summary = failure.summary();
            let message =
                format!("the change alters the tests in {files}, and with {branch}'s version of them {summary}");
            (Concern { code: ConcernCode::TestsChanged, message }, failure)
        });
        match &changed_tests {
            Some((concern, failure)) => {
                self.record_with(id, format!("concern: {}", concern.message), failure.transcript())?
            }
            None => self.record(id, format!("the check also passed with {branch}'s version of {files}"))?,
        }
        let edited = self.edit(id);
        if let Some(evidence) = &mut edited.change.evidence {
            let is_new_concern = changed_tests.is_some() && evidence.changed_tests.is_none();
            (evidence.altered_tests, evidence.deleted_tests) = (altered, deleted);
            (evidence.changed_tests, evidence.reconfigures_tests) = (changed_tests, reconfigures_tests);
            if is_new_concern {
                edited.note_new_concern();
            }
        }
        self.set_step(id, AttemptStep::Proving)
    }

    fn proved(&mut self, lane: &Lane, failure: Option<CheckFailure>) -> Result<()> {
        let branch = &lane.target.branch;
        let Some(failure) = failure else {
            let summary = format!("the check passes on {branch} with only the change's tests, so they prove nothing");
            self.record(lane.id, &summary)?;
            return self.ask_for_fix(lane.id, &summary, wording::unproven(branch));
        };
        self.record(lane.id, format!("on {branch} with only the change's tests, {}, as it should", failure.summary()))?;
        self.pass_check(lane)
    }

    fn pass_check(&mut self, lane: &Lane) -> Result<()> {
        self.edit(lane.id).change.passed.check = true;
        self.pass_on(lane.id)
    }
}

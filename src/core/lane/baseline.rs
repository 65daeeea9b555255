//! The baseline: a lane's set-up, hook and checks, run on the target's own tip. It tells a broken target from a broken
//! change, and shows which files are by-products.

use std::time::Duration;

use super::finding::{Check, Failures, Finding};
use super::phase::{Phase, Survey, Watch};
use super::{Board, Lane};
use crate::api::wire::LaneId;
use crate::base::error::{Code, Error, Result};
use crate::base::text::short_id;
use crate::base::time::brief;
use crate::core::job::{Checked, Recipe, Stage, Tip};

/// How often a lane that waits for its target to be mended looks whether that has moved.
const LOOK_INTERVAL: Duration = Duration::from_secs(20);

/// A baseline that takes longer than this with no cache is worth a word.
const SLOW: Duration = Duration::from_secs(120);

impl Board<'_, '_> {
    pub(super) fn begin_survey(&mut self, id: LaneId) -> Result<()> {
        let survey = self.new_survey()?;
        let baseline = &mut self.edit(id).baseline;
        (baseline.survey, baseline.heard) = (survey, 0);
        Ok(())
    }

    /// Gives the tip that the lane's baseline is of, once that is known.
    fn surveyed_tip(&mut self, lane: &Lane) -> Result<Option<Tip>> {
        if lane.baseline.survey.tip.is_none()
            && let Some(tip) = self.look(lane, lane.baseline.survey.since)?
        {
            self.edit(lane.id).baseline.survey.tip = Some(tip);
        }
        Ok(self.get(lane.id).baseline.survey.tip.clone())
    }

    /// Starts the lane once the target has passed what it must. Says whether the lane has moved.
    pub(super) fn await_baseline(&mut self, lane: &Lane) -> Result<bool> {
        let mut required = Vec::from_iter(lane.settings.required_recipe());
        required.extend(lane.settings.own_recipe().filter(|own| self.has_defeated_another(lane, own)));
        for recipe in required.iter().filter(|_| !lane.settings.mend) {
            let Some(tip) = self.surveyed_tip(&self.get(lane.id))? else { return Ok(false) };
            let Some(finding) = self.consult(lane, &Check::on_tip(&tip, recipe, Failures::UntilNextTry))? else {
                return Ok(false);
            };
            if !finding.is_pass() {
                self.wait_for_mending(lane.id, &tip, recipe, finding)?;
                return Ok(true);
            }
        }
        self.enter(lane.id, Phase::Starting)?;
        Ok(true)
    }

    /// Whether a lane has run out of rounds on this check, which fails on the target too.
    fn has_defeated_another(&self, lane: &Lane, own: &Recipe) -> bool {
        self.lanes.open.values().any(|other| {
            let is_out_of_rounds =
                matches!(&other.phase, Phase::Stuck { reason, .. } if reason.code == Code::LaneOutOfRounds);
            let has_same_check =
                other.target.is_same_as(&lane.target) && other.settings.own_recipe().as_ref() == Some(own);
            is_out_of_rounds && has_same_check && other.baseline.own_check_fails && !other.change.passed.check
        })
    }

    /// Takes in each baseline that has ended, whether it has passed or not. Says whether all have.
    pub(super) fn follow_baseline(&mut self, id: LaneId) -> Result<bool> {
        let recipes = self.get(id).settings.baseline_recipes();
        while let Some(recipe) = recipes.get(self.get(id).baseline.heard) {
            let lane = self.get(id);
            let Some(tip) = self.surveyed_tip(&lane)? else { return Ok(false) };
            let Some(finding) = self.consult(&lane, &Check::on_tip(&tip, recipe, Failures::Any))? else {
                return Ok(false);
            };
            let checked = finding.checked()?;
            if let Some(failure) = &checked.failure {
                let place = format!("{} at {}", lane.target.branch, short_id(&tip.rev.commit));
                self.record_with(id, format!("on {place}, {}", failure.summary()), failure.transcript())?;
            }
            let baseline = &mut self.edit(id).baseline;
            baseline.heard += 1;
            if lane.settings.own_recipe().as_ref() == Some(recipe) {
                baseline.own_check_fails = checked.failure.is_some();
            }
            self.learn_from(id, checked);
        }
        Ok(true)
    }

    pub(super) fn learn_from(&mut self, id: LaneId, baseline: Checked) {
        let lane = self.get(id);
        if baseline.took > SLOW && lane.settings.cache.is_empty() {
            let folders = baseline.made.created.iter().filter(|path| path.ends_with('/'));
            let folder = folders
                .min_by_key(|path| (path.matches('/').count(), path.starts_with('.')))
                .map_or("FOLDER", |path| path.trim_end_matches('/'));
            let took = brief(baseline.took);
            self.warn(
                id,
                format!(
                    "warning: the baseline took {took} with no cache; `--cache {folder}` would keep that between checks"
                ),
            );
        }
        if let Some(folder) = baseline.uncached.first() {
            self.warn(id, format!("warning: {folder} is not cached, since git does not ignore it"));
        }
        if let Some(failure) = &baseline.hook_failure {
            self.warn(id, format!("warning: {} on {} with nothing staged", failure.summary(), lane.target.branch));
        }
        self.edit(id).baseline.by_products.extend(baseline.made);
    }

    /// Makes the lane stuck until this recipe, which has failed on the tip, passes on the target.
    pub(super) fn wait_for_mending(&mut self, id: LaneId, tip: &Tip, recipe: &Recipe, finding: Finding) -> Result<()> {
        let next_look = finding.next_try().min(self.step.now() + LOOK_INTERVAL);
        let reason = self.blame_target(id, tip, finding)?;
        let watch = Watch { recipe: recipe.clone(), failed_on: tip.rev.commit.clone(), next_look, survey: None };
        self.enter_stuck(id, reason, None, Some(watch))
    }

    /// Records the failure, and gives it as a reason for being stuck.
    fn blame_target(&mut self, id: LaneId, tip: &Tip, finding: Finding) -> Result<Error> {
        let lane = self.get(id);
        let failure = match finding.checked() {
            Ok(checked) => checked.failure.ok_or_else(|| Error::new(Code::GitFailed, "the baseline has no result"))?,
            Err(error) => return Ok(error),
        };
        let (name, branch) = (&lane.name, &lane.target.branch);
        let why = format!("on {branch} alone, at {}, {}", short_id(&tip.rev.commit), failure.summary());
        self.record_with(id, &why, failure.transcript())?;
        let code = if failure.stage == Stage::SetUp { Code::GitSetupFailed } else { Code::TargetBroken };
        Ok(Error::new(code, why).hint(format!(
            "see `lanemux lane show {name}`, and mend {branch}: the lane then goes on by itself. \
             If its ticket is to mend that: lanemux lane retry {name} --mend"
        )))
    }

    /// Takes a stuck lane on once its target passes. Says whether the lane has moved.
    pub(super) fn watch_target(&mut self, lane: &Lane, mut watch: Watch) -> Result<bool> {
        let id = lane.id;
        let Some(Survey { since, tip }) = watch.survey.clone() else {
            if !self.is_due(watch.next_look, LOOK_INTERVAL) {
                return Ok(false);
            }
            watch.survey = Some(self.new_survey()?);
            return Ok(self.set_watch(id, watch, None));
        };
        let Some(tip) = tip else {
            let Some(tip) = self.look(lane, since)? else { return Ok(false) };
            watch.survey = Some(Survey { since, tip: Some(tip) });
            return Ok(self.set_watch(id, watch, None));
        };
        let Some(finding) = self.consult(lane, &Check::on_tip(&tip, &watch.recipe, Failures::UntilNextTry))? else {
            return Ok(false);
        };
        if finding.is_pass() {
            self.record(id, format!("{} passes again, at {}", lane.target.branch, short_id(&tip.rev.commit)))?;
            if self.worker(lane).is_some() {
                self.pass_on(id)?
            } else {
                self.start_afresh(id)?
            }
            return Ok(true);
        }
        (watch.next_look, watch.survey) = (finding.next_try().min(self.step.now() + LOOK_INTERVAL), None);
        let reason = if watch.failed_on == tip.rev.commit { None } else { Some(self.blame_target(id, &tip, finding)?) };
        Ok(self.set_watch(id, Watch { failed_on: tip.rev.commit, ..watch }, reason))
    }

    /// The person has been told that the lane is stuck, and is not told again.
    fn set_watch(&mut self, id: LaneId, new_watch: Watch, new_reason: Option<Error>) -> bool {
        if let Phase::Stuck { watch, reason, .. } = &mut self.edit(id).phase {
            *watch = Some(new_watch);
            *reason = new_reason.unwrap_or(reason.clone());
        }
        true
    }
}

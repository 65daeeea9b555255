//! The baseline: a lane's set-up, hook and checks, run on the target's own tip. It tells a broken target from a broken
//! change, and shows which files are by-products.

use std::time::Duration;

use super::finding::{Check, Failures, Finding};
use super::phase::{Phase, Watch};
use super::{Board, Lane, Settings};
use crate::api::wire::LaneId;
use crate::base::error::{Code, Error, Result};
use crate::base::text::short_id;
use crate::base::text::{self, one_line};
use crate::base::time::brief;
use crate::core::job::{Checked, Recipe, Stage, Tip};

/// How often a lane that waits for its target to be mended looks whether that has moved.
const LOOK_INTERVAL: Duration = Duration::from_secs(20);

/// If a baseline with no cache takes longer than this, the person is advised to use one.
const SLOW: Duration = Duration::from_secs(120);

/// What a baseline on this branch shows that the person should know, although it keeps no lane from starting.
pub(super) fn warnings_of(baseline: &Checked, settings: &Settings, branch: &str) -> Vec<String> {
    let mut warnings = Vec::new();
    if baseline.took > SLOW && settings.cache.is_empty() {
        let folders = baseline.made.created.iter().filter(|path| path.ends_with('/'));
        let folder = folders
            .min_by_key(|path| (path.matches('/').count(), path.starts_with('.')))
            .map_or("FOLDER", |path| path.trim_end_matches('/'));
        let advice = format!("`--cache {folder}` would keep that between checks");
        warnings.push(format!("warning: the baseline took {} with no cache; {advice}", brief(baseline.took)));
    }
    if let Some(folder) = baseline.uncached.first() {
        warnings.push(format!("warning: {folder} is not cached, since git does not ignore it"));
    }
    if let Some(failure) = &baseline.hook_failure {
        warnings.push(format!("warning: {} on {branch} with nothing staged", failure.summary()));
    }
    warnings
}

impl Board<'_, '_> {
    pub(super) fn begin_survey(&mut self, id: LaneId) -> Result<()> {
        self.edit(id).baseline.survey = self.new_lookup()?;
        self.edit(id).baseline.heard = 0;
        self.enter(id, Phase::Surveying)
    }

    /// Gives the tip that the lane starts from, and what this recipe does there, once both are known.
    fn baseline_of(&mut self, id: LaneId, recipe: &Recipe, failures: Failures) -> Result<Option<(Tip, Finding)>> {
        let lane = self.get(id);
        let Some(tip) = self.look(&lane, &lane.baseline.survey)? else { return Ok(None) };
        if lane.baseline.survey.tip.is_none() {
            self.edit(id).baseline.survey.tip = Some(tip.clone());
        }
        Ok(self.consult(&lane, &Check::on_tip(&tip, recipe, failures))?.map(|finding| (tip, finding)))
    }

    /// Starts the lane once the target has passed the checks that are required of it.
    pub(super) fn await_baseline(&mut self, lane: &Lane) -> Result<()> {
        let mut required = Vec::from_iter(lane.settings.required_recipe());
        required.extend(lane.settings.own_recipe().filter(|own| self.has_defeated_another(lane, own)));
        for recipe in required.iter().filter(|_| !lane.settings.mend) {
            let Some((tip, finding)) = self.baseline_of(lane.id, recipe, Failures::UntilNextTry)? else {
                return Ok(());
            };
            if !finding.is_pass() {
                return self.wait_for_mending(lane.id, &tip, recipe, finding);
            }
        }
        let next = if self.is_paused()? { Phase::Waiting } else { Phase::Starting };
        self.enter(lane.id, next)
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

    /// Records the result of each baseline that has ended, passed or not. Says whether all have ended.
    pub(super) fn follow_baseline(&mut self, id: LaneId) -> Result<bool> {
        let settings = &self.get(id).settings;
        let recipes = Vec::from_iter(settings.required_recipe().into_iter().chain(settings.own_recipe()));
        while let Some(recipe) = recipes.get(self.get(id).baseline.heard) {
            let lane = self.get(id);
            let Some((tip, finding)) = self.baseline_of(id, recipe, Failures::Any)? else { return Ok(false) };
            let checked = finding.checked()?;
            self.note_run(id, &checked, false)?;
            if let Some(failure) = &checked.failure {
                let place = format!("{} at {}", lane.target.name(), short_id(&tip.rev.commit));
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
        for warning in warnings_of(&baseline, &lane.settings, &lane.target.branch) {
            self.warn(id, warning);
        }
        self.edit(id).baseline.by_products.extend(baseline.made);
    }

    /// Makes the lane stuck until this recipe, which has failed on the tip, passes on the target.
    pub(super) fn wait_for_mending(&mut self, id: LaneId, tip: &Tip, recipe: &Recipe, finding: Finding) -> Result<()> {
        let next_look = finding.next_try().min(self.step.now() + LOOK_INTERVAL);
        let reason = self.blame_target(id, tip, finding)?;
        self.get_stuck(id, reason, None)?;
        let watch =
            Watch { recipe: Box::new(recipe.clone()), failed_on: tip.rev.commit.clone(), next_look, survey: None };
        self.set_watch(id, watch, None)
    }

    /// Records the failure, and gives it as a reason for being stuck.
    fn blame_target(&mut self, id: LaneId, tip: &Tip, finding: Finding) -> Result<Error> {
        let lane = self.get(id);
        let failure = match finding.checked() {
            Ok(checked) => checked.failure.ok_or_else(|| Error::new(Code::GitFailed, "the baseline has no result"))?,
            Err(error) => return Ok(error),
        };
        let (name, branch) = (&lane.name, lane.target.name());
        let mut why = format!("on {branch} alone, at {}, {}", short_id(&tip.rev.commit), failure.summary());
        let mut other_cure = String::new();
        // The target may be sound, and lack only something that the sandbox keeps out.
        if lane.settings.is_confined() {
            let last_words = one_line(text::tail(failure.output.trim_end().lines().last().unwrap_or_default(), 200));
            let cause = failure.refusal().or((!last_words.is_empty()).then_some(last_words));
            why += &cause.map(|cause| format!(": {cause}")).unwrap_or_default();
            other_cure = ". If the sandbox is at fault, list what it lacks under [sandbox] and retry, or: \
                lanemux lane retry --all --no-sandbox"
                .into();
        }
        self.note_refused_hosts(id, &failure)?;
        self.record_with(id, &why, failure.transcript())?;
        let code = if failure.stage == Stage::SetUp { Code::GitSetupFailed } else { Code::TargetBroken };
        Ok(Error::new(code, why).hint(format!(
            "see `lanemux lane show {name}`, and mend {branch}: the lane then goes on by itself. \
             If its ticket is to mend that: lanemux lane retry {name} --mend{other_cure}"
        )))
    }

    /// Checks the target from time to time for a stuck lane, and resumes the lane once the target passes.
    pub(super) fn watch_target(&mut self, lane: &Lane, mut watch: Watch) -> Result<()> {
        let id = lane.id;
        let Some(survey) = &mut watch.survey else {
            if !self.is_due(watch.next_look, LOOK_INTERVAL) {
                return Ok(());
            }
            return self.set_watch(id, Watch { survey: Some(self.new_lookup()?), ..watch }, None);
        };
        let Some(tip) = self.look(lane, survey)? else { return Ok(()) };
        if survey.tip.replace(tip.clone()).is_none() {
            return self.set_watch(id, watch, None);
        }
        let check = Check::on_tip(&tip, &watch.recipe, Failures::UntilNextTry);
        let Some(finding) = self.consult(lane, &check)? else { return Ok(()) };
        if finding.is_pass() {
            self.record(id, format!("{} passes again, at {}", lane.target.name(), short_id(&tip.rev.commit)))?;
            return self.stop_watching(lane);
        }
        (watch.next_look, watch.survey) = (finding.next_try().min(self.step.now() + LOOK_INTERVAL), None);
        let reason = if watch.failed_on == tip.rev.commit { None } else { Some(self.blame_target(id, &tip, finding)?) };
        self.set_watch(id, Watch { failed_on: tip.rev.commit, ..watch }, reason)
    }

    pub(super) fn stop_watching(&mut self, lane: &Lane) -> Result<()> {
        if self.worker(lane).is_some() { self.pass_on(lane.id) } else { self.start_afresh(lane.id) }
    }

    /// Updates a stuck lane without entering its phase again, so the person is not notified again.
    fn set_watch(&mut self, id: LaneId, new_watch: Watch, new_reason: Option<Error>) -> Result<()> {
        if let Phase::Stuck { watch, reason, .. } = &mut self.edit(id).phase {
            *watch = Some(new_watch);
            *reason = new_reason.unwrap_or(reason.clone());
        }
        Ok(())
    }
}

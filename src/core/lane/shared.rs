//! Jobs that lanes share: looks at a target, and checks. What one finds is kept under a key, so that no tree is checked
//! twice for the same commands.
//!
//! A lane does not begin such a job. Each time that it is advanced it asks for the finding, and while there is none that
//! counts as a wish. A job runs for as long as some lane wishes for it.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::state::Survey;
use super::{Board, Effect, Lane};
use crate::api::wire::LaneId;
use crate::base::error::{Code, Result};
use crate::base::time::Time;
use crate::core::gates::digest;
use crate::core::job::{CheckRequest, Checked, ClearCheckout, HookRun, Job, JobResult, Look, Recipe, Rev, Target, Tip};
use crate::core::operation::{Answer, OperationKind, Outcome};
use crate::core::session::Caller;

/// How long any finding is remembered.
pub const MEMORY: Duration = Duration::from_secs(24 * 3600);

/// The minutes after which a baseline that keeps failing is run again. The last repeats.
const RETRY_MINUTES: [u64; 4] = [1, 5, 15, 60];

/// These shapes are stored: add, with a default, and never rename.
#[derive(Clone, Serialize, Deserialize)]
pub struct SharedJob {
    #[serde(rename = "errand")]
    pub operation: String,
    /// It is taken from the same series as the lanes' own numbers, when the job begins.
    number: u64,
    /// A check's target and its slot, which it holds until its checkout is gone.
    pub slot: Option<(Target, usize)>,
    /// The keys of the parts of a check, each of which has passed if the whole has.
    parts: Vec<String>,
    /// Nobody wants what it finds: it has been told to stop, or is only clearing up.
    pub is_unwanted: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Finding {
    number: u64,
    pub at: Time,
    /// How many jobs of this key have failed in a row. It is 0 for a pass.
    failures: usize,
    outcome: Outcome,
}

impl Finding {
    pub fn is_pass(&self) -> bool {
        self.failures == 0
    }

    /// When a baseline that has failed is due to run again.
    pub fn next_try(&self) -> Time {
        self.at + Duration::from_secs(60 * RETRY_MINUTES[self.failures.clamp(1, RETRY_MINUTES.len()) - 1])
    }

    pub fn checked(self) -> Result<Checked> {
        self.outcome?.result_of::<CheckRequest>()
    }
}

/// Checks get room in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    Baseline,
    Landing,
    Gate,
    /// With the lane's position in its queue. It comes last, since it may turn out to be wasted.
    Speculation(usize),
}

/// Which failures count. A pass counts for a day, unless the lane has been retried since.
#[derive(Clone, Copy)]
pub(super) enum Failures {
    /// Those of jobs that began after this number was taken.
    Since(u64),
    UntilNextTry,
    /// Like passes, except where the job itself broke.
    Any,
}

/// A check that a lane asks for.
pub(super) struct Run<'a> {
    /// The target, or the lanes ahead.
    pub onto: &'a Tip,
    pub rev: &'a Rev,
    pub recipe: &'a Recipe,
    /// With this message for the commit, the hooks judge the change too.
    pub hooks_with: Option<&'a str>,
    pub urgency: Urgency,
    pub failures: Failures,
}

pub(super) struct Wish {
    key: String,
    lane: LaneId,
    /// It is `None` for a look at the target.
    check: Option<WishedCheck>,
}

struct WishedCheck {
    urgency: Urgency,
    onto: Tip,
    rev: Rev,
    recipe: Recipe,
    hooks_with: Option<String>,
}

fn key_with_hooks(plain: String, onto: &Tip, message: Option<&str>) -> String {
    message.map_or(plain.clone(), |message| digest(format!("{plain} {} {message}", onto.rev.tree)))
}

impl Board<'_, '_> {
    fn key_of(&self, lane: &Lane, included: &str, tree: &str, recipe: &Recipe, checks: &[String]) -> String {
        let env = self.lanes.envs.get(&lane.id);
        let with_value =
            |name: &String| (name.clone(), env.and_then(|env| env.get(name)).map(|value| value.to_string_lossy()));
        let given: Vec<_> = lane.settings.worker.equipment.variable_names.iter().map(with_value).collect();
        let Recipe { setup, cache, .. } = recipe;
        digest(serde_json::json!([lane.target.repository(), tree, included, setup, checks, cache, given]).to_string())
    }

    fn key_of_run(&self, lane: &Lane, run: &Run) -> String {
        let plain = self.key_of(lane, &run.onto.included, &run.rev.tree, run.recipe, &run.recipe.checks);
        key_with_hooks(plain, run.onto, run.hooks_with)
    }

    pub(super) fn new_survey(&self) -> Result<Survey> {
        Ok(Survey { since: self.records.next_number()?, tip: None })
    }

    /// Gives the target's tip, once a look that is late enough has found it.
    pub(super) fn look(&mut self, lane: &Lane, since: u64) -> Result<Option<Tip>> {
        let key = digest(serde_json::json!([lane.target.origin(), lane.target.branch]).to_string());
        match self.stored(&key)?.filter(|finding| finding.number >= since.max(lane.retried_at)) {
            Some(finding) => finding.outcome?.result_of::<Look>().map(Some),
            None => {
                self.wishes.push(Wish { key, lane: lane.id, check: None });
                Ok(None)
            }
        }
    }

    /// Gives the run's finding, once there is one.
    pub(super) fn consult(&mut self, lane: &Lane, run: &Run) -> Result<Option<Finding>> {
        let found = self.remembered(lane, run)?;
        if found.is_none() {
            let Run { onto, rev, recipe, hooks_with, urgency, .. } = *run;
            let hooks_with = hooks_with.map(String::from);
            let check =
                WishedCheck { urgency, onto: onto.clone(), rev: rev.clone(), recipe: recipe.clone(), hooks_with };
            self.wishes.push(Wish { key: self.key_of_run(lane, run), lane: lane.id, check: Some(check) });
        }
        Ok(found)
    }

    /// Like [`Self::consult`], and wishes for nothing.
    pub(super) fn remembered(&self, lane: &Lane, run: &Run) -> Result<Option<Finding>> {
        let now = self.step.now();
        let counts = |finding: &Finding| {
            let is_recent = finding.number >= lane.retried_at && finding.at <= now && now < finding.at + MEMORY;
            is_recent
                && match run.failures {
                    _ if finding.is_pass() => true,
                    Failures::Since(number) => finding.number >= number,
                    Failures::Any if finding.outcome.is_ok() => true,
                    Failures::Any | Failures::UntilNextTry => now < finding.next_try(),
                }
        };
        Ok(self.stored(&self.key_of_run(lane, run))?.filter(counts))
    }

    /// A job that is running would replace it, so whoever asks then waits for that one.
    fn stored(&self, key: &str) -> Result<Option<Finding>> {
        if self.lanes.shared.get(key).is_some_and(|job| !job.is_unwanted) {
            return Ok(None);
        }
        self.records.finding(key)
    }

    /// Keeps what the jobs that have ended have found. Says whether there were any.
    pub(super) fn take_findings(&mut self) -> Result<bool> {
        let mut has_any = false;
        for (key, job) in self.lanes.shared.clone() {
            let Some(outcome) = self.services.take_outcome(&job.operation)? else { continue };
            has_any = true;
            self.set_shared(&key, None);
            // No job has the number 0, except one that clears up.
            if let Some((target, slot)) = job.slot.clone().filter(|_| outcome.is_err() && job.number > 0) {
                let clearing = OperationKind::OneJob(Box::new(Job::ClearCheckout(ClearCheckout { target, slot })));
                let operation = self.services.begin(self.step, Caller::Person, None, clearing)?;
                self.set_shared(
                    &operation.clone(),
                    Some(SharedJob { operation, number: 0, is_unwanted: true, ..job.clone() }),
                );
            }
            if job.number > 0 && !outcome.as_ref().is_err_and(|error| error.code == Code::Cancelled) {
                self.remember(&key, &job, outcome)?;
            }
        }
        Ok(has_any)
    }

    fn remember(&mut self, key: &str, job: &SharedJob, outcome: Outcome) -> Result<()> {
        let records = self.records;
        let is_pass = match &outcome {
            Ok(Answer::Job(JobResult::Check(checked))) => checked.failure.is_none() && checked.rewrite.is_none(),
            other => other.is_ok(),
        };
        let failures = if is_pass { 0 } else { 1 + records.finding(key)?.map_or(0, |earlier| earlier.failures) };
        let finding = Finding { number: job.number, at: self.step.now(), failures, outcome };
        if !is_pass || job.slot.is_none() {
            return records.save_finding(key, &finding);
        }
        for part in job.parts.iter().map(String::as_str).filter(|part| *part != key).chain([key]) {
            // A job that began later may have passed first, and its pass still counts for a lane retried in between.
            let other_pass = records.finding(part)?.filter(Finding::is_pass);
            let number = other_pass.map_or(job.number, |other| other.number.max(job.number));
            records.save_finding(part, &Finding { number, ..finding.clone() })?;
        }
        Ok(())
    }

    /// Stops the jobs that no lane has wished for in the last pass, and begins those that there is room for.
    pub(super) fn serve_wishes(&mut self) -> Result<()> {
        let mut wishes = std::mem::take(&mut self.wishes);
        for (key, job) in self.lanes.shared.clone() {
            if job.is_unwanted || wishes.iter().all(|wish| wish.key != key) {
                self.lanes.effects.push(Effect::Abandon(job.operation.clone()));
                if !job.is_unwanted {
                    self.set_shared(&key, Some(SharedJob { is_unwanted: true, ..job }));
                }
            }
        }
        wishes.sort_by_key(|wish| wish.check.as_ref().map(|check| check.urgency));
        let mut without_room = BTreeSet::new();
        for wish in wishes {
            if self.lanes.shared.contains_key(&wish.key) {
                continue;
            }
            let taken: Vec<_> = self.lanes.shared.values().filter_map(|job| Some(job.slot.as_ref()?.1)).collect();
            if wish.check.is_some() && taken.len() >= self.lanes.room.checks {
                without_room.insert(wish.lane);
            } else {
                self.begin_shared(wish, (0..).find(|slot| !taken.contains(slot)).unwrap_or_default())?;
            }
        }
        self.has_news |= self.lanes.without_room != without_room;
        self.lanes.without_room = without_room;
        Ok(())
    }

    fn begin_shared(&mut self, Wish { key, lane, check }: Wish, slot: usize) -> Result<()> {
        let lane = self.get(lane);
        let target = lane.target.clone();
        let mut job = SharedJob {
            operation: String::new(),
            number: self.records.next_number()?,
            slot: None,
            parts: Vec::new(),
            is_unwanted: false,
        };
        let wanted = match check {
            None => Job::Look(Look(target)),
            Some(WishedCheck { urgency, onto, rev, recipe, hooks_with }) => {
                let parts = [&[], &recipe.checks[..]].into_iter().chain(recipe.checks.chunks(1));
                job.parts =
                    parts.map(|checks| self.key_of(&lane, &onto.included, &rev.tree, &recipe, checks)).collect();
                job.parts.dedup();
                job.slot = Some((target.clone(), slot));
                let hooks = match hooks_with {
                    Some(message) => HookRun::OnChange { message, by_products: lane.baseline.by_products.clone() },
                    None if urgency == Urgency::Baseline && lane.settings.hooks => HookRun::OnTarget,
                    None => HookRun::Never,
                };
                Job::Check(CheckRequest { target, onto: onto.rev, rev, recipe, hooks, slot })
            }
        };
        job.operation = self.begin_job(&lane, wanted)?;
        self.set_shared(&key, Some(job));
        Ok(())
    }

    fn set_shared(&mut self, key: &str, job: Option<SharedJob>) {
        self.is_shared_edited = true;
        match job {
            Some(job) => self.lanes.shared.insert(key.into(), job),
            None => self.lanes.shared.remove(key),
        };
    }
}

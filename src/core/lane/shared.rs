//! Jobs that lanes share: looks at a target, and checks. What one finds is kept under a key, so that other lanes can use
//! it while it is recent.
//!
//! A lane does not begin such a job itself. It asks for the finding each time that it is advanced. If there is none,
//! the request is noted as a *wish*. A job runs for as long as some lane wishes for it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::finding::{Check, Failures, Finding, MEMORY, SharedJob, Urgency, Wish};
use super::phase::TipLookup;
use super::{Board, Lane};
use crate::base::error::{Code, Result};
use crate::core::gates::digest;
use crate::core::job::{CheckRequest, ClearCheckout, HookRun, Job, JobResult, Recipe, Tip};
use crate::core::operation::{Answer, OperationKind, Outcome};
use crate::core::session::Caller;
use crate::core::session::Effect;

impl Board<'_, '_> {
    fn key_of(&self, lane: &Lane, Check { onto, rev, recipe, .. }: &Check, checks: &[String]) -> String {
        let env = self.env(lane.id);
        let with_value = |name: &String| {
            (name.clone(), env.as_ref().and_then(|env| env.get(name)).map(|value| value.to_string_lossy()))
        };
        let given: Vec<_> = lane.settings.worker.equipment.variable_names.iter().map(with_value).collect();
        let Recipe { setup, cache, sandbox, .. } = recipe;
        digest(
            json!([lane.target.repository(), rev.tree, onto.included, setup, checks, cache, sandbox, given])
                .to_string(),
        )
    }

    fn key_of_check(&self, lane: &Lane, check: &Check) -> String {
        let plain = self.key_of(lane, check, &check.recipe.checks);
        let Some(message) = &check.hooks_with else { return plain };
        digest(format!("{plain} {} {message}", check.onto.rev.tree))
    }

    pub(super) fn new_lookup(&self) -> Result<TipLookup> {
        Ok(TipLookup { since: self.records.next_number()?, tip: None })
    }

    /// Gives the survey's tip. If that is not known yet, it asks for a look that began after the survey did.
    pub(super) fn look(&mut self, lane: &Lane, survey: &TipLookup) -> Result<Option<Tip>> {
        if survey.tip.is_some() {
            return Ok(survey.tip.clone());
        }
        let key = digest(json!([lane.target.origin(), lane.target.full_name()]).to_string());
        let found = self.stored(&key)?.filter(|finding| finding.number >= survey.since.max(lane.retried_at));
        if found.is_none() {
            self.wishes.push(Wish { key, lane: lane.id, check: None });
        }
        found.map(Finding::tip).transpose()
    }

    /// Gives the check's finding, once there is one.
    pub(super) fn consult(&mut self, lane: &Lane, check: &Check) -> Result<Option<Finding>> {
        let found = self.remembered(lane, check)?;
        if found.is_none() {
            self.wishes.push(Wish { key: self.key_of_check(lane, check), lane: lane.id, check: Some(check.clone()) });
        }
        Ok(found)
    }

    /// Like [`Self::consult`], but starts no job if there is no finding.
    pub(super) fn remembered(&self, lane: &Lane, check: &Check) -> Result<Option<Finding>> {
        let now = self.step.now();
        let counts = |finding: &Finding| {
            let is_recent = finding.number >= lane.retried_at && finding.at <= now && now < finding.at + MEMORY;
            is_recent
                && match check.failures {
                    _ if finding.is_pass() => lane.settings.check_retries > 0 || !finding.is_flaky(),
                    Failures::Since(number) => finding.number >= number,
                    Failures::Any if finding.outcome.is_ok() => true,
                    Failures::Any | Failures::UntilNextTry => now < finding.next_try(),
                }
        };
        Ok(self.stored(&self.key_of_check(lane, check))?.filter(counts))
    }

    /// While a job is finding it again, the stored finding is out of date, and lanes wait for the new one.
    fn stored(&self, key: &str) -> Result<Option<Finding>> {
        if self.lanes.shared.get(key).is_some_and(|job| !job.is_unwanted) {
            return Ok(None);
        }
        self.records.finding(key)
    }

    /// Stores the result of each shared job that has ended.
    pub(super) fn take_findings(&mut self) -> Result<()> {
        for (key, job) in self.lanes.shared.clone() {
            let Some(outcome) = self.services.take_outcome(&job.operation)? else { continue };
            self.moves += 1;
            self.edit_shared().remove(&key);
            // A check that broke off has left its checkout. The job that removes it has the number 0, and no finding.
            if let Some((target, slot)) = job.slot.clone().filter(|_| outcome.is_err() && job.number > 0) {
                let clearing = OperationKind::OneJob(Box::new(Job::ClearCheckout(ClearCheckout { target, slot })));
                // A teardown may be owed, which runs the worker's code.
                let lane = job.ports.and_then(|(lane, _)| self.lanes.get(lane));
                let (caller, env) =
                    lane.map_or((Caller::Person, None), |lane| (lane.caller_of_jobs(), self.env_for_agents(lane)));
                let operation = self.services.begin(self.step, caller, env, clearing)?;
                let clearing = SharedJob { operation: operation.clone(), number: 0, is_unwanted: true, ..job.clone() };
                self.edit_shared().insert(operation, clearing);
            }
            if job.number > 0 && !outcome.as_ref().is_err_and(|error| error.code == Code::Cancelled) {
                self.remember(&key, &job, outcome)?;
            }
        }
        Ok(())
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
                self.step.effects.push(Effect::Abandon(job.operation.clone()));
                if !job.is_unwanted {
                    self.edit_shared().insert(key, SharedJob { is_unwanted: true, ..job });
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
        let (number, mut parts) = (self.records.next_number()?, Vec::new());
        let held_slot = check.is_some().then(|| (target.clone(), slot));
        let port = check.is_some().then(|| self.free_ports()).flatten();
        let job = match check {
            None => Job::Look(target),
            Some(check) => {
                let checks = &check.recipe.checks[..];
                let subsets = [&[], checks].into_iter().chain(checks.chunks(1));
                parts.extend(subsets.map(|subset| self.key_of(&lane, &check, subset)));
                parts.dedup();
                let Check { onto, rev, recipe, hooks_with, urgency, .. } = check;
                let hooks = match hooks_with {
                    Some(message) => HookRun::OnChange { message, by_products: lane.baseline.by_products.clone() },
                    None if urgency == Urgency::Baseline && lane.settings.hooks => HookRun::OnTarget,
                    None => HookRun::Never,
                };
                Job::Check(CheckRequest { target, onto: onto.rev, rev, recipe, hooks, slot })
            }
        };
        let operation = self.begin_job(&lane, port, job)?;
        let ports = port.map(|port| (lane.id, port));
        self.edit_shared()
            .insert(key, SharedJob { operation, number, slot: held_slot, ports, parts, is_unwanted: false });
        Ok(())
    }

    fn edit_shared(&mut self) -> &mut BTreeMap<String, SharedJob> {
        self.is_shared_edited = true;
        &mut self.lanes.shared
    }
}

//! What the person, or an agent, can tell a lane to do.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::phase::Phase;
use super::state::Author;
use super::{Board, Lane, Lanes, wording};
use crate::api::wire::{
    Env, GateChange, LaneId, LaneRetry, LaneStage, MAX_TICKET_BYTES, RetryFlags, SessionId, SpendingChange,
};
use crate::base::error::{Code, Error, Result};
use crate::base::text::short_id;
use crate::core::session::Effect;
use crate::core::session::{self, Caller, Core, Standing};

fn changes_settings(retry: &LaneRetry) -> bool {
    retry.flags != Default::default()
        || retry.leaves_sandbox
        || retry.after.is_some()
        || retry.variables != Env::default()
        || retry.spending != SpendingChange::default()
}

impl Lane {
    /// Whether the caller controls the lane. The person does, and so do the agent that added it and its ancestors.
    pub fn is_under(&self, core: &Core, caller: Caller) -> bool {
        let is_above =
            |creator| caller == Caller::Agent(creator) || core.standing(caller, creator) == Standing::Ancestor;
        caller == Caller::Person || self.ticket.creator.is_some_and(is_above)
    }

    /// Whether the caller is the lane's worker, or a descendant of the worker.
    pub(super) fn is_worked_on_by(&self, core: &Core, caller: Caller) -> bool {
        let Some((worker, agent)) = self.worker.id.zip(caller.session()) else { return false };
        agent == worker || core.ancestors(agent).any(|above| above == worker)
    }

    pub(super) fn require_authority(&self, core: &Core, caller: Caller, doing: &str) -> Result<()> {
        if self.is_under(core, caller) {
            return Ok(());
        }
        let (name, asker) = (&self.name, core.name_of(caller));
        Err(Error::not_permitted(format!(
            "only the person or an ancestor may {doing} the lane `{name}`, and this command runs as the agent `{asker}`"
        )))
    }

    pub(super) fn wrong_stage(&self, wanted: &str) -> Error {
        Error::new(Code::LaneWrongStage, format!("`{}` is {}; only a lane that is {wanted}", self.name, self.stage()))
            .hint(format!("lanemux lane show {}", self.name))
    }

    /// The lane's worker and reviewers, except for those that have been removed.
    pub fn sessions(&self, core: &Core) -> Vec<SessionId> {
        self.worker.id.iter().chain(&self.review.reviewers).copied().filter(|id| core.session(*id).is_ok()).collect()
    }
}

impl Lanes {
    /// Fails unless these lanes can be removed together. Unsaved work in their folders is looked for later, by `rm`.
    pub fn require_removable(&self, core: &Core, caller: Caller, leavers: &[Rc<Lane>], force: bool) -> Result<()> {
        let leaving = BTreeSet::from_iter(leavers.iter().map(|lane| lane.id));
        let staying = self.open.values().rev().filter(|other| !leaving.contains(&other.id));
        let first_to_wait_for =
            BTreeMap::from_iter(staying.flat_map(|other| self.unlanded(other).map(move |one| (one.id, &other.name))));
        for lane in leavers {
            let name = &lane.name;
            lane.require_authority(core, caller, "remove")?;
            if let Some(other) = first_to_wait_for.get(&lane.id) {
                return Err(Error::new(Code::LaneAwaited, format!("`{other}` waits for `{name}`"))
                    .hint(format!("remove both, or: lanemux lane retry {other} --after ''")));
            }
            let is_under_way =
                !lane.is_at_rest() && !matches!(lane.phase, Phase::Waiting | Phase::Surveying | Phase::Retiring);
            if is_under_way && !force {
                return Err(Error::new(Code::RmNeedsForce, format!("`{name}` is {}", lane.stage()))
                    .hint(format!("lanemux lane cancel {name}")));
            }
        }
        Ok(())
    }

    /// Whether the lane is at rest or removed, and no unwanted check is still running.
    pub fn is_still(&self, id: LaneId) -> bool {
        self.is_resting(id) && !self.is_stopping_jobs() && !self.get(id).is_some_and(|lane| self.is_telling_forge(lane))
    }

    fn is_resting(&self, id: LaneId) -> bool {
        self.open.get(&id).is_none_or(|lane| lane.is_at_rest() && !lane.is_cancelled)
    }

    /// Whether a check that no lane needs any more is still being stopped, or cleared away.
    fn is_stopping_jobs(&self) -> bool {
        self.shared.values().any(|job| job.is_unwanted)
    }

    /// Whether a folder that this lane may have used is still being removed, or its forge is being told of its end.
    pub fn is_tidying_after(&self, lane: &Lane) -> bool {
        matches!(lane.phase, Phase::Retiring) || self.is_stopping_jobs() || self.is_telling_forge(lane)
    }
}

impl Board<'_, '_> {
    /// Cancels a lane. If the target is being moved for it at this moment, it lands all the same.
    pub fn cancel(&mut self, caller: Caller, name: &str) -> Result<()> {
        let lane = self.find(name)?;
        lane.require_authority(self.step.core(), caller, "cancel")?;
        match lane.stage() {
            LaneStage::Landed => return Err(lane.wrong_stage("unfinished can be cancelled")),
            LaneStage::Cancelled => return Ok(()),
            _ if matches!(lane.phase, Phase::Following { pause: Some(_), .. }) => {
                let branch = &lane.target.branch;
                let moved = format!("{branch} has moved for `{name}` already, and only its files have yet to follow");
                return Err(Error::new(Code::LaneWrongStage, moved).hint(format!("lanemux lane show {name}")));
            }
            _ => self.edit(lane.id).is_cancelled = true,
        }
        self.record(lane.id, format!("cancelled by {}", self.step.core().name_of(caller)))
    }

    pub fn land(&mut self, caller: Caller, name: &str, env: Rc<Env>) -> Result<()> {
        self.step.core().require_person(caller, "land a lane")?;
        let lane = self.find(name)?;
        let id = lane.id;
        let worker_turns = self.worker(&lane).filter(|worker| worker.is_quiet()).map(|worker| worker.turns.count);
        let overruled = match (lane.stage(), worker_turns) {
            (LaneStage::Landing | LaneStage::Landed, _) => return Ok(()),
            (LaneStage::Proposed, _) => return self.land_request(&lane),
            (LaneStage::Ready, _) => self.overrule(id),
            (LaneStage::Stuck, Some(_)) if lane.can_be_overruled() => self.overrule(id),
            _ => return Err(lane.wrong_stage("ready, or stuck on something that you may overrule, can be landed")),
        };
        if self.env(id).is_none() {
            lane.settings.worker.equipment.require_given_in(&env, name, "lane retry")?;
            self.set_env(id, env)?;
        }
        let commit = lane.change.pin.as_ref().map_or("", |pin| short_id(&pin.commit));
        let overruling =
            overruled.map(|what| format!(", who overrules {what} for commit {commit}")).unwrap_or_default();
        self.record(id, format!("sent to land by person{overruling}"))?;
        let edited = self.edit(id);
        (edited.change.passed.hold, edited.landing.was_sent_to_land) = (true, true);
        if lane.stage() == LaneStage::Ready {
            edited.change.passed.concerns |= lane.has_open_concern();
            return self.pass_on(id);
        }
        // The worker may have had a turn since its pin. If that has changed a file, nothing is overruled.
        (edited.worker.turns_at_pin, edited.worker.prompt_if_unchanged) = (worker_turns.unwrap_or_default(), None);
        self.enter(id, Phase::Pinning)
    }

    /// Retries the named lane, or else every stuck one, and gives their names. A lane that lacks one of its variables
    /// stays stuck, and the call fails only if all do.
    pub fn retry(&mut self, caller: Caller, retry: &LaneRetry, env: Rc<Env>) -> Result<Vec<String>> {
        let core = self.step.core();
        if changes_settings(retry) {
            core.require_person(caller, "change a lane's settings")?;
        }
        if retry.advice.as_ref().is_some_and(|advice| advice.len() > MAX_TICKET_BYTES) {
            return Err(Error::limit("advice holds at most 1 MiB of text"));
        }
        let lanes = match &retry.name {
            Some(name) => vec![self.find(name)?],
            None => {
                let is_due = |lane: &&Rc<Lane>| lane.stage() == LaneStage::Stuck && lane.is_under(core, caller);
                self.lanes.open.values().filter(is_due).cloned().collect()
            }
        };
        let mut refusals = Vec::new();
        for lane in &lanes {
            lane.require_authority(self.step.core(), caller, "retry")?;
            match self.env_for_retry(lane, env.clone(), &retry.variables) {
                Ok(env) => self.retry_one(&self.author(caller), lane, retry, env)?,
                Err(refusal) => {
                    self.record_with(lane.id, format!("not retried: {refusal}"), refusal.hint.clone())?;
                    refusals.push(refusal);
                }
            }
        }
        if !lanes.is_empty() && refusals.len() == lanes.len() {
            return Err(refusals.remove(0));
        }
        Ok(lanes.iter().map(|lane| lane.name.clone()).collect())
    }

    /// The environment for a retry. The variables from `--env` keep their values, unless `given` has new ones.
    fn env_for_retry(&self, lane: &Lane, mut env: Rc<Env>, given: &Env) -> Result<Rc<Env>> {
        let mut equipment = lane.settings.worker.equipment.clone();
        let earlier = self.env(lane.id);
        for name in &equipment.variable_names {
            if let Some(value) = earlier.as_ref().and_then(|earlier| earlier.get(name)) {
                Rc::make_mut(&mut env).set(name, value);
            }
        }
        if *given != Env::default() {
            Rc::make_mut(&mut env).extend(given);
        }
        if earlier.is_none() {
            equipment.note_given(given, self.step.now());
            equipment.require_given_in(&env, &lane.name, "lane retry")?;
        }
        Ok(env)
    }

    pub(super) fn retry_one(&mut self, author: &Author, lane: &Lane, retry: &LaneRetry, env: Rc<Env>) -> Result<()> {
        let id = lane.id;
        let changes_nothing = retry.advice.is_none() && !changes_settings(retry);
        let is_delivering =
            matches!(lane.phase, Phase::Queued { .. } | Phase::Opening | Phase::Proposed | Phase::Merged { .. });
        if is_delivering && lane.target.remote.is_some() && changes_nothing {
            self.try_request_again(id);
            // It may wait for credentials, such as a token, or an ssh agent that went with the person's login.
            self.set_env(id, env)?;
            return self.record(id, format!("{} gives it a new environment", author.name));
        }
        let (reason, mut feedback) = match &lane.phase {
            Phase::Stuck { reason, feedback, .. } => (Some(reason), feedback.clone()),
            Phase::Cancelled | Phase::Waiting | Phase::Surveying | Phase::Returning { .. } => (None, None),
            Phase::Proposed if lane.operation.is_none() => (None, None),
            _ => return Err(lane.wrong_stage("stuck, cancelled or yet to start can be retried")),
        };
        self.try_request_again(id);
        if retry.flags.check.is_some() || retry.flags.reviewers.is_some() {
            // The feedback came from a check or a reviewer that is being replaced.
            feedback = None;
        }
        self.change_settings(lane, retry)?;
        let now = self.step.now();
        self.edit(id).settings.worker.equipment.note_given(&retry.variables, now);
        self.set_env(id, env)?;
        let advice = retry.advice.as_deref().filter(|advice| !advice.trim().is_empty());
        self.record(id, format!("retried by {}", author.name))?;
        if lane.stage() == LaneStage::Cancelled {
            // Whoever retries it wants it, with or without the label.
            self.edit(id).team.issue.iter_mut().for_each(|issue| issue.label = None);
        }
        match advice {
            Some(advice) => self.amend(id, author, advice)?,
            None => drop(self.write_assignment(id)?),
        }
        let number = self.records.next_number()?;
        let edited = self.edit(id);
        edited.rounds.allowed = edited.rounds.used.saturating_add(edited.settings.rounds);
        edited.rounds.conflicts_before_retry += edited.rounds.conflicts;
        (edited.rounds.conflicts, edited.worker.dialogue.asked_for_messages, edited.worker.prompt_if_unchanged) =
            (0, 0, None);
        // The retry may have changed the environment, so no earlier pass of the check counts.
        (edited.retried_at, edited.change.passed.check) = (number, false);

        let Some(worker) = self.worker(lane) else { return self.start_afresh(id) };
        // A held task runs first, so the worker needs no other prompt to go on.
        let has_held = worker.mail.counts.held > 0;
        let is_done = worker.turns.task.as_ref().map_or(lane.ticket.revert.is_some(), |task| task.status.is_success());
        let needs_no_prompt = has_held || is_done;
        let worker = worker.id;
        if let Some(env) = self.env_for_agents(lane) {
            session::set_env(self.step, worker, env);
            session::extend_env(self.step, worker, &retry.variables);
        }
        session::change_spending(self.step, worker, retry.spending)?;
        session::attend(self.step, worker);
        let lane = self.get(id);
        self.grant_commands(id, worker)?;
        let has_news = feedback.is_some() || advice.is_some();
        // Retrying one lane that is over its budget is an error. With `--all` it gets stuck again, and the others go
        // on.
        if (has_news || has_held || !needs_no_prompt)
            && let Some(exceeded) = self.step.core().exceeded_budget(worker).filter(|_| retry.name.is_some())
        {
            return Err(wording::over_budget(&lane.name, exceeded));
        }
        let prompt = match &lane.phase {
            Phase::Returning { prompt: Some(earlier) } => {
                Some([earlier, advice.unwrap_or_default()].join("\n\n").trim_end().into())
            }
            _ if needs_no_prompt && !has_news => None,
            _ => {
                let (ticket, allowed) = (self.records.ticket(id)?, self.allow_rules(&lane));
                Some(wording::retry(&lane, &ticket, reason, feedback.as_deref(), advice, &allowed))
            }
        };
        if feedback.is_some() && advice.is_none() && needs_no_prompt && !has_held {
            // The person may have made the fix by hand, so the files are looked at first.
            self.edit(id).worker.prompt_if_unchanged = prompt;
            return self.enter(id, Phase::Returning { prompt: None });
        }
        // A retry's prompt has the ticket as it is now.
        self.edit(id).ticket.is_unread &= prompt.is_none() || matches!(lane.phase, Phase::Returning { .. });
        self.enter(id, Phase::Returning { prompt })
    }

    fn change_settings(&mut self, lane: &Lane, retry: &LaneRetry) -> Result<()> {
        if let Some(names) = &retry.after {
            self.edit(lane.id).ticket.after = self.bind(lane.id, names, &lane.target)?;
        }
        let RetryFlags { check, reviewers, mend } = retry.flags.clone();
        let lane = self.edit(lane.id);
        lane.change_gates(&GateChange { check, reviewers, ..GateChange::default() });
        lane.settings.worker.sandbox &= !retry.leaves_sandbox;
        lane.settings.options.mend |= mend.unwrap_or(false);
        let spending = &mut lane.settings.worker.rules.spending;
        spending.cost = retry.spending.cost.or(spending.cost);
        spending.tokens = retry.spending.tokens.or(spending.tokens);
        lane.settings.require_valid()
    }

    /// Deletes the lane. It must be at rest, and its sessions must have been removed.
    pub fn forget(&mut self, id: LaneId) -> Result<()> {
        if let Some(lane) = self.lanes.open.get(&id).filter(|_| !self.lanes.is_resting(id)) {
            return Err(lane.wrong_stage("at rest can be removed"));
        }
        self.lanes.remove(id);
        self.edited.insert(id);
        self.drop_env(id)?;
        self.step.effects.push(Effect::NamesChanged);
        self.records.delete_lane(id)
    }
}

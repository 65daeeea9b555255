//! `lane add`. All that could refuse the lane is asked before anything is made.

use std::rc::Rc;

use super::{new, operations};
use crate::api::wire::SandboxChoice;
use crate::api::wire::{AddedLane, Env, NewLane, NewSession, Program, Workplace};
use crate::base::error::Error;
use crate::base::error::{Code, Result};
use crate::config::{Config, PROJECT_FILE};
use crate::core::job::Confinement;
use crate::core::job::{Job, JobResult, TargetRequest};
use crate::core::lane::Settings;
use crate::core::operation::{Answer, OperationKind};
use crate::core::session::{Caller, Step};
use crate::hub::Hub;
use crate::hub::agents::configured::project_of;
use crate::hub::connection::{Call, Connection, Serve};

impl Serve for NewLane {
    async fn serve(self, call: &Call<Self>) -> Result<AddedLane> {
        let hub = call.hub.clone();
        let (created, warnings) = match hub.store.receipt(&call.key)? {
            Some(earlier) => earlier,
            None => create(call, &self).await?,
        };
        let lane = hub.lane_views(std::slice::from_ref(&self.worker.name))?.remove(0);
        Ok(AddedLane { lane, created, warnings })
    }
}

/// Says whether the lane is new, which it is not if an identical command got there first, and gives the warnings.
async fn create(call: &Connection, new: &NewLane) -> Result<(bool, Vec<String>)> {
    let (hub, caller) = (call.hub.clone(), call.caller);
    let is_new = hub.lanes.borrow().existing(&hub.store, new)?.is_none();
    let env = new::environment(call, &new.worker);
    let NewSession { name, cwd, .. } = &new.worker;
    let project = hub.read(|core, _| project_of(core, cwd));
    let config = hub.change(|step| hub.configure(step, project.clone()))?;
    config.require_lane_settings_trusted()?;
    let mut settings = hub.rehearse(|step| Settings::resolve(step, caller, new, &config.lane))?;
    let mut warnings = settings.warnings();
    let mut obstacle = None;
    if is_new {
        let own_env = project.as_ref().map_or(env.clone(), |top| Rc::new(hub.detachment(top, &settings).apply(&env).0));
        warnings.extend(require_agents(&hub, caller, &config, (new, &settings), &own_env)?);
        if settings.sandbox != SandboxChoice::Off {
            settings.worker.sandbox = true;
            obstacle = require_agents(&hub, caller, &config, (new, &settings), &own_env).err();
        }
    }

    let request = TargetRequest {
        cwd: cwd.clone(),
        lane: name.clone(),
        into: settings.into.clone(),
        enclosing: hub.lanes.borrow().around(cwd).map(|outer| (outer.target.clone(), outer.branch())),
        is_new,
        sandbox: (settings.is_confined() && obstacle.is_none()).then(|| Confinement::of(&settings.worker)),
        protect: settings.protect.iter().filter(|glob| *glob != PROJECT_FILE).cloned().collect(),
        typed: new.flags.protect.clone().unwrap_or_default(),
    };
    let answer = run(call, "target", env.clone(), Job::FindTarget(request)).await?;
    let Answer::Job(JobResult::FindTarget(found)) = answer else { return Err(Answer::of_another_kind()) };
    settings.worker.cwd = found.cwd.clone();
    warnings.extend(found.warnings.clone());
    match obstacle.or(found.cannot_be_confined.clone()) {
        Some(obstacle) if settings.sandbox == SandboxChoice::Required => return Err(obstacle),
        Some(Error { message, hint, .. }) => {
            settings.worker.sandbox = false;
            let cure = hint.map(|hint| format!("; to mend that, {hint}")).unwrap_or_default();
            warnings.push(format!("warning: this lane has no sandbox, since {message}{cure}"));
        }
        None => {}
    }
    let add = |step: &mut Step| {
        let place = (found.target.clone(), warnings.clone());
        hub.change_lanes(step, |board| board.add(caller, new, settings.clone(), place, env.clone()))
    };
    if found.start.is_some() && hub.rehearse(add)?.is_some() {
        run(call, "branch", env.clone(), Job::CreateTarget(found.clone())).await?;
    }
    call.once(|step| add(step).map(|warnings| (warnings.is_some(), warnings.unwrap_or_default())))
}

/// Fails unless the worker and the reviewers could be started. Gives a note on how the worker is run.
fn require_agents(
    hub: &Hub,
    caller: Caller,
    config: &Config,
    (new, settings): (&NewLane, &Settings),
    env: &Rc<Env>,
) -> Result<Option<String>> {
    // The caller needs the right to run a set-up that it has given, but not one from the configuration.
    let workplace = Workplace::NewWorktree { base: None, setup: new.flags.setup.clone() };
    let worker = NewSession { workplace, ..settings.worker.clone() };
    let admitted = hub.require_admissible(caller, &worker, env.clone()).map_err(|error| match error.code {
        Code::SessionExists => error.hint("pick another name"),
        _ => error,
    })?;
    if settings.is_confined() {
        let harness =
            worker.program.harness_name().map_or_else(|| config.default_name(env, &worker.cwd), |name| Ok(name.into()));
        let has_deny_rules = !config.rules.deny.is_empty() || !worker.rules.add.deny.is_empty();
        for (name, fallback) in config.fallbacks(&harness?)? {
            fallback.require_confinable(&name, &hub.home, env, has_deny_rules)?;
        }
    }
    require_reviewers(hub, config, &settings.reviewers, settings, env)?;
    Ok(admitted.note)
}

/// Fails unless each of these is a harness whose program can be found, and that can be confined if the lane is.
pub fn require_reviewers(
    hub: &Hub,
    config: &Config,
    reviewers: &[String],
    lane: &Settings,
    env: &Rc<Env>,
) -> Result<()> {
    for reviewer in reviewers {
        let (harness, _) = config.reviewer(reviewer)?;
        // The name is only for the rehearsal.
        let (name, program) = ("reviewer-of-a-lane".into(), Program::Harness(harness));
        let (cwd, sandbox) = (lane.worker.cwd.clone(), lane.is_confined());
        let mut new = NewSession { name, program, is_review_box: true, cwd, sandbox, ..NewSession::default() };
        if sandbox {
            new.rules.add.deny.clone_from(&lane.worker.rules.add.deny);
        }
        hub.require_admissible(Caller::Person, &new, env.clone())?;
    }
    Ok(())
}

async fn run(call: &Connection, label: &str, env: Rc<Env>, job: Job) -> Result<Answer> {
    let key = format!("{}.{label}", call.key);
    call.hub.begin_operation(&key, call.caller, env, |_| Ok(OperationKind::OneJob(Box::new(job))))?;
    operations::finish_quietly(call, &key).await
}

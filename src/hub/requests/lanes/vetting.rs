//! Finding out all that could refuse a new lane, before anything is made.

use std::rc::Rc;

use crate::api::wire::{Deliver, Env, NewLane, NewSession, Policy, Program, SandboxChoice, Workplace};
use crate::base::error::{Code, Context, Error, Result};
use crate::config::Config;
use crate::core::gates::globs;
use crate::core::job::{Confinement, ForgeRequest, FoundForge, FoundTarget, Job, JobResult, Target, TargetRequest};
use crate::core::lane::Settings;
use crate::core::operation::{Answer, OperationKind};
use crate::core::session::Caller;
use crate::hub::Hub;
use crate::hub::agents::configured::project_of;
use crate::hub::connection::Connection;
use crate::hub::requests::{new, operations};

/// A lane that can be added.
pub struct Vetted {
    pub settings: Settings,
    pub found: FoundTarget,
    pub warnings: Vec<String>,
    pub env: Rc<Env>,
    pub forge: Option<FoundForge>,
}

impl Vetted {
    pub fn place(&self) -> (Target, Vec<String>) {
        (self.found.target.clone(), self.warnings.clone())
    }
}

/// What a command asks for besides one lane.
#[derive(Default)]
pub struct Besides {
    /// The names of further new lanes like it.
    pub others: Vec<String>,
    /// The label of an order for such lanes.
    pub label: Option<String>,
}

/// The configuration for a lane in this directory.
pub fn config_for(call: &Connection, new: &NewLane) -> Result<Config> {
    let project = call.hub.read(|core, _| project_of(core, &new.worker.cwd));
    let config = call.hub.change(|step| call.hub.configure(step, project))?;
    config.require_lane_settings_trusted().map(|()| config)
}

/// The same lane under a name that nothing has, for asking what does not depend on the name.
pub fn under_a_trial_name(new: &NewLane) -> Result<NewLane> {
    let name = format!("rehearsal-{:08x}", getrandom::u32().context("get random bytes")?);
    Ok(NewLane { worker: NewSession { name, ..new.worker.clone() }, ..new.clone() })
}

/// `is_new` is false if a lane has the name already.
pub async fn vet(
    call: &Connection,
    config: &Config,
    new: &NewLane,
    is_new: bool,
    Besides { others, label }: Besides,
) -> Result<Vetted> {
    let (hub, caller) = (call.hub.clone(), call.caller);
    let env = new::environment(call, &new.worker);
    let NewSession { name, cwd, .. } = &new.worker;
    let project = hub.read(|core, _| project_of(core, cwd));
    let has_issues = new.issue.is_some() || label.is_some();
    let mut settings = hub.rehearse(|step| Settings::resolve(step, caller, new, &config.lane))?;
    if settings.deliver == Deliver::Merge && new.flags.remote.is_some() && !has_issues {
        return Err(Error::usage("--remote is for a lane that pushes").hint("add --deliver pr, or --deliver push"));
    }
    let mut warnings = settings.warnings();
    let mut obstacle = None;
    if is_new {
        let own_env = project.as_ref().map_or(env.clone(), |top| Rc::new(hub.detachment(top, &settings).apply(&env).0));
        warnings.extend(require_agents(&hub, caller, config, (new, &settings), &own_env)?);
        if settings.sandbox != SandboxChoice::Off {
            settings.worker.sandbox = true;
            obstacle = require_agents(&hub, caller, config, (new, &settings), &own_env).err();
        }
    }

    let request = TargetRequest {
        cwd: cwd.clone(),
        lane: name.clone(),
        into: settings.into.clone(),
        pushes: settings.deliver != Deliver::Merge,
        remote: settings.remote.clone(),
        enclosing: hub.lanes.borrow().around(cwd).map(|outer| (outer.target.clone(), outer.branch())),
        is_new,
        others,
        sandbox: (settings.is_confined() && obstacle.is_none()).then(|| Confinement::of(&settings.worker)),
        protect: settings.protect.iter().filter(|glob| is_new && !globs::is_built_in(glob)).cloned().collect(),
        typed: new.flags.protect.clone().unwrap_or_default(),
    };
    let found = find_target(call, env.clone(), request).await?;
    // An agent can check out any branch, so only the configured one is the person's choice.
    let proposes = settings.deliver == Deliver::PullRequest && found.target.remote.is_some();
    if found.target.remote.is_some()
        && (!proposes || settings.auto_merge)
        && config.lane.into.as_ref() != Some(&found.target.branch)
    {
        let doing =
            format!("add a lane that pushes to {}, unless `[lane] into` names that branch", found.target.name());
        hub.read(|core, _| core.require_reach(caller, Policy::All, &doing))?;
    }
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
    let mut forge = None;
    if has_issues || (proposes && is_new) {
        let Target { source, branch, .. } = found.target.clone();
        let (remote, given) = (settings.remote.clone(), settings.worker.equipment.variable_names.clone());
        let request = ForgeRequest { source, branch, remote, proposes, issue: new.issue, label, given };
        let JobResult::VetForge(found) = run(call, "forge", env.clone(), Job::VetForge(request)).await? else {
            return Err(Answer::of_another_kind());
        };
        (settings.forge, settings.token_variables) = (Some(found.repository.clone()), found.token_variables.clone());
        warnings.extend(found.warnings.clone());
        forge = Some(found);
    }
    Ok(Vetted { settings, found, warnings, env, forge })
}

pub async fn find_target(call: &Connection, env: Rc<Env>, request: TargetRequest) -> Result<FoundTarget> {
    match run(call, "target", env, Job::FindTarget(request)).await? {
        JobResult::FindTarget(found) => Ok(found),
        _ => Err(Answer::of_another_kind()),
    }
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
        hub.require_admissible(Caller::Person, &reviewer_like(config, reviewer, lane)?, env.clone())?;
    }
    Ok(())
}

/// A session like those that review for this lane, to try the reviewer with.
pub fn reviewer_like(config: &Config, reviewer: &str, lane: &Settings) -> Result<NewSession> {
    let (harness, model) = config.reviewer(reviewer)?;
    let (name, program) = ("reviewer-of-a-lane".into(), Program::Harness(harness));
    let (cwd, sandbox) = (lane.worker.cwd.clone(), lane.is_confined());
    let settings = model.map(|model| ("model".into(), model)).into_iter().collect();
    let mut new = NewSession { name, program, is_review_box: true, cwd, sandbox, settings, ..NewSession::default() };
    if sandbox {
        new.rules.add.deny.clone_from(&lane.worker.rules.add.deny);
    }
    Ok(new)
}

/// The key of the job with this label.
pub fn key_of(call: &Connection, label: &str) -> String {
    format!("{}.{label}", call.key)
}

/// Runs a job for this request. A repeat of the request gets the same result.
pub async fn run(call: &Connection, label: &str, env: Rc<Env>, job: Job) -> Result<JobResult> {
    let key = key_of(call, label);
    call.hub.begin_operation(&key, call.caller, env, |_| Ok(OperationKind::OneJob(Box::new(job))))?;
    match operations::finish_quietly(call, &key).await? {
        Answer::Job(result) => Ok(result),
        _ => Err(Answer::of_another_kind()),
    }
}

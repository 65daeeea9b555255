//! `lane add`. All that could refuse the lane is asked before anything is made.

use std::path::Path;
use std::rc::Rc;

use serde::de::DeserializeOwned;

use super::{Connection, new, operations};
use crate::error::{Code, Result};
use crate::harness::Config;
use crate::hub::Hub;
use crate::hub::admission::project_of;
use crate::job::lane_task::{FoundTarget, LaneTask};
use crate::lane::Settings;
use crate::operation::Purpose;
use crate::session::{Caller, Step};
use crate::wire::{AddedLane, Env, NewLane, NewSession, Program, Workplace};

const NO_CHECK: &str = "warning: this lane has no check, so nothing is run before its change lands";

pub async fn add(call: &mut Connection, new: NewLane) -> Result<()> {
    let hub = call.hub.clone();
    let existing = hub.lanes.borrow().existing(&hub.store, &new)?;
    let (created, warnings) = match existing {
        Some(_) => hub.store.receipt(&call.key)?.unwrap_or_default(),
        None => create(call, &new).await?,
    };
    let lane = hub.lane_views(std::slice::from_ref(&new.worker.name))?.remove(0);
    call.reply(AddedLane { lane, created, warnings }).await
}

/// Says whether the lane is new, which it is not if an identical command got there first, and gives the warnings.
async fn create(call: &mut Connection, new: &NewLane) -> Result<(bool, Vec<String>)> {
    let (hub, caller) = (call.hub.clone(), call.caller);
    let env = new::environment(call, &new.worker);
    let NewSession { name, cwd, .. } = &new.worker;
    let config = hub.change(|step| hub.configure(step, project_of(step.core(), cwd)))?;
    let settings = hub.rehearse(|step| Settings::resolve(step, caller, new, &config.lane)).map_err(|error| {
        // The gate may be in a project's file that is not in force.
        match config.warning.as_ref().and_then(|warning| warning.strip_prefix("warning: ")) {
            Some(warning) if error.code == Code::UsageNoGate => error.hint(warning),
            _ => error,
        }
    })?;

    // Only a set-up that the caller has written is the caller's to answer for.
    let workplace = Workplace::NewWorktree { base: None, setup: new.setup.clone() };
    let worker = NewSession { workplace, ..settings.worker.clone() };
    let admitted = hub.require_admissible(caller, &worker, env.clone()).map_err(|error| match error.code {
        Code::SessionExists => error.hint("pick another name"),
        _ => error,
    })?;
    require_reviewers(&hub, &config, &settings.reviewers, cwd, &env)?;
    let mut warnings = Vec::from_iter(admitted.note);
    if settings.check.is_none() {
        warnings.push(NO_CHECK.into());
    }

    let into = new.into.clone().or(config.lane.into);
    let find = LaneTask::FindTarget { cwd: cwd.clone(), lane: name.clone(), into };
    let FoundTarget { target, start } = run(call, "target", env.clone(), find).await?;
    let add = |step: &mut Step| {
        hub.change_lanes(step, |board| board.add(caller, new, settings.clone(), target.clone(), env.clone()))
    };
    if let Some(start) = start {
        hub.rehearse(add)?;
        run::<()>(call, "branch", env.clone(), LaneTask::CreateTarget { target: target.clone(), start }).await?;
    }
    call.once(|step| Ok((add(step)?, warnings)))
}

/// Fails unless each of these is a harness whose program can be found.
pub fn require_reviewers(hub: &Hub, config: &Config, reviewers: &[String], cwd: &Path, env: &Rc<Env>) -> Result<()> {
    for reviewer in reviewers {
        let (harness, _) = config.reviewer(reviewer)?;
        // The name is only for the rehearsal.
        let name = "reviewer-of-a-lane".into();
        let new = NewSession {
            name,
            program: Program::Harness(harness),
            is_review_box: true,
            cwd: cwd.into(),
            ..NewSession::default()
        };
        hub.require_admissible(Caller::Person, &new, env.clone())?;
    }
    Ok(())
}

async fn run<T: DeserializeOwned>(call: &mut Connection, label: &str, env: Rc<Env>, task: LaneTask) -> Result<T> {
    let key = format!("{}.{label}", call.key);
    operations::begin(call, &key, env, |_| Ok(Purpose::ForLane(Box::new(task))))?;
    operations::finish(call, &key, |line| line).await
}

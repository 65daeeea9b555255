//! The requests that tell lanes what to do.

use std::rc::Rc;

use super::vetting;
use crate::api::request;
use crate::api::wire::{AddedLane, EnvSource, LaneRetry, LaneSet, LaneStage, LaneView, LanesPause, RemovedLanes};
use crate::base::error::{Code, Error, Result};
use crate::core::job::TargetRequest;
use crate::core::lane::{Board, Lane, Settings};
use crate::core::operation::{OperationKind, Remove};
use crate::core::session::{Caller, Run, Session};
use crate::hub::agents::configured::project_of;
use crate::hub::connection::{Call, Connection, Serve};
use crate::hub::requests::operations;

impl Serve for request::LaneLand {
    async fn serve(self, call: &Call<Self>) -> Result<Vec<LaneView>> {
        let (hub, caller, env) = (&call.hub, call.caller, call.client_env());
        call.once(|step| {
            hub.change_lanes(step, |board| self.names.iter().try_for_each(|name| board.land(caller, name, env.clone())))
        })?;
        hub.lane_views(&self.names)
    }
}

impl Serve for LaneRetry {
    async fn serve(self, call: &Call<Self>) -> Result<Vec<LaneView>> {
        let (hub, caller) = (call.hub.clone(), call.caller);
        // An environment from inside a session may have been stripped by its sandbox.
        let env = call.env_from(EnvSource::CallingSession);
        if let (Some(reviewers), Some(name)) = (&self.flags.reviewers, &self.name) {
            let mut settings = hub.lanes.borrow().find(&hub.store, name)?.settings.clone();
            settings.worker.sandbox &= !self.leaves_sandbox;
            require_reviewers(call, reviewers, &settings)?;
        }
        let names = call.once(|step| {
            hub.configure(step, None)?;
            hub.change_lanes(step, |board| {
                board.retry(caller, &LaneRetry { variables: call.variables.clone(), ..self.clone() }, env)
            })
        })?;
        hub.lane_views(&names)
    }
}

fn require_reviewers(call: &Connection, reviewers: &[String], settings: &Settings) -> Result<()> {
    let hub = &call.hub;
    let config = hub.rehearse(|step| hub.configure(step, project_of(step.core(), &settings.worker.cwd)))?;
    vetting::require_reviewers(hub, &config, reviewers, settings, &call.env_from(EnvSource::CallingSession))
}

impl Serve for LaneSet {
    async fn serve(mut self, call: &Call<Self>) -> Result<AddedLane> {
        let hub = &call.hub;
        hub.lanes.borrow().add_terms_to_change(&hub.store, &mut self)?;
        let set = |board: &mut Board| board.set(call.caller, &self);
        let lane = hub.lanes.borrow().find(&hub.store, &self.name)?;
        let mut warnings = Vec::new();
        if !call.is_repeat()? {
            let changed =
                hub.rehearse(|step| hub.change_lanes(step, |board| set(board).and_then(|()| board.find(&self.name))))?;
            warnings.extend(changed.settings.warnings().into_iter().filter(|warning| !lane.warnings.contains(warning)));
            self.gates.reviewers.iter().try_for_each(|reviewers| require_reviewers(call, reviewers, &lane.settings))?;
        }
        if !self.gates.protect.is_empty() {
            let cwd = Some(self.cwd.clone()).filter(|cwd| cwd.starts_with(lane.target.origin()));
            let request = TargetRequest {
                protect: self.gates.protect.clone(),
                typed: self.gates.protect.clone(),
                ..lane.target.request(lane.name.clone(), cwd.unwrap_or(lane.target.origin().into()))
            };
            warnings.extend(vetting::find_target(call, call.client_env(), request).await?.warnings);
        }
        call.once(|step| hub.change_lanes(step, set))?;
        Ok(AddedLane { lane: hub.lane_views(std::slice::from_ref(&self.name))?.remove(0), created: false, warnings })
    }
}

impl Serve for request::LanePause {
    async fn serve(self, call: &Call<Self>) -> Result<LanesPause> {
        let hub = &call.hub;
        call.once(|step| hub.change_lanes(step, |board| board.pause_all(call.caller, self.at)))?;
        Ok(hub.lanes.borrow().pause_view())
    }
}

impl Serve for request::LaneResume {
    async fn serve(self, call: &Call<Self>) -> Result<LanesPause> {
        let hub = &call.hub;
        call.once(|step| {
            // The daily budget may have been raised.
            hub.configure(step, None)?;
            hub.change_lanes(step, |board| board.resume_all(call.caller))
        })?;
        Ok(hub.lanes.borrow().pause_view())
    }
}

impl Serve for request::LaneCancel {
    async fn serve(self, call: &Call<Self>) -> Result<Vec<LaneView>> {
        let names = &self.names;
        let (hub, caller) = (call.hub.clone(), call.caller);
        call.once(|step| {
            hub.store.use_reserve();
            hub.change_lanes(step, |board| names.iter().try_for_each(|name| board.cancel(caller, name)))
        })?;
        let lanes = hub.find_lanes(names)?;
        hub.until_still(&lanes).await;
        for id in lanes.iter().flat_map(|lane| hub.read(|core, _| lane.sessions(core))) {
            hub.until(id, |session| !session.and_then(Session::run).is_some_and(Run::is_exiting)).await;
        }
        let views = hub.lane_views(names)?;
        if let Some(late) = views.iter().find(|view| view.stage == LaneStage::Landed) {
            let why = format!("`{}` landed before it could be cancelled", late.name);
            return Err(Error::new(Code::LaneWrongStage, why));
        }
        Ok(views)
    }
}

impl Serve for request::LaneRemove {
    async fn serve(self, call: &Call<Self>) -> Result<RemovedLanes> {
        let (names, force) = (&self.names, self.force);
        let (hub, caller) = (call.hub.clone(), call.caller);
        if let Some(removed) = hub.store.receipt::<RemovedLanes>(&call.key)? {
            return Ok(removed);
        }
        let mut lanes = hub.find_lanes(names)?;
        hub.read(|core, _| hub.lanes.borrow().require_removable(core, caller, &lanes, force))?;
        // Without `force` the removal may still be refused for unsaved work, so a lane that is at rest is not cancelled.
        let must_stop = |lane: &&Rc<Lane>| lane.landing.commit.is_none() && (force || !lane.is_at_rest());
        hub.change(|step| {
            hub.change_lanes(step, |board| {
                lanes.iter().filter(must_stop).try_for_each(|lane| board.cancel(caller, &lane.name))
            })
        })?;
        hub.until_still(&lanes).await;
        hub.refresh(&mut lanes)?;
        let views = hub.views_of(&lanes);

        let key = format!("{}.sessions", call.key);
        // A teardown runs the worker's code.
        let env = lanes.iter().fold(call.client_env(), |env, lane| lane.settings.without_token(env));
        hub.begin_operation(&key, Caller::Person, env, |step| {
            let core = step.core();
            let sessions = lanes.iter().flat_map(|lane| lane.sessions(core)).filter_map(|id| core.session(id).ok());
            let names: Vec<_> = sessions.map(|session| session.name().to_owned()).collect();
            Ok(OperationKind::Remove(Remove::named(step, &names, force)?))
        })?;
        let hint = format!("to keep its commits and lose the rest: lanemux lane rm --force {}", names.join(" "));
        let removal = operations::finish_quietly(call, &key).await;
        let sessions =
            removal.map_err(|error| if error.code == Code::RmNeedsForce { error.hint(hint) } else { error })?;
        let removed = call.once(|step| {
            hub.change_lanes(step, |board| lanes.iter().try_for_each(|lane| board.forget(lane.id)))?;
            Ok(RemovedLanes { lanes: views, sessions })
        })?;
        hub.erase_removed().await;
        Ok(removed)
    }
}

//! The requests about lanes, apart from `lane add`.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::streams::answer_with_list;
use super::{lane_add, operations};
use crate::api::request;
use crate::api::wire::{EnvSource, LaneDetails, LaneRetry, LaneStage, LaneView, LaneWaiting, RemovedLanes};
use crate::base::error::{Code, Error, Result};
use crate::core::lane::{Lane, Records};
use crate::core::operation::{OperationKind, Remove};
use crate::core::session::{Awaited, Caller};
use crate::core::session::{Run, Session};
use crate::hub::Hub;
use crate::hub::agents::configured::project_of;
use crate::hub::connection::{Call, Connection, Serve, changed_before, deadline};

impl Serve for request::LaneShow {
    async fn serve(self, call: &Call<Self>) -> Result<LaneDetails> {
        let hub = &call.hub;
        let lane = hub.lanes.borrow().find(&hub.store, &self.name)?;
        let (ticket, history) = (hub.store.ticket(lane.id)?, hub.store.lane_history(lane.id)?);
        Ok(hub.read(|core, _| hub.lanes.borrow().details(&lane, core, ticket, history)))
    }
}

impl Serve for request::LaneLand {
    async fn serve(self, call: &Call<Self>) -> Result<Vec<LaneView>> {
        let (hub, caller, env) = (&call.hub, call.caller, call.client_env());
        call.once(|step| {
            hub.change_lanes(step, |board| self.names.iter().try_for_each(|name| board.land(caller, name, env.clone())))
        })?;
        hub.lane_views(&self.names)
    }
}

impl Hub {
    /// Each lane comes once, however often it is named.
    fn find_lanes(&self, names: &[String]) -> Result<Vec<Rc<Lane>>> {
        let mut lanes: Vec<Rc<Lane>> = Vec::new();
        for name in names {
            if lanes.iter().all(|lane| lane.name != *name) {
                lanes.push(self.lanes.borrow().find(&self.store, name)?);
            }
        }
        Ok(lanes)
    }

    fn views_of(&self, lanes: &[Rc<Lane>]) -> Vec<LaneView> {
        self.read(|core, _| self.lanes.borrow().views(lanes, core))
    }

    pub(super) fn lane_views(&self, names: &[String]) -> Result<Vec<LaneView>> {
        Ok(self.views_of(&self.find_lanes(names)?))
    }

    /// Brings these up to date. One that has been removed meanwhile is left out.
    fn refresh(&self, lanes: &mut Vec<Rc<Lane>>) -> Result<()> {
        for lane in std::mem::take(lanes) {
            match self.lanes.borrow().get(lane.id) {
                Some(open) => lanes.push(open.clone()),
                None if lane.is_closed() => lanes.push(lane),
                None => {
                    lanes.extend(self.store.find_lane(&lane.name)?.filter(|found| found.id == lane.id).map(Rc::new))
                }
            }
        }
        Ok(())
    }

    async fn until_still(&self, lanes: &[Rc<Lane>]) {
        let mut touched = self.news.touched.subscribe();
        while !lanes.iter().all(|lane| self.lanes.borrow().is_still(lane.id)) {
            changed_before(&mut touched, None).await;
        }
    }
}

impl Serve for request::LaneList {
    async fn serve(self, call: &Call<Self>) -> Result<Vec<LaneView>> {
        let hub = &call.hub;
        let (mut lanes, mut version) = (Vec::new(), None);
        answer_with_list(call, self.watch, || {
            let present = hub.lanes.borrow().version;
            if version.replace(present) != Some(present) {
                lanes = hub.store.all_lanes()?;
            }
            let mut views = hub.views_of(&lanes);
            views.sort_by_key(LaneView::urgency);
            Ok(views)
        })
        .await
    }
}

impl Serve for request::LaneWait {
    async fn serve(self, call: &Call<Self>) -> Result<LaneWaiting> {
        let hub = call.hub.clone();
        let mut lanes = awaited_lanes(call, &self.names)?;
        // This stops the caller's stall clock.
        hub.change(|step| call.wait_on(step, Awaited::All(Vec::new())))?;
        let mut touched = hub.news.touched.subscribe();
        let deadline = deadline(self.until);
        let mut told = BTreeMap::new();
        loop {
            hub.refresh(&mut lanes)?;
            let mut views = hub.views_of(&lanes);
            let is_tidying = lanes.iter().any(|lane| hub.lanes.borrow().is_tidying_after(lane));
            let can_go_on = views.iter().any(|view| view.exit_code() == 3);
            for view in &views {
                let is_followed = view.exit_code() == 3 || told.contains_key(&view.name);
                let news = (view.stage, view.reason.clone());
                if is_followed && told.insert(view.name.clone(), news.clone()) != Some(news) {
                    call.tell(LaneWaiting::Changed(Box::new(view.clone()))).await?;
                }
            }
            if !(can_go_on || is_tidying) || !changed_before(&mut touched, deadline).await {
                views.sort_by_key(LaneView::urgency);
                return Ok(LaneWaiting::Over(views));
            }
        }
    }
}

fn awaited_lanes(call: &Connection, names: &[String]) -> Result<Vec<Rc<Lane>>> {
    let hub = &call.hub;
    let mut lanes = hub.find_lanes(names)?;
    if let Some(own) = lanes.iter().find(|lane| lane.worker.id.is_some() && lane.worker.id == call.caller.session()) {
        return Err(Error::new(Code::Deadlock, format!("`{}` would wait for its own lane", own.name)));
    }
    if names.is_empty() {
        lanes = hub.store.all_lanes()?;
        lanes.retain(|lane| call.caller == Caller::Person || lane.ticket.creator == call.caller.session());
    }
    if lanes.is_empty() {
        let why = if call.caller == Caller::Person { "there is no lane" } else { "you have added no lane" };
        return Err(
            Error::new(Code::LaneNotFound, format!("nothing to wait for: {why}")).hint("lanemux lane add --help")
        );
    }
    Ok(lanes)
}

impl Serve for LaneRetry {
    async fn serve(self, call: &Call<Self>) -> Result<Vec<LaneView>> {
        let (hub, caller) = (call.hub.clone(), call.caller);
        // An environment from inside a session may have been stripped by its sandbox.
        let env = call.env_from(EnvSource::CallingSession);
        if let (Some(reviewers), Some(name)) = (&self.flags.reviewers, &self.name) {
            let mut settings = hub.lanes.borrow().find(&hub.store, name)?.settings.clone();
            settings.worker.sandbox &= !self.leaves_sandbox;
            let config = hub.rehearse(|step| hub.configure(step, project_of(step.core(), &settings.worker.cwd)))?;
            lane_add::require_reviewers(&hub, &config, reviewers, &settings, &env)?;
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
        hub.begin_operation(&key, Caller::Person, call.client_env(), |step| {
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

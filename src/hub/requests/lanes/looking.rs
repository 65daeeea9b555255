//! The requests that show lanes, or wait for them.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::api::request;
use crate::api::wire::{LaneDetails, LaneView, LaneWaiting, Report};
use crate::base::error::{Code, Error, Result};
use crate::core::lane::{Lane, Records};
use crate::core::session::{Awaited, Caller};
use crate::hub::Hub;
use crate::hub::connection::{Call, Connection, Serve, changed_before, deadline};
use crate::hub::requests::streams::answer_with_list;

impl Serve for request::LaneShow {
    async fn serve(self, call: &Call<Self>) -> Result<LaneDetails> {
        let hub = &call.hub;
        let lane = hub.lanes.borrow().find(&hub.store, &self.name)?;
        let (ticket, history) = (hub.store.ticket(lane.id)?, hub.store.lane_history(lane.id)?);
        Ok(hub.read(|core, _| hub.lanes.borrow().details(&lane, core, ticket, history)))
    }
}

impl Serve for request::LaneReport {
    async fn serve(self, call: &Call<Self>) -> Result<Report> {
        let (hub, since) = (&call.hub, self.since.unwrap_or_default());
        let mut lanes = hub.store.all_lanes()?;
        lanes.retain(|lane| lane.is_news_since(since));
        let facts = lanes.iter().map(|lane| Ok((lane.id, hub.store.facts(lane.id)?))).collect::<Result<_>>()?;
        Ok(hub.read(|core, now| hub.lanes.borrow().report(core, &lanes, facts, (since, now))))
    }
}

impl Hub {
    /// Each lane comes once, however often it is named.
    pub(super) fn find_lanes(&self, names: &[String]) -> Result<Vec<Rc<Lane>>> {
        let mut seen = BTreeSet::new();
        names.iter().filter(|name| seen.insert(*name)).map(|name| self.lanes.borrow().find(&self.store, name)).collect()
    }

    pub(super) fn views_of(&self, lanes: &[Rc<Lane>]) -> Vec<LaneView> {
        self.read(|core, _| self.lanes.borrow().views(lanes, core))
    }

    pub(super) fn lane_views(&self, names: &[String]) -> Result<Vec<LaneView>> {
        Ok(self.views_of(&self.find_lanes(names)?))
    }

    /// Brings these up to date. One that has been removed meanwhile is left out.
    pub(super) fn refresh(&self, lanes: &mut Vec<Rc<Lane>>) -> Result<()> {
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

    pub(super) async fn until_still(&self, lanes: &[Rc<Lane>]) {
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

//! `lane watch`.

use super::adding::create_target;
use super::vetting::{self, Besides};
use crate::api::request;
use crate::api::wire::{LaneId, OrderView, SandboxChoice};
use crate::base::error::{Code, Error, Result};
use crate::core::job::FoundForge;
use crate::core::operation::Answer;
use crate::hub::connection::{Call, Serve, changed_before};

impl Serve for request::LaneWatch {
    async fn serve(self, call: &Call<Self>) -> Result<OrderView> {
        let hub = &call.hub;
        let id: LaneId = match hub.store.receipt(&call.key)? {
            Some(id) => id,
            None => give_order(self, call).await?,
        };
        // A `lane wait` that follows must find the lanes of the issues that have the label now.
        let mut changes = hub.news.lanes_changed.subscribe();
        while !hub.read(|core, _| hub.lanes.borrow().is_order_heard(core, id)) {
            changed_before(&mut changes, None).await;
        }
        let view = hub.read(|core, _| hub.lanes.borrow().order_views(core)).remove(&id);
        view.ok_or_else(|| Error::new(Code::LaneNotFound, "the order has been ended meanwhile"))
    }
}

async fn give_order(
    request::LaneWatch { common, label }: request::LaneWatch,
    call: &Call<request::LaneWatch>,
) -> Result<LaneId> {
    let hub = &call.hub;
    hub.read(|core, _| core.require_person(call.caller, "give a standing order"))?;
    let mut trial = vetting::under_a_trial_name(&common)?;
    // Whoever may label an issue can have commands run here, so only the flag itself turns the sandbox off.
    trial.flags.sandbox.get_or_insert(SandboxChoice::Required);
    let besides = Besides { label: Some(label), ..Besides::default() };
    let vetted =
        vetting::vet(call, &vetting::config_for(call, &trial)?, &trial, true, besides).await.map_err(explain)?;
    let Some(FoundForge { repository, label: Some(label), .. }) = vetted.forge.clone() else {
        return Err(Answer::of_another_kind());
    };
    if vetted.found.start.is_some() {
        create_target(call, &vetted).await?;
    }
    let terms = (vetted.settings.clone(), common.after);
    call.once(|step| {
        hub.change_lanes(step, |board| board.watch((repository, label), terms, vetted.place(), vetted.env.clone()))
    })
}

fn explain(error: Error) -> Error {
    if error.code != Code::SandboxUnavailable {
        return error;
    }
    let cure = error.hint.map(|hint| format!("{hint}; or ")).unwrap_or_default();
    Error::new(error.code, format!("an order needs the sandbox, and {}", error.message))
        .hint(format!("{cure}add --no-sandbox, if all who may write to the repository may run commands as you"))
}

impl Serve for request::LaneOrders {
    async fn serve(self, call: &Call<Self>) -> Result<Vec<OrderView>> {
        Ok(call.hub.read(|core, _| call.hub.lanes.borrow().order_views(core)).into_values().collect())
    }
}

impl Serve for request::LaneUnwatch {
    async fn serve(self, call: &Call<Self>) -> Result<OrderView> {
        call.once(|step| {
            call.hub.change_lanes(step, |board| board.unwatch(call.caller, self.label.as_deref(), &self.cwd))
        })
    }
}

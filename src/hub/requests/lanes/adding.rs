//! `lane add`, `lane import` and `lane revert`.

use std::rc::Rc;

use super::vetting::{self, Besides, Vetted};
use crate::api::request;
use crate::api::wire::{AddedLane, Imported, LaneImport, NewLane, check_name};
use crate::base::error::Result;
use crate::core::job::{Job, TargetRequest};
use crate::core::lane::Backlog;
use crate::core::session::Step;
use crate::hub::connection::{Call, Connection, Serve};

/// A lane's warnings, or `None` if an identical command got there first.
type Added = Option<Vec<String>>;

fn answer(call: &Connection, name: String, added: Added) -> Result<AddedLane> {
    let lane = call.hub.lane_views(&[name])?.remove(0);
    Ok(AddedLane { lane, created: added.is_some(), warnings: added.unwrap_or_default() })
}

pub async fn create_target(call: &Connection, Vetted { found, env, .. }: &Vetted) -> Result<()> {
    vetting::run(call, "branch", env.clone(), Job::CreateTarget(found.clone())).await.map(drop)
}

impl Serve for NewLane {
    async fn serve(mut self, call: &Call<Self>) -> Result<AddedLane> {
        let hub = &call.hub;
        if let Some((created, warnings)) = hub.store.receipt::<(bool, Vec<String>)>(&call.key)? {
            return answer(call, self.worker.name, created.then_some(warnings));
        }
        hub.lanes.borrow().add_terms_to_new(&hub.store, &mut self)?;
        let is_new = match self.issue {
            Some(_) => check_name(&self.worker.name)
                .map(|()| hub.lanes.borrow().find(&hub.store, &self.worker.name).is_err())?,
            None => hub.lanes.borrow().existing(&hub.store, &self)?.is_none(),
        };
        let mut vetted =
            vetting::vet(call, &vetting::config_for(call, &self)?, &self, is_new, Besides::default()).await?;
        let issue = vetted.forge.clone().and_then(|forge| Some((forge.repository, forge.issue?)));
        if let Some((repository, issue)) = &issue {
            self.ticket.clone_from(&issue.text);
            match hub.lanes.borrow().lanes_blocking(repository, &vetted.found.target, issue) {
                Ok(after) => self.after.extend(after),
                Err(why) => vetted.warnings.push(format!("warning: the lane does not wait, though {why}")),
            }
        }
        let add = |step: &mut Step| {
            hub.change_lanes(step, |board| {
                let added =
                    board.add(call.caller, &self, vetted.settings.clone(), vetted.place(), vetted.env.clone())?;
                if let Some((_, issue)) = issue.as_ref().filter(|_| added.is_some()) {
                    board.give_issue(call.caller, &self.worker.name, issue)?;
                }
                Ok(added)
            })
        };
        if vetted.found.start.is_some() && hub.rehearse(add)?.is_some() {
            create_target(call, &vetted).await?;
        }
        let (created, warnings) =
            call.once(|step| add(step).map(|added| (added.is_some(), added.unwrap_or_default())))?;
        answer(call, self.worker.name, created.then_some(warnings))
    }
}

/// Each lane's name and whether it is new, and the warnings that they share.
type ImportReceipt = (Vec<(String, bool)>, Vec<String>);

impl Serve for LaneImport {
    async fn serve(self, call: &Call<Self>) -> Result<Imported> {
        let hub = &call.hub;
        if let Some(receipt) = hub.store.receipt(&call.key)? {
            return imported(call, receipt);
        }
        let backlog = hub.read(|core, _| Backlog::of(&self, &hub.lanes.borrow(), &hub.store, core))?;
        let trial = vetting::under_a_trial_name(&self.common)?;
        let vetted = vetting::vet(
            call,
            &vetting::config_for(call, &trial)?,
            &trial,
            true,
            Besides { others: backlog.new_names(), label: None },
        )
        .await?;
        backlog.require_vacant(&vetted.found.occupied)?;
        let import = |step: &mut Step| {
            hub.change_lanes(step, |board| {
                let lanes =
                    board.import(call.caller, &backlog, vetted.settings.clone(), vetted.place(), vetted.env.clone())?;
                let first_new = lanes.iter().find(|added| added.created).map(|added| board.find(&added.lane.name));
                Ok(Imported {
                    warnings: first_new.transpose()?.map(|lane| lane.warnings.clone()).unwrap_or_default(),
                    lanes,
                })
            })
        };
        if self.dry_run {
            return hub.rehearse(import);
        }
        if vetted.found.start.is_some() {
            hub.rehearse(import)?;
            create_target(call, &vetted).await?;
        }
        let receipt = call.once(|step| {
            let Imported { lanes, warnings } = import(step)?;
            Ok((lanes.into_iter().map(|added| (added.lane.name, added.created)).collect(), warnings))
        })?;
        imported(call, receipt)
    }
}

fn imported(call: &Connection, (lanes, warnings): ImportReceipt) -> Result<Imported> {
    let (names, are_new): (Vec<_>, Vec<_>) = lanes.into_iter().unzip();
    let views = call.hub.lane_views(&names)?.into_iter().zip(are_new);
    Ok(Imported {
        lanes: views.map(|(lane, created)| AddedLane { lane, created, warnings: Vec::new() }).collect(),
        warnings,
    })
}

impl Serve for request::LaneRevert {
    async fn serve(self, call: &Call<Self>) -> Result<AddedLane> {
        let hub = &call.hub;
        hub.read(|core, _| core.require_person(call.caller, "revert a lane"))?;
        let original = hub.lanes.borrow().find(&hub.store, &self.name)?;
        let plan = original.plan_revert(self.reason.as_deref())?;
        let name = original.name_of_revert();
        let mut env = call.client_env();
        Rc::make_mut(&mut env).extend(&call.variables);
        if hub.lanes.borrow().find(&hub.store, &name).is_err() {
            let request = original.target.request(name.clone(), original.settings.worker.cwd.clone());
            let request = TargetRequest { is_new: true, ..request };
            vetting::find_target(call, env.clone(), request).await?;
        }
        let added = call.once(|step| {
            hub.configure(step, None)?;
            hub.change_lanes(step, |board| board.add_revert(&original, plan, (env, &call.variables)))
        })?;
        answer(call, name, added)
    }
}

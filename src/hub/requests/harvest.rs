//! `harvest`: waiting for results, and sending them. `session/harvest.rs` has the rules.

use crate::api::wire::{Harvest, Harvesting, Limited, Status, Target, TurnResult, WaitFor};
use crate::base::error::Result;
use crate::core::session::harvest::{select, still_awaited};
use crate::core::session::{Awaited, Ledger};
use crate::hub::connection::{Call, Connection, Serve, changed_before, deadline};

impl Serve for Harvest {
    async fn serve(self, call: &Call<Self>) -> Result<Harvesting> {
        let hub = call.hub.clone();
        let targets = match self.targets.clone() {
            Some(targets) => targets,
            None => hub.read(|core, now| core.harvest_targets(&hub.store, call.caller, &self, now))?,
        };
        for task in targets.iter().filter_map(|target| target.message) {
            hub.read(|core, _| core.require_visible(call.caller, hub.store.message(task)?.session))?;
        }
        let result_of = |target| hub.read(|core, _| core.harvest_result(&hub.store, target, &self));
        let mut events = hub.news.events.subscribe();
        let mut results = targets.iter().map(result_of).collect::<Result<Vec<_>>>()?;
        let mut told = Vec::new();
        let mut told_limits = Vec::new();
        let deadline = deadline(self.until);
        loop {
            let awaited = still_awaited(&results, &self);
            if awaited.is_empty() {
                break;
            }
            if !call.is_waiting() {
                begin_waiting(call, &targets, &self)?;
                call.tell(Harvesting::Targets(targets.clone())).await?;
            }
            if awaited != told {
                told = awaited.clone();
                call.tell(Harvesting::Waiting(awaited)).await?;
            }
            for limit in limits_ahead_of(call, &results)? {
                if !told_limits.contains(&limit) {
                    told_limits.push(limit.clone());
                    call.tell(Harvesting::Limited(limit)).await?;
                }
            }
            if !changed_before(&mut events, deadline).await {
                break;
            }
            for (target, result) in targets.iter().zip(&mut results) {
                if !hub.read(|core, _| core.is_result_current(&hub.store, result))? {
                    *result = result_of(target)?;
                }
            }
        }

        let shown = select(targets.clone(), results, &self)?;
        for (target, _) in shown.iter().filter(|(target, _)| target.worktree.as_ref().is_some_and(|own| own.is_clone)) {
            hub.until_exported(&target.name).await;
        }
        let mut reports = Vec::new();
        for (target, result) in &shown {
            if let Some(task) = target.message {
                reports.extend(call.reports_of(task, result)?);
            }
        }
        call.unread(reports).await?;
        let (targets, results) = shown.into_iter().unzip();
        Ok(Harvesting::Results(targets, results))
    }
}

/// The pauses that these tasks wait for.
fn limits_ahead_of(call: &Connection, results: &[TurnResult]) -> Result<Vec<Limited>> {
    let mut limits = Vec::new();
    for task in results.iter().filter(|result| result.status == Status::Queued).filter_map(|result| result.message) {
        let task = call.hub.store.message(task)?;
        limits.extend(call.hub.read(|core, _| core.limit_ahead_of(&task)));
    }
    Ok(limits)
}

fn begin_waiting(call: &Connection, targets: &[Target], query: &Harvest) -> Result<()> {
    let mut tasks = Vec::new();
    for task in targets.iter().filter_map(|target| target.message) {
        tasks.push((call.hub.store.message(task)?.session, task));
    }
    let awaited = if query.wait == WaitFor::Any { Awaited::Any(tasks) } else { Awaited::All(tasks) };
    call.hub.change(|step| call.wait_on(step, awaited))
}

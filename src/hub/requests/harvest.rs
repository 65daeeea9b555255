//! `harvest`: waiting for results, and sending them. `session/harvest.rs` has the rules.

use super::{Connection, changed_before, deadline};
use crate::api::wire::{Harvest, Harvesting, Limited, Status, Target, TurnResult, WaitFor};
use crate::base::error::Result;
use crate::core::session::harvest::{select, still_awaited};
use crate::core::session::{Awaited, Ledger};

pub async fn harvest(call: &mut Connection, query: Harvest) -> Result<()> {
    let hub = call.hub.clone();
    let targets = match query.targets.clone() {
        Some(targets) => targets,
        None => hub.read(|core, now| core.harvest_targets(&hub.store, call.caller, &query, now))?,
    };
    let result_of = |target| hub.read(|core, _| core.harvest_result(&hub.store, target, &query));
    let mut events = hub.news.events.subscribe();
    let mut results = targets.iter().map(result_of).collect::<Result<Vec<_>>>()?;
    let mut told = Vec::new();
    let mut told_limits = Vec::new();
    let deadline = deadline(query.until);
    loop {
        let awaited = still_awaited(&results, &query);
        if awaited.is_empty() {
            break;
        }
        if !call.is_waiting() {
            begin_waiting(call, &targets, &query)?;
            call.reply(Harvesting::Targets(targets.clone())).await?;
        }
        if awaited != told {
            told = awaited.clone();
            call.reply(Harvesting::Waiting(awaited)).await?;
        }
        for limit in limits_ahead_of(call, &results)? {
            if !told_limits.contains(&limit) {
                told_limits.push(limit.clone());
                call.reply(Harvesting::Limited(limit)).await?;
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

    let shown = select(targets.clone(), results, &query)?;
    let mut reports = Vec::new();
    for (target, result) in &shown {
        if let Some(task) = target.message {
            reports.extend(call.reports_of(task, result)?);
        }
    }
    call.unread(reports).await?;
    let (targets, results) = shown.into_iter().unzip();
    call.reply(Harvesting::Results(targets, results)).await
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

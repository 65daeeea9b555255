//! `harvest`: which tasks it is about, and when it has waited long enough.

use super::{Connection, changed_before};
use crate::error::{Code, Error, Result};
use crate::hub::Hub;
use crate::session::{Awaited, Caller, Core, Ledger, Session};
use crate::time::Time;
use crate::wire::{Harvest, Harvesting, Status, Target, TurnResult, WaitFor};

/// What a result means to a harvest that waits.
#[derive(Clone, Copy, PartialEq)]
enum Ripeness {
    Unripe,
    Ripe,
    /// Waiting on would be waiting for the caller's own answer.
    NeedsAnswer,
    NoTask,
    /// Not later than `--since`.
    Seen,
}

fn ripeness(result: &TurnResult, query: &Harvest) -> Ripeness {
    match result.status {
        _ if query.stated && result.is_unstated() => Ripeness::Unripe,
        _ if result.seq.is_some() && result.seq <= query.since => Ripeness::Seen,
        Status::None => Ripeness::NoTask,
        Status::Queued | Status::Running => Ripeness::Unripe,
        Status::Blocked | Status::Held if query.wait_blocked => Ripeness::Unripe,
        status if status.needs_answer() => Ripeness::NeedsAnswer,
        _ => Ripeness::Ripe,
    }
}

pub async fn harvest(call: &mut Connection, query: Harvest) -> Result<()> {
    let hub = call.hub.clone();
    let targets = match query.targets.clone() {
        Some(targets) => targets,
        None => hub.read(|core, now| choose(&hub, core, now, call.caller, &query))?,
    };
    let mut events = hub.events.subscribe();
    let mut results = targets.iter().map(|target| look(&hub, target, &query)).collect::<Result<Vec<_>>>()?;
    let mut told = None;
    loop {
        let any = |wanted: &[Ripeness]| results.iter().any(|result| wanted.contains(&ripeness(result, &query)));
        let enough = match query.wait {
            WaitFor::Nothing => true,
            WaitFor::All => any(&[Ripeness::NeedsAnswer]),
            WaitFor::Any => any(&[Ripeness::NeedsAnswer, Ripeness::Ripe]),
        };
        if enough || !any(&[Ripeness::Unripe]) {
            break;
        }
        if !call.is_waiting() {
            begin_waiting(call, &targets, &query)?;
            call.reply(Harvesting::Targets(targets.clone())).await?;
        }
        let unripe = results.iter().filter(|result| ripeness(result, &query) == Ripeness::Unripe);
        let unripe: Vec<_> = unripe.map(|result| result.session.clone()).collect();
        if told.replace(unripe.clone()).as_ref() != Some(&unripe) {
            call.reply(Harvesting::Waiting(unripe)).await?;
        }
        if !changed_before(&mut events, query.until).await {
            break;
        }
        for (target, result) in targets.iter().zip(&mut results) {
            // Only a notice's turn can replace a result, and only one of these.
            if !result.status.has_ended()
                || matches!(result.status, Status::Replied | Status::Question | Status::Review)
            {
                *result = look(&hub, target, &query)?;
            }
        }
    }
    finish(call, targets, results, &query).await
}

fn begin_waiting(call: &Connection, targets: &[Target], query: &Harvest) -> Result<()> {
    let tasks =
        targets.iter().filter_map(|target| target.message).map(|id| Ok((call.hub.store.message(id)?.session, id)));
    let tasks = tasks.collect::<Result<_>>()?;
    call.hub.change(|step| {
        call.wait_on(step, if query.wait == WaitFor::Any { Awaited::Any(tasks) } else { Awaited::All(tasks) })
    })
}

async fn finish(call: &mut Connection, targets: Vec<Target>, results: Vec<TurnResult>, query: &Harvest) -> Result<()> {
    let is_ready = |result: &TurnResult| matches!(ripeness(result, query), Ripeness::Ripe | Ripeness::NeedsAnswer);
    let only_ready = query.wait == WaitFor::Any && results.iter().any(is_ready);
    let is_news = |result: &TurnResult| match ripeness(result, query) {
        Ripeness::Seen => false,
        Ripeness::NoTask => query.since.is_none(),
        _ => true,
    };
    let shown = targets
        .into_iter()
        .zip(results)
        .filter(|(_, result)| if only_ready { is_ready(result) } else { is_news(result) });
    let (targets, results): (Vec<_>, Vec<_>) = shown.unzip();
    if let Some(since) = query.since.filter(|_| results.is_empty()) {
        return Err(Error::new(
            Code::HarvestNothing,
            format!("no result is later than {since}, and no task is still to end"),
        ));
    }
    let mut reports = Vec::new();
    for (about, result) in targets.iter().zip(&results).filter_map(|(target, result)| Some((target.message?, result))) {
        reports.extend(Core::reports_of(&call.hub.store, call.caller, about, result)?);
    }
    call.unread(reports).await?;
    call.reply(Harvesting::Results(targets, results)).await
}

fn look(hub: &Hub, target: &Target, query: &Harvest) -> Result<TurnResult> {
    let Some(message) = target.message else { return Ok(TurnResult::new(&target.name, None, Status::None)) };
    let message = hub.store.message(message)?;
    hub.read(|core, _| {
        let result = core.result_of(&hub.store, &message)?;
        // A task behind a blocked turn is waiting for the same answer.
        Ok(match core.request_ahead_of(&message).filter(|_| query.wait != WaitFor::Nothing) {
            Some(request) => TurnResult { status: Status::Blocked, request: Some(request), ..result },
            None => result,
        })
    })
}

fn choose(hub: &Hub, core: &Core, now: Time, caller: Caller, query: &Harvest) -> Result<Vec<Target>> {
    let target = |session: &Session, message| Target {
        name: session.name().into(),
        message,
        worktree: session.spec.worktree.clone(),
    };
    let mut sessions = query.names.iter().map(|name| core.find(name)).collect::<Result<Vec<_>>>()?;
    if let Some(id) = query.message {
        let message = hub.store.message(id)?;
        let session = core.session(message.session)?;
        if message.is_mail() || sessions.iter().any(|named| named.id != session.id) {
            let place = if message.is_mail() { "mail in the inbox of" } else { "a message to" };
            return Err(Error::new(
                Code::MessageNotFound,
                format!("nothing to harvest: {id} is {place} `{}`", session.name()),
            ));
        }
        return Ok(vec![target(session, Some(id))]);
    }
    if query.names.is_empty() {
        // A gate's reviewers answer to `review`, and an old BLOCK of theirs would fail every later harvest.
        let chosen = |session: &&Session| {
            !session.spec.single_use
                && caller.session().map_or(session.task.is_some(), |own| session.parent == Some(own))
        };
        sessions.extend(core.sessions().filter(chosen));
    }
    let mut seen = std::collections::BTreeSet::new();
    sessions.retain(|session| {
        seen.insert(session.id) && query.tags.iter().all(|filter| filter.matches(&session.live_tags(now)))
    });
    if sessions.is_empty() {
        let whose = if caller == Caller::Person { "no session has had a task" } else { "you have started no session" };
        let why = if query.tags.is_empty() { whose } else { "no session with a task has those tags" };
        return Err(Error::new(Code::HarvestNothing, format!("nothing to harvest: {why}")).hint("lanemux ls"));
    }
    Ok(sessions.into_iter().map(|session| target(session, session.harvestable(now).map(|task| task.message))).collect())
}

//! A harvest, of one machine or of several at once.

use std::sync::mpsc::channel;

use super::{Call, Client};
use crate::api::request;
use crate::api::wire::{Harvest, Harvesting, Status, Target, TurnResult, WaitFor};
use crate::base::error::{Code, Context, Error, Result};

#[derive(Default)]
pub struct Harvested {
    /// One for each result.
    pub targets: Vec<Target>,
    pub results: Vec<TurnResult>,
}

/// One machine's share of a harvest: a client of that machine, and the query about its sessions.
type Share = (Client, Harvest);

type Outcome = Result<(Harvested, Call)>;

enum News {
    Step(Harvesting),
    Over(usize, Box<Outcome>),
}

/// What a harvest waits for, given its options `any` and `wait`.
pub fn wait_for(any: bool, wait: bool) -> WaitFor {
    match (any, wait) {
        (true, _) => WaitFor::Any,
        (false, true) => WaitFor::All,
        (false, false) => WaitFor::Nothing,
    }
}

impl Client {
    /// Collects results. `waiting` is told which sessions are still awaited, and of any usage limit that pauses them.
    /// The caller confirms the call once it has shown the results.
    pub fn harvest(&self, query: Harvest, mut waiting: impl FnMut(&Harvesting)) -> Outcome {
        let shares = self.shares_of(&query)?;
        if let [(client, query)] = &shares[..] {
            return client.harvest_one(query.clone(), |step| waiting(&step));
        }
        if query.since.is_some() || query.message.is_some() {
            let why = "each machine numbers its own results and messages, so name sessions of only one";
            return Err(Error::usage(why));
        }
        let mut outcomes = await_shares(&shares, &query, waiting)?;
        if query.wait == WaitFor::Any && outcomes.iter().flatten().any(has_result_ready) {
            outcomes.retain(|outcome| outcome.as_ref().is_some_and(has_result_ready));
        } else {
            // One machine has ended the wait early, so the others are asked how their sessions stand.
            for (outcome, (client, query)) in outcomes.iter_mut().zip(shares) {
                outcome.get_or_insert_with(|| client.harvest_one(Harvest { wait: WaitFor::Nothing, ..query }, |_| {}));
            }
        }
        merge(outcomes.into_iter().flatten().collect(), &query.names)
    }

    fn shares_of(&self, query: &Harvest) -> Result<Vec<Share>> {
        let names: Vec<_> = match &query.targets {
            Some(targets) => targets.iter().map(|target| target.name.clone()).collect(),
            None => query.names.clone(),
        };
        let mut groups = self.by_machine(&names);
        let is_of_all_children = names.is_empty() && query.message.is_none() && query.since.is_none();
        if is_of_all_children && self.host.is_none() && self.may_be_agent() {
            let visited = self.ask(request::VisitedHosts)?;
            groups.extend(
                visited.into_iter().filter(|host| self.find_host(host).is_ok()).map(|host| (Some(host), Vec::new())),
            );
        }
        let mut shares = Vec::new();
        for (host, names) in groups {
            let mut query = Harvest { names: names.clone(), ..query.clone() };
            if let Some(targets) = &mut query.targets {
                targets.retain(|target| names.contains(&target.name));
            }
            shares.push((self.on(host.as_deref()), query));
        }
        Ok(shares)
    }

    fn harvest_one(&self, query: Harvest, mut waiting: impl FnMut(Harvesting)) -> Outcome {
        let mut answers = self.open(query)?;
        loop {
            match answers.next()? {
                Harvesting::Targets(mut settled) => {
                    // The request has the names as their own machine knows them.
                    for target in &mut settled {
                        target.name = crate::api::wire::split_host(&target.name).1.into();
                    }
                    answers.request.targets = Some(settled);
                }
                Harvesting::Unknown(_) => {}
                step @ (Harvesting::Waiting(_) | Harvesting::Limited(_)) => waiting(step),
                Harvesting::Results(targets, results) => return Ok((Harvested { targets, results }, answers.call)),
            }
        }
    }
}

fn has_result_ready(outcome: &Outcome) -> bool {
    let is_ready = |result: &TurnResult| result.status.has_ended() || result.status.needs_answer();
    outcome.as_ref().is_ok_and(|(harvested, _)| harvested.results.iter().any(is_ready))
}

/// Joins the machines' results, in the order of `names`. "Nothing to harvest" is an error only if every machine says
/// it.
fn merge(outcomes: Vec<Outcome>, names: &[String]) -> Outcome {
    let mut pairs = Vec::new();
    let mut calls = Vec::new();
    let mut nothing = Error::new(Code::HarvestNothing, "nothing to harvest");
    for outcome in outcomes.into_iter().rev() {
        match outcome {
            Ok((Harvested { targets, results }, call)) => {
                pairs.splice(0..0, targets.into_iter().zip(results));
                calls.push(call);
            }
            Err(error) if error.code == Code::HarvestNothing => nothing = error,
            Err(error) => return Err(error),
        }
    }
    let mut call = calls.pop().ok_or(nothing)?;
    call.companions = calls;
    pairs.sort_by_key(|(target, _)| names.iter().position(|name| *name == target.name));
    let (targets, results) = pairs.into_iter().unzip();
    Ok((Harvested { targets, results }, call))
}

/// Waits on all machines at once, until one has an answer that ends the whole wait. The others are then `None`.
fn await_shares(
    shares: &[Share],
    whole: &Harvest,
    mut waiting: impl FnMut(&Harvesting),
) -> Result<Vec<Option<Outcome>>> {
    let Harvest { wait, wait_blocked, .. } = *whole;
    let (sender, news) = channel();
    let mut guards = Vec::new();
    for (index, (client, query)) in shares.iter().cloned().enumerate() {
        let (client, guard) = client.with_hang_up_guard();
        guards.push(guard);
        let sender = sender.clone();
        let harvest = move || {
            let outcome = client.harvest_one(query, |step| _ = sender.send(News::Step(step)));
            let _ = sender.send(News::Over(index, Box::new(outcome)));
        };
        std::thread::Builder::new().spawn(harvest).context("start a thread")?;
    }
    drop(sender);
    let mut outcomes: Vec<_> = shares.iter().map(|_| None).collect();
    for item in news {
        let (index, mut outcome) = match item {
            News::Step(step) => {
                waiting(&step);
                continue;
            }
            News::Over(index, outcome) => (index, *outcome),
        };
        let ends_wait = match &mut outcome {
            Ok((harvested, call)) => {
                call.keep_guard(guards[index].clone());
                let is_awaited_by_caller = |result: &TurnResult| match result.status {
                    Status::Blocked | Status::Held => !wait_blocked,
                    status => status.needs_answer(),
                };
                harvested.results.iter().any(is_awaited_by_caller)
            }
            Err(error) if error.code == Code::HarvestNothing => false,
            Err(error) => return Err(error.clone()),
        };
        let has_enough = wait == WaitFor::Any && has_result_ready(&outcome);
        outcomes[index] = Some(outcome);
        if wait != WaitFor::Nothing && (ends_wait || has_enough) {
            break;
        }
    }
    Ok(outcomes)
}

//! The rules of `harvest`: which tasks it is about, when it has waited long enough, and which results it shows.

use std::collections::BTreeSet;

use super::{Caller, Core, Ledger, Session};
use crate::api::wire::{Harvest, MessageId, Status, Target, TurnResult, WaitFor};
use crate::base::error::{Code, Error, Result};
use crate::base::time::Time;

/// What a result means to a harvest.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Unfinished,
    Finished,
    /// To wait on would be to wait for the caller's own answer.
    NeedsAnswer,
    NoTask,
    /// It is no later than `--since`.
    SeenBefore,
}

fn standing(result: &TurnResult, query: &Harvest) -> Standing {
    match result.status {
        _ if query.stated && result.is_unstated() => Standing::Unfinished,
        _ if result.seq.is_some() && result.seq <= query.since => Standing::SeenBefore,
        Status::None => Standing::NoTask,
        Status::Queued | Status::Running => Standing::Unfinished,
        Status::Blocked | Status::Held if query.wait_blocked => Standing::Unfinished,
        status if status.needs_answer() => Standing::NeedsAnswer,
        _ => Standing::Finished,
    }
}

/// The sessions that the harvest still has to wait for. If there are none, it is time to answer.
pub fn still_awaited(results: &[TurnResult], query: &Harvest) -> Vec<String> {
    let any_is = |wanted| results.iter().any(|result| standing(result, query) == wanted);
    let has_enough = match query.wait {
        WaitFor::Nothing => true,
        WaitFor::All => any_is(Standing::NeedsAnswer),
        WaitFor::Any => any_is(Standing::NeedsAnswer) || any_is(Standing::Finished),
    };
    if has_enough {
        return Vec::new();
    }
    let unfinished = results.iter().filter(|result| standing(result, query) == Standing::Unfinished);
    unfinished.map(|result| result.session.clone()).collect()
}

/// The results to show, each with its target.
pub fn select(targets: Vec<Target>, results: Vec<TurnResult>, query: &Harvest) -> Result<Vec<(Target, TurnResult)>> {
    let is_ready = |result: &TurnResult| matches!(standing(result, query), Standing::Finished | Standing::NeedsAnswer);
    let shows_only_ready = query.wait == WaitFor::Any && results.iter().any(is_ready);
    let is_shown = |result: &TurnResult| match standing(result, query) {
        _ if shows_only_ready => is_ready(result),
        Standing::SeenBefore => false,
        Standing::NoTask => query.since.is_none(),
        _ => true,
    };
    let shown: Vec<_> = targets.into_iter().zip(results).filter(|(_, result)| is_shown(result)).collect();
    match query.since {
        Some(since) if shown.is_empty() => {
            let nothing = format!("no result is later than {since}, and no task is still to end");
            Err(Error::new(Code::HarvestNothing, nothing))
        }
        _ => Ok(shown),
    }
}

impl Core {
    pub fn harvest_targets(
        &self,
        ledger: &dyn Ledger,
        caller: Caller,
        query: &Harvest,
        now: Time,
    ) -> Result<Vec<Target>> {
        let mut sessions = query.names.iter().map(|name| self.find(name)).collect::<Result<Vec<_>>>()?;
        if let Some(message) = query.message {
            self.require_visible(caller, ledger.message(message)?.session)?;
            return Ok(vec![self.message_target(ledger, message, &sessions)?]);
        }
        if query.names.is_empty() {
            sessions.extend(self.sessions().filter(|session| is_harvested_unnamed(session, caller)));
        }
        let mut seen = BTreeSet::new();
        sessions.retain(|session| seen.insert(session.id));
        sessions.retain(|session| query.tags.iter().all(|filter| filter.matches(&session.live_tags(now))));
        if sessions.is_empty() {
            let why = match caller {
                _ if !query.tags.is_empty() => "no session with a task has those tags",
                Caller::Person => "no session has had a task",
                Caller::Agent(_) => "you have started no session",
            };
            return Err(Error::new(Code::HarvestNothing, format!("nothing to harvest: {why}")).hint("lanemux ls"));
        }
        let latest_task = |session: &Session| target(session, session.harvestable(now).map(|task| task.message));
        Ok(sessions.into_iter().map(latest_task).collect())
    }

    /// `named` are the sessions that the command names besides. The message has to be to each.
    fn message_target(&self, ledger: &dyn Ledger, id: MessageId, named: &[&Session]) -> Result<Target> {
        let message = ledger.message(id)?;
        let session = self.session(message.session)?;
        if message.is_mail() || named.iter().any(|named| named.id != session.id) {
            let place = if message.is_mail() { "mail in the inbox of" } else { "a message to" };
            let nothing = format!("nothing to harvest: {id} is {place} `{}`", session.name());
            return Err(Error::new(Code::MessageNotFound, nothing));
        }
        Ok(target(session, Some(id)))
    }

    /// Whether a result that was read earlier still stands. It costs the same however long the reply is.
    pub fn is_result_current(&self, ledger: &dyn Ledger, result: &TurnResult) -> Result<bool> {
        let (Some(id), Some(seq)) = (result.message, result.seq) else { return Ok(false) };
        // A later turn or a late signal can replace only these, and a request in that turn makes the task blocked.
        if !matches!(result.status, Status::Replied | Status::Question | Status::Review) {
            return Ok(result.status.has_ended());
        }
        let message = ledger.message(id)?;
        let has_request =
            self.session(message.session).is_ok_and(|session| session.process.requests().next().is_some());
        Ok(message.result == Some(seq) && !has_request)
    }

    pub fn harvest_result(&self, ledger: &dyn Ledger, target: &Target, query: &Harvest) -> Result<TurnResult> {
        let Some(message) = target.message else { return Ok(TurnResult::new(&target.name, None, Status::None)) };
        let message = ledger.message(message)?;
        let result = self.result_of(ledger, &message)?;
        match self.request_ahead_of(&message) {
            // A task behind a blocked turn is waiting for the same answer.
            Some(request) if query.wait != WaitFor::Nothing => {
                Ok(TurnResult { status: Status::Blocked, request: Some(request), ..result })
            }
            _ => Ok(result),
        }
    }
}

/// A gate's reviewers are left out. They answer to `review`, and an old BLOCK of theirs would fail every later harvest.
fn is_harvested_unnamed(session: &Session, caller: Caller) -> bool {
    match caller {
        _ if session.spec.single_use || session.is_retired() => false,
        Caller::Person => session.turns.task.is_some(),
        Caller::Agent(parent) => session.parent == Some(parent),
    }
}

fn target(session: &Session, message: Option<MessageId>) -> Target {
    Target { name: session.name().into(), message, worktree: session.spec.worktree.clone() }
}

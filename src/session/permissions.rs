//! Permission requests: the policy answers what it can, and the rest wait for someone.

use super::protocol::{Ask, Order};
use super::run::{Phase, Request};
use super::{Caller, Counter, Step};
use crate::error::{Code, Error, Result};
use crate::wire::{Action, Choice, Decision, Entry, EventKind, Pending, Permission, PermissionId, SessionId};
use crate::{policy, text};

/// An agent that asks for more than this at once is refused the rest.
const MAX_OPEN_REQUESTS: usize = 256;

const MAX_TITLE_BYTES: usize = 16 << 10;

/// A result names this many denied requests, with this much of each. The transcript has them all.
const MAX_LISTED_DENIALS: usize = 20;
const MAX_DENIAL_BYTES: usize = 256;

impl Step<'_> {
    pub(super) fn asked(&mut self, id: SessionId, ask: Ask) -> Result<()> {
        let session = self.get(id);
        let pending = Pending {
            id: PermissionId(self.ledger.next_id(Counter::Permission)?),
            session: session.name().into(),
            action: Action { title: text::clip(&ask.action.title, MAX_TITLE_BYTES).into(), ..ask.action },
            options: ask.options,
            at: self.now,
            answerable: ask.answerable,
        };
        let request = Request { key: ask.request, pending };
        if ask.answerable {
            let is_ending = session
                .run()
                .is_some_and(|run| run.is_exiting() || run.turn().is_some_and(|turn| turn.cancel.is_some()));
            if is_ending || session.requests().count() >= MAX_OPEN_REQUESTS {
                return self.decide(id, request, None, None);
            }
            if let Some(choice) = policy::answer(session.policy_in_force(), &request.pending.action) {
                return self.decide_by_policy(id, request, choice);
            }
        }

        self.log_request(id, &request.pending, Decision::Asked, None)?;
        self.notify(id, "blocked", &request.pending.action.title);
        if let Some(run) = self.edit(id).run_mut() {
            run.requests.push(request);
        }
        self.announce_blocked(id)
    }

    fn announce_blocked(&mut self, id: SessionId) -> Result<()> {
        match self.get(id).turn().map(|turn| turn.continues.unwrap_or(turn.message)) {
            Some(message) => self.announce_blocked_or_held(&self.ledger.message(message)?, EventKind::Blocked),
            None => {
                self.emit(id, EventKind::Blocked, None)?;
                Ok(())
            }
        }
    }

    /// Without an id there must be exactly one request, so that nothing is allowed unseen.
    pub fn answer_request(
        &mut self,
        caller: Caller,
        id: SessionId,
        which: Option<PermissionId>,
        choice: Choice,
    ) -> Result<Pending> {
        self.core.require_authority(caller, id, "answer the requests of")?;
        let session = self.get(id);
        let name = session.name();
        let matching: Vec<_> = session.requests().filter(|open| which.is_none_or(|which| which == open.id)).collect();
        let pending = match matching[..] {
            [one] => one.clone(),
            [] => {
                let which = which.map(|which| format!(" {which}")).unwrap_or_default();
                return Err(Error::new(Code::PermissionNotFound, format!("`{name}` has no open request{which}"))
                    .hint("lanemux pending"));
            }
            _ => {
                let ids: Vec<_> = matching.iter().map(|open| open.id.to_string()).collect();
                return Err(Error::usage(format!("`{name}` has several requests; name one of {}", ids.join(", ")))
                    .hint("lanemux pending"));
            }
        };
        if !pending.answerable {
            return Err(Error::not_permitted(format!("`{name}` shows a dialog that only the person can deal with"))
                .hint(pending.how_to_answer()));
        }
        if choice != Choice::Deny {
            let needed = policy::narrowest_allowing(&pending.action);
            self.core.require_reach(
                caller,
                needed,
                &format!("allow a request of the kind `{}`", pending.action.kind),
            )?;
        }
        let by = self.core.name_of(caller).to_owned();
        for request in self.take_requests(id, |open| open.pending.id == pending.id)? {
            self.decide(id, request, Some(choice), Some(&by))?;
        }
        Ok(pending)
    }

    /// Lets a new policy answer the requests that the old one left open.
    pub(super) fn apply_policy(&mut self, id: SessionId) -> Result<()> {
        let policy = self.get(id).policy_in_force();
        let answer =
            |open: &Request| if open.pending.answerable { policy::answer(policy, &open.pending.action) } else { None };
        for request in self.take_requests(id, |open| answer(open).is_some())? {
            let choice = answer(&request).unwrap_or(Choice::Deny);
            self.decide_by_policy(id, request, choice)?;
        }
        Ok(())
    }

    /// Tells the agent that these requests will get no answer.
    pub(super) fn withdraw_requests(&mut self, id: SessionId, which: impl Fn(&Request) -> bool) -> Result<()> {
        for request in self.take_requests(id, which)? {
            self.decide(id, request, None, None)?;
        }
        Ok(())
    }

    /// Drops requests to which the agent no longer wants an answer.
    pub(super) fn forget_requests(&mut self, id: SessionId, which: impl Fn(&Request) -> bool) -> Result<()> {
        for request in self.take_requests(id, which)? {
            self.log_request(id, &request.pending, Decision::Withdrawn, None)?;
        }
        Ok(())
    }

    /// Timeouts start again when a request goes, since the wait was not the agent's doing.
    fn take_requests(&mut self, id: SessionId, which: impl Fn(&Request) -> bool) -> Result<Vec<Request>> {
        let now = self.now;
        let Some(run) = self.edit(id).run_mut() else { return Ok(Vec::new()) };
        let taken: Vec<_> = run.requests.extract_if(.., |request| which(request)).collect();
        if taken.is_empty() {
            return Ok(taken);
        }
        match &mut run.phase {
            Phase::Awake(wake) => wake.heard_at = now,
            Phase::Starting { since, .. } | Phase::Replaying { since, .. } | Phase::Idle { since } => *since = now,
            Phase::Turn(turn) => {
                turn.heard_at = now;
                let message = turn.continues.unwrap_or(turn.message);
                if run.requests.is_empty() {
                    self.retract_reports(message)?;
                } else {
                    self.announce_blocked(id)?;
                }
            }
        }
        Ok(taken)
    }

    fn decide_by_policy(&mut self, id: SessionId, request: Request, choice: Choice) -> Result<()> {
        if let Some(turn) = self.edit(id).turn_mut()
            && choice == Choice::Deny
        {
            turn.denied = true;
        }
        self.decide(id, request, Some(choice), Some("policy"))
    }

    fn decide(&mut self, id: SessionId, request: Request, choice: Option<Choice>, by: Option<&str>) -> Result<()> {
        let decision = match choice {
            Some(Choice::Allow | Choice::AllowAlways) => Decision::Allowed,
            Some(Choice::Deny) => Decision::Denied,
            None => Decision::Withdrawn,
        };
        if let Some(turn) = self.edit(id).turn_mut()
            && decision == Decision::Denied
        {
            turn.is_silent_since_denial = true;
            if turn.denials.len() < MAX_LISTED_DENIALS {
                turn.denials.push(text::clip(&request.pending.action.title, MAX_DENIAL_BYTES).into());
            }
        }
        self.order(id, Order::Answer { request: request.key, choice });
        self.log_request(id, &request.pending, decision, by)
    }

    fn log_request(&mut self, id: SessionId, pending: &Pending, decision: Decision, by: Option<&str>) -> Result<()> {
        let entry = Permission {
            id: pending.id,
            tool_kind: pending.action.kind.to_string(),
            title: pending.action.title.clone(),
            decision,
            by: by.map(String::from),
        };
        self.log(id, self.get(id).turn().map(|turn| turn.number), Entry::Permission(entry))?;
        Ok(())
    }
}

//! Permission requests and questions: the rules and the policy answer what they can, and the rest wait for someone.

use std::time::Duration;

use super::permits;
use crate::api::wire::Policy;
use crate::api::wire::{
    Action, AskTimeout, Choice, Decision, Denial, Entry, EventKind, Pending, Permission, PermissionId, SessionId,
};
use crate::base::error::Result;
use crate::base::text;
use crate::base::time::brief;
use crate::core::gates::secrets::without_logins;
use crate::core::policy::{Basis, Ruling};
use crate::core::session::limits::accounts;
use crate::core::session::mail::{reports, wording};
use crate::core::session::process::{Answer, Request};
use crate::core::session::protocol::{Ask, Order};
use crate::core::session::turns::{Explanation, Turn};
use crate::core::session::{Counter, Step};

/// An agent that asks for more than this at once is refused the rest.
const MAX_OPEN_REQUESTS: usize = 256;

const MAX_TITLE_BYTES: usize = 16 << 10;

/// A result names this many denied requests, with this much of each. The transcript has them all.
const MAX_LISTED_DENIALS: usize = 20;
const MAX_DENIAL_BYTES: usize = 256;

/// Who or what has decided a request.
pub enum Decider {
    Permits(Basis),
    /// A confined agent can harm nothing, so it may do all that no deny rule or `read-only` policy forbids.
    Sandbox,
    Timeout(Duration),
    /// Nobody answers a reviewer's question, since the answer could steer its verdict.
    ReviewBox,
    /// The person or an agent, with the reason that they gave for a denial.
    Someone {
        name: String,
        is_person: bool,
        reason: Option<String>,
    },
}

pub fn asked(step: &mut Step, id: SessionId, ask: Ask) -> Result<()> {
    if step.get(id).turn().is_some() {
        accounts::model_answered(step, id);
    }
    let session = step.get(id);
    let pending = Pending {
        id: PermissionId(step.ledger.next_id(Counter::Permission)?),
        session: session.name().into(),
        action: Action { title: text::clip(&ask.action.title, MAX_TITLE_BYTES).into(), ..ask.action },
        options: ask.options,
        at: step.now,
        answerable: ask.answerable,
    };
    let request = Request { key: ask.request, pending };
    if ask.answerable {
        let is_ending =
            session.run().is_some_and(|run| run.is_exiting() || run.turn().is_some_and(|turn| turn.cancel.is_some()));
        if is_ending || session.process.requests().count() >= MAX_OPEN_REQUESTS {
            return withdraw_one(step, id, request);
        }
        if let Some((choice, by)) = answer_unasked(step, id, &request.pending) {
            return decide(step, id, request, choice, by);
        }
    }

    log(step, id, record(&request.pending, Decision::Asked))?;
    step.notify(id, "blocked", &request.pending.action.title);
    if let Some(run) = step.run_mut(id) {
        run.requests.push(request);
    }
    announce_blocked(step, id)
}

/// The answer that a request gets with nobody being asked, if there is one.
fn answer_unasked(step: &Step, id: SessionId, pending: &Pending) -> Option<(Choice, Decider)> {
    if !pending.answerable {
        return None;
    }
    let mut permits = permits::of_session(step, id);
    let is_left_to_sandbox = step.get(id).spec.is_confined && permits.policy != Policy::ReadOnly;
    if is_left_to_sandbox {
        permits.policy = Policy::All;
    }
    match permits.judge(&pending.action) {
        Ruling::Allow(_) if is_left_to_sandbox => Some((Choice::Allow, Decider::Sandbox)),
        Ruling::Allow(basis) => Some((Choice::Allow, Decider::Permits(basis))),
        Ruling::Deny(basis) => Some((Choice::Deny, Decider::Permits(basis))),
        Ruling::Ask if pending.is_question() && step.is_review_box(id) => Some((Choice::Deny, Decider::ReviewBox)),
        Ruling::Ask if step.get(id).process.is_unattended => Some((Choice::Deny, Decider::Timeout(Duration::ZERO))),
        Ruling::Ask => match step.get(id).rules.ask_timeout {
            AskTimeout::After(limit) if limit.is_zero() => Some((Choice::Deny, Decider::Timeout(limit))),
            _ => None,
        },
    }
}

fn announce_blocked(step: &mut Step, id: SessionId) -> Result<()> {
    match step.get(id).turn().map(Turn::task) {
        Some(message) => reports::announce_blocked_or_held(step, &step.ledger.message(message)?, EventKind::Blocked),
        None => step.emit(id, EventKind::Blocked, None),
    }
}

/// Lets a new policy or new rules answer the requests that the old ones left open.
pub fn reconsider(step: &mut Step, id: SessionId) -> Result<()> {
    let open = step.get(id).process.requests();
    let answers: Vec<_> = open.filter_map(|pending| Some((pending.id, answer_unasked(step, id, pending)?))).collect();
    let taken = take(step, id, |open| answers.iter().any(|(answered, _)| *answered == open.pending.id))?;
    for (request, (_, (choice, by))) in taken.into_iter().zip(answers) {
        decide(step, id, request, choice, by)?;
    }
    Ok(())
}

/// Denies the oldest request if nobody has answered it in time, and says whether it has.
pub fn deny_overdue(step: &mut Step, id: SessionId) -> Result<bool> {
    let session = step.get(id);
    let AskTimeout::After(limit) = session.rules.ask_timeout else { return Ok(false) };
    let Some(&Pending { id: oldest, at, .. }) = session.process.requests().find(|open| open.answerable) else {
        return Ok(false);
    };
    if !step.is_due(id, at + limit) {
        return Ok(false);
    }
    for request in take(step, id, |open| open.pending.id == oldest)? {
        decide(step, id, request, Choice::Deny, Decider::Timeout(limit))?;
    }
    // A worker that asks twenty times in a night would otherwise wait twenty times.
    if step.get(id).lane_worked_on().is_some() {
        step.edit(id).process.is_unattended = true;
        reconsider(step, id)?;
    }
    Ok(true)
}

/// Tells the agent that these requests will get no answer.
pub fn withdraw(step: &mut Step, id: SessionId, which: impl Fn(&Request) -> bool) -> Result<()> {
    for request in take(step, id, which)? {
        withdraw_one(step, id, request)?;
    }
    for (request, _) in step.run_mut(id).map(|run| std::mem::take(&mut run.held_answers)).unwrap_or_default() {
        step.order(id, Order::Answer { request, choice: None });
    }
    Ok(())
}

fn withdraw_one(step: &mut Step, id: SessionId, request: Request) -> Result<()> {
    step.order(id, Order::Answer { request: request.key, choice: None });
    log(step, id, record(&request.pending, Decision::Withdrawn))
}

/// Drops requests to which the agent no longer wants an answer.
pub fn forget(step: &mut Step, id: SessionId, which: impl Fn(&Request) -> bool) -> Result<()> {
    for request in take(step, id, which)? {
        log(step, id, record(&request.pending, Decision::Withdrawn))?;
    }
    Ok(())
}

/// Timeouts start again when a request goes, since the wait was not the agent's doing.
pub(super) fn take(step: &mut Step, id: SessionId, which: impl Fn(&Request) -> bool) -> Result<Vec<Request>> {
    let now = step.now;
    let Some(run) = step.run_mut(id) else { return Ok(Vec::new()) };
    let taken: Vec<_> = run.requests.extract_if(.., |request| which(request)).collect();
    if taken.is_empty() {
        return Ok(taken);
    }
    *run.phase.silent_since() = now;
    match run.turn().map(Turn::task) {
        Some(task) if run.requests.is_empty() => reports::retract(step, task)?,
        Some(_) => announce_blocked(step, id)?,
        None => {}
    }
    Ok(taken)
}

/// The agent is only ever told "once". Its own "always" would write settings that other sessions read.
pub(super) fn decide(step: &mut Step, id: SessionId, request: Request, choice: Choice, by: Decider) -> Result<()> {
    let is_denied = choice == Choice::Deny;
    if let Some(lane) = step.get(id).lane_worked_on().filter(|_| is_denied && !request.pending.is_question()) {
        let action = &request.pending.action;
        let asked = action.command.as_ref().unwrap_or(&action.title);
        let shown = without_logins(asked);
        // Any other denial is somebody's decision.
        let may_be_allowed = matches!(by, Decider::Timeout(_)) && shown == *asked;
        let rules = if may_be_allowed { permits::of_session(step, id).lacking_rules(action) } else { Vec::new() };
        let what = text::clip(&text::one_line(&shown), MAX_DENIAL_BYTES).into();
        step.denials_of_workers.push((lane, Denial { what, rules, host: None }));
    }
    if is_denied && let Some(turn) = step.turn_mut(id) {
        turn.denied |= !matches!(by, Decider::Someone { .. });
        turn.note_denial(by.explanation(&request.pending));
        if turn.denials.len() < MAX_LISTED_DENIALS {
            turn.denials.push(text::clip(&request.pending.action.title, MAX_DENIAL_BYTES).into());
        }
    }
    let (choice, decision) =
        if is_denied { (Choice::Deny, Decision::Denied) } else { (Choice::Allow, Decision::Allowed) };
    give_answer(step, id, request.key, Answer::ToRequest(choice));
    log(step, id, by.sign(record(&request.pending, decision)))
}

/// The last answer would let the agent work on, so it waits while the session's lane has no place.
pub(super) fn give_answer(step: &mut Step, id: SessionId, request: String, answer: Answer) {
    let lacks_place = step.get(id).process.lacks_place;
    match (step.run_mut(id), answer) {
        (Some(run), answer) if lacks_place && run.requests.is_empty() => run.held_answers.push((request, answer)),
        (_, Answer::ToRequest(choice)) => step.order(id, Order::Answer { request, choice: Some(choice) }),
        (_, Answer::ToQuestion(answers)) => step.order(id, Order::Reply { request, answers }),
    }
}

/// The wait was not the agent's doing, so its timeouts start again.
pub fn release_answers(step: &mut Step, id: SessionId) {
    let now = step.now;
    let Some(run) = step.run_mut(id).filter(|run| !run.held_answers.is_empty()) else { return };
    *run.phase.silent_since() = now;
    for (request, answer) in std::mem::take(&mut run.held_answers) {
        give_answer(step, id, request, answer);
    }
}

pub(super) fn log(step: &mut Step, id: SessionId, record: Permission) -> Result<()> {
    step.log(id, step.get(id).turn().map(|turn| turn.number), Entry::Permission(record)).map(drop)
}

pub(super) fn record(pending: &Pending, decision: Decision) -> Permission {
    Permission {
        id: pending.id,
        tool_kind: pending.action.kind.to_string(),
        title: pending.action.title.clone(),
        decision,
        by: None,
        policy: None,
        rule: None,
        said: None,
    }
}

impl Decider {
    /// Adds to the transcript's record who or what has decided.
    fn sign(self, record: Permission) -> Permission {
        let by = |who: &str| Some(who.to_owned());
        match self {
            Self::Permits(Basis::Policy(policy)) => {
                Permission { by: by("policy"), policy: by(policy.word()), ..record }
            }
            Self::Permits(Basis::Rules(rules)) => {
                let rules: Vec<_> = rules.iter().map(ToString::to_string).collect();
                Permission { by: by("rule"), rule: Some(rules.join(", ")), ..record }
            }
            Self::Permits(Basis::Grant) => Permission { by: by("rule"), rule: by("allow --always"), ..record },
            Self::Sandbox => Permission { by: by("sandbox"), ..record },
            Self::Timeout(_) => Permission { by: by("timeout"), ..record },
            Self::ReviewBox => {
                Permission { by: by("policy"), said: by("a reviewer's questions are declined"), ..record }
            }
            Self::Someone { name, reason, .. } => Permission { by: Some(name), said: reason, ..record },
        }
    }

    /// What the model is told of a denial.
    fn explanation(&self, pending: &Pending) -> Option<Explanation> {
        let title = text::one_line(text::head(&pending.action.title, MAX_DENIAL_BYTES));
        let (what, verb) = if pending.is_question() { ("question", "declined") } else { ("request", "denied") };
        let why = match self {
            Self::Permits(Basis::Rules(rules)) => format!("by the deny rule `{}`.", rules.first()?),
            Self::Permits(_) | Self::Sandbox | Self::Someone { reason: None, .. } => return None,
            Self::Timeout(limit) if limit.is_zero() => "because nobody is there to answer.".into(),
            Self::Timeout(limit) => format!("because nobody answered within {}.", brief(*limit)),
            Self::ReviewBox => "because a reviewer decides by itself.".into(),
            Self::Someone { is_person: true, reason: Some(reason), .. } => {
                format!("by the person, whose reason is:\n{}", wording::quote(reason))
            }
            Self::Someone { name, reason: Some(reason), .. } => {
                format!("by the agent {name}, not by the person. Its reason is:\n{}", wording::quote(reason))
            }
        };
        let is_reason = matches!(self, Self::Someone { .. });
        Some(Explanation { text: format!("Your {what} {title:?} was {verb} {why}"), is_reason, steer: None })
    }
}

//! Moving a session to another harness.
//!
//! The old agent is ended, and the new one is started in its place. Until that one is ready, the session keeps all that it
//! needs to go back. The new agent's first prompt begins with a brief, which `briefing.rs` writes.

use std::rc::Rc;

use super::{Brief, FailedHandoff, Handoff, Previous};
use crate::api::wire::{EventKind, OnLimit, SessionId};
use crate::base::error::{Code, Error, Result};
use crate::core::session::access::{authority, rules};
use crate::core::session::lifecycle::Spec;
use crate::core::session::process::{Agent, Context, Fate, Rest, kill};
use crate::core::session::protocol::Settings;
use crate::core::session::settings::Destination;
use crate::core::session::turns::unsettled;
use crate::core::session::{Caller, Effect, Session, Step};

impl Session {
    pub fn require_no_handoff(&self) -> Result<()> {
        let Some(handoff) = &self.handoffs.current else { return Ok(()) };
        let busy = format!("`{}` is being handed to `{}`", self.name(), handoff.to.harness);
        Err(Error::new(Code::SessionBusy, busy).hint("try again"))
    }
}

pub fn hand_off(step: &mut Step, caller: Caller, id: SessionId, to: Destination) -> Result<()> {
    authority::require_authority_outside_review(step, caller, id, "hand off")?;
    let session = step.core.session(id)?.require_own_agent()?;
    let name = session.name();
    let policy = session.settings.confirmed.policy;
    step.core.require_reach(caller, policy, &format!("hand off `{name}`, which has `{policy}`"))?;
    if session.spec.single_use {
        let why = format!("`{name}` was made by `lanemux review`, for the verdict of `{}`", session.spec.harness);
        return Err(Error::usage(why).hint("ask the other harness with `lanemux review -m`"));
    }
    if session.spec.harness == to.harness {
        return Err(Error::usage(format!("`{name}` runs `{}` already", to.harness)));
    }
    if session.turn_at_work().is_some() {
        return Err(Error::new(Code::SessionBusy, format!("`{name}` is in the middle of a turn"))
            .hint(format!("wait for its end, or: lanemux cancel {name}")));
    }
    if session.is_changing() || session.process.leaving {
        return Err(Error::new(Code::SessionBusy, format!("`{name}` is starting, or being changed")).hint("try again"));
    }
    step.core.require_room_to_start(id)?;
    if step.core.env(id).is_none() {
        return Err(Error::new(Code::SessionWaiting, format!("no environment is left to start `{name}` in"))
            .hint(format!("lanemux resume {name}")));
    }
    step.edit(id).handoffs.failed.clear();
    step.note(id, format!("{} hands the session to `{}`", step.core.name_of(caller), to.harness))?;
    begin(step, id, to);
    Ok(())
}

/// Hands the session to the first fallback that is not paused too, in place of waiting. Says whether there was one.
pub fn fall_back(step: &mut Step, id: SessionId) -> Result<bool> {
    let session = step.get(id);
    if session.on_limit() != OnLimit::Wait || session.spec.single_use || step.is_review_box(id) {
        return Ok(false);
    }
    let is_usable = |to: &&Destination| {
        let has_failed = session.handoffs.failed.iter().any(|failed| failed.harness == to.harness);
        !has_failed && step.core.paused_until(&to.account, step.now).is_none()
    };
    let Some(to) = session.settings.harness.limits.fallbacks.iter().find(is_usable).cloned() else { return Ok(false) };
    step.note(id, format!("falling back to `{}`, in place of waiting for the usage limit", to.harness))?;
    // The last fallback has no fallback, so by default it would fail at a limit. The session is to wait there too.
    step.edit(id).limit.choice = Some(OnLimit::Wait);
    begin(step, id, to);
    Ok(true)
}

fn begin(step: &mut Step, id: SessionId, to: Destination) {
    let session = step.edit(id);
    let rest_on_failure = match &mut session.process.agent {
        Agent::Stopped(rest) => std::mem::replace(rest, Rest::Wanted),
        Agent::Live(_) | Agent::External => Rest::Wanted,
    };
    session.handoffs.current = Some(Box::new(Handoff { to, rest_on_failure, previous: None }));
    kill::kill(step, id, Fate::Rest(Rest::Wanted));
}

/// The agent is about to be launched. If the session is being handed off, it becomes the new harness's here.
pub fn switch_harness(step: &mut Step, id: SessionId) {
    let policy = step.get(id).settings.policy_for_handoff();
    let session = step.edit(id);
    let Some(handoff) = session.handoffs.current.as_mut().filter(|handoff| handoff.previous.is_none()) else { return };
    let Destination { harness, transport, .. } = handoff.to.clone();
    let spec = Spec { harness, transport, argv: Vec::new(), ..session.spec.clone() };
    let settings = Settings { policy, options: Default::default(), must_ask: session.settings.confirmed.must_ask };
    let context = Context { begins_after: session.context.begins_after, ..Context::default() };
    handoff.previous = Some(Previous {
        spec: std::mem::replace(&mut session.spec, spec),
        harness: session.settings.harness.clone(),
        rules: session.rules.configured.clone(),
        settings: std::mem::replace(&mut session.settings.confirmed, settings),
        offers: std::mem::take(&mut session.settings.offers),
        context: std::mem::replace(&mut session.context, context),
    });
}

/// The agent is ready. If it is a handoff's new one, there is no way back from here.
pub fn complete(step: &mut Step, id: SessionId) -> Result<()> {
    let now = step.now;
    let session = step.edit(id);
    if !session.process.can_go_on() {
        return Ok(());
    }
    let handoff = session.handoffs.current.take_if(|handoff| handoff.previous.is_some());
    let Some(previous) = handoff.and_then(|handoff| handoff.previous) else { return Ok(()) };
    session.turns.unsteerable = false;
    session.spending.is_warned_of_cost = false;
    let text = format!("handed from `{}` to `{}`", previous.spec.harness, session.spec.harness);
    if previous.context.used {
        session.handoffs.brief = Some(Brief { from: previous.spec.harness, git: None, asked_at: now });
        step.effects.push(Effect::Survey(id));
    }
    unsettled::close_all(step, id)?;
    step.note(id, &text)?;
    step.notify(id, "handoff", &text);
    step.emit(id, EventKind::HandedOff, None)
}

/// The new agent has not started, so the session becomes what it was. `rest` is set if someone has stopped it.
pub fn undo(step: &mut Step, id: SessionId, mut error: Error, rest: Option<Rest>) -> Result<()> {
    let session = step.edit(id);
    let Some(handoff) = session.handoffs.current.take() else { return Ok(()) };
    if let Some(previous) = handoff.previous {
        session.spec = previous.spec;
        session.settings.harness = previous.harness;
        session.settings.confirmed = previous.settings;
        session.settings.offers = previous.offers;
        session.settings.takes = None;
        session.context = previous.context;
        Rc::make_mut(&mut session.rules).configured = previous.rules;
    }
    session.process.agent = Agent::Stopped(rest.unwrap_or(handoff.rest_on_failure));
    let harness = handoff.to.harness;
    error.message =
        format!("`{harness}` did not start, so `{}` stays with `{}`: {error}", session.name(), session.spec.harness);
    session.handoffs.failed.push(FailedHandoff { harness, error: error.clone() });
    rules::spread(step, id)?;
    step.note(id, error.message)
}

//! Moving a session to another harness.
//!
//! The old agent is ended, and the new one is started in its place. Until that one is ready, the session keeps all that it
//! needs to go back. The new agent's first prompt begins with a brief, which `brief.rs` writes.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::brief::Brief;
use super::protocol::{Offer, Settings};
use super::run::Fate;
use super::state::{Agent, Context, Rest};
use super::{Caller, ConfiguredRules, Effect, HarnessSettings, Session, Spec, Step};
use crate::api::wire::{EventKind, OnLimit, Policy, SessionId, Transport};
use crate::base::error::{Code, Error, Result};

/// A harness that a session can be handed to. These shapes are stored: add, with a default, and never rename.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Destination {
    pub harness: String,
    pub account: String,
    pub transport: Transport,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Handoff {
    to: Destination,
    /// What the session goes back to if the new agent does not start.
    rest_on_failure: Rest,
    /// It is set once the old agent is gone, and the new one is starting.
    previous: Option<Previous>,
}

/// All of a session that belongs to its harness.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Previous {
    spec: Spec,
    harness: HarnessSettings,
    rules: ConfiguredRules,
    settings: Settings,
    offers: Vec<Offer>,
    context: Context,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedHandoff {
    pub harness: String,
    pub error: Error,
}

impl Session {
    /// A mode that was chosen by hand may be narrower than the policy, and the new agent will not have it.
    fn policy_for_handoff(&self) -> Policy {
        let chosen = self.settings.options.get("mode");
        let selecting = self.harness.modes.iter().filter(|(_, mode)| Some(*mode) == chosen);
        match selecting.map(|(policy, _)| *policy).max() {
            Some(widest) => widest.min(self.settings.policy),
            None => self.settings.policy,
        }
    }

    pub(super) fn require_no_handoff(&self) -> Result<()> {
        let Some(handoff) = &self.handoff else { return Ok(()) };
        let busy = format!("`{}` is being handed to `{}`", self.name(), handoff.to.harness);
        Err(Error::new(Code::SessionBusy, busy).hint("try again"))
    }
}

impl Step<'_> {
    pub fn hand_off(&mut self, caller: Caller, id: SessionId, to: Destination) -> Result<()> {
        self.require_authority_outside_review(caller, id, "hand off")?;
        let session = self.agent_session(id)?;
        let name = session.name();
        let policy = session.settings.policy;
        self.core.require_reach(caller, policy, &format!("hand off `{name}`, which has `{policy}`"))?;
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
        if session.is_changing() || session.leaving {
            return Err(
                Error::new(Code::SessionBusy, format!("`{name}` is starting, or being changed")).hint("try again")
            );
        }
        self.core.require_room_to_start(id)?;
        if self.core.env(id).is_none() {
            return Err(Error::new(Code::SessionWaiting, format!("no environment is left to start `{name}` in"))
                .hint(format!("lanemux resume {name}")));
        }
        self.edit(id).failed_handoffs.clear();
        self.note(id, format!("{} hands the session to `{}`", self.core.name_of(caller), to.harness))?;
        self.begin_handoff(id, to);
        Ok(())
    }

    /// Hands the session to the first fallback that is not paused too, in place of waiting. Says whether there was one.
    pub(super) fn fall_back(&mut self, id: SessionId) -> Result<bool> {
        let session = self.get(id);
        if session.on_limit() != OnLimit::Wait || session.spec.single_use || self.is_review_box(id) {
            return Ok(false);
        }
        let is_usable = |to: &&Destination| {
            let has_failed = session.failed_handoffs.iter().any(|failed| failed.harness == to.harness);
            !has_failed && self.core.paused_until(&to.account, self.now).is_none()
        };
        let Some(to) = session.harness.limits.fallbacks.iter().find(is_usable).cloned() else { return Ok(false) };
        self.note(id, format!("falling back to `{}`, in place of waiting for the usage limit", to.harness))?;
        // The last fallback has none of its own, and has to wait where this harness would have.
        self.edit(id).on_limit = Some(OnLimit::Wait);
        self.begin_handoff(id, to);
        Ok(true)
    }

    fn begin_handoff(&mut self, id: SessionId, to: Destination) {
        let session = self.edit(id);
        let rest_on_failure = match &mut session.agent {
            Agent::Stopped(rest) => std::mem::replace(rest, Rest::Wanted),
            Agent::Live(_) | Agent::External => Rest::Wanted,
        };
        session.handoff = Some(Box::new(Handoff { to, rest_on_failure, previous: None }));
        self.kill(id, Fate::Rest(Rest::Wanted));
    }

    /// The agent is about to be launched. If the session is being handed off, it becomes the new harness's here.
    pub(super) fn switch_harness(&mut self, id: SessionId) {
        let policy = self.get(id).policy_for_handoff();
        let session = self.edit(id);
        let Some(handoff) = session.handoff.as_mut().filter(|handoff| handoff.previous.is_none()) else { return };
        let Destination { harness, transport, .. } = handoff.to.clone();
        let spec = Spec { harness, transport, argv: Vec::new(), ..session.spec.clone() };
        let settings = Settings { policy, options: Default::default(), must_ask: session.settings.must_ask };
        let context = Context { begins_after: session.context.begins_after, ..Context::default() };
        handoff.previous = Some(Previous {
            spec: std::mem::replace(&mut session.spec, spec),
            harness: session.harness.clone(),
            rules: session.rules.configured.clone(),
            settings: std::mem::replace(&mut session.settings, settings),
            offers: std::mem::take(&mut session.offers),
            context: std::mem::replace(&mut session.context, context),
        });
    }

    /// The agent is ready. If it is a handoff's new one, there is no way back from here.
    pub(super) fn complete_handoff(&mut self, id: SessionId) -> Result<()> {
        let now = self.now;
        let session = self.edit(id);
        if session.run().is_none_or(|run| run.is_exiting()) {
            return Ok(());
        }
        let handoff = session.handoff.take_if(|handoff| handoff.previous.is_some());
        let Some(previous) = handoff.and_then(|handoff| handoff.previous) else { return Ok(()) };
        session.unsteerable = false;
        session.is_warned_of_cost = false;
        let text = format!("handed from `{}` to `{}`", previous.spec.harness, session.spec.harness);
        if previous.context.used {
            session.brief = Some(Brief { from: previous.spec.harness, git: None, asked_at: now });
            self.effects.push(Effect::Survey(id));
        }
        self.close_unsettled_tasks(id)?;
        self.note(id, &text)?;
        self.notify(id, "handoff", &text);
        self.emit(id, EventKind::HandedOff, None)?;
        Ok(())
    }

    /// The new agent has not started, so the session becomes what it was. `rest` is set if someone has stopped it.
    pub(super) fn undo_handoff(&mut self, id: SessionId, mut error: Error, rest: Option<Rest>) -> Result<()> {
        let session = self.edit(id);
        let Some(handoff) = session.handoff.take() else { return Ok(()) };
        if let Some(previous) = handoff.previous {
            session.spec = previous.spec;
            session.harness = previous.harness;
            session.settings = previous.settings;
            session.offers = previous.offers;
            session.takes = None;
            session.context = previous.context;
            Rc::make_mut(&mut session.rules).configured = previous.rules;
        }
        session.agent = Agent::Stopped(rest.unwrap_or(handoff.rest_on_failure));
        let harness = handoff.to.harness;
        error.message = format!(
            "`{harness}` did not start, so `{}` stays with `{}`: {error}",
            session.name(),
            session.spec.harness
        );
        session.failed_handoffs.push(FailedHandoff { harness, error: error.clone() });
        self.spread_rules(id)?;
        self.note(id, error.message)
    }
}

impl Handoff {
    pub(super) fn has_switched(&self) -> bool {
        self.previous.is_some()
    }
}

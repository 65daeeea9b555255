//! Stopping, resuming, resetting and removing sessions.

use crate::api::wire::{EventKind, SessionId};
use crate::base::error::{Code, Error, Result};
use crate::base::text::count;
use crate::core::environments::Owner;
use crate::core::session::access::{authority, requests, rules};
use crate::core::session::limits::accounts;
use crate::core::session::mail::{Place, holding};
use crate::core::session::process::{Agent, Context, Fate, Rest, kill, start};
use crate::core::session::turns::{Cancel, cancelling, results, unsettled};
use crate::core::session::{Caller, Core, Effect, Step};

/// Cancels the running turn and what is queued. Held tasks stay held.
pub fn stop(step: &mut Step, caller: Caller, id: SessionId) -> Result<()> {
    step.core.require_authority(caller, id, "stop")?;
    halt(step, id, if caller == Caller::Person { Rest::Dormant } else { Rest::Wakeable })
}

/// Stops a session because the hub is stopping. Nothing is dropped: the queue is held, and mail waits for `resume`.
pub fn suspend(step: &mut Step, id: SessionId) -> Result<()> {
    holding::hold(step, id, |_| true)?;
    redirect_declined_steers(step, id, Place::Held);
    halt(step, id, Rest::Dormant)
}

fn halt(step: &mut Step, id: SessionId, rest: Rest) -> Result<()> {
    let rest = if step.get(id).process.is_dormant() { Rest::Dormant } else { rest };
    results::drop_all(step, id, Place::Queued)?;
    redirect_declined_steers(step, id, Place::Ended);
    cancelling::cancel_turn(step, id, Cancel::Asked)?;
    let session = step.edit(id);
    match &mut session.process.agent {
        Agent::Stopped(resting) => *resting = rest,
        Agent::Live(_) | Agent::External => session.process.error = None,
    }
    kill::kill(step, id, Fate::Rest(rest));
    Ok(())
}

/// A steer that the dying agent still declines must not land in the queue, and start it again.
fn redirect_declined_steers(step: &mut Step, id: SessionId, to: Place) {
    let Some(run) = step.run_mut(id) else { return };
    for steer in &mut run.steering {
        if steer.back == Place::Queued {
            steer.back = to;
        }
    }
}

pub fn resume(step: &mut Step, caller: Caller, id: SessionId) -> Result<()> {
    step.core.require_authority(caller, id, "resume")?;
    step.get(id).require_not_used_up()?;
    if let Some(exceeded) = step.core.exceeded_budget(id) {
        return Err(exceeded);
    }
    start::start_agent(step, id)?;
    accounts::cut_pause_short(step, id);
    if caller == Caller::Person {
        accounts::forget_window(step, id);
    }
    step.edit(id).spending.over_budget = None;
    holding::release_held(step, id, |_| true)
}

/// Discards the context at once. `advance` tells the agent when its turn has ended.
pub fn reset(step: &mut Step, caller: Caller, id: SessionId) -> Result<()> {
    authority::require_authority_outside_review(step, caller, id, "reset")?;
    step.core.session(id)?.require_own_agent()?.require_no_handoff()?;
    cancelling::cancel_turn(step, id, Cancel::Asked)?;
    unsettled::close_all(step, id)?;
    let begins_after = step.ledger.before_last_records(id, 0)?;
    let session = step.edit(id);
    session.context = Context { begins_after, ..Context::default() };
    session.handoffs.brief = None;
    session.process.error = None;
    if let Some(run) = session.process.run_mut() {
        run.discard_context();
    }
    if let Some(task) = &mut session.turns.task {
        task.unstated = false;
    }
    requests::withdraw(step, id, |request| request.pending.answerable)?;
    step.note(id, format!("{} reset the context", step.core.name_of(caller)))
}

pub fn remove(step: &mut Step, caller: Caller, id: SessionId, force: bool) -> Result<()> {
    step.core.require_removable(caller, id, force)?;
    step.edit(id).process.leaving = true;
    halt(step, id, Rest::Dormant)
}

/// Removes a session whose agent is gone. Its children pass to its parent.
pub fn delete(step: &mut Step, id: SessionId) -> Result<()> {
    results::drop_all(step, id, Place::Queued)?;
    results::drop_all(step, id, Place::Held)?;
    unsettled::close_all(step, id)?;
    step.emit(id, EventKind::Removed, None)?;
    if step.get(id).spending.usage.is_some() {
        step.ledger.keep_label(step.get(id), step.now)?;
    }
    let Some(session) = step.core.sessions.remove(&id) else { return Ok(()) };
    step.effects.push(Effect::NamesChanged);
    step.core.names.remove(session.name());
    step.put_env(Owner::Session(id), None);
    for child in step.core.ids_where(|child| child.parent == Some(id)) {
        step.edit(child).parent = session.parent;
        rules::bequeath_deny_rules(step, &session, child);
    }
    Ok(())
}

impl Core {
    pub fn require_removable(&self, caller: Caller, id: SessionId, force: bool) -> Result<()> {
        let session = self.session(id)?;
        let removes_itself = session.process.agent == Agent::External && caller == Caller::Agent(id);
        if !removes_itself {
            self.require_authority(caller, id, "remove")?;
        }
        if force {
            return Ok(());
        }
        let busy = match session.mail.counts.queued_or_held() {
            _ if session.turn().is_some() => "is in the middle of a turn".into(),
            _ if session.process.wake().is_some() => "is at work".into(),
            0 => return Ok(()),
            waiting => format!("has {} waiting", count(waiting, "message")),
        };
        let name = session.name();
        Err(Error::new(Code::RmNeedsForce, format!("`{name}` {busy}")).hint(format!("lanemux rm --force {name}")))
    }
}

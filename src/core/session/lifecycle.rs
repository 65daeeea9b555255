//! Stopping, resuming and removing sessions.

use super::message::{Message, Place};
use super::run::{Cancel, Fate};
use super::state::{Agent, Rest};
use super::{Caller, Core, Effect, Step};
use crate::api::wire::{EventKind, MessageId, SessionId};
use crate::base::error::{Code, Error, Result};
use crate::base::text::count;

impl Step<'_> {
    /// Cancels the running turn and what is queued. Held tasks stay held.
    pub fn stop(&mut self, caller: Caller, id: SessionId) -> Result<()> {
        self.core.require_authority(caller, id, "stop")?;
        self.halt(id, if caller == Caller::Person { Rest::Dormant } else { Rest::Wakeable })
    }

    /// Stops a session because the hub is stopping. Nothing is dropped: the queue is held, and mail waits for `resume`.
    pub fn suspend(&mut self, id: SessionId) -> Result<()> {
        self.hold(id, |_| true)?;
        self.redirect_declined_steers(id, Place::Held);
        self.halt(id, Rest::Dormant)
    }

    fn halt(&mut self, id: SessionId, rest: Rest) -> Result<()> {
        let rest = if self.get(id).is_dormant() { Rest::Dormant } else { rest };
        self.drop_all(id, Place::Queued)?;
        self.redirect_declined_steers(id, Place::Ended);
        self.cancel_turn(id, Cancel::Asked)?;
        let session = self.edit(id);
        match &mut session.agent {
            Agent::Stopped(resting) => *resting = rest,
            Agent::Live(_) | Agent::External => session.error = None,
        }
        self.kill(id, Fate::Rest(rest));
        Ok(())
    }

    /// A steer that the dying agent still declines must not land in the queue, and start it again.
    fn redirect_declined_steers(&mut self, id: SessionId, to: Place) {
        let Some(run) = self.edit(id).run_mut() else { return };
        for steer in &mut run.steering {
            if steer.back == Place::Queued {
                steer.back = to;
            }
        }
    }

    /// Starts the agent if it is stopped, without releasing anything.
    pub fn start_agent(&mut self, id: SessionId) -> Result<()> {
        self.core.require_room_to_start(id)?;
        let session = self.edit(id);
        session.error = None;
        match &mut session.agent {
            Agent::Stopped(rest) => *rest = Rest::Wanted,
            Agent::Live(run) if matches!(run.fate(), Some(Fate::Rest(_))) => run.set_fate(Fate::Rest(Rest::Wanted)),
            Agent::Live(_) | Agent::External => {}
        }
        Ok(())
    }

    pub fn resume(&mut self, caller: Caller, id: SessionId) -> Result<()> {
        self.core.require_authority(caller, id, "resume")?;
        self.get(id).require_not_used_up()?;
        if let Some(exceeded) = self.core.exceeded_budget(id) {
            return Err(exceeded);
        }
        self.start_agent(id)?;
        self.cut_pause_short(id);
        if caller == Caller::Person {
            self.forget_window(id);
        }
        self.edit(id).over_budget = None;
        self.release_held(id, |_| true)
    }

    pub(super) fn release_held(&mut self, id: SessionId, which: impl Fn(&Message) -> bool) -> Result<()> {
        self.for_each_in(id, Place::Held, |step, held| {
            if !which(held) {
                return Ok(());
            }
            step.retract_reports(held.id)?;
            step.place(held, Place::Queued)
        })
    }

    pub fn remove(&mut self, caller: Caller, id: SessionId, force: bool) -> Result<()> {
        self.core.require_removable(caller, id, force)?;
        self.edit(id).leaving = true;
        self.halt(id, Rest::Dormant)
    }

    /// Withdraws the reports about a first task whose session failed to start. Its creator gets the error directly.
    pub fn withdraw_reports_about(&mut self, task: MessageId) -> Result<()> {
        for report in self.ledger.reports_about(task)? {
            self.mark_read(Caller::Agent(report.session), &[report.id])?;
        }
        Ok(())
    }

    /// Removes a session whose agent is gone. Its children pass to its parent.
    pub(super) fn delete(&mut self, id: SessionId) -> Result<()> {
        self.drop_all(id, Place::Queued)?;
        self.drop_all(id, Place::Held)?;
        self.close_unsettled_tasks(id)?;
        self.emit(id, EventKind::Removed, None)?;
        if self.get(id).usage.is_some() {
            self.ledger.keep_label(self.get(id), self.now)?;
        }
        let Some(session) = self.core.sessions.remove(&id) else { return Ok(()) };
        self.effects.push(Effect::NamesChanged);
        self.core.names.remove(session.name());
        self.forget_env(id);
        let orphans: Vec<_> =
            self.core.sessions().filter(|child| child.parent == Some(id)).map(|child| child.id).collect();
        for child in orphans {
            self.edit(child).parent = session.parent;
            self.bequeath_deny_rules(&session, child);
        }
        Ok(())
    }
}

impl Core {
    pub fn require_removable(&self, caller: Caller, id: SessionId, force: bool) -> Result<()> {
        let session = self.session(id)?;
        let removes_itself = session.agent == Agent::External && caller == Caller::Agent(id);
        if !removes_itself {
            self.require_authority(caller, id, "remove")?;
        }
        if force {
            return Ok(());
        }
        let busy = match session.counts.queued_or_held() {
            _ if session.turn().is_some() => "is in the middle of a turn".into(),
            _ if session.wake().is_some() => "is at work".into(),
            0 => return Ok(()),
            waiting => format!("has {} waiting", count(waiting, "message")),
        };
        let name = session.name();
        Err(Error::new(Code::RmNeedsForce, format!("`{name}` {busy}")).hint(format!("lanemux rm --force {name}")))
    }
}

impl super::Session {
    /// It has been removed, and goes as soon as its agent has.
    pub fn is_leaving(&self) -> bool {
        self.leaving
    }
}

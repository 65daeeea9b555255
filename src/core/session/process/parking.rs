//! Ending the process of an agent that has long been idle. The session stays `idle`, and its next message resumes it.

use std::time::Duration;

use super::{Fate, Phase, Rest, kill};
use crate::api::wire::{RunId, SessionId};
use crate::base::error::Result;
use crate::base::time::{Time, brief};
use crate::core::session::{Effect, Session, Step};

/// An agent runs short programs of its own just after a turn, which would be taken for a background process.
const PAUSE_AFTER_CLOSING: Duration = Duration::from_secs(2);

impl Session {
    /// When its agent is due to be parked, if nothing that the core knows of keeps it.
    fn parking_time(&self) -> Option<Time> {
        let run = self.run()?;
        let Phase::Idle { since } = run.phase else { return None };
        let would_lose_context = !run.can_resume || (self.context.used && self.context.id.is_none());
        let has_work = self.mail.counts.queued + self.mail.counts.waking + run.steering.len() + run.requests.len() > 0;
        if would_lose_context || has_work || run.is_attached || run.has_timer || self.is_changing() {
            return None;
        }
        let idle_time = self.settings.harness.limits.park_after?;
        Some(match self.process.parks_at_once {
            true if self.spec.is_made_by_editor => since + idle_time.min(PAUSE_AFTER_CLOSING),
            true => since,
            false => since + idle_time,
        })
    }
}

/// For a worker whose lane has no work for it now, or a session that its editor has closed. It has no effect on one
/// that would lose its context.
pub fn park_at_once(step: &mut Step, id: SessionId, is_wanted: bool) {
    if step.core.session(id).is_ok_and(|session| session.process.parks_at_once != is_wanted) {
        step.edit(id).process.parks_at_once = is_wanted;
    }
}

/// Only the hub can see background processes, so it has the last word, through `park`.
pub fn offer(step: &mut Step, id: SessionId) {
    let Some(at) = step.get(id).parking_time() else { return };
    if step.is_due(id, at)
        && let Some(run) = step.get(id).run()
    {
        step.effects.push(Effect::MayPark { session: id, run: run.id });
    }
}

/// Answers [`Effect::MayPark`].
pub fn park(step: &mut Step, id: SessionId, run: RunId, has_background_process: bool) -> Result<()> {
    let Ok(session) = step.core.session(id) else { return Ok(()) };
    let is_still_due = session.parking_time().is_some_and(|at| at <= step.now);
    if !is_still_due || session.run().is_none_or(|live| live.id != run) {
        return Ok(());
    }
    if has_background_process {
        // Its idle time counts anew, so it is looked at again after as long.
        step.set_phase(id, Phase::Idle { since: step.now });
        park_at_once(step, id, false);
        return Ok(());
    }
    let why = match session.settings.harness.limits.park_after {
        Some(idle_time) if !session.process.parks_at_once => format!("after {} of idling", brief(idle_time)),
        _ if session.belongs_to_editors(step.now) => "since its editor has closed it".into(),
        _ => "while its lane has no work for it".into(),
    };
    step.edit(id).process.error = None;
    kill::kill(step, id, Fate::Rest(Rest::Parked));
    step.note(id, format!("parked {why}; the next message resumes it"))
}

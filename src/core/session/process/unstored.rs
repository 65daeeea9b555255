//! An agent whose output the hub has received, and cannot store yet.

use std::rc::Rc;

use super::run::{Phase, Run};
use crate::api::wire::SessionId;
use crate::base::error::{Error, Result};
use crate::base::time::Time;
use crate::core::session::{Core, Session, Step};

impl Core {
    /// The agent has spoken, though the core cannot be told what it said, so its silence is counted from now. The time
    /// that it has to obey a cancel runs on. This is no step, and stores nothing.
    pub fn excuse_silence(&mut self, id: SessionId, now: Time) {
        let Some(run) = self.sessions.get_mut(&id).and_then(|session| Rc::make_mut(session).run_mut()) else { return };
        match &mut run.phase {
            Phase::Starting { since, .. } | Phase::Idle { since } => *since = now,
            Phase::Replaying { since, heard_at } => {
                *since = now;
                *heard_at = now;
            }
            Phase::Awake(wake) => wake.heard_at = now,
            Phase::Turn(turn) => turn.heard_at = now,
        }
    }
}

impl Session {
    /// Its agent has been told to exit, or to give up its work, and has yet to do so.
    pub fn is_being_interrupted(&self) -> bool {
        self.run().is_some_and(Run::is_exiting)
            || self.turn().is_some_and(|turn| turn.cancel.is_some())
            || self.wake().is_some_and(|wake| wake.cancelled_at.is_some())
    }
}

pub fn note_dropped_output(step: &mut Step, id: SessionId, cause: &Error) -> Result<()> {
    step.core.session(id)?;
    step.note(id, format!("the agent was stopped, and the rest of its output was dropped: {cause}"))
}

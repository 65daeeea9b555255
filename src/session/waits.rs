//! The commands that are waiting right now. They stop a stall clock, keep a report from repeating a result, and must
//! not form a cycle.

use std::collections::BTreeSet;

use super::message::Place;
use super::{Caller, Core, Step};
use crate::error::{Error, Result};
use crate::time::Time;
use crate::wire::{MessageId, SessionId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WaitId(pub u64);

#[derive(Clone, Debug)]
pub struct Wait {
    pub waiter: Caller,
    pub on: Awaited,
}

#[derive(Clone, Debug)]
pub enum Awaited {
    All(Vec<(SessionId, MessageId)>),
    Any(Vec<(SessionId, MessageId)>),
    /// The waiter's own inbox.
    Mail,
}

impl Wait {
    fn targets(&self) -> &[(SessionId, MessageId)] {
        match &self.on {
            Awaited::All(targets) | Awaited::Any(targets) => targets,
            Awaited::Mail => &[],
        }
    }

    fn includes(&self, message: MessageId) -> bool {
        self.targets().iter().any(|(_, target)| *target == message)
    }
}

impl Core {
    fn waits_of(&self, id: SessionId) -> impl Iterator<Item = &Wait> {
        self.waits.values().filter(move |wait| wait.waiter == Caller::Agent(id))
    }

    pub(super) fn is_waiting(&self, id: SessionId) -> bool {
        self.waits_of(id).next().is_some()
    }

    pub(super) fn is_reading_mail(&self, id: SessionId) -> bool {
        self.waits_of(id).any(|wait| matches!(wait.on, Awaited::Mail))
    }

    pub(super) fn awaits(&self, id: SessionId, message: MessageId) -> bool {
        self.waits_of(id).any(|wait| wait.includes(message))
    }

    pub(super) fn is_awaited(&self, message: MessageId) -> bool {
        self.waits.values().any(|wait| wait.includes(message))
    }

    /// Whether a command still needs the messages of this session, which may have been removed.
    pub fn is_watched(&self, id: SessionId) -> bool {
        self.waits.values().flat_map(Wait::targets).any(|(session, _)| *session == id)
    }

    /// The waiter's session is due at once, to route what was parked for the command and to restart its stall clock.
    pub fn end_wait(&mut self, id: WaitId, now: Time) {
        let waiter = self.waits.remove(&id).and_then(|wait| wait.waiter.session());
        if let Some(session) = waiter.and_then(|id| self.sessions.get_mut(&id)) {
            session.turn_mut().into_iter().for_each(|turn| turn.heard_at = now);
            self.alarms.insert(session.id, now);
        }
    }
}

impl Step<'_> {
    /// Waits are not stored or undone: whoever begins one ends it, whatever became of the step.
    pub fn begin_wait(&mut self, id: WaitId, wait: Wait) -> Result<()> {
        if let Caller::Agent(waiter) = wait.waiter
            && let Some(other) = self.obstacle(&wait, waiter, &mut BTreeSet::new())?
        {
            let (name, other) = (self.core.name_of(wait.waiter), self.core.name_of(Caller::Agent(other)));
            let why = if name == other { "itself".into() } else { format!("`{other}`, which is waiting for it") };
            return Err(Error::new("deadlock", format!("`{name}` would wait for {why}"))
                .hint("use --no-wait, and end your turn: the result will come to your inbox"));
        }
        self.core.waits.insert(id, wait);
        Ok(())
    }

    /// A session that this wait needs, and that cannot finish until `waiter` does.
    fn obstacle(&self, wait: &Wait, waiter: SessionId, seen: &mut BTreeSet<SessionId>) -> Result<Option<SessionId>> {
        let mut stuck = Vec::new();
        for &(session, message) in wait.targets() {
            if self.ledger.find_message(message)?.is_none_or(|message| message.place == Place::Ended) {
                continue;
            }
            let mut is_stuck = session == waiter;
            if !is_stuck && seen.insert(session) {
                for next in self.core.waits_of(session) {
                    is_stuck |= self.obstacle(next, waiter, seen)?.is_some();
                }
            }
            match (is_stuck, &wait.on) {
                (true, _) => stuck.push(session),
                (false, Awaited::Any(_)) => return Ok(None),
                (false, _) => {}
            }
        }
        Ok(stuck.first().copied())
    }
}

//! The commands that are waiting right now. They stop a stall clock, keep a report from repeating a result, and must
//! not form a cycle.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::message::Place;
use super::{Caller, Core, Step};
use crate::api::wire::{MessageId, SessionId};
use crate::base::error::{Code, Error, Result};
use crate::base::time::Time;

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

/// The sessions whose turns a wait still needs: all of them, or any one.
struct Need {
    sessions: Vec<SessionId>,
    any: bool,
}

impl Need {
    fn obstacle(&self, is_stuck: impl Fn(&SessionId) -> bool) -> Option<SessionId> {
        let has_way_out = self.any && !self.sessions.iter().all(&is_stuck);
        if has_way_out {
            return None;
        }
        self.sessions.iter().copied().find(&is_stuck)
    }
}

impl Core {
    fn waits_of(&self, id: SessionId) -> impl Iterator<Item = &Wait> {
        self.waits.values().filter(move |wait| wait.waiter == Caller::Agent(id))
    }

    /// Whether its agent is running a lanemux command that waits, such as `send` or `harvest`.
    pub(super) fn is_in_waiting_command(&self, id: SessionId) -> bool {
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

    /// The waiter's session is due at once, to route what was withheld for the command and to restart its stall clock.
    pub fn end_wait(&mut self, id: WaitId, now: Time) {
        let Some(Wait { waiter: Caller::Agent(waiter), .. }) = self.waits.remove(&id) else { return };
        let Some(session) = self.sessions.get_mut(&waiter).map(Rc::make_mut) else { return };
        if let Some(turn) = session.turn_mut() {
            turn.heard_at = now;
        }
        if let Some(wake) = session.wake_mut() {
            wake.heard_at = now;
        }
        self.alarms.insert(waiter, now);
    }
}

impl Step<'_> {
    /// Waits are not stored or undone: whoever begins one ends it, whatever became of the step.
    pub fn begin_wait(&mut self, id: WaitId, wait: Wait) -> Result<()> {
        if let Caller::Agent(waiter) = wait.waiter
            && let Some(other) = self.obstacle(&wait, waiter)?
        {
            let name = self.core.name_of(wait.waiter);
            let other = self.core.name_of(Caller::Agent(other));
            let why = if name == other { "itself".into() } else { format!("`{other}`, which is waiting for it") };
            return Err(Error::new(Code::Deadlock, format!("`{name}` would wait for {why}"))
                .hint("use --no-wait, and end your turn: the result will come to your inbox"));
        }
        self.core.waits.insert(id, wait);
        Ok(())
    }

    /// A session that this wait needs, and that cannot finish until `waiter` does.
    fn obstacle(&self, wait: &Wait, waiter: SessionId) -> Result<Option<SessionId>> {
        let own = self.need(wait)?;
        // Every session that the wait depends on is taken to be stuck, until it is seen to need none that is.
        let mut stuck = BTreeMap::new();
        let mut unvisited = own.sessions.clone();
        while let Some(id) = unvisited.pop() {
            if id != waiter && !stuck.contains_key(&id) {
                let needs = self.core.waits_of(id).map(|wait| self.need(wait)).collect::<Result<Vec<_>>>()?;
                unvisited.extend(needs.iter().flat_map(|need| &need.sessions));
                stuck.insert(id, needs);
            }
        }
        loop {
            let obstacle = |need: &Need| need.obstacle(|id| *id == waiter || stuck.contains_key(id));
            let free = stuck.iter().find(|(_, needs)| needs.iter().all(|need| obstacle(need).is_none()));
            let Some((&free, _)) = free else { return Ok(obstacle(&own)) };
            stuck.remove(&free);
        }
    }

    fn need(&self, wait: &Wait) -> Result<Need> {
        let mut sessions = Vec::new();
        for &(session, message) in wait.targets() {
            let is_open = self.ledger.find_message(message)?.is_some_and(|message| message.place != Place::Ended);
            if is_open {
                sessions.push(session);
            }
        }
        Ok(Need { sessions, any: matches!(wait.on, Awaited::Any(_)) })
    }
}

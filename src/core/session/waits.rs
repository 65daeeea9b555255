//! The commands that are waiting right now, such as `send` and `harvest`.
//!
//! An agent that is in such a command has not stalled, and needs no report of the result that the command will print.
//! Agents must not wait for each other in a circle.

use std::collections::BTreeMap;

use super::mail::Place;
use super::{Caller, Ledger};
use crate::api::wire::{MessageId, SessionId};
use crate::base::error::Result;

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

#[derive(Default)]
pub struct Waits(pub(super) BTreeMap<WaitId, Wait>);

impl Waits {
    fn of_session(&self, id: SessionId) -> impl Iterator<Item = &Wait> {
        self.0.values().filter(move |wait| wait.waiter == Caller::Agent(id))
    }

    /// Whether its agent is running a lanemux command that waits, such as `send` or `harvest`.
    pub fn is_in_waiting_command(&self, id: SessionId) -> bool {
        self.of_session(id).next().is_some()
    }

    pub fn is_reading_mail(&self, id: SessionId) -> bool {
        self.of_session(id).any(|wait| matches!(wait.on, Awaited::Mail))
    }

    pub fn awaits(&self, id: SessionId, message: MessageId) -> bool {
        self.of_session(id).any(|wait| wait.includes(message))
    }

    pub fn is_awaited(&self, message: MessageId) -> bool {
        self.0.values().any(|wait| wait.includes(message))
    }

    /// Whether a command still needs the messages of this session, which may have been removed.
    pub fn is_watched(&self, id: SessionId) -> bool {
        self.0.values().flat_map(Wait::targets).any(|(session, _)| *session == id)
    }

    /// A session that this wait needs, and that cannot finish until `waiter` does.
    pub fn obstacle(&self, ledger: &dyn Ledger, wait: &Wait, waiter: SessionId) -> Result<Option<SessionId>> {
        let own = need(ledger, wait)?;
        // Every session that the wait depends on is taken to be stuck, until it is seen to need none that is.
        let mut stuck = BTreeMap::new();
        let mut unvisited = own.sessions.clone();
        while let Some(id) = unvisited.pop() {
            if id != waiter && !stuck.contains_key(&id) {
                let needs = self.of_session(id).map(|wait| need(ledger, wait)).collect::<Result<Vec<_>>>()?;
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
}

fn need(ledger: &dyn Ledger, wait: &Wait) -> Result<Need> {
    let mut sessions = Vec::new();
    for &(session, message) in wait.targets() {
        let is_open = ledger.find_message(message)?.is_some_and(|message| message.place != Place::Ended);
        if is_open {
            sessions.push(session);
        }
    }
    Ok(Need { sessions, any: matches!(wait.on, Awaited::Any(_)) })
}

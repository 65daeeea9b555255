//! All that the core holds in memory, and finding a session in it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use super::limits::Accounts;
use super::process::{Phase, Run};
use super::waits::{Wait, WaitId, Waits};
use super::{Caller, Session};
use crate::api::wire::{ChatId, SessionId};
use crate::base::error::{Code, Error, Result};
use crate::base::path_names::Names;
use crate::base::text;
use crate::base::time::Time;
use crate::core::environments::Environments;

/// The parts of the configuration that hold for all sessions.
#[derive(Clone, Debug)]
pub struct Limits {
    pub wake_delay: Duration,
    pub wake_limit: usize,
    pub max_depth: usize,
    pub max_children: usize,
    /// What `edits` does not allow an agent to write: lanemux's own files, and those that give any program its settings.
    pub own_paths: Vec<PathBuf>,
    pub settings_files: Names,
}

/// Only `sessions` and `accounts` are stored. The rest is rebuilt, or told again, after a restart.
pub struct Core {
    pub(super) sessions: BTreeMap<SessionId, Rc<Session>>,
    /// By name. Most have nothing to remember, and are left out.
    pub(super) accounts: Accounts,
    pub(super) names: BTreeMap<String, SessionId>,
    pub envs: Environments,
    pub waits: Waits,
    /// The chats that editors have open, each with its latest connection.
    pub(super) chats: BTreeMap<(SessionId, ChatId), WaitId>,
    /// When each session next has something to do by itself.
    pub(super) alarms: BTreeMap<SessionId, Time>,
    /// No timeout counts time before this, when no hub ran or the machine slept.
    pub(super) watched_from: Time,
    pub(super) limits: Limits,
    pub(super) seed: u64,
}

impl Core {
    /// `seed` makes the nonces. Every session is due, so the first [`Step::tick`] takes up where the last hub left off.
    pub fn restore(sessions: Vec<Rc<Session>>, accounts: Accounts, limits: Limits, seed: u64, now: Time) -> Self {
        Self {
            names: sessions.iter().map(|session| (session.spec.name.clone(), session.id)).collect(),
            alarms: sessions.iter().filter(|session| session.may_act()).map(|session| (session.id, now)).collect(),
            sessions: sessions.into_iter().map(|session| (session.id, session)).collect(),
            accounts,
            envs: Environments::default(),
            waits: Waits::default(),
            chats: BTreeMap::new(),
            watched_from: now,
            limits,
            seed,
        }
    }

    pub fn sessions(&self) -> impl Iterator<Item = &Session> {
        self.sessions.values().map(Rc::as_ref)
    }

    /// The ids of the sessions that pass the test, for a caller that goes on to change them.
    pub(super) fn ids_where(&self, test: impl Fn(&Session) -> bool) -> Vec<SessionId> {
        self.sessions().filter(|session| test(session)).map(|session| session.id).collect()
    }

    pub fn session(&self, id: SessionId) -> Result<&Session> {
        self.sessions
            .get(&id)
            .map(Rc::as_ref)
            .ok_or_else(|| Error::new(Code::SessionNotFound, "the session was removed"))
    }

    pub fn lookup(&self, name: &str) -> Option<&Session> {
        self.sessions.get(self.names.get(name)?).map(Rc::as_ref)
    }

    pub fn find(&self, name: &str) -> Result<&Session> {
        self.lookup(name).ok_or_else(|| {
            let near = text::near(name, self.names.keys().map(String::as_str));
            let guess = if near.is_empty() { String::new() } else { format!("; did you mean {}?", near.join(" or ")) };
            Error::new(Code::SessionNotFound, format!("there is no session `{}`{guess}", text::clip(name, 80)))
                .hint("lanemux ls --all")
        })
    }

    /// The parent, the parent's parent, and so on.
    pub fn ancestors(&self, id: SessionId) -> impl Iterator<Item = SessionId> {
        let parent = |id: &SessionId| self.sessions.get(id)?.parent;
        std::iter::successors(parent(&id), parent)
    }

    /// The session, then its ancestors.
    pub(super) fn lineage(&self, id: SessionId) -> impl Iterator<Item = &Session> {
        std::iter::once(id).chain(self.ancestors(id)).filter_map(|id| self.sessions.get(&id).map(Rc::as_ref))
    }

    /// The session, and all of its descendants.
    pub(super) fn family(&self, id: SessionId) -> Vec<SessionId> {
        self.ids_where(|other| self.lineage(other.id).any(|above| above.id == id))
    }

    pub fn next_alarm(&self) -> Option<Time> {
        self.alarms.values().min().copied()
    }

    /// The sessions whose alarms have come.
    pub fn due(&self, now: Time) -> Vec<SessionId> {
        self.alarms.iter().filter(|(_, at)| **at <= now).map(|(id, _)| *id).collect()
    }

    /// Puts off a session that could not be advanced, so that it holds up no other.
    pub fn postpone(&mut self, id: SessionId, until: Time) {
        self.alarms.insert(id, until);
    }

    /// No timeout counts time before `now`.
    pub fn woke(&mut self, now: Time) {
        self.watched_from = now;
    }

    /// The waiter's stall timeout starts again. Its session is due at once, to deliver the reports that were withheld.
    pub fn end_wait(&mut self, id: WaitId, now: Time) {
        let Some(Wait { waiter: Caller::Agent(waiter), .. }) = self.waits.0.remove(&id) else { return };
        let Some(session) = self.sessions.get_mut(&waiter).map(Rc::make_mut) else { return };
        if let Some(Run { phase: phase @ (Phase::Turn(_) | Phase::Awake(_)), .. }) = session.process.run_mut() {
            *phase.silent_since() = now;
        }
        self.alarms.insert(waiter, now);
    }
}

//! The core: every rule about turns, queues, inboxes, reviews and permissions.
//!
//! It touches no socket, process or clock. Whatever happens is applied as one [`Step`], which is handed the time,
//! keeps bodies and history in a [`Ledger`], and gives back [`Effect`]s for the hub to carry out. A step is committed
//! whole or undone whole. A command may queue, steer or cancel, but `advance.rs` alone starts agents and turns, and
//! enforces timeouts.

mod access;
mod account;
mod advance;
mod answers;
mod attachments;
mod brief;
mod budget;
mod clock;
mod control;
mod creation;
mod denials;
mod deny_rules;
mod digest;
mod editors;
mod env;
mod handoff;
pub mod harvest;
mod inbox;
mod inheritance;
mod judge;
mod last_review;
mod ledger;
mod lifecycle;
mod membership;
mod message;
mod parking;
mod permissions;
mod process;
pub mod protocol;
mod questions;
mod queue;
mod retry;
mod routing;
mod rules;
mod run;
mod settings;
#[cfg(test)]
pub mod simulation;
mod state;
mod steering;
#[cfg(test)]
mod tests;
mod turn;
mod unsettled;
mod unstored;
mod usage;
mod usage_limit;
mod view;
mod visitors;
mod visits;
mod waits;
mod wake;
mod wording;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use crate::api::wire::{
    ChatId, Env, Event, EventKind, LaneId, MessageId, RunId, Seq, SessionId, SessionView, TurnResult, Worktree,
};
use crate::base::error::{Code, Error, Result};
use crate::base::path_names::Names;
use crate::base::text;
use crate::base::time::Time;
pub use crate::core::policy::Files;
use crate::core::reply::Nonce;
pub use access::{Caller, Standing};
pub use account::Account;
pub use creation::Blueprint;
pub use editors::EDITOR_RETURN_TIME;
pub use handoff::Destination;
pub use ledger::{Counter, Ledger};
pub use membership::{Membership, Role};
#[cfg(test)]
pub use message::{About, Kind, Priority, Sender};
pub use message::{Message, Place};
use protocol::Order;
pub use rules::ConfiguredRules;
pub use run::Run;
pub use state::{HarnessSettings, Inheritance, Session, Spec};
pub use usage_limit::LimitSettings;
pub use waits::{Awaited, Wait, WaitId};
pub use wording::report as report_of;

#[derive(Debug)]
pub enum Effect {
    /// Start the session's agent. Answered by [`Step::launched`] and then reports, or by a report that it exited.
    Launch {
        session: SessionId,
        run: RunId,
        env: Rc<Env>,
    },
    Order {
        run: RunId,
        order: Order,
    },
    /// Once the step is stored, the turn's claimed signal may go. With `reopen` the turn can be signalled again.
    SignalRead {
        session: String,
        nonce: Nonce,
        reopen: bool,
    },
    /// Something that the person would want to hear of.
    Notify {
        session: SessionId,
        name: String,
        event: &'static str,
        text: String,
    },
    /// A single-use session has stopped, and no longer needs its worktree.
    Retired(Worktree),
    /// A session has been created or removed.
    NamesChanged,
    /// The session has a new environment of its own, or no longer has one.
    EnvChanged(SessionId),
    /// The agent has been idle for long enough. Answered by [`Step::park`], in the same step.
    MayPark {
        session: SessionId,
        run: RunId,
    },
    /// Ask git what has been done in the session's directory. Answered by [`Step::surveyed`], or never.
    Survey(SessionId),
}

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

pub type Accounts = BTreeMap<String, Account>;

/// Only `sessions` and `accounts` are stored. The rest is rebuilt, or told again, after a restart.
pub struct Core {
    sessions: BTreeMap<SessionId, Rc<Session>>,
    /// By name. Most have nothing to remember, and are left out.
    accounts: Accounts,
    names: BTreeMap<String, SessionId>,
    envs: BTreeMap<SessionId, Rc<Env>>,
    waits: BTreeMap<WaitId, Wait>,
    /// The chats that editors have open, each with its latest connection.
    chats: BTreeMap<(SessionId, ChatId), WaitId>,
    /// When each session next has something to do by itself.
    alarms: BTreeMap<SessionId, Time>,
    /// No timeout counts time before this, when no hub ran or the machine slept.
    watched_from: Time,
    limits: Limits,
    seed: u64,
}

impl Core {
    /// `seed` makes the nonces. Every session is due, so the first [`Step::tick`] takes up where the last hub left off.
    pub fn restore(sessions: Vec<Rc<Session>>, accounts: Accounts, limits: Limits, seed: u64, now: Time) -> Self {
        Self {
            names: sessions.iter().map(|session| (session.spec.name.clone(), session.id)).collect(),
            alarms: sessions.iter().filter(|session| session.may_act()).map(|session| (session.id, now)).collect(),
            sessions: sessions.into_iter().map(|session| (session.id, session)).collect(),
            accounts,
            envs: BTreeMap::new(),
            waits: BTreeMap::new(),
            chats: BTreeMap::new(),
            watched_from: now,
            limits,
            seed,
        }
    }

    pub fn step<'a>(&'a mut self, ledger: &'a dyn Ledger, now: Time) -> Step<'a> {
        Step {
            core: self,
            ledger,
            now,
            before: BTreeMap::new(),
            accounts_before: None,
            to_advance: BTreeSet::new(),
            effects: Vec::new(),
            words_for_workers: Vec::new(),
        }
    }

    pub fn sessions(&self) -> impl Iterator<Item = &Session> {
        self.sessions.values().map(Rc::as_ref)
    }

    pub fn session_count(&self) -> usize {
        self.sessions.len()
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
}

/// All that the core held of a session before a step touched it.
struct Prior {
    /// Shared with the core until the step edits it.
    session: Option<Rc<Session>>,
    alarm: Option<Time>,
    env: Option<Rc<Env>>,
}

/// One change to the core. After any error it must be undone.
pub struct Step<'a> {
    core: &'a mut Core,
    ledger: &'a dyn Ledger,
    now: Time,
    before: BTreeMap<SessionId, Prior>,
    /// It is set once the step has changed an account.
    accounts_before: Option<Accounts>,
    to_advance: BTreeSet<SessionId>,
    effects: Vec<Effect>,
    words_for_workers: Vec<(LaneId, Caller, String)>,
}

impl Step<'_> {
    pub fn core(&self) -> &Core {
        self.core
    }

    pub fn now(&self) -> Time {
        self.now
    }

    /// The configuration has been read again.
    pub fn limit(&mut self, limits: Limits) {
        self.core.limits = limits;
    }

    /// Marks these sessions to be advanced, because time has passed.
    pub fn tick(&mut self, due: &[SessionId]) {
        for id in due {
            self.touch(*id);
        }
    }

    /// The message's result, or how it stands until it has one.
    pub fn result_of(&self, message: MessageId) -> Result<TurnResult> {
        self.core.result_of(self.ledger, &self.ledger.message(message)?)
    }

    pub fn view(&self, session: &Session) -> SessionView {
        self.core.view(session, self.now)
    }

    /// An id for a keeper.
    pub fn new_run_id(&self) -> Result<RunId> {
        Ok(RunId(self.ledger.next_id(Counter::Run)?))
    }

    /// Lets every touched session do what it now can. Call it until it gives no effects, then [`Self::save`].
    pub fn settle(&mut self) -> Result<Vec<Effect>> {
        while let Some(&id) = self.to_advance.first() {
            self.advance(id)?;
            self.to_advance.remove(&id);
        }
        Ok(std::mem::take(&mut self.effects))
    }

    /// Writes the sessions that changed to the ledger, and gives all that were touched.
    pub fn save(&self) -> Result<Vec<SessionId>> {
        for (id, before) in &self.before {
            let Some(session) = self.core.sessions.get(id) else {
                self.ledger.remove_session(*id)?;
                continue;
            };
            if before.session.as_ref() != Some(session) {
                self.ledger.save_session(session)?;
            }
            if before.session.as_ref().map(|old| old.rules.clone()).unwrap_or_default() != session.rules {
                self.ledger.save_rules(session)?;
            }
        }
        if self.accounts_before.is_some() {
            self.ledger.save_accounts(&self.core.accounts)?;
        }
        Ok(self.before.keys().copied().collect())
    }

    pub fn undo(self) {
        let Core { sessions, accounts, names, alarms, envs, .. } = self.core;
        if let Some(before) = self.accounts_before {
            *accounts = before;
        }
        for id in self.before.keys() {
            if let Some(session) = sessions.remove(id) {
                names.remove(&session.spec.name);
            }
            alarms.remove(id);
            envs.remove(id);
        }
        for (id, Prior { session, alarm, env }) in self.before {
            if let Some(session) = session {
                names.insert(session.spec.name.clone(), id);
                sessions.insert(id, session);
            }
            if let Some(at) = alarm {
                alarms.insert(id, at);
            }
            if let Some(env) = env {
                envs.insert(id, env);
            }
        }
    }

    /// Call this before any change to a session, so that the change can be undone and the session is advanced.
    fn touch(&mut self, id: SessionId) {
        let Core { sessions, alarms, envs, .. } = &self.core;
        self.before.entry(id).or_insert_with(|| Prior {
            session: sessions.get(&id).cloned(),
            alarm: alarms.get(&id).copied(),
            env: envs.get(&id).cloned(),
        });
        self.to_advance.insert(id);
    }

    /// Call this after a change that a stopped session may have been waiting for.
    fn touch_stopped_sessions_that_wait(&mut self) {
        let waiting = self.core.sessions().filter(|session| session.run().is_none() && session.waiting.is_some());
        for id in waiting.map(|session| session.id).collect::<Vec<_>>() {
            self.touch(id);
        }
    }

    /// Ids from outside are checked with [`Core::session`] before they reach this or [`Self::edit`].
    fn get(&self, id: SessionId) -> &Session {
        &self.core.sessions[&id]
    }

    fn edit(&mut self, id: SessionId) -> &mut Session {
        self.touch(id);
        Rc::make_mut(self.core.sessions.get_mut(&id).expect("ids are checked where they enter a step"))
    }

    fn edit_accounts(&mut self) -> &mut Accounts {
        self.accounts_before.get_or_insert_with(|| self.core.accounts.clone());
        &mut self.core.accounts
    }

    fn is_review_box(&self, id: SessionId) -> bool {
        self.get(id).is_review_box(self.now)
    }

    fn order(&mut self, id: SessionId, order: Order) {
        if let Some(run) = self.get(id).run() {
            self.effects.push(Effect::Order { run: run.id, order });
        }
    }

    fn emit(&mut self, id: SessionId, event: EventKind, message: Option<MessageId>) -> Result<Seq> {
        self.emit_with(id, event, message, None)
    }

    fn emit_with(
        &mut self,
        id: SessionId,
        event: EventKind,
        message: Option<MessageId>,
        result: Option<TurnResult>,
    ) -> Result<Seq> {
        let at = self.now;
        let session = self.edit(id);
        session.updated_at = at;
        let name = session.spec.name.clone();
        let state = session.state();
        let limited_until = if event == EventKind::Limited { session.announced_pause } else { None };
        self.ledger.add_event(
            id,
            Event { seq: 0, at, session: name, event, state, message, result, limited_until, lane: None },
        )
    }

    fn notify(&mut self, session: SessionId, event: &'static str, text: &str) {
        if self.get(session).is_in_open_lane() && matches!(event, "finished" | "failed" | "question" | "budget") {
            return;
        }
        self.effects.push(Effect::Notify {
            session,
            name: self.get(session).name().into(),
            event,
            text: text::clip(text, 4096).into(),
        });
    }

    fn nonce(&mut self) -> Nonce {
        self.core.seed = fingerprint(self.core.seed);
        Nonce(self.core.seed as u32)
    }
}

fn fingerprint(value: impl std::hash::Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

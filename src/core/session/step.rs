//! One change to the core: what it has touched, the effects that it asks for, and how it is saved or undone.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;
use std::time::Duration;

use super::core::Limits;
use super::limits::Accounts;
use super::process::{Phase, Run};
use super::protocol::{Order, Piece};
use super::turns::Turn;
use super::waits::{Wait, WaitId};
use super::{Caller, Core, Counter, Ledger, Session};
use crate::api::wire::{
    Denial, Entry, Env, Event, EventKind, LaneId, MessageId, RunId, Seq, SessionId, SessionView, TurnResult, Worktree,
};
use crate::base::error::{Code, Error, Result};
use crate::base::text;
use crate::base::time::Time;
use crate::core::environments::Owner;
use crate::core::reply::Nonce;

#[derive(Debug)]
pub enum Effect {
    /// Start the session's agent. Answered by `launched` and then reports, or by a report that it exited.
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
    /// Something that the person would want to hear of the session or the lane of this name, which has `env`.
    Notify {
        name: String,
        env: Option<Rc<Env>>,
        event: &'static str,
        text: String,
    },
    /// A single-use session has stopped, and no longer needs its worktree.
    Retired(Worktree),
    /// A session or a lane has been created or removed.
    NamesChanged,
    /// The agent has been idle for long enough. Answered by `park`, in the same step.
    MayPark {
        session: SessionId,
        run: RunId,
    },
    /// Stop the operation of this key, if it can be stopped. Its outcome still comes.
    Abandon(String),
    /// Ask git what has been done in the session's directory. Answered by `surveyed`, or never.
    Survey(SessionId),
    /// A confined session's turn is over, so its commits are to be brought to its branch.
    Export(SessionId),
}

/// All that the core held of a session before a step touched it.
struct Prior {
    /// Shared with the core until the step edits it.
    session: Option<Rc<Session>>,
    alarm: Option<Time>,
}

/// One change to the core. After any error it must be undone.
pub struct Step<'a> {
    pub(super) core: &'a mut Core,
    pub(super) ledger: &'a dyn Ledger,
    pub(super) now: Time,
    before: BTreeMap<SessionId, Prior>,
    /// It is set once the step has changed an account.
    accounts_before: Option<Accounts>,
    pub(super) to_advance: BTreeSet<SessionId>,
    pub(in crate::core) effects: Vec<Effect>,
    pub(super) words_for_workers: Vec<(LaneId, Caller, String)>,
    pub(in crate::core) denials_of_workers: Vec<(LaneId, Denial)>,
}

impl Core {
    pub fn step<'a>(&'a mut self, ledger: &'a dyn Ledger, now: Time) -> Step<'a> {
        self.envs.begin_step();
        Step {
            core: self,
            ledger,
            now,
            before: BTreeMap::new(),
            accounts_before: None,
            to_advance: BTreeSet::new(),
            effects: Vec::new(),
            words_for_workers: Vec::new(),
            denials_of_workers: Vec::new(),
        }
    }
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

    /// `None` takes the owner's environment away.
    pub fn put_env(&mut self, owner: Owner, env: Option<Rc<Env>>) {
        self.core.envs.set(owner, env);
    }

    /// Marks these sessions to be advanced, because time has passed or something that they wait for has changed.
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

    pub fn has_effects(&self) -> bool {
        // Lanes ask again for an operation to be abandoned each time that they are advanced, so that is no news.
        self.effects.iter().any(|effect| !matches!(effect, Effect::Abandon(_)))
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    /// An id for a keeper.
    pub fn new_run_id(&self) -> Result<RunId> {
        Ok(RunId(self.ledger.next_id(Counter::Run)?))
    }

    /// What has been said to workers in this step, each with its lane and its speaker.
    pub fn take_words_for_workers(&mut self) -> Vec<(LaneId, Caller, String)> {
        std::mem::take(&mut self.words_for_workers)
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
        envs.undo_step();
        if let Some(before) = self.accounts_before {
            *accounts = before;
        }
        for id in self.before.keys() {
            if let Some(session) = sessions.remove(id) {
                names.remove(&session.spec.name);
            }
            alarms.remove(id);
        }
        for (id, Prior { session, alarm }) in self.before {
            if let Some(session) = session {
                names.insert(session.spec.name.clone(), id);
                sessions.insert(id, session);
            }
            alarms.extend(alarm.map(|at| (id, at)));
        }
    }

    /// Call this before any change to a session, so that the change can be undone and the session is advanced.
    pub(super) fn touch(&mut self, id: SessionId) {
        let Core { sessions, alarms, .. } = &self.core;
        self.before
            .entry(id)
            .or_insert_with(|| Prior { session: sessions.get(&id).cloned(), alarm: alarms.get(&id).copied() });
        self.to_advance.insert(id);
    }

    /// Call this after a change that a stopped session may have been waiting for.
    pub(super) fn touch_stopped_sessions_that_wait(&mut self) {
        self.tick(&self.core.ids_where(|session| session.run().is_none() && session.waiting.is_some()));
    }

    /// Ids from outside are checked with [`Core::session`] before they reach this or [`Self::edit`].
    pub(super) fn get(&self, id: SessionId) -> &Session {
        &self.core.sessions[&id]
    }

    pub(super) fn edit(&mut self, id: SessionId) -> &mut Session {
        self.touch(id);
        Rc::make_mut(self.core.sessions.get_mut(&id).expect("ids are checked where they enter a step"))
    }

    pub(super) fn run_mut(&mut self, id: SessionId) -> Option<&mut Run> {
        self.edit(id).process.run_mut()
    }

    pub(super) fn turn_mut(&mut self, id: SessionId) -> Option<&mut Turn> {
        self.edit(id).process.turn_mut()
    }

    pub(super) fn edit_accounts(&mut self) -> &mut Accounts {
        self.accounts_before.get_or_insert_with(|| self.core.accounts.clone());
        &mut self.core.accounts
    }

    pub(super) fn is_review_box(&self, id: SessionId) -> bool {
        self.get(id).is_review_box(self.now)
    }

    pub(super) fn set_phase(&mut self, id: SessionId, phase: Phase) {
        if let Some(run) = self.run_mut(id) {
            run.phase = phase;
        }
    }

    /// Whether `at` has come. If it has not, this sets the session's alarm for it.
    pub(super) fn is_due(&mut self, id: SessionId, at: Time) -> bool {
        if at <= self.now {
            return true;
        }
        self.set_alarm(id, at);
        false
    }

    /// The session is advanced again at that time, unless its alarm is set for an earlier one.
    pub(super) fn set_alarm(&mut self, id: SessionId, at: Time) {
        let alarm = self.core.alarms.entry(id).or_insert(at);
        *alarm = at.min(*alarm);
    }

    /// Like `is_due`, for a timeout. Time in which no hub ran, or the machine slept, does not count against the agent.
    pub(super) fn is_overdue(&mut self, id: SessionId, since: Time, limit: Duration) -> bool {
        self.is_due(id, since.max(self.core.watched_from) + limit)
    }

    pub(super) fn order(&mut self, id: SessionId, order: Order) {
        if let Some(run) = self.get(id).run() {
            self.effects.push(Effect::Order { run: run.id, order });
        }
    }

    pub(super) fn emit(&mut self, id: SessionId, event: EventKind, message: Option<MessageId>) -> Result<()> {
        self.emit_with(id, event, message, None).map(drop)
    }

    pub(super) fn emit_with(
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
        let limited_until = if event == EventKind::Limited { session.limit.announced_until } else { None };
        let event = Event { seq: 0, at, session: name, event, state, message, result, limited_until, lane: None };
        self.ledger.add_event(id, event)
    }

    pub(super) fn notify(&mut self, session: SessionId, event: &'static str, text: &str) {
        if self.get(session).is_in_open_lane() && matches!(event, "finished" | "failed" | "question" | "budget") {
            return;
        }
        let (name, env) = (self.get(session).name().into(), self.core.env(session).cloned());
        self.effects.push(Effect::Notify { name, env, event, text: text::clip(text, 4096).into() });
    }

    pub(super) fn log(&mut self, id: SessionId, turn: Option<u64>, entry: Entry) -> Result<Seq> {
        self.touch(id);
        self.ledger.add_record(id, None, self.now, &Piece::whole(turn, entry))
    }

    pub(super) fn note(&mut self, id: SessionId, text: impl Into<String>) -> Result<()> {
        let turn = self.get(id).turn().map(|turn| turn.number);
        self.log(id, turn, Entry::Note { text: text.into() }).map(drop)
    }

    pub(super) fn nonce(&mut self) -> Nonce {
        self.core.seed = fingerprint(self.core.seed);
        Nonce(self.core.seed as u32)
    }

    /// Waits are not stored or undone. Whoever begins one must end it, even if the step fails.
    pub fn begin_wait(&mut self, id: WaitId, wait: Wait) -> Result<()> {
        if let Caller::Agent(waiter) = wait.waiter
            && let Some(other) = self.core.waits.obstacle(self.ledger, &wait, waiter)?
        {
            let name = self.core.name_of(wait.waiter);
            let other = self.core.name_of(Caller::Agent(other));
            let why = if name == other { "itself".into() } else { format!("`{other}`, which is waiting for it") };
            return Err(Error::new(Code::Deadlock, format!("`{name}` would wait for {why}"))
                .hint("use --no-wait, and end your turn: the result will come to your inbox"));
        }
        self.core.waits.0.insert(id, wait);
        Ok(())
    }
}

pub(super) fn fingerprint(value: impl std::hash::Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

//! One change: a step of the core, the drivers' state and the input for the agents, in one transaction. Nothing
//! outside the store is touched until that has committed, which is why the hub may be killed at any instant.

use std::rc::Rc;

use super::agents::driver::RunState;
use super::{Hub, complain_of};
use crate::agent::keeper::protocol::Launch;
use crate::api::wire::{RunId, SessionId};
use crate::base::error::Result;
use crate::core::lane::Lanes;
use crate::core::session::protocol::Report;
use crate::core::session::{self, Effect, Step, WaitId};

/// What is left to do once a change is stored.
#[derive(Default)]
struct Aftermath {
    touched: Vec<SessionId>,
    launches: Vec<(SessionId, RunId, Launch)>,
    effects: Vec<Effect>,
}

impl Hub {
    pub(super) fn change<T>(self: &Rc<Self>, apply: impl FnOnce(&mut Step) -> Result<T>) -> Result<T> {
        self.exit_if_homeless();
        let now = self.now();
        let mut core = self.core.borrow_mut();
        for id in self.agents.unstored.borrow().keys() {
            core.excuse_silence(*id, now);
        }
        let mut step = core.step(&self.store, now);
        let lanes_before = self.lanes.borrow().clone();
        let stored = self.store.begin().and_then(|()| {
            self.clock.move_timers(&mut step);
            let value = apply(&mut step)?;
            let aftermath = self.settle(&mut step)?;
            self.store.commit()?;
            Ok((value, aftermath))
        });
        let (value, aftermath) = match stored {
            Ok(stored) => stored,
            Err(error) => {
                self.undo(step, lanes_before);
                if error.code.is_of_the_store() && self.store.is_using_reserve() {
                    self.news.reserve_failed.send_replace(Some(error.clone()));
                }
                return Err(error);
            }
        };
        drop(core);
        self.clock.forget_jumps();
        if complain_of(self.store.sync()).is_none() {
            // The change can be neither acknowledged nor undone. The next hub goes by what the disk then holds.

            std::process::exit(1);
        }
        self.forget_envs(&self.core.borrow().envs);
        self.begun.take().into_iter().for_each(|running| self.take_up(running));
        if self.lanes.borrow().version != lanes_before.version {
            self.news.touched.send_replace(());
            self.keep_awake_while_lanes_work();
            self.tend_forges();
        }
        self.follow_up(aftermath);
        Ok(value)
    }

    /// Says whether a change would be allowed, without making it.
    pub(super) fn rehearse<T>(&self, apply: impl FnOnce(&mut Step) -> Result<T>) -> Result<T> {
        let now = self.now();
        let mut core = self.core.borrow_mut();
        let mut step = core.step(&self.store, now);
        let lanes_before = self.lanes.borrow().clone();
        let outcome = self.store.begin().and_then(|()| apply(&mut step));
        self.undo(step, lanes_before);
        outcome
    }

    fn undo(&self, step: Step, lanes_before: Lanes) {
        self.store.rollback();
        step.undo();
        self.lanes.replace(lanes_before);
        self.begun.take();
    }

    /// A driver may answer an order at once, so this goes round until neither core has anything more to say.
    fn settle(&self, step: &mut Step) -> Result<Aftermath> {
        let mut aftermath = Aftermath::default();
        // A lane has to make a new session its own before that is launched.
        self.advance_lanes(step)?;
        loop {
            let effects = session::settle(step)?;
            if effects.is_empty() && !self.advance_lanes(step)? && !step.has_effects() {
                aftermath.effects.extend(step.take_effects());
                self.hold_envs(&step.core().envs);
                aftermath.touched = step.save()?;
                return Ok(aftermath);
            }
            for effect in effects {
                match effect {
                    Effect::Launch { session, run, env } => {
                        match self.prepare_launch(step, session, run, &self.env_for_launch(step.core(), session, env)) {
                            Ok((launch, state, opening)) => {
                                state.conclude(&self.store, step, opening)?;
                                aftermath.launches.push((session, run, launch));
                            }
                            Err(error) => session::hear(step, session, run, Report::Exited(error))?,
                        }
                    }
                    Effect::Order { run, order } => {
                        // A run that has just ended can still be owed an answer.
                        if let Some(state) = self.store.load_run::<RunState>(run)? {
                            state.order(&self.store, step, order)?;
                        }
                    }
                    Effect::MayPark { session, run } => {
                        let state = self.store.load_run::<RunState>(run)?;
                        let has_background_process = state.is_some_and(|state| state.has_background_process(step));
                        session::park(step, session, run, has_background_process)?;
                    }

                    later => aftermath.effects.push(later),
                }
            }
        }
    }

    fn follow_up(self: &Rc<Self>, Aftermath { touched, launches, effects }: Aftermath) {
        for effect in effects {
            self.carry_out(effect);
        }
        for (session, run, launch) in launches {
            self.link(session, run, Some(launch));
        }
        self.news.touched.send_if_modified(|()| !touched.is_empty());
        for id in touched {
            self.announce_change(id);
        }
        if let Ok(last) = self.store.last_event() {
            self.news.events.send_if_modified(|told| std::mem::replace(told, last) != last);
        }
        self.purge_removed();
        self.news.rearm.notify_one();
    }

    fn carry_out(self: &Rc<Self>, effect: Effect) {
        match effect {
            Effect::SignalRead { session, nonce, reopen } => {
                self.store.signals.discard(&session, nonce);
                if reopen {
                    // If this fails the signal is refused, and the agent still has the other channels.
                    let _ = self.store.signals.open(&session, nonce);
                }
            }
            Effect::Notify { name, env, event, text } => self.run_notify(env.as_deref(), &name, event, &text),
            Effect::Retired(snapshot) => self.erase_snapshot(snapshot),
            Effect::NamesChanged => self.news.names_changed.notify_one(),
            Effect::Abandon(key) => {
                self.operations.borrow().get(&key).into_iter().for_each(|running| running.abandon())
            }
            Effect::Export(id) => _ = complain_of(self.begin_export(id)),
            Effect::Survey(id) => {
                // The brief goes without git's part if this fails.
                complain_of(self.begin_survey(id));
            }
            // `settle` has dealt with these inside the transaction.
            Effect::Launch { .. } | Effect::Order { .. } | Effect::MayPark { .. } => {}
        }
    }

    /// Wakes the link to the session's keeper and the requests that watch it. A removed one is noted for purging.
    fn announce_change(&self, id: SessionId) {
        match self.read_session(id, |session| session.run().map(|run| run.id)) {
            Ok(Some(run)) => {
                if let Some(link) = self.agents.links.borrow().get(&run) {
                    link.posted.notify_one();
                }
            }
            Ok(None) => {}
            Err(_) => {
                self.removals.waiting.borrow_mut().insert(id);
            }
        }
        self.news.tell_watchers(id, None);
    }

    pub(super) fn end_wait(&self, id: WaitId) {
        let now = self.now();
        self.core.borrow_mut().end_wait(id, now);
        self.purge_removed();
        self.news.rearm.notify_one();
    }
}

//! The environment that each session's agent is started in. It is held in memory, and never stored.

use std::rc::Rc;

use super::{Caller, Core, Effect, Step};
use crate::error::Result;
use crate::wire::{Env, SessionId, State};

impl Core {
    /// The session's own environment, else that of its nearest ancestor that has one.
    pub fn env(&self, id: SessionId) -> Option<&Rc<Env>> {
        std::iter::once(id).chain(self.ancestors(id)).find_map(|id| self.envs.get(&id))
    }

    pub fn own_envs(&self) -> impl Iterator<Item = (SessionId, &Rc<Env>)> {
        self.envs.iter().map(|(id, env)| (*id, env))
    }

    pub fn own_env(&self, id: SessionId) -> Option<&Rc<Env>> {
        self.envs.get(&id)
    }

    /// Gives a session its environment back while a hub starts, and says whether there is such a session.
    pub fn restore_env(&mut self, id: SessionId, env: Rc<Env>) -> bool {
        let exists = self.sessions.contains_key(&id);
        if exists {
            self.envs.insert(id, env);
        }
        exists
    }
}

impl Step<'_> {
    /// Gives a session its own environment, as its creator or its keeper has it.
    pub fn set_env(&mut self, id: SessionId, env: Rc<Env>) {
        if !self.core.sessions.contains_key(&id) || self.core.envs.get(&id) == Some(&env) {
            return;
        }
        self.touch(id);
        self.core.envs.insert(id, env);
        self.effects.push(Effect::EnvChanged(id));
        // Its descendants may have been waiting for one.
        self.touch_stopped_sessions_that_wait();
    }

    pub(super) fn forget_env(&mut self, id: SessionId) {
        if self.core.envs.remove(&id).is_some() {
            self.effects.push(Effect::EnvChanged(id));
        }
    }

    /// Lends a command's environment to a session that has lost its own.
    pub fn offer_env(&mut self, caller: Caller, id: SessionId, env: Option<&Env>) -> Result<()> {
        let Some(env) = env else { return Ok(()) };
        let Ok(session) = self.core.session(id) else { return Ok(()) };
        // An environment from inside another session may hold that agent's secrets, or be stripped by its sandbox.
        let is_from_outside = match caller {
            Caller::Person => true,
            Caller::Agent(agent) => self.core.session(agent).is_ok_and(|agent| agent.policy().is_none()),
        };
        // A hub that died in a start may have taken the environment with it. If a keeper has that, it will prevail.
        let is_down = matches!(session.state(), State::Stopped | State::Starting) || session.is_parked();
        if is_from_outside && is_down && !session.is_used_up() && self.core.env(id).is_none() {
            self.replace_lost_env(id, Rc::new(env.clone()), "the command that woke it")?;
        }
        Ok(())
    }

    pub(super) fn replace_lost_env(&mut self, id: SessionId, env: Rc<Env>, source: &str) -> Result<()> {
        self.set_env(id, env);
        let lost = "the environment that it was created with is gone, as after `hub stop` or a reboot";
        self.note(id, format!("{lost}, so it goes on with that of {source}"))
    }
}

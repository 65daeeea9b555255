//! The environment that each session's agent is started in. It is held in memory, and never stored.

use std::rc::Rc;

use crate::api::wire::{Env, Policy, SessionId, State};
use crate::base::error::{Code, Error, Result};
use crate::core::environments::Owner;
use crate::core::session::{Caller, Core, Step};

impl Core {
    /// The session's own environment, else that of its nearest ancestor that has one with what `--env` gave the session.
    pub fn env(&self, id: SessionId) -> Option<&Rc<Env>> {
        let equipment = &self.sessions.get(&id)?.spec.equipment;
        let mut inherited = self.ancestors(id).filter_map(|ancestor| self.own_env(ancestor));
        self.own_env(id).or_else(|| inherited.find(|env| equipment.lost_in(env).is_empty()))
    }

    /// The environment for what a command has lanemux run. `PATH` and many other variables choose what code runs, so an
    /// agent that may not run just anything gets the one that it was started in, whatever its command has `sent`.
    pub fn env_for_command(&self, caller: Caller, sent: Env) -> Env {
        let is_bounded =
            |id: &SessionId| self.sessions.get(id).and_then(|own| own.policy()).is_some_and(|own| own < Policy::All);
        match caller.session().filter(is_bounded).or(self.confined(caller)) {
            Some(id) => self.env(id).map(|env| Env::clone(env)).unwrap_or_default(),
            None => sent,
        }
    }

    pub fn require_may_give(&self, caller: Caller, variables: &Env) -> Result<()> {
        let Some((name, _)) = variables.iter().next() else { return Ok(()) };
        let doing = format!("set {}, since a variable can choose what code runs", name.display());
        if self.confined(caller).is_some() {
            return Err(Error::not_permitted(format!("an agent in a sandbox may not {doing}")));
        }
        self.require_reach(caller, Policy::All, &doing)
    }

    pub fn own_env(&self, id: SessionId) -> Option<&Rc<Env>> {
        self.envs.all.get(&Owner::Session(id))
    }
}

/// Gives a session its own environment, as its creator or its keeper has it.
pub fn set_env(step: &mut Step, id: SessionId, env: Rc<Env>) {
    if !step.core.sessions.contains_key(&id) || step.core.own_env(id) == Some(&env) {
        return;
    }
    step.touch(id);
    step.put_env(Owner::Session(id), Some(env));
    // Its descendants may have been waiting for one.
    step.touch_stopped_sessions_that_wait();
}

/// An editor may have given the session's MCP servers new values since the keeper was started.
pub fn take_keepers_env(step: &mut Step, id: SessionId, mut env: Env) {
    if let Some(own) = step.core.own_env(id).filter(|own| !env.includes(&own.only_held())) {
        env.extend(&own.only_held());
    }
    set_env(step, id, Rc::new(env));
}

/// For `resume --env`.
pub fn give_variables(step: &mut Step, caller: Caller, id: SessionId, variables: &Env) -> Result<()> {
    if *variables == Env::default() {
        return Ok(());
    }
    step.core.require_authority(caller, id, "give variables to")?;
    step.core.require_may_give(caller, variables)?;
    let session = step.get(id);
    if session.run().is_some() {
        let name = session.name();
        let why = format!("`{name}` is running, and its agent takes variables only when it starts");
        return Err(Error::new(Code::SessionBusy, why).hint(format!("lanemux stop {name}")));
    }
    extend_env(step, id, variables);
    Ok(())
}

/// The session is never started without these values again.
pub fn extend_env(step: &mut Step, id: SessionId, more: &Env) {
    let now = step.now;
    step.edit(id).spec.equipment.note_given(more, now);
    if let Some(mut env) = step.core.own_env(id).cloned() {
        Rc::make_mut(&mut env).extend(more);
        set_env(step, id, env);
    }
}

/// Lends a command's environment to a session that has lost its own. It has to have what `--env` gave.
pub fn offer_env(step: &mut Step, caller: Caller, id: SessionId, env: Option<&Env>) -> Result<()> {
    let Some(env) = env else { return Ok(()) };
    let Ok(session) = step.core.session(id) else { return Ok(()) };
    // An environment from inside another session may hold that agent's secrets, or be stripped by its sandbox.
    let is_from_outside = match caller {
        Caller::Person => true,
        Caller::Agent(agent) => step.core.session(agent).is_ok_and(|agent| agent.policy().is_none()),
    };
    // A hub that died in a start may have taken the environment with it. If a keeper has that, it will prevail.
    let is_down = matches!(session.state(), State::Stopped | State::Starting) || session.process.is_parked();
    if is_from_outside && is_down && !session.is_used_up() && step.core.env(id).is_none() {
        session.spec.equipment.require_given_in(env, session.name(), "resume")?;
        replace_lost(step, id, Rc::new(env.clone()), "the command that woke it")?;
    }
    Ok(())
}

pub(super) fn replace_lost(step: &mut Step, id: SessionId, env: Rc<Env>, source: &str) -> Result<()> {
    set_env(step, id, env);
    let lost = "the environment that it was created with is gone, as after `hub stop` or a reboot";
    step.note(id, format!("{lost}, so it goes on with that of {source}"))
}

//! Creating a session as today's configuration describes it.

use std::rc::Rc;

use super::{Hub, launch};
use crate::error::Result;
use crate::git;
use crate::operation::Admitted;
use crate::session::{Blueprint, Caller, Spec, Step};
use crate::wire::{Env, NewSession, Policy, Program, Transport};

impl Hub {
    pub(super) fn admit(&self, step: &mut Step, caller: Caller, new: &NewSession, env: Rc<Env>) -> Result<Admitted> {
        let admitted = self.admit_anywhere(step, caller, new, env)?;
        launch::check_directory(&new.cwd)?;
        Ok(admitted)
    }

    /// Fails as [`Self::admit`] would once the session's directory exists, and creates nothing.
    pub(super) fn require_admissible(&self, caller: Caller, new: &NewSession, env: Rc<Env>) -> Result<()> {
        self.rehearse(|step| self.admit_anywhere(step, caller, new, env))?;
        Ok(())
    }

    fn admit_anywhere(&self, step: &mut Step, caller: Caller, new: &NewSession, env: Rc<Env>) -> Result<Admitted> {
        let env = agent_env(new, env);
        let config = self.configure(step)?;
        let harness = match new.program.harness_name() {
            Some(name) => name.into(),
            None => config.default_name(&env, &new.cwd)?,
        };
        let mut spec = Spec {
            name: new.name.clone(),
            harness: new.harness_named(&harness),
            argv: new.program.argv().into(),
            transport: match new.program {
                Program::CommandLine { transport, .. } => transport,
                Program::DefaultHarness | Program::Harness(_) => Transport::Acp,
            },
            cwd: new.cwd.clone(),
            worktree: new.worktree().cloned(),
            single_use: new.is_single_use(),
        };
        let profile = launch::profile(&config, &spec)?;
        spec.transport = profile.transport;
        let default_policy = profile.policy.unwrap_or(Policy::Ask);
        let blueprint = Blueprint { spec, harness: launch::rules(&profile), default_policy };
        let session = step.create(caller, new, blueprint, env.clone())?;
        let (_, note) = profile.command(&self.harness_env(&profile, &env), &new.cwd, None)?;
        let first_task = step.core().session(session)?.task.as_ref().map(|task| task.message);
        Ok(Admitted { session, first_task, note, existed: false })
    }
}

/// An agent in a worktree must not be pointed back at the repository of a git hook that started it.
pub fn agent_env(new: &NewSession, env: Rc<Env>) -> Rc<Env> {
    if new.worktree().is_some() { Rc::new(env.without(&git::LOCATION_VARIABLES)) } else { env }
}

//! Creating a session as today's configuration describes it.

use std::rc::Rc;

use super::configured::{self, configured_rules, project_of};
use crate::api::wire::{Env, NewSession, Policy, Program, Transport};
use crate::base::error::Result;
use crate::core::operation::Admitted;
use crate::core::session::{self, Blueprint, Caller, Spec, Step};
use crate::hub::Hub;
use crate::work::runner;
use crate::work::sandbox::Enclosure;

impl Hub {
    pub fn admit(&self, step: &mut Step, caller: Caller, new: &NewSession, env: Rc<Env>) -> Result<Admitted> {
        let admitted = self.admit_anywhere(step, caller, new, env)?;
        configured::check_directory(&new.cwd)?;
        Ok(admitted)
    }

    /// Fails as [`Self::admit`] would once the session's directory exists, and creates nothing.
    pub fn require_admissible(&self, caller: Caller, new: &NewSession, env: Rc<Env>) -> Result<Admitted> {
        self.rehearse(|step| self.admit_anywhere(step, caller, new, env))
    }

    fn admit_anywhere(&self, step: &mut Step, caller: Caller, new: &NewSession, env: Rc<Env>) -> Result<Admitted> {
        let env = agent_env(new, env);
        let project = project_of(step.core(), new.origin.as_ref().unwrap_or(&new.cwd));
        let config = self.configure(step, project.clone())?;
        let harness = match new.program.harness_name() {
            Some(name) => name.into(),
            None => config.default_name(&env, &new.cwd)?,
        };
        let enclosure = Enclosure::around(&new.cwd);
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
            project,
            equipment: new.equipment.clone(),
            is_made_by_editor: new.is_made_by_editor,
            is_confined: new.sandbox || enclosure.is_some(),
            enclosure: enclosure.and_then(|enclosure| enclosure.id()),
        };
        let profile = configured::profile(&config, &spec, &env)?;
        spec.transport = profile.transport;
        config.servers_for(&profile, &new.equipment.mcp, &env, &new.cwd)?;
        let default_policy = profile.policy.unwrap_or(Policy::Ask);
        let rules = configured_rules(&config, &profile, &spec);
        let has_deny_rules = !rules.deny.is_empty()
            || !new.rules.add.deny.is_empty()
            || caller.session().is_some_and(|parent| step.core().has_deny_rules(parent));
        self.require_confinable(&spec, &profile, &env, has_deny_rules)?;
        let harness = configured::harness_settings(&config, &spec, &profile)?;
        let blueprint = Blueprint { spec, harness, rules, default_policy };
        let session = session::create(step, caller, new, blueprint, env.clone())?;
        let (_, note) = profile.command(&self.harness_env(&profile, &env), &new.cwd, None)?;
        let first_task = step.core().session(session)?.turns.task.as_ref().map(|task| task.message);
        let note = [config.warning, note].into_iter().flatten().reduce(|first, second| first + "\n" + &second);
        Ok(Admitted { session, first_task, note, existed: false })
    }
}

/// An agent in a worktree must not be pointed back at the repository of a git hook that started it.
pub fn agent_env(new: &NewSession, env: Rc<Env>) -> Rc<Env> {
    if new.worktree().is_some() { Rc::new(env.without(&runner::LOCATION_VARIABLES)) } else { env }
}

//! Creating a session as today's configuration describes it.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::{Hub, launch};
use crate::api::review_box::HARNESS_SUFFIX;
use crate::api::wire::{Env, NewSession, Policy, Program, Transport, Worktree};
use crate::base::error::Result;
use crate::config::{Config, Profile, Project};
use crate::core::operation::Admitted;
use crate::core::session::{Blueprint, Caller, ConfiguredRules, Core, Spec, Step};
use crate::work::runner;

impl Hub {
    pub(super) fn admit(&self, step: &mut Step, caller: Caller, new: &NewSession, env: Rc<Env>) -> Result<Admitted> {
        let admitted = self.admit_anywhere(step, caller, new, env)?;
        launch::check_directory(&new.cwd)?;
        Ok(admitted)
    }

    /// Fails as [`Self::admit`] would once the session's directory exists, and creates nothing.
    pub(super) fn require_admissible(&self, caller: Caller, new: &NewSession, env: Rc<Env>) -> Result<Admitted> {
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
        };
        let profile = launch::profile(&config, &spec, &env)?;
        spec.transport = profile.transport;
        config.servers_for(&profile, &new.equipment.mcp, &env, &new.cwd)?;
        let default_policy = profile.policy.unwrap_or(Policy::Ask);
        let rules = configured_rules(&config, &profile, &spec);
        let harness = launch::harness_settings(&config, &spec, &profile)?;
        let blueprint = Blueprint { spec, harness, rules, default_policy };
        let session = step.create(caller, new, blueprint, env.clone())?;
        let (_, note) = profile.command(&self.harness_env(&profile, &env), &new.cwd, None)?;
        let first_task = step.core().session(session)?.task.as_ref().map(|task| task.message);
        let note = [config.warning, note].into_iter().flatten().reduce(|first, second| first + "\n" + &second);
        Ok(Admitted { session, first_task, note, existed: false })
    }
}

/// The top of the person's checkout for work in this directory. In a session's worktree, that is the session's.
pub fn project_of(core: &Core, directory: &Path) -> Option<PathBuf> {
    let holds_it = |worktree: &Worktree| directory.starts_with(&worktree.path);
    let owner = core.sessions().find(|session| session.spec.worktree.as_ref().is_some_and(holds_it));
    match owner.and_then(|owner| owner.spec.project.clone()) {
        Some(project) => Some(project),
        None => Project::around(directory).map(|project| project.0),
    }
}

pub fn configured_rules(config: &Config, profile: &Profile, spec: &Spec) -> ConfiguredRules {
    let is_review_harness = spec.harness.ends_with(HARNESS_SUFFIX);
    ConfiguredRules {
        deny: [&config.rules.deny[..], &profile.rules.deny].concat(),
        allow: [&config.rules.allow[..], &profile.rules.allow].concat(),
        allow_in_review: if is_review_harness { profile.rules.allow.clone() } else { Vec::new() },
    }
}

/// An agent in a worktree must not be pointed back at the repository of a git hook that started it.
pub fn agent_env(new: &NewSession, env: Rc<Env>) -> Rc<Env> {
    if new.worktree().is_some() { Rc::new(env.without(&runner::LOCATION_VARIABLES)) } else { env }
}

//! What today's configuration says about a session, in the core's terms.

use std::path::{Path, PathBuf};

use crate::api::review_box::HARNESS_SUFFIX;
use crate::api::wire::{Budget, Cap, Details, Env, Transport, Worktree};
use crate::base::error::{Code, Error, Result};
use crate::base::home::Home;
use crate::base::path_names::Names;
use crate::base::text;
use crate::config::AgentSandbox;
use crate::config::{Config, Meaning, PROJECT_FILE, Profile, Project, Signs};
use crate::core::lane::Room;
use crate::core::session::protocol::EFFORT;
use crate::core::session::{ConfiguredRules, Core, Destination, HarnessSettings, LimitSettings, Limits, Spec, Step};
use crate::hub::Hub;

pub fn limits(home: &Home, config: &Config) -> Limits {
    let Config { wake_delay, wake_limit, max_depth, max_children, .. } = *config;
    let mut settings_files = config.agent_files().map(|files| files.settings).unwrap_or_default();
    settings_files.extend([".git".into(), PROJECT_FILE.into()]);
    Limits {
        wake_delay: wake_delay.0,
        wake_limit,
        max_depth,
        max_children,
        own_paths: vec![home.state.clone(), home.workshop(), home.config.clone()],
        settings_files: Names::new(&settings_files),
    }
}

pub fn room(config: &Config) -> Room {
    let (cost, tokens) = (config.daily_budget.and_then(Cap::amount), config.daily_budget_tokens.and_then(Cap::amount));
    Room { lanes: config.max_lanes.get(), checks: config.max_checks.get(), daily_budget: Budget { cost, tokens } }
}

pub fn profile(config: &Config, spec: &Spec, env: &Env) -> Result<Profile> {
    if spec.argv.is_empty() {
        let mut profile = config.resolve(&spec.harness)?;
        profile.expand_home(env);
        if spec.is_confined {
            profile.confine();
        }
        // What `--env` gave is in `env`, and beats the harness's value.
        profile.env.retain(|name, _| !spec.equipment.variable_names.contains(name) || env.get(name).is_none());
        return Ok(profile);
    }
    Ok(Profile::one_off(spec.argv.clone(), spec.transport, spec.harness.ends_with(HARNESS_SUFFIX)))
}

pub fn harness_settings(config: &Config, spec: &Spec, profile: &Profile) -> Result<HarnessSettings> {
    let options = [("model", &profile.model), (EFFORT, &profile.effort)];
    Ok(HarnessSettings {
        never_asks: profile.never_asks,
        options: options.into_iter().filter_map(|(key, value)| Some((key.into(), value.clone()?))).collect(),
        instructions: profile.instructions.clone(),
        stall_timeout: profile.stall_timeout.0,
        start_timeout: profile.start_timeout.0,
        footer: profile.footer,
        error: profile.error.clone().map(String::from),
        outages: profile.error.iter().flat_map(|_| Signs(&profile.signs).patterns(Meaning::Outage)).collect(),
        modes: profile.modes.clone(),
        hides_requests: profile.transport == Transport::Pty && !profile.hook_gives_requests,
        runs_unasked: profile.runs_unasked.clone(),
        asks_before: profile.asks_before.clone(),
        takes_deny_rules: profile.deny_meta.is_some() || profile.deny_file.is_some(),
        limits: limit_settings(config, spec, profile)?,
    })
}

fn limit_settings(config: &Config, spec: &Spec, profile: &Profile) -> Result<LimitSettings> {
    let default = LimitSettings::default();
    let (account, fallbacks) = if spec.argv.is_empty() {
        (profile.account.clone(), config.fallbacks(&spec.harness)?)
    } else {
        // All one-off harnesses have one name, and only those that run the same command can share an account.
        (Some(text::clip(&text::command_line(&spec.argv), 200).into()), Vec::new())
    };
    Ok(LimitSettings {
        account,
        on_limit: profile.on_limit.or(config.on_limit),
        margin: profile.limit_margin.or(config.limit_margin).map_or(default.margin, |span| span.0),
        retry: profile.limit_retry.or(config.limit_retry).map_or(default.retry, |span| span.0),
        reserve: profile.reserve.map_or(default.reserve, |percentage| percentage.0),
        fallbacks: fallbacks.iter().map(|(name, profile)| destination(name, profile)).collect(),
        park_after: profile.park_after.or(config.park_after).map_or(default.park_after, |span| span.0),
    })
}

pub fn destination(harness: &str, profile: &Profile) -> Destination {
    let own_account = harness.strip_suffix(HARNESS_SUFFIX).unwrap_or(harness);
    let account = profile.account.as_deref().unwrap_or(own_account).into();
    Destination { harness: harness.into(), account, transport: profile.transport }
}

pub fn check_directory(cwd: &Path) -> Result<()> {
    if cwd.is_dir() {
        return Ok(());
    }
    Err(Error::new(Code::UsageNoDirectory, format!("the directory {} does not exist", cwd.display())))
}

/// The top of the person's checkout for work in this directory. In a session's worktree, that is the session's.
pub fn project_of(core: &Core, directory: &Path) -> Option<PathBuf> {
    let holds_it = |worktree: &Worktree| directory.starts_with(&worktree.path);
    let owner = core.sessions().find(|session| session.spec.worktree.as_ref().is_some_and(holds_it));
    owner.and_then(|owner| owner.spec.project.clone()).or_else(|| Some(Project::around(directory)?.0))
}

pub fn configured_rules(config: &Config, profile: &Profile, spec: &Spec) -> ConfiguredRules {
    let is_review_harness = spec.harness.ends_with(HARNESS_SUFFIX);
    ConfiguredRules {
        deny: [&config.rules.deny[..], &profile.rules.deny].concat(),
        allow: [&config.rules.allow[..], &profile.rules.allow].concat(),
        allow_in_review: if is_review_harness { profile.rules.allow.clone() } else { Vec::new() },
    }
}

impl Hub {
    /// Reads `config.toml`, and takes from it what holds for all sessions. Gives it with the project's settings.
    pub fn configure(&self, step: &mut Step, project: Option<PathBuf>) -> Result<Config> {
        let mut config = Config::load(&self.home.config)?;
        step.limit(limits(&self.home, &config));
        self.notify.borrow_mut().clone_from(&config.notify);
        self.wakefulness.is_wanted.set(config.keep_awake);
        self.lanes.borrow_mut().room = room(&config);
        if let Some(top) = project {
            config.add_project(&self.home, &Project(top))?;
        }
        Ok(config)
    }

    /// Gives what a confined session's agent needs inside, or why it cannot run there. Any other session needs nothing.
    pub fn require_confinable(
        &self,
        spec: &Spec,
        profile: &Profile,
        env: &Env,
        has_deny_rules: bool,
    ) -> Result<Option<AgentSandbox>> {
        let needs = spec
            .is_confined
            .then(|| profile.require_confinable(&spec.harness, &self.home, env, has_deny_rules).cloned());
        needs.transpose()
    }

    /// A session as `show` has it. A mistake in the configuration only leaves out what that would have added.
    pub fn details(&self, name: &str) -> Result<Details> {
        let (mut details, spec) =
            self.read(|core, now| core.find(name).map(|found| (core.details(found, now), found.spec.clone())))?;
        let config = Config::for_project(&self.home, spec.project.clone().map(Project).as_ref());
        let Ok(profile) = config.and_then(|config| config.resolve(&spec.harness)) else { return Ok(details) };
        details.agent.mcp.extend(profile.mcp.iter().filter(|name| !spec.equipment.mcp.contains(name)).cloned());
        let open = match profile.transport {
            Transport::Pty if profile.open.is_empty() && !profile.resume_args.is_empty() => {
                [profile.argv, profile.resume_args].concat()
            }
            _ => profile.open,
        };
        if let Some(id) = details.agent.agent_session.as_ref().filter(|_| !open.is_empty() && !spec.is_confined) {
            let open: Vec<_> = open.iter().map(|word| word.replace("{id}", id)).collect();
            let enter = text::command_line(&["cd".into(), spec.cwd.to_string_lossy().into()]);
            details.agent.open_command = Some(format!("{enter} && {}", text::command_line(&open)));
        }
        Ok(details)
    }
}

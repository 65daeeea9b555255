//! A lane's settings: its flags over `[lane]`, as far as its caller may choose them. It keeps those that it began with.

use std::path::{Component, Path};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::{Code, Error, Result};
use crate::harness::{LaneDefaults, PROJECT_FILE};
use crate::job::lane_task::Recipe;
use crate::session::{Caller, Step};
use crate::wire::{AskTimeout, Cap, NewLane, NewSession, OnLimit, Policy, Program, Rules};

const ROUNDS: u32 = 3;
const CHECK_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const ASK_TIMEOUT: AskTimeout = AskTimeout::After(Duration::from_secs(10 * 60));

const MAX_COMMAND_BYTES: usize = 64 << 10;
const MAX_REVIEWERS: usize = 16;
const MAX_GLOBS: usize = 256;

/// This shape is stored: add, with a default, and never rename.
#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    /// What its worker is created from, less the worktree.
    pub worker: NewSession,
    pub setup: Option<String>,
    pub check: Option<String>,
    /// That of `[lane]`, which its merge has to pass too.
    pub configured_check: Option<String>,
    pub check_timeout: Duration,
    pub reviewers: Vec<String>,
    pub rounds: u32,
    pub protect: Vec<String>,
    pub hold: bool,
    pub squash: bool,
}

impl Settings {
    pub fn resolve(step: &Step, caller: Caller, new: &NewLane, defaults: &LaneDefaults) -> Result<Self> {
        let core = step.core();
        core.require_reach(caller, Policy::Edits, "add a lane")?;
        match (&new.check, &defaults.check) {
            (Some(check), _) => step.require_may_run(caller, check)?,
            (None, None) => core.require_reach(caller, Policy::All, "add a lane where `[lane]` configures no check")?,
            (None, Some(_)) => {}
        }
        let mut protect = combine(caller, &defaults.protect, &new.protect);
        protect.push(PROJECT_FILE.into());
        let settings = Self {
            worker: worker(new.worker.clone(), defaults, caller, core.reach(caller)),
            setup: new.setup.clone().or(defaults.setup.clone()),
            check: new.check.clone().or(defaults.check.clone()),
            configured_check: defaults.check.clone(),
            check_timeout: new.check_timeout.or(defaults.check_timeout.map(|span| span.0)).unwrap_or(CHECK_TIMEOUT),
            reviewers: combine(caller, &defaults.reviewers, &new.reviewers),
            rounds: new.rounds.or(defaults.rounds).unwrap_or(ROUNDS),
            protect,
            hold: new.hold || defaults.hold == Some(true),
            squash: new.squash || defaults.squash == Some(true),
        };
        settings.require_valid()?;
        Ok(settings)
    }

    pub(super) fn require_valid(&self) -> Result<()> {
        if self.check.is_none() && self.reviewers.is_empty() && !self.hold {
            return Err(Error::new(Code::UsageNoGate, "a lane needs a check, a reviewer or --hold")
                .hint("add --check CMD or --reviewer HARNESS, or set them under [lane] in the configuration"));
        }
        for command in [&self.check, &self.configured_check, &self.setup].into_iter().flatten() {
            if command.trim().is_empty() {
                return Err(Error::usage("a check or a set-up is empty").hint(
                    "give it a command, or leave it out: see --check, --setup, and [lane] in the configuration",
                ));
            }
            if command.contains('\0') || command.len() > MAX_COMMAND_BYTES {
                return Err(Error::usage("a check or a set-up has to be a shell command of at most 64 KiB"));
            }
        }
        if self.check_timeout.is_zero() {
            return Err(Error::usage("a check's timeout has to be longer than zero"));
        }
        if self.reviewers.len() > MAX_REVIEWERS || self.protect.len() > MAX_GLOBS {
            return Err(Error::limit(format!("a lane has at most {MAX_REVIEWERS} reviewers and {MAX_GLOBS} globs")));
        }
        match self.protect.iter().find(|glob| !is_glob(glob)) {
            Some(glob) => Err(Error::usage(format!("`{glob}` is no path or glob within the repository"))
                .hint("write it from the repository's top, like tests or '*.lock'")),
            None => Ok(()),
        }
    }

    /// What its merge has to pass.
    pub fn checks(&self) -> Vec<String> {
        let mut checks: Vec<_> = self.check.iter().chain(&self.configured_check).cloned().collect();
        checks.dedup();
        checks
    }

    pub(super) fn recipe(&self) -> Recipe {
        Recipe { setup: self.setup.clone(), checks: self.checks(), timeout: self.check_timeout }
    }

    /// For a lane that another's worker adds, which must be no way around that one's gates.
    pub(super) fn inherit_gates(&mut self, outer: &Self, has_own_check: bool) {
        for (own, inherited) in [(&mut self.protect, &outer.protect), (&mut self.reviewers, &outer.reviewers)] {
            let missing: Vec<_> = inherited.iter().filter(|one| !own.contains(one)).cloned().collect();
            own.extend(missing);
        }
        self.hold |= outer.hold;
        if !has_own_check && outer.check.is_some() {
            self.check.clone_from(&outer.check);
        }
    }

    /// Its creator's deny rules go on holding for its sessions, also if that agent is removed.
    pub(super) fn inherit_deny_rules(&mut self, step: &Step, creator: Caller) {
        if let Caller::Agent(creator) = creator {
            let deny = step.core().deny_rules(creator).into_iter().cloned().collect();
            self.worker.rules.add.add(&Rules { allow: Vec::new(), deny });
        }
    }
}

/// The person's flags replace what is configured, and an agent's only add to it.
fn combine(caller: Caller, configured: &Option<Vec<String>>, flags: &[String]) -> Vec<String> {
    if caller == Caller::Person && !flags.is_empty() {
        return flags.into();
    }
    let configured = configured.clone().unwrap_or_default();
    let more: Vec<_> = flags.iter().filter(|flag| !configured.contains(flag)).cloned().collect();
    [configured, more].concat()
}

fn worker(mut new: NewSession, defaults: &LaneDefaults, caller: Caller, reach: Policy) -> NewSession {
    // The configured model is one of the configured harness's.
    if matches!(new.program, Program::DefaultHarness) {
        new.program = Program::harness_or_default(defaults.harness.clone());
        if let Some(model) = &defaults.model {
            new.settings.entry("model".into()).or_insert(model.clone());
        }
    }
    new.policy.get_or_insert(defaults.policy.unwrap_or(Policy::Edits).min(reach));
    new.rules.ask_timeout.get_or_insert(defaults.ask_timeout.unwrap_or(ASK_TIMEOUT));
    let spending = &mut new.rules.spending;
    spending.on_limit.get_or_insert(defaults.on_limit.unwrap_or(OnLimit::Wait));
    spending.cost = budget(caller, defaults.budget, spending.cost);
    spending.tokens = budget(caller, defaults.budget_tokens, spending.tokens);
    new
}

/// The person's flag replaces what is configured, and an agent's can only lower it.
fn budget<T: PartialOrd + Copy>(caller: Caller, configured: Option<Cap<T>>, flag: Option<Cap<T>>) -> Option<Cap<T>> {
    match (configured.and_then(Cap::amount), flag.and_then(Cap::amount)) {
        (Some(most), wanted) if caller != Caller::Person && wanted.is_none_or(|wanted| wanted > most) => configured,
        _ => flag.or(configured),
    }
}

fn is_glob(glob: &str) -> bool {
    let mut parts = Path::new(glob).components();
    let leaves_repository = parts.clone().any(|part| part == Component::ParentDir);
    parts.any(|part| matches!(part, Component::Normal(_))) && !leaves_repository && !glob.contains('\0')
}

//! The job that runs a set-up, the hooks and the checks on one tree.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::target::Confinement;
use super::target::{Rev, Target};
use crate::base::time::Time;
use crate::core::gates::by_products::ByProducts;

/// How a tree is checked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub setup: Option<String>,
    pub checks: Vec<String>,
    #[serde(default)]
    pub teardown: Option<String>,
    /// How often a run that has failed may be repeated.
    #[serde(default)]
    pub retries: u32,
    pub cache: Vec<String>,
    /// The time limit of each command.
    pub timeout: Duration,
    /// It is `None` if the commands run with all of the person's rights.
    pub sandbox: Option<Box<Confinement>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CheckRequest {
    pub target: Target,
    /// The commit that the checkout has for the target's branch, and then the commit that is checked.
    pub onto: Rev,
    pub rev: Rev,
    pub recipe: Recipe,
    pub hooks: HookRun,
    /// The number of the place to run in. No two checks use the same one at a time.
    pub slot: usize,
}

/// A slot from this number on is used only once, by a rehearsal, and keeps no cache.
pub const FIRST_TRIAL_SLOT: usize = 1 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub enum HookRun {
    Never,
    /// `pre-commit` runs with nothing staged, for what it writes.
    OnTarget,
    /// Both hooks judge the change from `onto` to `rev`.
    OnChange {
        message: String,
        by_products: ByProducts,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checked {
    pub failure: Option<CheckFailure>,
    /// All that the commands have written.
    pub made: ByProducts,
    /// The files that the change adds, and that a check has written, whether or not that has changed them.
    pub overwritten: Vec<String>,
    /// What `pre-commit` has rewritten, as the commits before and after. If this is set, no check has run.
    pub rewrite: Option<(String, String)>,
    /// The message, if `commit-msg` has edited it.
    pub message: Option<String>,
    /// How `pre-commit` has failed with nothing staged, which does not fail the run.
    pub hook_failure: Option<CheckFailure>,
    /// The folders that the cache would keep, if git ignored them.
    pub uncached: Vec<String>,
    pub took: Duration,
    /// How long each command has taken, in order.
    #[serde(default)]
    pub timings: Vec<(Stage, Duration)>,
    /// How an earlier run has failed, if this one passed all the same.
    #[serde(default)]
    pub flake: Option<Flake>,
    /// This does not fail the run either.
    #[serde(default)]
    pub teardown_failure: Option<CheckFailure>,
}

impl Checked {
    /// How its commands have failed, whether or not that fails the run.
    pub fn failures_mut(&mut self) -> impl Iterator<Item = &mut CheckFailure> {
        [&mut self.failure, &mut self.hook_failure, &mut self.teardown_failure].into_iter().flatten()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Flake {
    /// This tells it from other flakes, since several lanes may hear of one.
    pub at: Time,
    pub failure: CheckFailure,
}

/// What undoes a set-up.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Teardown {
    pub command: String,
    pub timeout: Duration,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CheckFailure {
    #[serde(default)]
    pub stage: Stage,
    pub command: String,
    /// How the command ended, worded to follow "the check".
    pub ending: String,
    pub output: String,
    pub could_not_start: bool,
    #[serde(default)]
    pub has_timed_out: bool,
    /// The hosts that the sandbox has kept the run from.
    #[serde(default)]
    pub refused_hosts: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    SetUp,
    Hook,
    Message,
    #[default]
    Check,
    Teardown,
}

impl Stage {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::SetUp => "the set-up",
            Self::Hook => "the pre-commit hook",
            Self::Message => "the commit-msg hook",
            Self::Check => "the check",
            Self::Teardown => "the teardown",
        }
    }
}

impl CheckFailure {
    pub fn new(stage: Stage, command: &str, ending: &str) -> Self {
        Self { stage, command: command.into(), ending: ending.into(), ..Self::default() }
    }

    /// `the check failed (exit status: 1)`
    pub fn summary(&self) -> String {
        format!("{} {}", self.stage.in_words(), self.ending)
    }

    /// The command and what it printed.
    pub fn transcript(&self) -> String {
        let output = if self.output.is_empty() { "(no output)" } else { &self.output };
        let refusal = self.refusal().map(|refusal| format!("\n[lanemux: {refusal}]")).unwrap_or_default();
        format!("$ {}\n{output}{refusal}", self.command)
    }

    /// Names the hosts that were refused, with the setting that would allow them.
    pub fn refusal(&self) -> Option<String> {
        (!self.refused_hosts.is_empty()).then(|| refusal_of(&self.refused_hosts))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ClearCheckout {
    pub target: Target,
    pub slot: usize,
}

pub fn refusal_of(hosts: &[String]) -> String {
    format!(
        "the sandbox refused {}; the person can allow that with `hosts = {hosts:?}` under [sandbox]",
        hosts.join(", ")
    )
}

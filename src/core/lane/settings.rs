//! A lane's settings, which are its flags applied over `[lane]`. Later edits of the configuration do not change them.

use std::ops::Deref;
use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::api::wire::{
    AskTimeout, Cap, LaneDefaults, LaneFlags, LaneOptions, NewLane, NewSession, OnLimit, Policy, Program, Rules, joined,
};
use crate::api::wire::{Deliver, Env, SandboxChoice};
use crate::base::error::{Code, Error, Result};
use crate::config::PROJECT_FILE;
use crate::core::forge::Repository;
use crate::core::gates::{check_text, globs};
use crate::core::job::{Confinement, Recipe, TestGuard};
use crate::core::session::{self, Caller, Step};

const ASK_TIMEOUT: AskTimeout = AskTimeout::After(Duration::from_secs(10 * 60));

const MAX_COMMAND_BYTES: usize = 64 << 10;
const MAX_REVIEWERS: usize = 16;
const MAX_CHECK_RETRIES: u32 = 10;
const MAX_GLOBS: usize = 256;

/// This shape is stored: add, with a default, and never rename.
#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    /// The request that creates the worker, without its worktree.
    pub worker: NewSession,
    /// The check from `[lane]`. The change has to pass it even if `--check` gives another.
    pub configured_check: Option<String>,
    /// Where its pull request or its issue is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forge: Option<Repository>,
    /// The variables that have a forge's token. Its agents, its set-up and its checks go without them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub token_variables: Vec<String>,
    #[serde(flatten)]
    pub options: LaneOptions,
}

impl Deref for Settings {
    type Target = LaneOptions;

    fn deref(&self) -> &LaneOptions {
        &self.options
    }
}

impl Settings {
    pub fn resolve(step: &Step, caller: Caller, new: &NewLane, defaults: &LaneDefaults) -> Result<Self> {
        let core = step.core();
        core.require_reach(caller, Policy::Edits, "add a lane")?;
        match (&new.flags.check, &defaults.check) {
            (Some(check), _) => session::require_may_run(step, caller, check)?,
            (None, None) => core.require_reach(caller, Policy::All, "add a lane where `[lane]` configures no check")?,
            (None, Some(_)) => {}
        }
        if let Some(teardown) = &new.flags.teardown {
            session::require_may_run(step, caller, teardown)?;
        }
        let combine = |flags| LaneOptions::combine(flags, defaults.clone(), caller == Caller::Person);
        let (mut options, configured) = (combine(new.flags.clone()), combine(LaneFlags::default()));
        if is_looser(&options, &configured) || new.flags.cache.as_ref().is_some_and(|cache| !cache.is_empty()) {
            core.require_reach(
                caller,
                Policy::All,
                "loosen a lane's hooks, signing, file size, reruns or clean checkout",
            )?;
        }
        if new.flags.sandbox.is_some_and(|flag| flag != SandboxChoice::Required && flag != configured.sandbox) {
            core.require_person(caller, "add a lane without the sandbox")?;
        }
        options.protect = joined(&options.protect, &[PROJECT_FILE.into()]);
        if options.deliver != Deliver::Merge {
            options.protect = joined(&options.protect, &globs::OF_CI.map(String::from));
        }
        if new.flags.auto_merge.is_some() && options.deliver != Deliver::PullRequest {
            return Err(Error::usage("--auto-merge is for a lane that opens a pull request").hint("add --deliver pr"));
        }
        if (options.deliver, &options.remote, options.auto_merge)
            != (configured.deliver, &configured.remote, configured.auto_merge)
        {
            core.require_reach(caller, Policy::All, "choose whether a lane pushes or merges, or where")?;
        }
        // Whether it can be confined is found out later.
        let worker = NewSession { sandbox: false, ..worker(new.worker.clone(), defaults, caller, core.reach(caller)) };
        let settings =
            Self { worker, configured_check: configured.check, forge: None, token_variables: Vec::new(), options };
        settings.require_valid()?;
        settings.require_valid_globs()?;
        Ok(settings)
    }

    pub(super) fn require_valid(&self) -> Result<()> {
        if self.check.is_none() && self.reviewers.is_empty() && !self.hold {
            return Err(Error::new(Code::UsageNoGate, "a lane needs a check, a reviewer or --hold")
                .hint("add --check CMD or --reviewer HARNESS, or set them under [lane] in the configuration"));
        }
        for command in [&self.check, &self.configured_check, &self.setup, &self.teardown].into_iter().flatten() {
            if command.trim().is_empty() {
                return Err(Error::usage("a check, a set-up or a teardown is empty").hint(
                    "give it a command, or leave it out: see --check, --setup, and [lane] in the configuration",
                ));
            }
            if command.contains('\0') || command.len() > MAX_COMMAND_BYTES {
                return Err(Error::usage(
                    "a check, a set-up or a teardown has to be a shell command of at most 64 KiB",
                ));
            }
        }
        if self.check_timeout.is_zero() {
            return Err(Error::usage("a check's timeout has to be longer than zero"));
        }
        if self.check_retries > MAX_CHECK_RETRIES {
            return Err(Error::limit(format!("a failed check runs again at most {MAX_CHECK_RETRIES} times")));
        }
        if self.prove && self.check.is_none() {
            return Err(Error::usage("--prove needs a check").hint("add --check CMD"));
        }
        if self.reviewers.len() > MAX_REVIEWERS {
            return Err(Error::limit(format!("a lane has at most {MAX_REVIEWERS} reviewers")));
        }
        Ok(())
    }

    /// Checks the patterns' syntax. A job checks later whether the protected ones match any file.
    pub(super) fn require_valid_globs(&self) -> Result<()> {
        let others: Vec<_> =
            self.cache.iter().chain(self.tests.configured.iter().flatten()).chain(&self.tests.added).collect();
        if self.protect.len() + others.len() > MAX_GLOBS {
            return Err(Error::limit(format!("a lane has at most {MAX_GLOBS} globs")));
        }
        let mistaken =
            self.protect.iter().chain(others.iter().copied()).find_map(|glob| Some((glob, globs::mistake_in(glob)?)));
        let foreign =
            others.iter().filter(|glob| glob.contains([',', '\\']) && !glob.contains('{') || glob.starts_with('~'));
        let foreign = foreign.copied().find_map(|glob| Some((glob, globs::foreign_syntax_in(glob)?)));
        let Some((glob, why)) = mistaken.or(foreign) else { return Ok(()) };
        Err(Error::usage(format!("the pattern `{}` {why}", crate::base::text::clip(glob, 200)))
            .hint("write it from the repository's top, like tests or '*.lock'"))
    }

    /// What the person should know before the lane runs.
    pub fn warnings(&self) -> Vec<String> {
        let of_script = |what: &'static str, script: &str| {
            check_text::pitfalls(script).into_iter().map(move |pitfall| format!("warning: the {what} {pitfall}"))
        };
        let mut warnings: Vec<_> = self.setup.iter().flat_map(|setup| of_script("set-up", setup)).collect();
        warnings.extend(self.checks().iter().flat_map(|check| of_script("check", check)));
        if self.check.is_none() {
            warnings.push("warning: this lane has no check, so nothing is run before its change lands".into());
        }
        warnings
    }

    /// The configuration key of the first gate that differs between the two.
    pub(super) fn differing_gate(&self, other: &Self) -> Option<&'static str> {
        // Every option is named, so that whoever adds one has to say whether it is a gate. If it is, then `inherit_gates`
        // and `is_looser` need to know of it too.
        let LaneOptions {
            check: _,
            setup,
            reviewers,
            protect,
            hold,
            tests,
            prove,
            hooks,
            sign,
            max_file_size,
            sandbox,
            check_timeout: _,
            check_retries: _,
            priority: _,
            teardown: _,
            into: _,
            deliver,
            auto_merge,
            remote: _,
            rounds: _,
            squash: _,
            cache: _,
            mend: _,
        } = &self.options;
        let as_set = |list: &[String]| list.iter().cloned().collect::<std::collections::BTreeSet<_>>();
        [
            ("check", self.checks() == other.checks()),
            ("setup", *setup == other.setup),
            ("reviewers", as_set(reviewers) == as_set(&other.reviewers)),
            ("protect", as_set(protect) == as_set(&other.protect)),
            ("hold", *hold == other.hold),
            ("deliver", *deliver == other.deliver),
            ("auto_merge", *auto_merge == other.auto_merge),
            ("tests", *tests == other.tests),
            ("prove", *prove == other.prove),
            ("sandbox", *sandbox == other.sandbox),
            ("hooks", *hooks == other.hooks),
            ("sign", *sign == other.sign),
            ("max_file_size", *max_file_size == other.max_file_size),
        ]
        .into_iter()
        .find_map(|(key, is_same)| (!is_same).then_some(key))
    }

    /// The commands that the change has to pass, once it is merged with the target.
    pub fn checks(&self) -> Vec<String> {
        let mut checks: Vec<_> = self.check.iter().chain(&self.configured_check).cloned().collect();
        checks.dedup();
        checks
    }

    /// What the worker may run without asking.
    pub fn commands(&self) -> Vec<String> {
        self.setup.iter().cloned().chain(self.checks()).collect()
    }

    fn recipe_for(&self, checks: Vec<String>) -> Recipe {
        Recipe {
            setup: self.setup.clone(),
            checks,
            teardown: self.teardown.clone(),
            retries: self.check_retries,
            cache: self.cache.clone(),
            timeout: self.check_timeout,
            sandbox: self.is_confined().then(|| Box::new(Confinement::of(&self.worker))),
        }
    }

    pub fn without_token(&self, env: Rc<Env>) -> Rc<Env> {
        let names = Vec::from_iter(self.token_variables.iter().map(String::as_str));
        if names.is_empty() { env } else { Rc::new(env.without(&names)) }
    }

    /// Whether its next worker, reviewer or check is confined.
    pub fn is_confined(&self) -> bool {
        self.worker.sandbox
    }

    /// The set-up with all of the checks.
    pub fn recipe(&self) -> Recipe {
        self.recipe_for(self.checks())
    }

    /// What the target has to pass before the lane starts: the set-up, and the check of `[lane]`.
    pub(super) fn required_recipe(&self) -> Option<Recipe> {
        let recipe = self.recipe_for(Vec::from_iter(self.configured_check.clone()));
        (recipe.setup.is_some() || !recipe.checks.is_empty()).then_some(recipe)
    }

    /// The set-up with the check from `--check`. Unlike the configured check, it may fail on the target.
    pub(super) fn own_recipe(&self) -> Option<Recipe> {
        let own = self.check.clone().filter(|own| self.configured_check.as_ref() != Some(own))?;
        Some(self.recipe_for(vec![own]))
    }

    pub(super) fn test_guard(&self) -> Option<TestGuard> {
        self.check.as_ref().map(|_| TestGuard { globs: self.tests.clone(), checks: self.checks(), prove: self.prove })
    }

    /// Adds the gates of the lane whose worker adds this one, so that the worker cannot use it to avoid them.
    pub(super) fn inherit_gates(&mut self, outer: &Self, has_own_check: bool) {
        let own = &mut self.options;
        own.protect = joined(&own.protect, &outer.protect);
        own.reviewers = joined(&own.reviewers, &outer.reviewers);
        own.tests.added = joined(&own.tests.added, &outer.tests.added);
        own.prove |= outer.prove;
        own.hold |= outer.hold;
        if !has_own_check && outer.check.is_some() {
            own.check.clone_from(&outer.check);
        }
    }

    /// Copies the creator's deny rules, so that they hold for the lane's sessions even after the creator is removed.
    pub(super) fn inherit_deny_rules(&mut self, step: &Step, creator: Caller) {
        if let Caller::Agent(creator) = creator {
            let deny = step.core().deny_rules(creator).into_iter().cloned().collect();
            self.worker.rules.add.add(&Rules { allow: Vec::new(), deny });
        }
    }
}

/// Whether the flags have weakened a gate of `[lane]`. Flags can only add to the gates that are not named here.
fn is_looser(options: &LaneOptions, configured: &LaneOptions) -> bool {
    (configured.hooks && !options.hooks)
        || (configured.sign && !options.sign)
        || options.max_file_size > configured.max_file_size
        || options.check_retries > configured.check_retries
}

fn worker(mut new: NewSession, defaults: &LaneDefaults, caller: Caller, reach: Policy) -> NewSession {
    // The configured model belongs to the configured harness, so it applies only with that harness.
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

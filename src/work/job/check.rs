//! One run of a set-up, the hooks and the checks, in a checkout that is made for it and removed afterwards.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::cache::Cache;
use super::commands::{self, Order, Report};
use super::teardown::{self, Owed};
use crate::base::error::{Context, Result};
use crate::base::home::Home;
use crate::base::time::Time;
use crate::core::gates::digest;
use crate::core::job::{
    CheckFailure, CheckRequest, Checked, ClearCheckout, Confinement, FIRST_TRIAL_SLOT, Flake, HookRun, Runs, Target,
    Teardown,
};
use crate::work::git::clone;
use crate::work::git::config::Config;
use crate::work::git::include;
use crate::work::git::lane::hooks::Hooks;
use crate::work::git::lane::secrets::KnownSecrets;
use crate::work::runner::{self};
use crate::work::sandbox::{Sandbox, Terms};
use crate::work::{read_json, remove_all, remove_checkout, write_json};

/// A checkout is on a branch, since hooks and builds often ask for its name.
const BRANCH: &str = "lanemux-check";

/// The time that git may take in a sandbox, on top of that of the commands.
const GIT_TIME: Duration = Duration::from_secs(60);

/// Where one check at a time runs. Its path stays the same, since tools write that into what they build.
struct Slot {
    folder: PathBuf,
    checkout: PathBuf,
    cache: Cache,
    /// What a confined check has built is never given to one that is not confined.
    confined_cache: Cache,
    /// While this file is there, the checkout is owed a teardown. It has a [`NotedTeardown`].
    teardown_note: PathBuf,
    keeps_cache: bool,
}

/// A teardown, and the terms of its sandbox if it needs one.
type NotedTeardown = (Owed, Option<Terms>);

impl Slot {
    fn new(home: &Home, target: &Target, number: usize) -> Result<Self> {
        let name = format!("{}-{number}", &digest(target.repository().as_os_str().as_encoded_bytes())[..12]);
        let checks = fs::create_dir_all(home.checks()).and_then(|()| home.checks().canonicalize());
        let folder = checks.context("create a folder for checks")?.join(&name);
        // Some tools name what they build after the folder, so it has the name of the person's.
        let checkout = folder.join(target.source().top().file_name().unwrap_or("checkout".as_ref()));
        let [cache, confined_cache] =
            ["", "-confined"].map(|ending| Cache(home.caches().join(format!("{name}{ending}"))));
        let teardown_note = folder.with_extension("teardown");
        Ok(Self { folder, checkout, cache, confined_cache, teardown_note, keeps_cache: number < FIRST_TRIAL_SLOT })
    }

    /// For a check that was stopped before it got to its teardown.
    fn run_owed_teardown(&self, (owed, terms): NotedTeardown) -> Result<Option<CheckFailure>> {
        let (limit, arguments) = (owed.teardown.timeout.saturating_add(GIT_TIME), (self.checkout.clone(), owed));
        match terms {
            Some(terms) => {
                Sandbox::plan(&terms)?.start(&self.checkout, &self.folder)?.ask(teardown::run, arguments, limit)
            }
            None => teardown::run(arguments),
        }
    }

    fn clear(&self) -> Result<()> {
        if let Some(noted) = read_json(&self.teardown_note) {
            // Nobody waits for this check any more, so a failure has no reader.
            let _ = self.run_owed_teardown(noted);
            fs::remove_file(&self.teardown_note).context("note the teardown")?;
        }
        if self.folder.exists() {
            runner::kill_leftovers(&self.checkout);
        }
        self.cache.take_back(&self.checkout);
        self.confined_cache.take_back(&self.checkout);
        for cache in [&self.cache, &self.confined_cache].iter().filter(|_| !self.keeps_cache) {
            remove_all(&cache.0).context("delete the cache")?;
        }
        let removed = remove_checkout(&self.checkout).and_then(|()| remove_all(&self.folder));
        removed.context(format_args!("delete {}", self.folder.display()))
    }
}

/// Removes what a check that was stopped has left.
pub fn clear(home: &Home, ClearCheckout { target, slot }: &ClearCheckout) -> Result<()> {
    Slot::new(home, target, *slot)?.clear()
}

/// Runs the check, and repeats it for as long as the rule on flakes says.
pub fn check(home: &Home, request: &CheckRequest) -> Result<Checked> {
    let mut runs = Runs::new(request.recipe.retries);
    loop {
        let checked = run_once(home, request)?;
        if checked.rewrite.is_some() {
            return Ok(checked);
        }
        if !runs.needs_another(checked.failure.as_ref()) {
            return Ok(Checked { flake: runs.flake().map(|failure| Flake { at: Time::now(), failure }), ..checked });
        }
    }
}

fn run_once(home: &Home, request: &CheckRequest) -> Result<Checked> {
    let CheckRequest { target, onto, rev, recipe, hooks: hook_run, slot } = request;
    let (began, source, slot) = (Instant::now(), target.source(), Slot::new(home, target, *slot)?);
    let config = Config::of(&source.root)?;
    let hooks = Hooks::of(&source, &config, &slot.checkout);
    let has_hooks = !matches!(hook_run, HookRun::Never) && hooks.may_exist();
    if recipe.checks.is_empty() && recipe.setup.is_none() && !has_hooks {
        return Ok(Checked::default());
    }

    slot.clear()?;
    clone::make(&source, &config, &slot.checkout, (&target.branch, &onto.commit), (BRANCH, &rev.commit))?;
    let cache = if recipe.sandbox.is_some() { &slot.confined_cache } else { &slot.cache };
    cache.lend(&slot.checkout, &recipe.cache).context("bring in the cache")?;
    let included = include::copy(&source, &slot.checkout)?.into_iter().map(Into::into).collect();

    let order = Order { request: request.clone(), checkout: slot.checkout.clone(), hooks, included };
    let terms =
        |confinement: &Confinement| clone::terms_for_sandbox(home, &source, &config, &slot.checkout, confinement);
    let terms = recipe.sandbox.as_deref().map(terms).transpose()?;
    if let Some(command) = recipe.teardown.clone() {
        let noted: NotedTeardown = (Owed::new(Teardown { command, timeout: recipe.timeout }), terms.clone());
        write_json(&slot.teardown_note, &noted).context("note the teardown")?;
    }
    let Report { mut checked, to_cache, rewritten } = match terms {
        Some(terms) => carry_out_confined(Sandbox::plan(&terms)?, &slot, order)?,
        None => commands::carry_out(order)?,
    };
    if recipe.teardown.is_some() {
        fs::remove_file(&slot.teardown_note).context("note the teardown")?;
    }
    if let Some(pack) = rewritten {
        clone::unpack(target.repository(), &pack.0)?;
    }
    cache.keep(&to_cache).context("keep the cache")?;
    checked.took = began.elapsed();
    slot.clear()?;
    let failures = Vec::from_iter(checked.failures_mut());
    if !failures.is_empty() {
        let secrets = KnownSecrets::of(target)?;
        failures.into_iter().for_each(|failure| failure.output = secrets.mask(&failure.output, &onto.commit));
    }
    Ok(checked)
}

fn carry_out_confined(mut sandbox: Sandbox, slot: &Slot, order: Order) -> Result<Report> {
    let CheckRequest { target, rev, recipe, .. } = &order.request;
    order.hooks.needed_outside(&slot.checkout).iter().for_each(|path| sandbox.let_read(path));
    sandbox.is_of_target = target.has_landed(&rev.commit)?;
    // Each command has a limit of its own. This one ends a run of git that the commands have made to hang.
    let limit = recipe.timeout.saturating_mul(recipe.checks.len() as u32 + 5).saturating_add(GIT_TIME);
    let mut running = sandbox.start(&slot.checkout, &slot.folder)?;
    let mut report = running.ask(commands::carry_out, order, limit)?;
    for failure in report.checked.failures_mut() {
        failure.ending += " in the sandbox";
        failure.refused_hosts = running.refused_hosts();
    }
    Ok(report)
}

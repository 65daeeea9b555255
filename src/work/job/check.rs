//! One run of a set-up, the hooks and the checks, in a checkout that is made for it and removed afterwards.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::cache::Cache;
use super::commands::{self, Order, Report};
use crate::base::error::{Context, Result};
use crate::base::home::Home;
use crate::core::gates::digest;
use crate::core::job::{CheckRequest, Checked, ClearCheckout, HookRun, Target};
use crate::work::git::clone;
use crate::work::git::config::Config;
use crate::work::git::include;
use crate::work::git::lane::hooks::Hooks;
use crate::work::git::lane::secrets::KnownSecrets;
use crate::work::runner::{self};
use crate::work::sandbox::Sandbox;

/// A checkout is on a branch, since hooks and builds often ask for its name.
const BRANCH: &str = "lanemux-check";

/// Where one check at a time runs. Its path stays the same, since tools write that into what they build.
struct Slot {
    folder: PathBuf,
    checkout: PathBuf,
    cache: Cache,
    /// What a confined check has built is never given to one that is not confined.
    confined_cache: Cache,
}

impl Slot {
    fn new(home: &Home, target: &Target, number: usize) -> Result<Self> {
        let name = format!("{}-{number}", &digest(target.repository().as_os_str().as_encoded_bytes())[..12]);
        let checks = fs::create_dir_all(home.checks()).and_then(|()| home.checks().canonicalize());
        let folder = checks.context("create a folder for checks")?.join(&name);
        // Some tools name what they build after the folder, so it has the name of the person's.
        let checkout = folder.join(target.source().top().file_name().unwrap_or("checkout".as_ref()));
        let [cache, confined_cache] =
            ["", "-confined"].map(|ending| Cache(home.caches().join(format!("{name}{ending}"))));
        Ok(Self { folder, checkout, cache, confined_cache })
    }

    fn clear(&self) -> Result<()> {
        if self.folder.exists() {
            runner::kill_leftovers(&self.checkout);
        }
        self.cache.take_back(&self.checkout);
        self.confined_cache.take_back(&self.checkout);
        crate::work::remove_all(&self.folder).context(format_args!("delete {}", self.folder.display()))
    }
}

/// Removes what a check that was stopped has left.
pub fn clear(home: &Home, ClearCheckout { target, slot }: &ClearCheckout) -> Result<()> {
    Slot::new(home, target, *slot)?.clear()
}

pub fn check(home: &Home, request: &CheckRequest) -> Result<Checked> {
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
    let Report { mut checked, to_cache, rewritten } = match &recipe.sandbox {
        Some(confinement) => {
            let terms = clone::terms_for_sandbox(home, &source, &config, &slot.checkout, confinement)?;
            carry_out_confined(Sandbox::plan(&terms)?, &slot, order)?
        }
        None => commands::carry_out(order)?,
    };
    if let Some(pack) = rewritten {
        clone::unpack(target.repository(), &pack.0)?;
    }
    cache.keep(&to_cache).context("keep the cache")?;
    checked.took = began.elapsed();
    slot.clear()?;
    if checked.failure.is_some() || checked.hook_failure.is_some() {
        let secrets = KnownSecrets::of(target)?;
        for failure in [&mut checked.failure, &mut checked.hook_failure].into_iter().flatten() {
            failure.output = secrets.mask(&failure.output, &onto.commit);
        }
    }
    Ok(checked)
}

fn carry_out_confined(mut sandbox: Sandbox, slot: &Slot, order: Order) -> Result<Report> {
    let CheckRequest { target, rev, recipe, .. } = &order.request;
    order.hooks.needed_outside(&slot.checkout).iter().for_each(|path| sandbox.let_read(path));
    sandbox.is_of_target = target.has_landed(&rev.commit)?;
    // Each command has a limit of its own. This one ends a run of git that the commands have made to hang.
    let limit = recipe.timeout.saturating_mul(recipe.checks.len() as u32 + 4).saturating_add(Duration::from_secs(60));
    let mut running = sandbox.start(&slot.checkout, &slot.folder)?;
    let mut report = running.ask(commands::carry_out, order, limit)?;
    for failure in [&mut report.checked.failure, &mut report.checked.hook_failure].into_iter().flatten() {
        failure.ending += " in the sandbox";
        failure.refused_hosts = running.refused_hosts();
    }
    Ok(report)
}

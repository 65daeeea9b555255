//! One run of a set-up, the hooks and the checks, in a checkout that is made for it and removed afterwards.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::cache::Cache;
use crate::api::wire::Worktree;
use crate::base::error::{Context, Result};
use crate::base::home::Home;
use crate::core::gates::digest;
use crate::core::job::{CheckFailure, CheckRequest, Checked, ClearCheckout, HookRun, Stage, Target};
use crate::work::git::clone;
use crate::work::git::config::Config;
use crate::work::git::lane::hooks::{COMMIT_MSG, Hooks, PRE_COMMIT, Staged};
use crate::work::git::lane::secrets::KnownSecrets;
use crate::work::git::lane::status::{AddedFiles, Status};
use crate::work::git::{self, include};
use crate::work::runner::{self, Invocation, Output, Runner};

/// A checkout is on a branch, since hooks and builds often ask for its name.
const BRANCH: &str = "lanemux-check";

/// Where one check at a time runs. Its path stays the same, since tools write that into what they build.
struct Slot {
    folder: PathBuf,
    checkout: PathBuf,
    cache: Cache,
}

impl Slot {
    fn new(home: &Home, target: &Target, number: usize) -> Result<Self> {
        let name = format!("{}-{number}", &digest(target.repository().as_os_str().as_encoded_bytes())[..12]);
        let checks = fs::create_dir_all(home.checks()).and_then(|()| home.checks().canonicalize());
        let folder = checks.context("create a folder for checks")?.join(&name);
        // Some tools name what they build after the folder, so it has the name of the person's.
        let checkout = folder.join(target.source().top().file_name().unwrap_or("checkout".as_ref()));
        Ok(Self { folder, checkout, cache: Cache(home.caches().join(name)) })
    }

    fn clear(&self) -> Result<()> {
        if self.folder.exists() {
            runner::kill_leftovers(&self.checkout);
        }
        self.cache.take_back(&self.checkout);
        git::remove_all(&self.folder).context(format_args!("delete {}", self.folder.display()))
    }
}

/// Removes what a check that was stopped has left.
pub fn clear(home: &Home, ClearCheckout { target, slot }: &ClearCheckout) -> Result<()> {
    Slot::new(home, target, *slot)?.clear()
}

/// Runs the set-up in a worker's folder. What it starts in the background goes on, and what its last run started is ended.
pub fn set_up(folder: &Worktree, target: &Target, command: &str, timeout: Duration) -> Result<Option<CheckFailure>> {
    runner::kill_leftovers(&folder.path);
    let mut runner = Runner::default();
    let invocation = Invocation::strict_shell(command).within(&folder.path, Some(timeout));
    let failure = run(&mut runner, Stage::SetUp, command, &invocation)?;
    runner.leave_running();
    let Some(failure) = failure else { return Ok(None) };
    Ok(Some(CheckFailure { output: KnownSecrets::of(target)?.mask(&failure.output, &folder.base_commit), ..failure }))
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
    // What has changed is measured against this copy, whatever the commands do with git.
    let index = slot.checkout.join(".git/lanemux-index");
    git::copy_index(&slot.checkout.join(".git/index"), &index).context("copy git's index")?;
    slot.cache.lend(&slot.checkout, &recipe.cache).context("bring in the cache")?;
    let included = include::copy(&source, &slot.checkout)?;

    let mut run = Run { request, checkout: &slot.checkout, runner: Runner::default(), checked: Checked::default() };
    run.all(hooks)?;
    let Run { runner, mut checked, .. } = run;
    drop(runner);

    let mut status = Status::of(&slot.checkout, Some(&index))?;
    status.overlook(&slot.checkout, &included);
    checked.uncached = slot.cache.choose(&slot.checkout, &recipe.cache, &status).context("keep the cache")?;
    checked.made = status.into_by_products(&slot.checkout, Some(&index))?;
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

struct Run<'a> {
    request: &'a CheckRequest,
    checkout: &'a Path,
    runner: Runner,
    checked: Checked,
}

impl Run<'_> {
    /// Runs the set-up, the hooks and the checks. It stops at the first failure, or when a hook rewrites the change.
    fn all(&mut self, mut hooks: Hooks) -> Result<()> {
        let recipe = &self.request.recipe;
        if let Some(setup) = &recipe.setup {
            self.checked.failure = self.one(Stage::SetUp, setup, vec![Invocation::strict_shell(setup)])?;
            if self.checked.failure.is_some() {
                return Ok(());
            }
            hooks.add_installed(self.checkout)?;
        }
        if hooks.exist() {
            self.hooks(&hooks)?;
        }
        let CheckRequest { target, onto, rev, .. } = self.request;
        let added = AddedFiles::note(target.repository(), self.checkout, onto, rev)?;
        for check in &recipe.checks {
            if self.checked.failure.is_none() && self.checked.rewrite.is_none() {
                self.checked.failure = self.one(Stage::Check, check, vec![Invocation::strict_shell(check)])?;
            }
        }
        self.checked.overwritten = added.written_since();
        Ok(())
    }

    fn hooks(&mut self, hooks: &Hooks) -> Result<()> {
        let CheckRequest { target, onto, rev, .. } = self.request;
        let (message, by_products) = match &self.request.hooks {
            HookRun::Never => return Ok(()),
            HookRun::OnTarget => {
                self.checked.hook_failure = self.one(Stage::Hook, PRE_COMMIT, hooks.commands(PRE_COMMIT, &[]))?;
                return Ok(());
            }
            HookRun::OnChange { message, by_products } => (message, by_products),
        };
        let staged = Staged::new(target.repository(), self.checkout, hooks, onto, rev)?;
        self.checked.failure = self.one(Stage::Hook, PRE_COMMIT, hooks.commands(PRE_COMMIT, &[]))?;
        self.checked.rewrite = staged.rewrite(by_products)?;
        if self.checked.failure.is_none() && self.checked.rewrite.is_none() {
            let mut file =
                tempfile::NamedTempFile::new_in(self.checkout.join(".git")).context("create a temporary file")?;
            writeln!(file, "{message}").context("write the commit's message")?;
            let commands = hooks.commands(COMMIT_MSG, &[&file.path().to_string_lossy()]);
            self.checked.failure = self.one(Stage::Message, COMMIT_MSG, commands)?;
            let edited = String::from_utf8_lossy(&fs::read(file.path()).unwrap_or_default()).trim().to_owned();
            self.checked.message = Some(edited).filter(|edited| !edited.is_empty() && edited != message);
        }
        staged.commit()
    }

    /// Gives `None` if all of the commands succeed.
    fn one(&mut self, stage: Stage, name: &str, commands: Vec<Invocation>) -> Result<Option<CheckFailure>> {
        for command in commands {
            let command = command.within(self.checkout, Some(self.request.recipe.timeout));
            if let Some(failure) = run(&mut self.runner, stage, name, &command)? {
                return Ok(Some(failure));
            }
        }
        Ok(None)
    }
}

/// Gives `None` if the command succeeds. `name` is how a failure names the command.
fn run(runner: &mut Runner, stage: Stage, name: &str, command: &Invocation) -> Result<Option<CheckFailure>> {
    let mut output = Output::kept();
    let ending = runner.run(command, &mut output).context(format_args!("run {}", stage.in_words()))?;
    let failure = CheckFailure::new(stage, name, &ending.in_words());
    Ok((!ending.is_success()).then(|| CheckFailure {
        output: output.text(),
        could_not_start: ending.could_not_start(),
        ..failure
    }))
}

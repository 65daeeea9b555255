//! The part of a check that runs the project's code, or reads the checkout after that has run.
//!
//! For a lane with `--sandbox`, all of this runs in the sandbox, git included. Only a [`Report`] comes out.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::cache;
use crate::api::wire::Base64;
use crate::base::error::{Context, Result};
use crate::core::job::{CheckFailure, CheckRequest, Checked, HookRun, Stage};
use crate::work::git::lane::hooks::{COMMIT_MSG, Hooks, PRE_COMMIT, Staged};
use crate::work::git::lane::status::{AddedFiles, Status};
use crate::work::git::{self, clone};
use crate::work::runner::{Ending, Invocation, Output, Runner};

/// A checkout that is ready, and what to run in it.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub request: CheckRequest,
    pub checkout: PathBuf,
    pub hooks: Hooks,
    /// The ignored files that were copied in. Unlike a path, a name in this form need not be Unicode.
    pub included: Vec<std::ffi::OsString>,
}

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub checked: Checked,
    /// The folders for the cache to keep.
    pub to_cache: Vec<String>,
    /// The objects of the commits in [`Checked::rewrite`], as a pack.
    pub rewritten: Option<Base64>,
}

pub fn carry_out(Order { request, checkout, hooks, included }: Order) -> Result<Report> {
    // What has changed is measured against this copy, whatever the commands do with git.
    let index = checkout.join(".git/lanemux-index");
    git::copy_index(&checkout.join(".git/index"), &index).context("copy git's index")?;

    let mut run =
        Run { request: &request, checkout: &checkout, runner: Runner::default(), checked: Checked::default() };
    run.all(hooks)?;
    let Run { runner, mut checked, .. } = run;
    // A teardown may need what the set-up has started, and what it deletes is no part of the result.
    let to_tear_down = request.recipe.teardown.as_ref().zip(Some(runner));

    let mut status = Status::of(&checkout, Some(&index))?;
    status.overlook(&checkout, &Vec::from_iter(included.into_iter().map(PathBuf::from)));
    let (to_cache, uncached) = cache::choose(&checkout, &request.recipe.cache, &status);
    (checked.uncached, checked.made) = (uncached, status.into_by_products(&checkout, Some(&index))?);
    let pack =
        |(_, after): &(String, String)| clone::pack(&checkout, after, &[&request.onto.commit, &request.rev.tree]);
    let rewritten = checked.rewrite.as_ref().map(pack).transpose()?.map(Base64);
    if let Some((teardown, mut runner)) = to_tear_down {
        let invocation = Invocation::strict_shell(teardown).within(&checkout, Some(request.recipe.timeout));
        let began = Instant::now();
        checked.teardown_failure = self::run(&mut runner, Stage::Teardown, teardown, &invocation)?;
        checked.timings.push((Stage::Teardown, began.elapsed()));
    }
    Ok(Report { checked, to_cache, rewritten })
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
        let CheckRequest { onto, rev, .. } = self.request;
        let added = AddedFiles::note(self.checkout, onto, rev)?;
        for check in &recipe.checks {
            if self.checked.failure.is_none() && self.checked.rewrite.is_none() {
                self.checked.failure = self.one(Stage::Check, check, vec![Invocation::strict_shell(check)])?;
            }
        }
        self.checked.overwritten = added.written_since();
        Ok(())
    }

    fn hooks(&mut self, hooks: &Hooks) -> Result<()> {
        let CheckRequest { onto, rev, .. } = self.request;
        let (message, by_products) = match &self.request.hooks {
            HookRun::Never => return Ok(()),
            HookRun::OnTarget => {
                self.checked.hook_failure = self.one(Stage::Hook, PRE_COMMIT, hooks.commands(PRE_COMMIT, &[]))?;
                return Ok(());
            }
            HookRun::OnChange { message, by_products } => (message, by_products),
        };
        let staged = Staged::new(self.checkout, hooks, onto, rev)?;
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
            let began = Instant::now();
            let failure = run(&mut self.runner, stage, name, &command)?;
            self.checked.timings.push((stage, began.elapsed()));
            if failure.is_some() {
                return Ok(failure);
            }
        }
        Ok(None)
    }
}

/// Gives `None` if the command succeeds. `name` is how a failure names the command.
pub fn run(runner: &mut Runner, stage: Stage, name: &str, command: &Invocation) -> Result<Option<CheckFailure>> {
    let mut output = Output::kept();
    let ending = runner.run(command, &mut output).context(format_args!("run {}", stage.in_words()))?;
    let failure = CheckFailure::new(stage, name, &ending.in_words());
    Ok((!ending.is_success()).then(|| CheckFailure {
        output: output.text(),
        could_not_start: ending.could_not_start(),
        has_timed_out: matches!(ending, Ending::TimedOut(_)),
        ..failure
    }))
}

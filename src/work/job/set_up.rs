//! Making an agent's folder, and running the set-up in it.

use std::path::PathBuf;
use std::time::Duration;

use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use super::{commands, teardown};
use crate::api::wire::Worktree;
use crate::base::error::{Code, Context, Error, Result};
use crate::base::home::Home;
use crate::base::{platform, text};
use crate::core::job::BRANCHES;
use crate::core::job::{
    BuildRequest, CheckFailure, Checkout, Confinement, Folder, FolderSetUp, SetUpRequest, Stage, Target, Teardown,
};
use crate::work::git::config::Config;
use crate::work::git::lane::notes;
use crate::work::git::lane::secrets::KnownSecrets;
use crate::work::git::{self, clone, worktree};
use crate::work::runner::{self, Invocation, Output, Runner};
use crate::work::sandbox::{Enclosure, Visit};

/// A session's `--setup` has no time limit of its own.
const A_DAY: Duration = Duration::from_secs(24 * 3600);

/// `print` is given the lines for the person.
pub fn build(
    home: &Home,
    BuildRequest { plan, setup, for_lane, sandbox }: &BuildRequest,
    print: fn(&str),
) -> Result<()> {
    let worktree = &plan.worktree;
    worktree::build(&plan.source, worktree)?;
    if let Some(FolderSetUp { target, .. }) = for_lane.as_ref().filter(|terms| terms.target.stacked_on.is_some()) {
        clone::name_start(worktree, &target.branch)?;
    }
    if for_lane.is_none() {
        git::include::warnings(&plan.source)?.iter().for_each(|warning| print(warning));
    }
    if let Some(tree) = &plan.files {
        worktree::write_uncommitted(worktree, tree)?;
    }
    if let Some(FolderSetUp { teardown: Some(command), timeout, .. }) = for_lane {
        teardown::note_in_clone(&worktree.path, Teardown { command: command.clone(), timeout: *timeout })?;
    }
    let ready = (worktree.clone(), plan.cwd.clone());
    let enclose = || sandbox.iter().try_for_each(|confinement| enclose(home, &plan.source, worktree, confinement));
    let Some(command) = setup else { return note_ready(ready).and_then(|()| enclose()) };
    if for_lane.is_none() && sandbox.is_none() {
        return run_unconfined(command, worktree, print).and_then(|()| note_ready(ready));
    }

    enclose()?;
    let target = for_lane
        .as_ref()
        .map_or(Target { source: plan.source.clone(), ..Target::default() }, |terms| terms.target.clone());
    // Nobody has worked in the folder yet, so it holds the person's own code, unless it starts from an agent's branch.
    let is_of_target =
        target.stacked_on.is_none() && !worktree.base.trim_start_matches("refs/heads/").starts_with(BRANCHES);
    let mut visit = Visit::reaching(&worktree.path, is_of_target)?;
    let timeout = for_lane.as_ref().map_or(A_DAY, |terms| terms.timeout);
    let failure = run(&mut visit, worktree, &target, command, timeout)?;
    if let Some(failure) = failure.filter(|_| !for_lane.as_ref().is_some_and(|terms| terms.may_fail)) {
        let place = if for_lane.is_some() { "the worker's folder" } else { "the sandbox" };
        let said = failure.refusal().unwrap_or(text::tail(failure.output.trim_end(), 2048).into());
        return Err(Error::new(Code::GitSetupFailed, format!("the set-up {} in {place}: {said}", failure.ending)));
    }
    visit.ask(note_first, worktree.clone())?;
    visit.ask(note_ready, ready)
}

/// From here on, only errands read or write this new clone.
pub fn enclose(home: &Home, source: &Checkout, clone: &Worktree, confinement: &Confinement) -> Result<()> {
    let terms = clone::terms_for_sandbox(home, source, &Config::of(&source.root)?, &clone.path, confinement)?;
    Enclosure::create(&clone.path, &terms)
}

pub fn run_again(SetUpRequest { folder, target, command, timeout }: &SetUpRequest) -> Result<Option<CheckFailure>> {
    let mut visit = Visit::to(&folder.worktree.path)?;
    let failure = run(&mut visit, &folder.worktree, target, command, *timeout)?;
    visit.ask(note_later, folder.clone()).map(|()| failure)
}

/// What the set-up starts in the background goes on, and what its last run started is ended.
fn run(
    visit: &mut Visit,
    folder: &Worktree,
    target: &Target,
    command: &str,
    timeout: Duration,
) -> Result<Option<CheckFailure>> {
    let Ran { failure, has_left_processes } =
        visit.ask_slowly(run_command, (folder.path.clone(), command.into(), timeout), timeout)?;
    if let Some(enclosure) = Enclosure::around(&folder.path) {
        enclosure.note_lasting_set_up((has_left_processes || visit.has_written_home()).then_some(command))?;
    }
    let Some(failure) = failure else { return Ok(None) };
    let output = KnownSecrets::of(target)?.mask(&failure.output, &folder.base_commit);
    Ok(Some(CheckFailure { output, refused_hosts: visit.refused_hosts(), ..failure }))
}

#[derive(Serialize, Deserialize)]
pub struct Ran {
    failure: Option<CheckFailure>,
    has_left_processes: bool,
}

pub fn run_command((folder, command, timeout): (PathBuf, String, Duration)) -> Result<Ran> {
    runner::kill_leftovers(&folder);
    let mut runner = Runner::default();
    let invocation = Invocation::strict_shell(&command).within(&folder, Some(timeout));
    let failure = commands::run(&mut runner, Stage::SetUp, &command, &invocation)?;
    runner.leave_running();
    Ok(Ran { failure, has_left_processes: !platform::descendants(Pid::this()).is_empty() })
}

pub fn note_first(worktree: Worktree) -> Result<()> {
    notes::note_first_set_up(&worktree)
}

pub fn note_later(folder: Folder) -> Result<()> {
    notes::note_later_set_up(&folder)
}

/// `cwd` is where the agent will work.
pub fn note_ready((worktree, cwd): (Worktree, PathBuf)) -> Result<()> {
    git::note_ready(&worktree)?;
    std::fs::create_dir_all(&cwd).context(format_args!("create {}", cwd.display()))
}

/// The `--setup` of a session, whose output is shown as it comes. What it starts in the background goes on.
fn run_unconfined(command: &str, worktree: &Worktree, print: fn(&str)) -> Result<()> {
    let mut runner = Runner::default();
    let invocation = Invocation::new(["/bin/sh", "-c", command]).within(&worktree.path, None);
    let ending = runner.run(&invocation, &mut Output::shown(print));
    runner.leave_running();
    let ending = ending.context("run the --setup command")?;
    let failure = || Error::new(Code::GitSetupFailed, format!("the --setup command {}: {command}", ending.in_words()));
    if ending.is_success() { Ok(()) } else { Err(failure()) }
}

//! Carrying out a lane's tasks.

use std::time::Duration;

use super::check::Shell;
use super::lane_task::{Candidate, CheckFailure, Checked, LaneTask, Merged, Recipe, Target, Trial};
use super::{Product, product, setup};
use crate::error::Result;
use crate::git::{self, leftovers, merge, pin, target, worktree};
use crate::home::Home;
use crate::wire::Worktree;

/// A failure names this many of the files that a check has changed.
const LISTED_FILES: usize = 100;

pub fn perform(home: &Home, task: LaneTask) -> Result<Product> {
    match task {
        LaneTask::FindTarget { cwd, lane, into } => product(target::find(home, &cwd, &lane, into.as_deref())?),
        LaneTask::CreateTarget { target, start } => product(target::create(&target, &start)?),
        LaneTask::Pin(request) => product(pin::pin(&request)?),
        LaneTask::Check { worktree, commit, command, timeout } => {
            product(check(&worktree, &commit, &command, timeout)?)
        }
        LaneTask::Try { target, landing, candidates, recipe } => {
            product(try_merging(&target, &landing, &candidates, &recipe)?)
        }
        LaneTask::MoveTarget { target, from, to, candidates } => {
            product(target::advance(&target, &from, &to, &candidates)?)
        }
        LaneTask::CatchUp { worktree, pinned, into } => product(merge::catch_up(&worktree, &pinned, &into)?),
        LaneTask::Retire { worktree, landed } => {
            setup::kill_leftovers(&worktree.path);
            product(worktree::retire(&worktree, &landed)?)
        }
        LaneTask::RemoveLanding(landing) => product(git::erase(&landing)?),
    }
}

fn check(worktree: &Worktree, commit: &str, command: &str, timeout: Duration) -> Result<Checked> {
    leftovers::note_start_of_check(worktree)?;
    let failure = Shell::new(&worktree.path, timeout).run(command)?;
    leftovers::note_all(worktree)?;
    let traces = pin::traces(worktree, commit)?;
    Ok(Checked {
        failure: failure.or_else(|| failure_for_edits(command, traces.edited)),
        has_moved_head: traces.has_moved_head,
    })
}

/// A check that has changed tracked files has passed for those, and not for the commit.
fn failure_for_edits(command: &str, mut edited: Vec<String>) -> Option<CheckFailure> {
    if edited.is_empty() {
        return None;
    }
    edited.truncate(LISTED_FILES);
    let ending = "changed tracked files".into();
    Some(CheckFailure { command: command.into(), ending, output: edited.join("\n"), could_not_start: false })
}

fn try_merging(target: &Target, landing: &Worktree, candidates: &[Candidate], recipe: &Recipe) -> Result<Trial> {
    let is_reused = landing.path.exists();
    let merge::Merges { base, head, merged } = merge::merge_all(target, landing, candidates)?;
    let has_nothing_new = !candidates.is_empty() && !merged.contains(&Merged::Included);
    let mut trial = Trial { base, head, merged, failure: None };
    if has_nothing_new || recipe.checks.is_empty() {
        return Ok(trial);
    }

    // The set-up runs for each merge, since that may have changed what there is to install.
    let mut shell = Shell::new(&landing.path, recipe.timeout);
    if let Some(setup) = &recipe.setup {
        trial.failure = shell.run(setup)?;
    }
    if trial.failure.is_some() && is_reused {
        // A set-up may fail only for having run here before.
        git::erase(landing)?;
        return try_merging(target, landing, candidates, recipe);
    }
    for command in &recipe.checks {
        if trial.failure.is_none() {
            trial.failure = shell.run(command)?;
        }
        if trial.failure.is_none() {
            let mut traces = pin::traces(landing, &trial.head)?;
            if traces.has_moved_head {
                traces.edited.push("(it has made a commit)".into());
            }
            trial.failure = failure_for_edits(command, traces.edited);
        }
    }
    Ok(trial)
}

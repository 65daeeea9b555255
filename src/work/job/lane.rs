//! Carrying out a lane's tasks.

use std::path::Path;
use std::time::Duration;

use super::lane_task::{CheckFailure, FolderSetUp, LaneTask, Stage, Target};
use super::{Plan, Product, check, product};
use crate::base::error::{Code, Error, Result};
use crate::base::home::Home;
use crate::base::text;
use crate::work::git::lane::secrets::KnownSecrets;
use crate::work::git::lane::{catch_up, combine, landing, notes, pin, retire, target};
use crate::work::runner::{self, Runner, strict_shell};

pub fn perform(home: &Home, task: LaneTask) -> Result<Product> {
    match task {
        LaneTask::FindTarget(request) => product(target::find(home, &request)?),
        LaneTask::CreateTarget { target, start } => product(target::create(&target, &start)?),
        LaneTask::Look(target) => product(target.look()?),
        LaneTask::Pin(request) => product(pin::pin(&request)?),
        LaneTask::Combine(request) => product(combine::combine(&request)?),
        LaneTask::Check(request) => product(check::check(home, &request)?),
        LaneTask::ClearCheckout { target, slot } => product(check::clear(home, &target, slot)?),
        LaneTask::CatchUp(request) => product(catch_up::catch_up(&request)?),
        LaneTask::SetUp { folder, target, command, timeout } => {
            let failure = set_up(&folder.worktree.path, &target, &folder.worktree.base_commit, &command, timeout)?;
            notes::note_later_set_up(&folder)?;
            product(failure)
        }
        LaneTask::Land(request) => product(landing::land(home, &request)?),
        LaneTask::FindObstacle(candidate) => product(combine::obstacle_for(&candidate)?),
        LaneTask::Follow { target, from, to } => product(landing::follow(&target, &from, &to)?),
        LaneTask::Retire(request) => {
            runner::kill_leftovers(&request.folder.worktree.path);
            product(retire::retire(home, &request)?)
        }
    }
}

/// The set-up of a worker's new folder.
pub fn set_up_new_folder(plan: &Plan, command: &str, terms: &FolderSetUp) -> Result<()> {
    let worktree = &plan.worktree;
    let failure = set_up(&worktree.path, &terms.target, &worktree.base_commit, command, terms.timeout)?;
    match failure.filter(|_| !terms.may_fail) {
        None => notes::note_first_set_up(worktree),
        Some(failure) => {
            let said = text::tail(failure.output.trim_end(), 2048);
            Err(Error::new(
                Code::GitSetupFailed,
                format!("the set-up {} in the worker's folder: {said}", failure.ending),
            ))
        }
    }
}

/// What it starts in the background goes on, and what its last run started is ended. `commit` is one of the target's.
fn set_up(
    folder: &Path,
    target: &Target,
    commit: &str,
    command: &str,
    timeout: Duration,
) -> Result<Option<CheckFailure>> {
    runner::kill_leftovers(folder);
    let mut runner = Runner::new(folder, Some(timeout));
    let failure = check::run(&mut runner, Stage::SetUp, command, strict_shell(command))?;
    runner.leave_running();
    let Some(failure) = failure else { return Ok(None) };
    Ok(Some(CheckFailure { output: KnownSecrets::of(target)?.mask(&failure.output, commit), ..failure }))
}

//! A lane's teardown. It is noted before the set-up runs, so that whatever removes the folder later can run it first.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::commands;
use crate::api::wire::{LANE_VARIABLE, PORT_VARIABLE, Worktree};
use crate::base::error::{Context, Result};
use crate::core::job::{CheckFailure, Stage, Teardown};
use crate::work::runner::{self, Invocation, Runner};
use crate::work::sandbox::Visit;
use crate::work::{read_json, write_json};

/// A confined worker can write this file, so it is read and obeyed only by an errand.
const NOTE_IN_CLONE: &str = ".git/lanemux-teardown";

/// A teardown that is owed, with the lane's name and its ports as the set-up had them.
#[derive(Serialize, Deserialize)]
pub struct Owed {
    pub teardown: Teardown,
    variables: Vec<(String, String)>,
}

impl Owed {
    pub fn new(teardown: Teardown) -> Self {
        let own = |name: &str| Some((name.to_owned(), std::env::var(name).ok()?));
        Self { teardown, variables: [LANE_VARIABLE, PORT_VARIABLE].into_iter().filter_map(own).collect() }
    }
}

/// Gives `None` if the teardown succeeds.
pub fn run((folder, Owed { teardown, variables }): (PathBuf, Owed)) -> Result<Option<CheckFailure>> {
    let invocation = Invocation::strict_shell(&teardown.command).within(&folder, Some(teardown.timeout));
    let invocation = variables.iter().fold(invocation, |invocation, (name, value)| invocation.set(name, value));
    commands::run(&mut Runner::default(), Stage::Teardown, &teardown.command, &invocation)
}

/// Call it before the clone is confined.
pub fn note_in_clone(clone: &Path, teardown: Teardown) -> Result<()> {
    write_json(&clone.join(NOTE_IN_CLONE), &Owed::new(teardown)).context("note the teardown")
}

pub fn run_noted(clone: PathBuf) -> Result<Option<CheckFailure>> {
    let note = clone.join(NOTE_IN_CLONE);
    let Some(owed) = read_json(&note) else { return Ok(None) };
    let failure = run((clone, owed))?;
    fs::remove_file(note).context("note the teardown").map(|()| failure)
}

/// Runs the folder's teardown if one is owed, and then ends what its set-up has started. A failure stops no removal.
pub fn undo_set_up(worktree: &Worktree) -> Option<CheckFailure> {
    let run = || Visit::to(&worktree.path)?.ask(run_noted, worktree.path.clone());
    let is_owed = worktree.is_clone && worktree.path.join(NOTE_IN_CLONE).symlink_metadata().is_ok();
    let failure = if is_owed { run() } else { Ok(None) };
    runner::kill_leftovers(&worktree.path);
    failure.unwrap_or_else(|error| Some(CheckFailure::new(Stage::Teardown, "", &format!("could not run: {error}"))))
}

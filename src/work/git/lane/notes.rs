//! What lanemux notes about a worker's folder, in that folder's git directory.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde::Serialize;

use super::status::Status;
use crate::api::wire::Worktree;
use crate::base::error::{Context, Result};
use crate::core::gates::by_products::ByProducts;
use crate::core::job::{Checkout, Folder};
use crate::work::git::include;
use crate::work::read_json;

/// This file has what the folder's own set-up has made.
const MADE_FILE: &str = "lanemux-made";

/// This file has the paths that have had conflicts in merges that the worker began.
const CONFLICTED_FILE: &str = "lanemux-conflicted";

/// The paths that have had conflicts in merges that lanemux did not begin.
pub(super) fn conflicted(own_git_directory: &Path) -> Vec<String> {
    read_json(&own_git_directory.join(CONFLICTED_FILE)).unwrap_or_default()
}

pub(super) fn note_conflicts(own_git_directory: &Path, paths: Vec<String>) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let all = BTreeSet::from_iter(conflicted(own_git_directory).into_iter().chain(paths));
    note(&own_git_directory.join(CONFLICTED_FILE), &all, "the conflicts")
}

pub(super) fn made_in(own_git_directory: &Path) -> ByProducts {
    read_json(&own_git_directory.join(MADE_FILE)).unwrap_or_default()
}

/// Notes what the set-up has made in a new folder. It may differ from the baseline's, as a file with a timestamp does.
pub fn note_first_set_up(worktree: &Worktree) -> Result<()> {
    let (root, own_git_directory) = (&worktree.path, worktree.path.join(".git"));
    let mut status = Status::of(root, None)?;
    status.overlook(root, &include::copied(&own_git_directory)?);
    note(&own_git_directory.join(MADE_FILE), &status.into_by_products(root, None)?, "what the set-up has made")
}

/// Notes how a later set-up has rewritten the files that it always rewrites. Anything else may be due to the change.
pub fn note_later_set_up(folder: &Folder) -> Result<()> {
    let checkout = Checkout::of(&folder.worktree)?;
    let own_git_directory = checkout.own_git_directory()?;
    let mut made = made_in(&own_git_directory);
    let mut edits = Vec::from_iter(Status::of(&checkout.root, None)?.edited.into_iter().map(|(_, edit)| edit));
    edits.retain(|edit| folder.by_products.excuses(edit) || made.excuses(edit));
    made.rewritten.extend(edits);
    note(&own_git_directory.join(MADE_FILE), &made, "what the set-up has made")
}

fn note(file: &Path, note: &impl Serialize, what: &str) -> Result<()> {
    serde_json::to_vec(note)
        .map_err(Into::into)
        .and_then(|json| fs::write(file, json))
        .context(format_args!("note {what}"))
}

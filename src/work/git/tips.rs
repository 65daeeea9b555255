//! The commits that only a worktree keeps alive. What `rm` warns of and what `rm --force` rescues are this one list.

use std::path::Path;

use super::names::find_commit;
use super::{Git, folder, git, reflog};
use crate::api::wire::Worktree;
use crate::base::error::Result;

/// The worktree's HEAD, then each commit that HEAD has left with no branch on it, the latest first. They are read from
/// the repository's record, which outlives a worktree that was deleted by hand. Gives `None` if HEAD is on a branch
/// with no commit yet, since git then shows no reflog.
pub(super) fn of(worktree: &Worktree) -> Result<Option<Vec<String>>> {
    let repository = &worktree.repository;
    let Some(record) = folder::record_of(repository, &worktree.path) else { return Ok(Some(Vec::new())) };
    let name = format!("worktrees/{}/HEAD", record.file_name().unwrap_or_default().display());
    let Some(head) = find_commit(repository, &name)? else { return Ok(None) };
    let mut tips = vec![head];
    tips.extend(left_behind(repository, &name)?);
    Ok(Some(tips))
}

fn left_behind(repository: &Path, head: &str) -> Result<Vec<String>> {
    let entries = reflog(repository, head)?;
    let mut left = Vec::new();
    // The reflog has the latest entry first, so each step started from the commit of the entry after it.
    for ((_, step), (from, _)) in entries.iter().zip(entries.iter().skip(1)) {
        let left_detached_head = step.starts_with(&format!("checkout: moving from {from} to "));
        // Unlike a checkout, these steps do not say whether HEAD was detached.
        let is_jump =
            (step.starts_with("rebase") && step.contains(": checkout ")) || step.starts_with("commit (initial)");
        let branch_logs = rev_list(repository, &["--walk-reflogs", "--branches", "--"]);
        if left_detached_head || (is_jump && !branch_logs.text()?.contains(from)) {
            left.push(from.into());
        }
    }
    Ok(left)
}

/// The commits that `tips` lead to, and no tag or branch other than `branch` does. Each is an id and a subject.
pub(super) fn only_in(repository: &Path, tips: &[&str], branch: Option<&str>) -> Result<Vec<String>> {
    let list = rev_list(repository, &["--oneline"]).args(tips).args(["--not", "--tags", "--remotes"]);
    list.args(branch.map(|branch| format!("--exclude={branch}"))).args(["--branches", "--"]).lines()
}

/// A `rev-list` for going through all branches, while another `rm` may be deleting one. Git normally fails on a branch
/// that it has listed and then cannot read. Here that branch counts as gone, so no commit is taken to be safe on it.
pub(super) fn rev_list(repository: &Path, arguments: &[&str]) -> Git {
    git(repository, &["rev-list"]).args(arguments).env("GIT_REF_PARANOIA", "0")
}

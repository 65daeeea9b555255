//! The commits that only a worktree keeps alive. What `rm` warns of and what `rm --force` rescues are this one list.

use std::path::Path;

use super::{Git, find_commit, folder, git};
use crate::error::Result;
use crate::wire::Worktree;

/// Its HEAD, then each commit that HEAD has left with no branch on it, the latest first. They come from the
/// repository's record, which outlives a worktree that was deleted by hand. `None` if HEAD is on a branch with no
/// commit yet, since git then shows no reflog.
pub(super) fn of(worktree: &Worktree) -> Result<Option<Vec<String>>> {
    let repository = &worktree.repository;
    let Some(record) = folder::record_of(repository, &worktree.path) else { return Ok(Some(Vec::new())) };
    let name = format!("worktrees/{}/HEAD", record.file_name().unwrap_or_default().display());
    let Some(head) = find_commit(repository, &name)? else { return Ok(None) };
    Ok(Some([vec![head], left_behind(repository, &name)?].concat()))
}

fn left_behind(repository: &Path, head: &str) -> Result<Vec<String>> {
    let reflog = ["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", head, "--"];
    let reflog = git(repository, &reflog).lines()?;
    let entries: Vec<_> = reflog.iter().map(|entry| entry.split_once(' ').unwrap_or((entry, ""))).collect();
    let mut left = Vec::new();
    for (&(_, step), &(from, _)) in entries.iter().zip(entries.iter().skip(1)) {
        // Unlike a checkout, these do not say whether HEAD was detached.
        let is_jump =
            (step.starts_with("rebase") && step.contains(": checkout ")) || step.starts_with("commit (initial)");
        if step.starts_with(&format!("checkout: moving from {from} to "))
            || (is_jump && !was_on_a_branch(repository, from)?)
        {
            left.push(from.into());
        }
    }
    Ok(left)
}

fn was_on_a_branch(repository: &Path, commit: &str) -> Result<bool> {
    Ok(rev_list(repository, &["--walk-reflogs", "--branches", "--"]).text()?.contains(commit))
}

/// The commits that `tips` lead to and no branch or tag does, `branch` apart. Each is an id and a subject.
pub(super) fn only_in(repository: &Path, tips: &[&str], branch: Option<&str>) -> Result<Vec<String>> {
    let list = rev_list(repository, &["--oneline"]).args(tips).args(["--not", "--tags", "--remotes"]);
    list.args(branch.map(|branch| format!("--exclude={branch}"))).args(["--branches", "--"]).lines()
}

/// For going through all branches, of which another `rm` may be deleting one. Git takes a branch that it has listed
/// and then cannot read to be corrupt, and would fail. This way it counts as gone, and so vouches for no commit.
pub(super) fn rev_list(repository: &Path, arguments: &[&str]) -> Git {
    git(repository, &["rev-list"]).args(arguments).env("GIT_REF_PARANOIA", "0")
}

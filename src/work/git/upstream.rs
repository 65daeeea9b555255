//! A local base branch that is behind its upstream. A change that was rebased on the upstream then holds other
//! people's commits, which have landed already and are not its own.
//!
//! In any doubt the local branch stays the base, since the review then covers more.

use std::collections::BTreeSet;
use std::path::Path;

use super::names::find_ref;
use super::work::made_a_commit;
use super::{git, reflog};
use crate::api::wire::Worktree;
use crate::base::error::Result;

/// How far a change has followed its base's upstream.
pub(super) struct Lead {
    /// Such as `origin/main`.
    pub name: String,
    /// The newest commit of the upstream that the change has.
    pub fork: String,
}

/// `None` unless `head` has commits of the upstream that `branch` lacks, and all of them came from elsewhere.
pub(super) fn lead(root: &Path, branch: &str, head: &str, worktree: Option<&Worktree>) -> Result<Option<Lead>> {
    let local = format!("refs/heads/{branch}");
    let mut upstream = git(root, &["for-each-ref", "--format=%(upstream)", &local]).text()?;
    if upstream.is_empty() {
        upstream = format!("refs/remotes/origin/{branch}");
    }
    let Some(name) = upstream.strip_prefix("refs/remotes/") else { return Ok(None) };
    let (Some(local_tip), Some(upstream_tip)) = (find_ref(root, &local)?, find_ref(root, &upstream)?) else {
        return Ok(None);
    };
    let forks = git(root, &["merge-base", "--all", head, &local_tip, &upstream_tip]).answer()?;
    let Some(fork) = forks.filter(|forks| forks.lines().count() == 1) else { return Ok(None) };
    let gained = ["rev-list", &fork, "--not", &local_tip];
    let landed: BTreeSet<_> = git(root, &gained).args(["--"]).lines()?.into_iter().collect();
    if landed.is_empty() {
        return Ok(None);
    }

    // A commit that the branch once had was dropped from it, and a merge would bring it back.
    let mut earlier = git(root, &["rev-list", "--walk-reflogs", "--max-count=1000", &local, "--"]).lines()?;
    earlier.extend(worktree.map(|worktree| worktree.base_commit.clone()));
    let never_had = git(root, &gained).args(earlier).args(["--"]).lines()?;
    if never_had.len() != landed.len() || was_any_made_here(root, head, &landed, worktree.is_some())? {
        return Ok(None);
    }
    Ok(Some(Lead { name: name.into(), fork }))
}

/// A commit that was made for this change stays part of it, even if it has been pushed to the upstream.
fn was_any_made_here(root: &Path, head: &str, commits: &BTreeSet<String>, is_session: bool) -> Result<bool> {
    let mut logs = git(root, &["for-each-ref", "--format=%(refname)", "--contains", head, "refs/heads/"]).lines()?;
    if is_session {
        logs.push("HEAD".into());
    }
    for log in logs {
        if reflog(root, &log)?.iter().any(|(commit, action)| made_a_commit(action) && commits.contains(commit)) {
            return Ok(true);
        }
    }
    Ok(false)
}

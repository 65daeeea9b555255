//! A local base branch that is behind its upstream. A change that was rebased on the upstream then holds other
//! people's commits, which have landed already and are not its own.
//!
//! In any doubt the local branch stays the base, since the review then covers more.

use std::collections::BTreeSet;
use std::path::Path;

use super::names::find_ref;
use super::{git, reflog};
use crate::api::wire::Worktree;
use crate::base::error::Result;

/// Gives the upstream's name, such as `origin/main`, and its newest commit that `head` has. Gives `None` unless `head`
/// has commits of the upstream that `branch` lacks, and all of them came from elsewhere.
pub(super) fn lead(
    root: &Path,
    branch: &str,
    head: &str,
    worktree: Option<&Worktree>,
) -> Result<Option<(String, String)>> {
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
    Ok(Some((name.into(), fork)))
}

/// A commit that was made for this change stays part of it, even if it has been pushed to the upstream.
fn was_any_made_here(root: &Path, head: &str, commits: &BTreeSet<String>, is_session: bool) -> Result<bool> {
    let mut logs = git(root, &["for-each-ref", "--format=%(refname)", "--contains", head, "refs/heads/"]).lines()?;
    if is_session {
        logs.push("HEAD".into());
    }
    for log in logs {
        if has_made_any(root, &log, commits)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether the reflog of this name records that one of `commits` was made, and not merely fetched or merged.
pub(super) fn has_made_any(root: &Path, log: &str, commits: &BTreeSet<String>) -> Result<bool> {
    let verbs = ["commit", "cherry-pick", "revert", "am"];
    let rebase_steps = ["(pick)", "(continue)", "(reword)", "(squash)", "(fixup)"];
    let makes_a_commit = |subject: &str| {
        let action = subject.split(':').next().unwrap_or_default();
        verbs.iter().any(|verb| action.starts_with(verb)) || rebase_steps.iter().any(|step| action.ends_with(step))
    };
    Ok(reflog(root, log)?.iter().any(|(commit, subject)| makes_a_commit(subject) && commits.contains(commit)))
}

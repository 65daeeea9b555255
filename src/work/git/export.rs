//! Bringing the commits of a session's private clone to the person's repository.

use std::path::{Path, PathBuf};

use super::lane::landing;
use super::names::{find_commit, find_ref, is_ancestor};
use super::{clone, git};
use crate::api::wire::Worktree;
use crate::base::error::{Code, Error, Result};
use crate::core::job::{Change, Checkout, Target};
use crate::work::sandbox::{Enclosure, Visit};

/// Moves the session's branch to where its agent is, unless that would drop a commit of the person's.
pub fn update_branch(clone: &Worktree) -> Result<()> {
    let Some(enclosure) = Enclosure::around(&clone.path) else { return Ok(()) };
    let (repository, branch) = (&clone.repository, clone.branch_name());
    let name = format!("refs/heads/{branch}");
    let mut visit = Visit::to(&clone.path)?;
    let (before, after) = (find_ref(repository, &name)?, visit.ask(find_branch, (clone.path.clone(), name.clone()))?);
    let Some((before, after)) = before.zip(after).filter(|(before, after)| before != after) else { return Ok(()) };
    clone::import(&mut visit, clone, &after)?;
    let is_as_left =
        super::reflog(repository, &name)?.first().is_some_and(|(_, message)| message == landing::REFLOG_MESSAGE);
    if is_as_left || is_ancestor(repository, &before, &after)? {
        return landing::move_branch(
            &Target { source: enclosure.terms()?.source, branch: branch.into(), remote: None, stacked_on: None },
            branch,
            &before,
            &after,
        );
    }
    Err(Error::new(
        Code::TargetBusy,
        format!("{branch} stays where it is, since you have moved it; the agent's commit is {after}"),
    ))
}

/// An agent may have switched to a branch of its own. HEAD counts if it has all that the session's branch has.
pub(super) fn find_branch((clone, full_name): (PathBuf, String)) -> Result<Option<String>> {
    let is_ahead = is_ancestor(&clone, &full_name, "HEAD").unwrap_or(true);
    if is_ahead { find_commit(&clone, "HEAD") } else { find_ref(&clone, &full_name) }
}

/// Imports the commits and stashes that only a clone has, and gives their tips. The branch moves to a tip that extends it.
pub(super) fn import_tips(clone: &Worktree) -> Result<Vec<String>> {
    if clone.path.join(".git").symlink_metadata().is_err() {
        return Ok(Vec::new());
    }
    let (repository, branch) = (&clone.repository, clone.branch_name());
    let name = format!("refs/heads/{branch}");
    let mut visit = Visit::to(&clone.path)?;
    let (tips, stashes) = visit.ask(find_tips, (clone.clone(), clone::known_tips(repository)?))?;
    stashes.iter().try_for_each(|stash| clone::import(&mut visit, clone, stash))?;
    for commit in &tips {
        clone::import(&mut visit, clone, commit)?;
        if let Some(before) = find_ref(repository, &name)?
            && is_ancestor(repository, &before, commit)?
        {
            // Git refuses if the person has the branch checked out, and the commit then gets a branch of its own.
            let _ = git(repository, &["branch", "--force", "--no-track", branch, commit]).run();
        }
    }
    Ok([tips, stashes].concat())
}

/// The tips of the clone's own commits, and its stashes.
pub(super) fn find_tips((clone, known): (Worktree, String)) -> Result<(Vec<String>, Vec<String>)> {
    let own = clone::own_commits(&clone, &known, false).unwrap_or_default();
    let stashes = git(&clone.path, &["stash", "list", "--format=%H"]).lines().unwrap_or_default();
    if own.is_empty() {
        return Ok((own, stashes));
    }
    let ids = own.iter().filter_map(|line| line.split(' ').next());
    Ok((git(&clone.path, &["merge-base", "--independent"]).args(ids).lines()?, stashes))
}

/// Imports the commit `rev` of a confined folder, or else one that has its files as they are. Gives that commit, and
/// the folder's HEAD if uncommitted work makes them differ.
pub fn import_files(folder: &Path, repository: &Path, rev: Option<&str>) -> Result<(String, Option<String>)> {
    let mut visit = Visit::to(folder)?;
    let (commit, head) = visit.ask(commit_files, (folder.into(), rev.map(String::from)))?;
    let clone = Worktree { repository: repository.into(), path: folder.into(), ..Worktree::default() };
    clone::import(&mut visit, &clone, &commit)?;
    Ok((commit, head))
}

pub(super) fn commit_files((folder, rev): (PathBuf, Option<String>)) -> Result<(String, Option<String>)> {
    let checkout = Checkout::around(&folder)?;
    if rev.is_none() {
        checkout.require_nothing_in_progress()?;
    }
    let change = Change::measure(checkout, None, rev.as_deref())?;
    Ok((change.commit()?, change.head.filter(|_| change.dirty)))
}

//! Merging lanes into their target, in a worktree of lanemux's own, and merging the target into a lane.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::pin::{Pin, target_tip, unmerged_files};
use super::target::Target;
use super::worktree::tip;
use super::{Checkout, folder, git, git_with, include, is_ancestor, shown};
use crate::error::{Context, Result};
use crate::wire::Worktree;

/// The user's settings that would have git prompt, stash, recall an old resolution, or go on in the background.
pub(super) const UNATTENDED: [&str; 8] = [
    "commit.gpgSign=false",
    "core.safecrlf=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "merge.autoStash=false",
    "merge.verifySignatures=false",
    "rerere.enabled=false",
    "submodule.recurse=false",
];

/// A lane that is to be merged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Candidate {
    pub branch: String,
    pub pin: Pin,
    pub message: String,
    pub squash: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Merged {
    Included,
    /// The target has all of it already.
    AlreadyThere,
    ConflictsWithTarget,
    /// It conflicts with the merge of earlier candidates, which may not land.
    MustWait,
    /// Its branch has moved on, or the target has dropped commits that it is built on. So its pin is not its change.
    Stale,
}

/// A worktree in which candidates have been merged.
pub struct Merges {
    /// The target's tip that they were merged into.
    pub base: String,
    pub head: String,
    /// One for each candidate.
    pub merged: Vec<Merged>,
}

/// Whether the candidate's branch is still at its pin.
pub(super) fn is_current(repository: &Path, candidate: &Candidate) -> Result<bool> {
    Ok(tip(repository, &candidate.branch)?.as_ref() == Some(&candidate.pin.commit))
}

/// Merges each candidate in turn into the target's tip. The worktree is made if it is missing or cannot be cleaned, and
/// is left with the files of the last merge, and the ignored ones that it had.
pub fn merge_all(target: &Target, landing: &Worktree, candidates: &[Candidate]) -> Result<Merges> {
    let base = target_tip(target.repository(), &target.branch)?;
    let checkout = match Checkout::of(landing).and_then(|checkout| clean(&checkout, &base).map(|()| checkout)) {
        Ok(checkout) => checkout,
        Err(_) => make_afresh(target, landing, &base)?,
    };
    let mut head = base.clone();
    let mut merged = Vec::new();
    for candidate in candidates {
        let is_stale =
            !is_current(target.repository(), candidate)? || !is_ancestor(&checkout.root, &candidate.pin.fork, &base)?;
        if is_stale {
            merged.push(Merged::Stale);
            continue;
        }
        let is_first = head == base;
        merged.push(match merge_one(&checkout, &head, candidate)? {
            None if is_first => Merged::ConflictsWithTarget,
            None => Merged::MustWait,
            Some(commit) if commit == base => Merged::AlreadyThere,
            Some(commit) => {
                head = commit;
                Merged::Included
            }
        });
        clean(&checkout, &head)?;
    }
    include::copy(&target.present_source(), &landing.path, |_| {})?;
    Ok(Merges { base, head, merged })
}

fn make_afresh(target: &Target, landing: &Worktree, commit: &str) -> Result<Checkout> {
    folder::erase(landing)?;
    std::fs::create_dir_all(&target.landings).context(format_args!("create {}", target.landings.display()))?;
    folder::add(&target.present_source(), &landing.path, &["--detach", commit], commit, folder::Extent::AsSource)?;
    Checkout::of(landing)
}

/// An earlier check may have checked a branch out, which must not be moved.
fn clean(checkout: &Checkout, commit: &str) -> Result<()> {
    git(&checkout.root, &["update-ref", "--no-deref", "HEAD", commit]).run()?;
    git_with(&checkout.root, &UNATTENDED, &["reset", "--quiet", "--hard"]).run()?;
    git(&checkout.root, &["clean", "--quiet", "-ffd"]).run()
}

/// Gives the new commit, which is `head` if the candidate adds nothing, or `None` for a conflict.
fn merge_one(checkout: &Checkout, head: &str, candidate: &Candidate) -> Result<Option<String>> {
    if is_ancestor(&checkout.root, &candidate.pin.commit, head)? {
        return Ok(Some(head.into()));
    }
    if !begin_merge(checkout, &candidate.pin.commit)?.is_empty() {
        return Ok(None);
    }
    let tree = git(&checkout.root, &["write-tree"]).text()?;
    if candidate.squash && tree == checkout.tree_of(Some(head))? {
        return Ok(Some(head.into()));
    }
    let mut commit =
        git(&checkout.root, &["commit-tree", "--no-gpg-sign", "-m", &candidate.message, &tree, "-p", head]);
    if !candidate.squash {
        commit = commit.args(["-p", &candidate.pin.commit]);
    }
    commit.text().map(Some)
}

/// Merges without committing, and gives the files that have conflicts.
fn begin_merge(checkout: &Checkout, commit: &str) -> Result<Vec<String>> {
    let merge = ["merge", "--quiet", "--no-ff", "--no-commit", "--no-squash", commit];
    let Err(error) = git_with(&checkout.root, &UNATTENDED, &merge).run() else { return Ok(Vec::new()) };
    let conflicted = unmerged_files(checkout)?;
    if conflicted.is_empty() { Err(error) } else { Ok(shown(&conflicted)) }
}

/// Begins to merge the target into a worker's branch, and gives the files that have conflicts. It gives `None`, and
/// does nothing, if the worktree has work that came after `pinned`.
pub fn catch_up(worktree: &Worktree, pinned: &str, into: &str) -> Result<Option<Vec<String>>> {
    let checkout = Checkout::of(worktree)?;
    if checkout.head()?.as_deref() != Some(pinned) {
        return Ok(None);
    }
    match checkout.command_in_progress()? {
        // An earlier run of this has begun it.
        Some("merge") => Ok(Some(shown(&unmerged_files(&checkout)?))),
        None if checkout.edited_files()?.is_empty() => {
            begin_merge(&checkout, &target_tip(&worktree.repository, into)?).map(Some)
        }
        _ => Ok(None),
    }
}

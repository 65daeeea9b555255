//! The errands of a pin, which are its steps in the worker's folder. `pin.rs` has their order.

use serde::{Deserialize, Serialize};

use super::collect::Collector;
use super::merge::Merge;
use super::notes;
use crate::base::error::Result;
use crate::core::job::{Folder, LeftOut};
use crate::work::git::entries::between;
use crate::work::git::store::refs;
use crate::work::git::{git, shown};

/// The ref in a clone that has the commit at which lanemux last left the lane's branch in the person's repository.
const IMPORTED: &str = "refs/lanemux/imported";

#[derive(Serialize, Deserialize)]
pub(super) struct Committed {
    pub collector: Collector,
    pub head: String,
    /// The commit of [`IMPORTED`].
    pub imported: Option<String>,
    pub left_out: LeftOut,
}

/// Commits the worker's files, or says what it has to finish first. `known` are the repository's tips.
pub(super) fn commit_work((folder, message, known): (Folder, String, String)) -> Result<Result<Committed, String>> {
    let collector = Collector::open(&folder)?;
    if let Some(why) = collector.prepare()? {
        return Ok(Err(why));
    }
    let sorted = collector.sort()?;
    if let Some(why) = sorted.obstacle {
        return Ok(Err(why));
    }
    notes::note_conflicts(&collector.own_git_directory, shown(&sorted.unmerged))?;
    let head = collector.commit_work(&sorted, &message)?;
    let imported = refs::find(collector.root(), IMPORTED)?;
    Ok(Ok(Committed { left_out: collector.left_out(&sorted, &known)?, collector, head, imported }))
}

/// A change from outside the folder, merged with the worker's.
#[derive(Serialize, Deserialize)]
pub(super) struct Incoming {
    pub merge: Merge,
    pub name: String,
    /// The person's commit, if the change is on the lane's branch.
    pub on_branch: Option<String>,
    pub is_fast_forward: bool,
}

/// Puts the merge in the folder. Gives the new HEAD, unless it has conflicts.
pub(super) fn take_in((collector, incoming): (Collector, Incoming)) -> Result<Option<String>> {
    let Incoming { merge, name, on_branch, is_fast_forward } = incoming;
    let parent = on_branch.as_deref().filter(|_| !is_fast_forward).map(|commit| (commit, &*name));
    merge.put_in(collector.root(), &collector.own_git_directory, parent)?;
    if let Some(commit) = &on_branch {
        if is_fast_forward {
            git(collector.root(), &["update-ref", "HEAD", commit]).run()?;
        }
        git(collector.root(), &["update-ref", IMPORTED, commit]).run()?;
    }
    merge.conflicts.is_empty().then(|| collector.commit_index(&format!("Take in {name}"))).transpose()
}

/// Whether HEAD got where it is by an amendment of this commit, with only commits and merges since.
pub(super) fn has_amended((collector, commit): (Collector, String)) -> Result<bool> {
    let log = std::fs::read(collector.own_git_directory.join("logs/HEAD")).unwrap_or_default();
    let mut is_amended = false;
    // A line has the commits before and after, and then who has moved HEAD, a tab and how.
    for line in String::from_utf8_lossy(&log).lines() {
        let (mut ids, how) = (line.split(' '), line.split_once('\t').map_or("", |(_, how)| how));
        let (before, after) = (ids.next(), ids.next());
        if before == Some(&commit) && how.starts_with("commit (amend)") {
            is_amended = true;
        } else if before != after && ["reset", "checkout", "rebase"].iter().any(|jump| how.starts_with(jump)) {
            is_amended = false;
        }
    }
    Ok(is_amended)
}

/// What the folder's history has shown.
#[derive(Serialize, Deserialize)]
pub(super) struct Lineage {
    pub head: String,
    pub fork: String,
    /// The target's commits that the folder had before `fork`.
    pub earlier: Vec<String>,
    pub merged_by_others: Vec<String>,
}

/// Gives the commit to pin, and the by-products that it no longer has.
pub(super) fn finish((collector, lineage): (Collector, Lineage)) -> Result<(String, Vec<String>)> {
    let Lineage { head, fork, earlier, merged_by_others } = lineage;
    notes::note_conflicts(&collector.own_git_directory, merged_by_others)?;
    let head = collector.descend_from(head, &fork)?;
    collector.leave_out(head, &fork, &Vec::from_iter(earlier.iter().map(String::as_str)))
}

/// Notes that the lane's branch has the commit. Gives the paths that have had conflicts, or else why a submodule of the
/// change cannot land. That is looked into only if the change has one, and `fork` is then given.
pub(super) fn conclude(
    (collector, commit, fork): (Collector, String, Option<String>),
) -> Result<Result<Vec<String>, String>> {
    if collector.worktree.is_clone {
        git(collector.root(), &["update-ref", IMPORTED, &commit]).run()?;
    }
    if let Some(fork) = fork
        && let Some(why) = collector.unusable_submodule(&between(collector.root(), &fork, &commit)?, &commit)?
    {
        return Ok(Err(why));
    }
    Ok(Ok(notes::conflicted(&collector.own_git_directory)))
}

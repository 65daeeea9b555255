//! Merging the target into a worker's folder.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::collect::Collector;
use super::merge::{Merge, Versions, three_way};
use crate::api::wire::Worktree;
use crate::base::error::Result;
use crate::base::text;
use crate::core::job::{CatchUpRequest, CaughtUp};
use crate::work::git::store::refs;
use crate::work::git::{clone, git};
use crate::work::sandbox::Visit;

const PATCH_BYTES: usize = 16 << 10;

/// Gives `None`, and does nothing, if the folder has work that came after the pin.
pub fn catch_up(request: &CatchUpRequest) -> Result<Option<CaughtUp>> {
    let CatchUpRequest { folder, target, pin, tip, .. } = request;
    let (worktree, repository) = (&folder.worktree, target.repository());
    let mut visit = Visit::to(&worktree.path)?;
    let Some(collector) = visit.ask(open_unless_changed, request.clone())? else { return Ok(None) };
    let (base, their_side) = request.their_side();
    let merge = three_way(repository, base, (&pin.commit, "HEAD"), their_side)?;
    // These refs keep `git gc` from deleting the trees, which the clone only borrows, while the lane is at rest.
    let trees = BTreeSet::from([&pin.tree, &merge.tree]);
    let keep: String = trees.iter().map(|tree| format!("update {}/{tree} {tree}\n", kept_trees(worktree))).collect();
    git(repository, &["update-ref", "--stdin"]).feed(keep.as_bytes()).run()?;
    let updates = worktree.is_clone.then(|| clone::updates_of_target(repository, &target.branch, tip)).transpose()?;
    visit.ask(begin_merge, (collector, merge.clone(), updates, (tip.clone(), target.branch.clone())))?;
    describe(repository, &merge, request).map(Some)
}

/// Gives `None` if the folder has work that came after the pin.
pub(super) fn open_unless_changed(
    CatchUpRequest { folder, pin, tip, .. }: CatchUpRequest,
) -> Result<Option<Collector>> {
    let collector = Collector::open(&folder)?;
    if collector.prepare()?.is_some() || collector.head()? != pin.commit {
        return Ok(None);
    }
    // An earlier run of this may have begun the merge.
    if collector.merging().trim() != tip {
        let sorted = collector.sort()?;
        // A merge leaves a submodule's files as they are, and an earlier one may have left them behind.
        let has_edits = sorted.work.iter().any(|path| !collector.root().join(path).join(".git").exists());
        if collector.is_merging() || sorted.has_staged || has_edits {
            return Ok(None);
        }
    }
    Ok(Some(collector))
}

/// `updates` are for the clone's copies of the target.
pub(super) fn begin_merge(
    (collector, merge, updates, (tip, target)): (Collector, Merge, Option<String>, (String, String)),
) -> Result<()> {
    if let Some(updates) = updates {
        git(collector.root(), &["update-ref", "--stdin"]).feed(updates.as_bytes()).run()?;
    }
    merge.put_in(collector.root(), &collector.own_git_directory, Some((&tip, &target)))
}

fn kept_trees(worktree: &Worktree) -> String {
    format!("refs/lanemux/merges/{}", worktree.path.file_name().unwrap_or_default().display())
}

/// Deletes the refs with which [`catch_up`] has kept trees for this folder.
pub fn release_trees(worktree: &Worktree) -> Result<()> {
    let kept = refs::list(&worktree.repository, &kept_trees(worktree))?;
    let deletions: String = kept.keys().map(|name| format!("delete {}\n", name.display())).collect();
    if deletions.is_empty() {
        return Ok(());
    }
    git(&worktree.repository, &["update-ref", "--stdin"]).feed(deletions.as_bytes()).run()
}

fn describe(repository: &Path, merge: &Merge, request: &CatchUpRequest) -> Result<CaughtUp> {
    if merge.conflicts.is_empty() {
        return Ok(CaughtUp::default());
    }
    let (their_base, (their_commit, their_name)) = request.their_side();
    let paths: Vec<&PathBuf> = merge.conflicts.keys().take(200).collect();
    let diff = |flags: &[&str], before: &str, after: &str| {
        let diff = git(repository, &["--literal-pathspecs", "diff-tree", "-r"]).args(flags);
        diff.args([before, after, "--"]).args(&paths)
    };
    let with_markers = diff(&["-z", "--name-only", "-G^<<<"], &request.pin.tree, &merge.tree).paths()?;
    let line = |(path, [base, ours, theirs]): (&PathBuf, &Versions)| {
        let [you, it] = [ours, theirs].map(|side| match (base, side) {
            (None, None) => "did not have",
            (None, Some(_)) => "added",
            (Some(_), None) => "deleted",
            (Some(_), Some(_)) => "changed",
        });
        let markers = if with_markers.contains(path) { "" } else { "; it has no markers, and holds only one side" };
        format!("{}: you {you} it, and {} {it} it{markers}", path.display(), their_name)
    };
    let patch = diff(&["--patch", "--no-ext-diff", "--no-textconv"], their_base, their_commit).text()?;
    Ok(CaughtUp {
        conflicts: merge.conflicts.iter().map(line).collect(),
        targets_side: text::clip(&patch, PATCH_BYTES).into(),
    })
}

//! Undoing a landed change in a worker's folder.

use super::collect::Collector;
use super::merge::{Merge, three_way};
use crate::base::error::Result;
use crate::core::job::{Folder, RevertRequest};
use crate::work::git::shown;
use crate::work::sandbox::Visit;

/// Gives the paths that have conflicts.
pub fn revert(RevertRequest { folder, target, from, to }: &RevertRequest) -> Result<Vec<String>> {
    let ours = (&*folder.worktree.base_commit, &*target.branch);
    let merge = three_way(target.repository(), to, ours, (from, "before the change"))?;
    let conflicts = shown(merge.conflicts.keys());
    Visit::to(&folder.worktree.path)?.ask(put_in, (folder.clone(), merge)).map(|()| conflicts)
}

pub(super) fn put_in((folder, merge): (Folder, Merge)) -> Result<()> {
    let collector = Collector::open(&folder)?;
    merge.put_in(collector.root(), &collector.own_git_directory, None)
}

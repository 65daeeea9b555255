//! Removing the folder and the branch of a lane that has landed.

use std::fs;
use std::path::{Path, PathBuf};

use super::collect::Collector;
use super::landing;
use crate::base::error::{Context, Result};
use crate::base::home::Home;
use crate::core::job::{RetireRequest, Retired};
use crate::work::git::worktree::{self, tip};
use crate::work::git::{clone, folder, git, unsaved};

pub fn retire(home: &Home, request: &RetireRequest) -> Result<Retired> {
    let worktree = &request.folder.worktree;
    let _ = fs::remove_file(landing::record_of(home, request.lane));
    let name = worktree.path.file_name().unwrap_or_default().display();
    let shelf = home.left_out().join(format!("{name}-{}", request.lane));
    if tip(&worktree.repository, worktree.branch_name())?.is_some_and(|tip| tip != request.pinned) {
        return Ok(Retired::Kept("it has a commit that did not land".into()));
    }
    if worktree.path.exists() {
        let collector = Collector::open(&request.folder)?;
        let sorted = collector.sort()?;
        let own_commits = if worktree.is_clone { clone::own_commits(worktree, false)? } else { Vec::new() };
        let head = Some(collector.head()?).filter(|head| *head != request.pinned);
        if let Some(commit) = own_commits.into_iter().next().or(head) {
            return Ok(Retired::Kept(format!("it has a commit that did not land: {commit}")));
        }
        let mut uncommitted = sorted.work.iter().map(|path| path.display().to_string()).chain(sorted.obstacle);
        let staged = sorted.has_staged.then(|| "what is staged".into());
        if let Some(first) = uncommitted.next().or(staged).or(unsaved::commits_in_submodules(worktree)?.pop()) {
            return Ok(Retired::Kept(format!("it has work that is not committed, such as: {first}")));
        }
        if let Some(dependant) = clone::dependants(worktree).first() {
            return Ok(Retired::Kept(format!("the worktree {} was made from it", dependant.display())));
        }
        folder::require_unlocked(worktree)?;
        shelve(&collector, &sorted.own, &shelf)?;
    }
    worktree::take_back(worktree)?;
    Ok(Retired::Gone(shelf.exists().then_some(shelf)))
}

/// Moves the worker's own files to `shelf`, and writes each entry of its stash there as a patch.
fn shelve(collector: &Collector, own: &[PathBuf], shelf: &Path) -> Result<()> {
    let (root, doing) = (&collector.checkout.root, "keep the files that were left out");
    for path in own.iter().map(|path| path.components().as_path()) {
        let kept = shelf.join(path);
        fs::create_dir_all(kept.parent().unwrap_or(shelf))
            .and_then(|()| fs::rename(root.join(path), kept))
            .context(doing)?;
    }
    for number in 0..collector.stashes()?.len() {
        let show = ["stash", "show", "--patch", "--binary", "--include-untracked", "--no-ext-diff"];
        let patch = git(root, &show).args([format!("stash@{{{number}}}")]).bytes()?;
        fs::create_dir_all(shelf)
            .and_then(|()| fs::write(shelf.join(format!("stash-{number}.patch")), patch))
            .context(doing)?;
    }
    Ok(())
}

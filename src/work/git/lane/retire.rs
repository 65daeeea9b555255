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
use crate::work::sandbox::{Enclosure, Visit};

const GATHERED: &str = ".git/lanemux-left-out";

pub fn retire(home: &Home, request: &RetireRequest) -> Result<Retired> {
    let worktree = &request.folder.worktree;
    let _ = fs::remove_file(landing::record_of(home, request.lane));
    let name = worktree.path.file_name().unwrap_or_default().display();
    let shelf = home.left_out().join(format!("{name}-{}", request.lane));
    if tip(&worktree.repository, worktree.branch_name())?.is_some_and(|tip| tip != request.pinned) {
        return Ok(Retired::Kept("it has a commit that did not land".into()));
    }
    if worktree.path.exists() {
        folder::require_unlocked(worktree)?;
        // Files cannot be moved out of a sandbox, so they are first gathered within the folder.
        let gathered = Enclosure::around(&worktree.path).map(|_| worktree.path.join(GATHERED));
        let place = gathered.clone().unwrap_or(shelf.clone());
        let known = clone::known_tips(&worktree.repository)?;
        let unsaved = Visit::to(&worktree.path)?.ask(shelve_unless_unsaved, (request.clone(), known, place))?;
        if let Some(why) = unsaved {
            return Ok(Retired::Kept(why));
        }
        // The sandbox has ended, so a folder cannot become a link between the look and the move. If the shelf is there, an
        // earlier run has filled it.
        let is_folder = |path: &Path| path.symlink_metadata().is_ok_and(|file| file.is_dir());
        if let Some(gathered) =
            gathered.filter(|gathered| is_folder(&worktree.path.join(".git")) && is_folder(gathered) && !shelf.exists())
        {
            let moved = fs::create_dir_all(home.left_out()).and_then(|()| fs::rename(gathered, &shelf));
            moved
                .and_then(|()| fs::File::open(&shelf)?.set_modified(std::time::SystemTime::now()))
                .context("keep the files that were left out")?;
        }
    }
    worktree::take_back(worktree)?;
    Ok(Retired::Gone(shelf.exists().then_some(shelf)))
}

/// Says why the folder has to stay, if it has. `known` are the repository's tips.
pub(super) fn shelve_unless_unsaved(
    (request, known, shelf): (RetireRequest, String, PathBuf),
) -> Result<Option<String>> {
    let worktree = &request.folder.worktree;
    let collector = Collector::open(&request.folder)?;
    let sorted = collector.sort()?;
    let own_commits = if worktree.is_clone { clone::own_commits(worktree, &known, false)? } else { Vec::new() };
    let head = Some(collector.head()?).filter(|head| *head != request.pinned);
    if let Some(commit) = own_commits.into_iter().next().or(head) {
        return Ok(Some(format!("it has a commit that did not land: {commit}")));
    }
    let mut uncommitted = sorted.work.iter().map(|path| path.display().to_string()).chain(sorted.obstacle);
    let staged = sorted.has_staged.then(|| "what is staged".into());
    if let Some(first) = uncommitted.next().or(staged).or(unsaved::commits_in_submodules(worktree)?.pop()) {
        return Ok(Some(format!("it has work that is not committed, such as: {first}")));
    }
    if let Some(dependant) = clone::dependants(worktree).first() {
        return Ok(Some(format!("the worktree {} was made from it", dependant.display())));
    }
    shelve(&collector, &sorted.own, &shelf).map(|()| None)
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

//! A throwaway worktree for one reviewer. Its folder is locked until a review box has it, so that the hub can tell one
//! that is being made from one whose command was killed.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::{Change, folder};
use crate::error::{Context, Result};
use crate::home::Home;
use crate::wire::Worktree;

/// Dropping it erases it, unless it was handed over.
pub struct Snapshot {
    pub worktree: Worktree,
    claim: Option<File>,
    is_handed_over: bool,
}

impl Snapshot {
    /// `commit` holds the change, and is the snapshot's HEAD. The folder gets the files of `tree`.
    pub fn take(home: &Home, change: &Change, commit: &str, tree: &str) -> Result<Self> {
        let (path, claim) = claim_folder(&folder::prepare(home, &home.snapshots())?)?;
        let (repository, base) = (change.checkout.repository.clone(), change.base.clone().unwrap_or(commit.into()));
        let worktree = Worktree { repository, path, branch: None, base: base.clone(), base_commit: base };
        let snapshot = Self { worktree, claim, is_handed_over: false };
        folder::add(&snapshot.worktree.repository, &snapshot.worktree.path, &["--detach", commit], tree)
            .map(|()| snapshot)
    }

    /// From now on the hub erases it, when its review ends.
    pub fn hand_over(mut self) {
        self.is_handed_over = true;
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        self.claim = None;
        if !self.is_handed_over {
            // If this fails, the hub's next sweep tries again.
            let _ = folder::erase(&self.worktree);
        }
    }
}

fn claim_folder(parent: &Path) -> Result<(PathBuf, Option<File>)> {
    loop {
        let path = parent.join(format!("review-{:012x}", getrandom::u64().context("get random bytes")? >> 16));
        fs::create_dir(&path).context(format_args!("create {}", path.display()))?;
        let claim = folder::take_turn(&path);
        // A sweep may have come before the lock.
        if path.exists() {
            return Ok((path, claim));
        }
    }
}

/// Erases every one, waiting for any that is being erased already.
pub fn erase_snapshots(home: &Home) {
    for path in all(home) {
        let _turn = folder::take_turn(&path);
        let _ = folder::erase_locked(&path, folder::repository_of(&path).as_deref());
    }
}

fn all(home: &Home) -> impl Iterator<Item = PathBuf> {
    home.snapshots().canonicalize().and_then(fs::read_dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// A snapshot that no command is making, with a lock that keeps it so.
pub struct Unclaimed {
    pub path: PathBuf,
    _lock: File,
}

impl Unclaimed {
    pub fn erase(self) -> Result<()> {
        folder::erase_locked(&self.path, folder::repository_of(&self.path).as_deref())
    }
}

/// It never waits.
pub fn unclaimed_snapshots(home: &Home) -> Vec<Unclaimed> {
    let lock = |path: PathBuf| {
        File::open(&path).ok().filter(|folder| folder.try_lock().is_ok()).map(|_lock| Unclaimed { path, _lock })
    };
    all(home).filter_map(lock).collect()
}

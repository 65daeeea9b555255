//! A throwaway worktree for one reviewer, or a private clone for one that is confined. Its folder is locked while it is being erased.

use std::fs::{self, File};
use std::path::PathBuf;

use super::config::Config;
use super::folder;
use super::{check_out, clone};
use crate::api::wire::Worktree;
use crate::base::error::{Context, Result};
use crate::base::home::Home;
use crate::core::job::{Change, Checkout};

/// Picks a place for a snapshot of `commit`, which holds the change. Nothing is made there yet.
pub fn plan_snapshot(home: &Home, change: &Change, commit: &str) -> Result<Worktree> {
    let name = format!("review-{:012x}", getrandom::u64().context("get random bytes")? >> 16);
    let path = folder::prepare(home, &home.snapshots())?.join(name);
    let base = change.base.clone().unwrap_or(commit.into());
    let repository = change.checkout.repository.clone();
    Ok(Worktree { repository, path, base: base.clone(), base_commit: base, ..Worktree::default() })
}

/// The snapshot's HEAD is `commit`, and its folder gets all files of `tree`. It replaces what an earlier attempt left.
pub fn take_snapshot(source: &Checkout, snapshot: &Worktree, commit: &str, tree: &str) -> Result<()> {
    folder::erase(snapshot)?;
    if snapshot.is_clone {
        let mut config = Config::of(&source.root)?;
        config.0.retain(|setting| !setting.key.starts_with("core.sparse"));
        clone::make(source, &config, &snapshot.path, ("base", &snapshot.base_commit), ("review", commit))?;
        return check_out(&snapshot.path, &[commit, tree]).run();
    }
    folder::add(source, &snapshot.path, &["--detach", commit], tree, &["core.sparseCheckout=false"])
}

/// Erases every snapshot, and waits for any that another process is erasing.
pub fn erase_snapshots(home: &Home) {
    for path in all(home) {
        let _ = folder::erase_unclaimed(&path);
    }
}

fn all(home: &Home) -> impl Iterator<Item = PathBuf> {
    home.snapshots().canonicalize().and_then(fs::read_dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// A snapshot that no other process is working on, with a lock that keeps it so.
pub struct Unclaimed {
    pub path: PathBuf,
    _lock: File,
}

impl Unclaimed {
    pub fn erase(self) -> Result<()> {
        folder::erase_locked(&self.path, folder::repository_of(&self.path).as_deref())
    }
}

/// The snapshots that can be locked without waiting.
pub fn unclaimed_snapshots(home: &Home) -> Vec<Unclaimed> {
    let lock = |path: PathBuf| {
        File::open(&path).ok().filter(|folder| folder.try_lock().is_ok()).map(|_lock| Unclaimed { path, _lock })
    };
    all(home).filter_map(lock).collect()
}

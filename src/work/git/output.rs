//! The ignored files that an agent has written in its worktree, such as a report in `out/`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{folder, git};
use crate::api::wire::Worktree;
use crate::base::error::{Context, Result};
use crate::work::sandbox::Visit;

/// A file in the worktree's git directory, which is written when the set-up has ended.
const READY: &str = "lanemux-ready";

/// If this file is beside it, every `rm` counts those ignored files as work, since the person was told they are kept.
const GUARDED: &str = "lanemux-has-output";

/// Merely running a Python project writes these.
const CACHES: [&str; 4] = ["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"];

fn mark(worktree: &Worktree, name: &str) -> PathBuf {
    folder::git_directory_of(&worktree.repository, &worktree.path).join(name)
}

pub fn note_ready(worktree: &Worktree) -> Result<()> {
    fs::write(mark(worktree, READY), "").context("note that the worktree is ready")
}

pub fn guard_output(worktree: &Worktree) -> Result<()> {
    Visit::to(&worktree.path)?.ask(write_guard, worktree.clone())
}

pub(super) fn write_guard(worktree: Worktree) -> Result<()> {
    fs::write(mark(&worktree, GUARDED), "").context("note that the worktree's ignored files are to be kept")
}

/// A line for each ignored file that was written after the set-up, if [`guard_output`] has been called.
pub(super) fn guarded_output(worktree: &Worktree) -> Result<Vec<String>> {
    if !worktree.path.exists() || !mark(worktree, GUARDED).exists() {
        return Ok(Vec::new());
    }
    // This uses the inode's change time, since a copy or an archive can set the time of modification.
    let changed_at = |path: &Path| path.symlink_metadata().ok().map(|file| (file.ctime(), file.ctime_nsec()));
    let ready_at = changed_at(&mark(worktree, READY));
    let ignored = git(&worktree.path, &["ls-files", "-z", "--others", "--ignored", "--exclude-standard"]).paths()?;
    let is_cached = |path: &PathBuf| path.iter().any(|part| CACHES.iter().any(|cache| part == *cache));
    let files = ignored.into_iter().filter(|path| !is_cached(path)).map(|path| worktree.path.join(path));
    Ok(files.filter(|file| changed_at(file) > ready_at).map(|file| format!("ignored {}", file.display())).collect())
}

//! A worktree's folder and git's record of it: adding both, and erasing both.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{git, git_with};
use crate::error::{Context, Result};
use crate::home::Home;
use crate::wire::Worktree;

/// `rm` finds stray commits by the reflogs. Git goes on writing one that exists, whatever the user has configured.
pub(super) const WITH_REFLOG: &str = "core.logAllRefUpdates=true";

/// Locks `folder` until the file is dropped. Git fails if it lists worktrees while another process is half way through
/// recording one, so lanemux's processes take turns. On a file system that cannot lock a folder, they go without.
pub(super) fn take_turn(folder: &Path) -> Option<File> {
    let file = File::open(folder).ok()?;
    file.lock().ok()?;
    Some(file)
}

/// `target` is a branch, or `--detach` and a commit. The folder gets the files of `tree`, and no others even briefly.
pub(super) fn add(repository: &Path, path: &Path, target: &[&str], tree: &str) -> Result<()> {
    let turn = take_turn(repository);
    let arguments = ["worktree", "add", "--quiet", "--no-checkout"];
    git_with(repository, &["core.sparseCheckout=false", WITH_REFLOG], &arguments).args([path]).args(target).run()?;
    drop(turn);
    git(path, &["read-tree", "--reset", "-u", "--no-recurse-submodules", "--no-sparse-checkout", tree]).run()
}

/// Deletes a worktree that lanemux made, whatever it holds. It returns only when the folder is gone, even if another
/// process began first. It runs no git, since the hub may have none on its PATH.
pub fn erase(worktree: &Worktree) -> Result<()> {
    let _turn = take_turn(&worktree.path);
    erase_locked(&worktree.path, Some(&worktree.repository))
}

pub(super) fn erase_locked(path: &Path, repository: Option<&Path>) -> Result<()> {
    if let Some(repository) = repository
        && let Some(record) = record_of(repository, path)
    {
        let _turn = take_turn(repository);
        remove_all(&record).context(format_args!("delete {}", record.display()))?;
    }
    remove_all(path).context(format_args!("delete {}", path.display()))
}

pub(super) fn repository_of(worktree: &Path) -> Option<PathBuf> {
    let link = fs::read_to_string(worktree.join(".git")).ok()?;
    let record = worktree.join(link.strip_prefix("gitdir: ")?.trim_end_matches('\n'));
    // The record is `REPOSITORY/worktrees/NAME`.
    record.ancestors().nth(2)?.canonicalize().ok()
}

/// Where git keeps this worktree's HEAD and index. It is found even when the worktree has vanished.
pub(super) fn record_of(repository: &Path, worktree: &Path) -> Option<PathBuf> {
    let own = worktree.join(".git");
    let mut records = fs::read_dir(repository.join("worktrees")).ok()?.flatten().map(|entry| entry.path());
    records.find(|record| {
        let Ok(link) = fs::read_to_string(record.join("gitdir")) else { return false };
        let link = record.join(link.trim_end_matches('\n'));
        link == own || link.canonicalize().is_ok_and(|real| real == own)
    })
}

fn remove_all(path: &Path) -> io::Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        // Some package managers leave their folders read-only.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            make_writable(path)?;
            fs::remove_dir_all(path)
        }
        removed => removed,
    }
}

fn make_writable(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700))?;
    for entry in fs::read_dir(folder)?.flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            make_writable(&entry.path())?;
        }
    }
    Ok(())
}

/// Creates one of the home's folders for worktrees, and gives its real path.
pub(super) fn prepare(home: &Home, folder: &Path) -> Result<PathBuf> {
    home.create()?;
    let real = fs::create_dir_all(folder).and_then(|()| folder.canonicalize());
    real.context(format_args!("create {}", folder.display()))
}

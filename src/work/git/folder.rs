//! A worktree's folder and git's record of it: adding both, and erasing both.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::config::Config;
use super::store::named_git_directory;
use super::{IN_PARALLEL, filters, git_with};
use crate::api::wire::Worktree;
use crate::base::error::{Code, Context, Error, Result};
use crate::base::home::Home;
use crate::core::job::Checkout;
use crate::work::sandbox::Enclosure;
use crate::work::{remove_all, remove_checkout, without_dots};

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
/// Git is run in `source`, because it copies that worktree's own settings and sparse patterns to the new one.
pub(super) fn add(source: &Checkout, path: &Path, target: &[&str], tree: &str, settings: &[&str]) -> Result<()> {
    let (repository, settings) = (&source.repository, &[&[WITH_REFLOG, IN_PARALLEL], settings].concat());
    let turn = take_turn(repository);
    let arguments = ["worktree", "add", "--quiet", "--no-checkout"];
    git_with(&source.root, settings, &arguments).args([path]).args(target).run()?;
    drop(turn);
    let record = record_of(repository, path)
        .ok_or_else(|| Error::new(Code::GitFailed, format!("git has no record of the worktree {}", path.display())))?;
    filters::share_keys(source, &Config::of(&source.root)?, &record)?;
    // Both places are named, as `git worktree add` names them, so that `core.worktree` cannot send the files elsewhere.
    let check_out = git_with(path, settings, &["read-tree", "--reset", "-u", "--no-recurse-submodules", tree]);
    check_out.env("GIT_DIR", record).env("GIT_WORK_TREE", path).run()
}

/// Fails if `git worktree lock` protects a session's worktree. One `--force` does not override that for git either.
pub fn require_unlocked(worktree: &Worktree) -> Result<()> {
    let record = worktree.branch.as_ref().and_then(|_| record_of(&worktree.repository, &worktree.path));
    let Some(lock) = record.map(|record| record.join("locked")).filter(|lock| lock.exists()) else { return Ok(()) };
    let path = worktree.path.display();
    let mut why = format!("the worktree {path} is locked");
    let reason = fs::read_to_string(lock).unwrap_or_default();
    if !reason.trim().is_empty() {
        why = format!("{why}: {}", reason.trim());
    }
    Err(Error::new(Code::GitLocked, why).hint(format!("git worktree unlock '{path}'")))
}

/// Deletes a worktree that lanemux made, whatever it holds. It returns only when the folder is gone, even if another
/// process began first. It runs no git, since the hub may have none on its PATH.
pub fn erase(worktree: &Worktree) -> Result<()> {
    let _turn = take_turn(&worktree.path);
    erase_locked(&worktree.path, Some(&worktree.repository))
}

/// Deletes a folder that no session has, with git's record of it if it is a worktree.
pub fn erase_unclaimed(path: &Path) -> Result<()> {
    let _turn = take_turn(path);
    erase_locked(path, repository_of(path).as_deref())
}

pub(super) fn erase_locked(path: &Path, repository: Option<&Path>) -> Result<()> {
    if let Some(repository) = repository
        && let Some(record) = record_of(repository, path).or_else(|| half_deleted_record(repository, path))
    {
        let _turn = take_turn(repository);
        remove_all(&record).context(format_args!("delete {}", record.display()))?;
    }
    remove_checkout(path).and_then(|()| Enclosure::erase(path)).context(format_args!("delete {}", path.display()))
}

/// A process that was killed while it deleted the record may have left it without the file that names its worktree. The
/// worktree is deleted last, so its `.git` still names the record. An agent can write that, so no whole record counts.
fn half_deleted_record(repository: &Path, worktree: &Path) -> Option<PathBuf> {
    let record = repository.join("worktrees").join(named_record(worktree)?.file_name()?);
    worktree_of(&record).is_none().then_some(record)
}

/// A clone has no record, since its git directory is within it.
fn named_record(worktree: &Path) -> Option<PathBuf> {
    named_git_directory(worktree).filter(|_| worktree.join(".git").is_file())
}

pub(super) fn repository_of(worktree: &Path) -> Option<PathBuf> {
    // The record is `REPOSITORY/worktrees/NAME`.
    named_record(worktree)?.ancestors().nth(2)?.canonicalize().ok()
}

/// A record is the folder in which git keeps one linked worktree's HEAD and index.
pub(super) fn records(repository: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(repository.join("worktrees")).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub(super) fn linked_worktrees(repository: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    records(repository).filter_map(|record| worktree_of(&record))
}

/// The worktree's own git directory: its record, or for a clone its `.git`. This runs no git.
pub(super) fn git_directory_of(repository: &Path, worktree: &Path) -> PathBuf {
    record_of(repository, worktree).unwrap_or(worktree.join(".git"))
}

/// The worktree that a record is of, whether or not that still exists.
pub(super) fn worktree_of(record: &Path) -> Option<PathBuf> {
    let link = fs::read_to_string(record.join("gitdir")).ok()?;
    record.join(link.trim_end_matches('\n')).parent().map(PathBuf::from)
}

/// The record of this worktree. It is found even if the worktree has been deleted.
pub(super) fn record_of(repository: &Path, worktree: &Path) -> Option<PathBuf> {
    // With `worktree.useRelativePaths`, git's records hold paths with `..` in them.
    let is_own =
        |place: PathBuf| without_dots(&place) == worktree || place.canonicalize().is_ok_and(|real| real == worktree);
    records(repository).find(|record| worktree_of(record).is_some_and(is_own))
}

/// Whether a tool has marked this folder as one that it can make again.
pub(super) fn is_marked_by_tool(folder: &Path) -> bool {
    ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|mark| folder.join(mark).is_file())
}

/// Creates one of the home's folders for worktrees, and gives its real path.
pub(super) fn prepare(home: &Home, folder: &Path) -> Result<PathBuf> {
    home.create()?;
    let real = fs::create_dir_all(folder).and_then(|()| folder.canonicalize());
    real.context(format_args!("create {}", folder.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Makes a repository's git directory, a linked worktree and its record, as far as erasing looks at them.
    fn linked(top: &Path, name: &str) -> (PathBuf, PathBuf) {
        let (worktree, record) = (top.join(name), top.join("repository/worktrees").join(name));
        fs::create_dir_all(&worktree).and_then(|()| fs::create_dir_all(&record)).unwrap();
        fs::write(worktree.join(".git"), format!("gitdir: {}\n", record.display())).unwrap();
        fs::write(record.join("gitdir"), format!("{}/.git\n", worktree.display())).unwrap();
        fs::write(record.join("HEAD"), "").unwrap();
        (worktree, record)
    }

    #[test]
    fn a_record_that_a_killed_process_has_half_deleted_goes_with_its_worktree() {
        let top = tempfile::tempdir().unwrap();
        let (worktree, record) = linked(&top.path().canonicalize().unwrap(), "snapshot");
        fs::remove_file(record.join("gitdir")).unwrap();
        erase_unclaimed(&worktree).unwrap();
        assert!(!worktree.exists() && !record.exists());
    }

    #[test]
    fn a_worktree_that_names_the_record_of_another_does_not_take_that_along() {
        let top = tempfile::tempdir().unwrap();
        let real = top.path().canonicalize().unwrap();
        let ((worktree, record), (other, others_record)) = (linked(&real, "snapshot"), linked(&real, "other"));
        fs::remove_dir_all(record).unwrap();
        fs::copy(other.join(".git"), worktree.join(".git")).unwrap();
        erase_unclaimed(&worktree).unwrap();
        assert!(!worktree.exists() && others_record.exists());
    }
}

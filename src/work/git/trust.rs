//! Whether git still accepts the repository of a worktree that was made earlier.
//!
//! `safe.directory` names the user's checkout, and not the worktrees that lanemux adds to it. So a worktree is trusted
//! as long as its repository is.

use std::path::{Path, PathBuf};

use super::{folder, git_if_trusted};
use crate::api::wire::Worktree;
use crate::base::error::{Code, Error, Result};

/// Passes if git opens the repository from this worktree, from the main checkout or from any other worktree.
pub(super) fn require(worktree: &Worktree) -> Result<()> {
    let repository = &worktree.repository;
    // The git directory is named here on purpose, which is all that `safe.bareRepository=explicit` asks for.
    let open =
        |place: &Path| git_if_trusted(place, &["safe.bareRepository=all"], &["rev-parse", "--git-common-dir"]).path();
    let refusal = match (!worktree.is_clone).then(|| open(&worktree.path)).transpose() {
        Ok(Some(common)) if is_same(&worktree.path.join(&common), repository) => return Ok(()),
        Ok(_) => None,
        Err(error) if error.code == Code::GitFailed => Some(error),
        Err(error) => return Err(error),
    };
    for place in repository.ancestors().take(2).map(PathBuf::from).chain(folder::linked_worktrees(repository)) {
        if open(&place).is_ok_and(|common| is_same(&place.join(common), repository)) {
            return Ok(());
        }
    }
    match refusal.filter(|_| worktree.path.exists()) {
        Some(error) => Err(unusable(&worktree.path, error)),
        // The worktree is gone, or belongs to another repository. Git's answer for the git directory decides.
        None if repository.exists() => open(repository).map(drop),
        None => Ok(()),
    }
}

pub(super) fn unusable(directory: &Path, refusal: Error) -> Error {
    Error::new(Code::UsageNoRepository, format!("cannot use {}: {refusal}", directory.display()))
}

fn is_same(found: &Path, repository: &Path) -> bool {
    found.canonicalize().is_ok_and(|found| found == repository)
}

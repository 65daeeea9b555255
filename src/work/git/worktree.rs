//! A session's own branch and worktree: making them whole or not at all, and removing them without losing a commit.

use std::path::Path;

use super::config::Config;
use super::export;
use super::lane::catch_up::release_trees;
use super::names::{find_ref, is_ancestor};
use super::store::refs;
use super::{Base, check_out, clone, folder, git, git_with, include, tips, trust};
use crate::api::wire::{Worktree, check_name};
use crate::base::error::{Code, Error, Result};
use crate::base::home::Home;
use crate::base::text::short_id;
use crate::core::job::{BRANCHES, Checkout};

impl Worktree {
    /// Only a review's snapshot has no branch, and its name is then empty.
    pub(super) fn branch_name(&self) -> &str {
        self.branch.as_deref().unwrap_or_default()
    }
}

/// Plans the branch and the worktree for a session of this name, without making either.
pub fn plan(home: &Home, source: &Checkout, name: &str, base: Option<&str>) -> Result<Worktree> {
    check_name(name)?;
    let branch = format!("{BRANCHES}{name}");
    if !refs::is_valid(format!("refs/heads/{branch}")) {
        return Err(Error::usage(format!("git does not allow a branch `{branch}`"))
            .hint("pick a name with no `..` in it, and no `.` or `.lock` at its end"));
    }
    if base.is_none() && source.head()?.is_none() {
        return Err(Error::new(Code::UsageNoCommit, "there is no commit yet for a worktree to start from")
            .hint("git commit --allow-empty -m 'Start'"));
    }
    let (base, base_commit) = resolve_base(source, base.unwrap_or("HEAD"))?;
    let path = folder::prepare(home, &home.worktrees())?.join(name);
    let repository = source.repository.clone();
    Ok(Worktree { repository, path, branch: Some(branch), base, base_commit, is_clone: false })
}

/// The name to store, and its commit. That is the full name, so no later tag can replace it. A name like `HEAD~2` is stored as
/// its commit.
fn resolve_base(source: &Checkout, name: &str) -> Result<(String, String)> {
    if name.starts_with("refs/")
        && let Some(commit) = find_ref(&source.root, name)?
    {
        return Ok((refs::link_of(&source.root, name)?.unwrap_or(name.into()), commit));
    }
    let commit = source.commit(name)?;
    let full_name =
        git(&source.root, &["rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", name]).text()?;
    Ok((if full_name.starts_with("refs/") { full_name } else { commit.clone() }, commit))
}

/// Fails if the planned folder or branch exists. Call it only when no session has the name.
pub fn require_vacant(worktree: &Worktree) -> Result<()> {
    let path = &worktree.path;
    if path.symlink_metadata().is_ok() {
        let why = format!("{} is left from an earlier attempt or session", path.display());
        return Err(Error::new(Code::GitExists, why)
            .hint("pick another name, or save what you need from it and run `git worktree remove --force` on it"));
    }
    folder::require_unlocked(worktree)?;
    require_no_branch(worktree)
}

fn require_no_branch(worktree: &Worktree) -> Result<()> {
    let branch = worktree.branch_name();
    if tip(&worktree.repository, branch)?.is_none() {
        return Ok(());
    }
    Err(Error::new(Code::GitExists, format!("there is already a branch `{branch}`")).hint(format!(
        "pick another name, or rename it: `git branch -m {branch} OLD`; a session goes on from it with `--base OLD`"
    )))
}

/// Makes the planned branch and worktree. If it fails with `git.exists`, the branch is somebody else's, and nothing has
/// been made. After any other failure, call [`take_back`].
pub fn build(source: &Checkout, worktree: &Worktree) -> Result<()> {
    let Worktree { repository, path, base_commit, .. } = worktree;
    let branch = worktree.branch_name();
    if let Err(error) = create_branch(repository, branch, base_commit) {
        require_no_branch(worktree)?;
        return Err(error);
    }
    if worktree.is_clone {
        let of_remote = worktree.base.strip_prefix("refs/remotes/").and_then(|name| Some(name.split_once('/')?.1));
        let target = (of_remote.unwrap_or(worktree.base.trim_start_matches("refs/heads/")), &**base_commit);
        clone::make(source, &Config::of(&source.root)?, path, target, (branch, base_commit))?;
    } else {
        folder::add(source, path, &[branch], "HEAD", &[])?;
    }
    include::copy(source, path).map(drop)
}

/// Gives a new worktree the files of this tree, as changes that are not staged.
pub fn write_uncommitted(worktree: &Worktree, tree: &str) -> Result<()> {
    check_out(&worktree.path, &[tree]).run()?;
    git(&worktree.path, &["reset", "--quiet"]).run()
}

/// Deletes as much as has been made of a worktree that no agent has worked in, with its branch.
pub fn take_back(worktree: &Worktree) -> Result<()> {
    folder::erase(worktree)?;
    if let Some(branch) = &worktree.branch
        && tip(&worktree.repository, branch)?.is_some()
    {
        delete_branch(&worktree.repository, branch)?;
        release_trees(worktree)?;
    }
    Ok(())
}

/// Removes a session's worktree, whatever files it holds. Gives the branches that are kept for their commits.
pub fn remove(worktree: &Worktree) -> Result<Vec<String>> {
    let repository = &worktree.repository;
    let Some(branch) = worktree.branch.as_ref().filter(|_| repository.exists()) else {
        return folder::erase(worktree).map(|()| Vec::new());
    };
    folder::require_unlocked(worktree)?;
    trust::require(worktree)?;
    let mut kept = Vec::new();
    let tips = if worktree.is_clone { export::import_tips(worktree)? } else { tips::of(worktree)?.unwrap_or_default() };
    for commit in tips {
        if !tips::only_in(repository, &[&commit], None)?.is_empty() {
            let rescue = format!("{branch}-{}", short_id(&commit));
            create_branch(repository, &rescue, &commit)?;
            kept.push(rescue);
        }
    }
    folder::erase(worktree)?;
    release_trees(worktree)?;
    // Git refuses to delete a branch that somebody has checked out.
    if let Some(tip) = tip(repository, branch)?
        && !(is_merged(worktree, branch, &tip)? && delete_branch(repository, branch).is_ok())
    {
        kept.push(branch.clone());
    }
    Ok(kept)
}

/// Whether the tip is merged into the base or a branch of the person's. A remote or a session's branch does not count.
fn is_merged(worktree: &Worktree, branch: &str, tip: &str) -> Result<bool> {
    let others = ["--max-count=1", tip, "--not", &format!("--exclude={BRANCHES}*"), "--branches"];
    let unmerged = tips::rev_list(&worktree.repository, &others).args(Base::then_and_now(worktree)?.commits);
    Ok(unmerged.args(["--"]).text()?.is_empty()
        && tips::only_in(&worktree.repository, &[tip], Some(branch))?.is_empty())
}

pub(super) fn tip(repository: &Path, branch: &str) -> Result<Option<String>> {
    find_ref(repository, &format!("refs/heads/{branch}"))
}

pub(super) fn branch_has(repository: &Path, branch: &str, commit: &str) -> Result<bool> {
    tip(repository, branch)?.map_or(Ok(false), |tip| is_ancestor(repository, commit, &tip))
}

/// It takes the repository's lock, because deleting the last branch in `lanemux/` deletes the folder that this one goes in.
pub(super) fn create_branch(repository: &Path, branch: &str, commit: &str) -> Result<()> {
    let _turn = folder::take_turn(repository);
    git_with(repository, &[folder::WITH_REFLOG], &["branch", "--no-track", branch, commit]).run()
}

fn delete_branch(repository: &Path, branch: &str) -> Result<()> {
    let _turn = folder::take_turn(repository);
    git(repository, &["branch", "--delete", "--force", branch]).run()
}

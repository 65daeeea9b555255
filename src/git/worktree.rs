//! A session's own branch and worktree: making them whole or not at all, and removing them without losing a commit.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{Base, Checkout, LOCATION_VARIABLES, find_ref, folder, git, git_with, include, short, tips, unsaved};
use crate::error::{Code, Context, Error, Result};
use crate::home::Home;
use crate::wire::{Env, Worktree, check_name};

const BRANCHES: &str = "lanemux/";

/// What would be made for a session of this name. Nothing is, yet.
pub fn plan(home: &Home, source: &Checkout, name: &str, base: Option<&str>) -> Result<Worktree> {
    check_name(name)?;
    let branch = format!("{BRANCHES}{name}");
    if git(&source.root, &["check-ref-format", &format!("refs/heads/{branch}")]).answer()?.is_none() {
        return Err(Error::usage(format!("git does not allow a branch `{branch}`"))
            .hint("pick a name with no `..` in it, and no `.` or `.lock` at its end"));
    }
    if base.is_none() && source.head()?.is_none() {
        return Err(Error::new(Code::UsageNoCommit, "there is no commit yet for a worktree to start from")
            .hint("git commit --allow-empty -m 'Start'"));
    }
    let base = base.unwrap_or("HEAD");
    let base_commit = source.commit(base)?;
    // In full, so that no later tag can stand in for it. What means something else tomorrow, like `HEAD~2`, is pinned.
    let full_name = ["rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", base];
    let full_name = git(&source.root, &full_name).text()?;
    let base = if full_name.starts_with("refs/") { full_name } else { base_commit.clone() };
    let path = folder::prepare(home, &home.worktrees())?.join(name);
    Ok(Worktree { repository: source.repository.clone(), path, branch: Some(branch), base, base_commit })
}

/// The right to make one worktree. Dropping it takes back whatever was made, unless a session has that.
///
/// It is a locked file beside the worktree, which says what is being made. So one command at a time works on a name,
/// and the next can clear up after one that was killed.
pub struct Site {
    notice: File,
    worktree: Worktree,
    /// The notice is still that of a command that was killed.
    is_inherited: bool,
    has_branch: bool,
}

fn notice_of(worktree: &Worktree) -> PathBuf {
    worktree.path.with_file_name(format!(".{}", worktree.path.file_name().unwrap_or_default().display()))
}

impl Site {
    pub fn reserve(worktree: Worktree) -> Result<Self> {
        let path = notice_of(&worktree);
        let lock = || loop {
            let notice = File::options().create(true).read(true).append(true).open(&path)?;
            notice.lock()?;
            // Whoever had it before deletes it.
            if notice.metadata()?.nlink() > 0 {
                return io::Result::Ok(notice);
            }
        };
        let notice = lock().context(format_args!("lock {}", path.display()))?;
        let is_inherited = notice.metadata().is_ok_and(|file| file.len() > 0);
        Ok(Self { notice, worktree, is_inherited, has_branch: false })
    }

    /// Call it only when no session has the name.
    pub fn build(&mut self, source: &Checkout, setup: Option<&str>) -> Result<()> {
        if let Ok(unfinished) = serde_json::from_reader::<_, Worktree>(&self.notice)
            && unsaved(&unfinished).is_empty()
        {
            dismantle(&unfinished)?;
        }
        self.is_inherited = false;
        let Worktree { repository, path, base_commit, .. } = &self.worktree;
        let branch = self.worktree.branch.as_deref().unwrap_or_default();
        if path.symlink_metadata().is_ok() {
            return Err(Error::new(
                Code::GitExists,
                format!("{} is left from an earlier attempt or session", path.display()),
            )
            .hint("pick another name, or save what you need from it and run `git worktree remove --force` on it"));
        }
        if tip(repository, branch)?.is_some() {
            return Err(Error::new(Code::GitExists, format!("there is already a branch `{branch}`")).hint(format!(
                "pick another name, or go on from it: `git branch -m {branch} OLD`, then add `--base OLD`"
            )));
        }
        let notice = serde_json::to_vec(&self.worktree).context("describe the worktree")?;
        self.notice.set_len(0).and_then(|()| self.notice.write_all(&notice)).context("describe the worktree")?;
        create_branch(repository, branch, base_commit)?;
        self.has_branch = true;
        folder::add(repository, path, &[branch], "HEAD")?;
        include::copy(source, path)?;
        setup.map_or(Ok(()), |command| run_setup(command, path))
    }

    /// A session has the worktree, or may have.
    pub fn hand_over(mut self) {
        self.has_branch = false;
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let Worktree { repository, branch, .. } = &self.worktree;
        let undo = |branch: &String| folder::erase(&self.worktree).and_then(|()| delete_branch(repository, branch));
        if branch.iter().filter(|_| self.has_branch).try_for_each(undo).is_ok() && !self.is_inherited {
            let _ = fs::remove_file(notice_of(&self.worktree));
        }
    }
}

/// Its output goes to stderr, since stdout is for lanemux's data.
fn run_setup(line: &str, worktree: &Path) -> Result<()> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", line]).current_dir(worktree).stdin(Stdio::null()).stdout(io::stderr());
    shell.env_clear().envs(Env::for_child().without(&LOCATION_VARIABLES).iter()).env("PWD", worktree);
    match shell.status().context("run the --setup command")? {
        status if status.success() => Ok(()),
        status => Err(Error::new(Code::GitSetupFailed, format!("the --setup command failed ({status}): {line}"))),
    }
}

/// Removes a session's worktree, whatever files it holds. Gives the branches that are kept for their commits.
pub fn remove(worktree: &Worktree) -> Result<Vec<String>> {
    let _ = fs::remove_file(notice_of(worktree));
    dismantle(worktree)
}

fn dismantle(worktree: &Worktree) -> Result<Vec<String>> {
    let repository = &worktree.repository;
    let Some(branch) = worktree.branch.as_ref().filter(|_| repository.exists()) else {
        return folder::erase(worktree).map(|()| Vec::new());
    };
    let mut kept = Vec::new();
    for commit in tips::of(worktree)?.unwrap_or_default() {
        if !tips::only_in(repository, &[&commit], None)?.is_empty() {
            let rescue = format!("{branch}-{}", short(&commit));
            create_branch(repository, &rescue, &commit)?;
            kept.push(rescue);
        }
    }
    folder::erase(worktree)?;
    // Git refuses to delete a branch that somebody has checked out.
    if let Some(tip) = tip(repository, branch)?
        && !(is_merged(worktree, branch, &tip)? && delete_branch(repository, branch).is_ok())
    {
        kept.push(branch.clone());
    }
    Ok(kept)
}

/// Into its base or one of the person's branches. Being pushed, or in another session's branch, is not enough.
fn is_merged(worktree: &Worktree, branch: &str, tip: &str) -> Result<bool> {
    let others = ["--max-count=1", tip, "--not", &format!("--exclude={BRANCHES}*"), "--branches"];
    let unmerged = tips::rev_list(&worktree.repository, &others).args(Base::then_and_now(worktree)?.commits);
    Ok(unmerged.args(["--"]).text()?.is_empty()
        && tips::only_in(&worktree.repository, &[tip], Some(branch))?.is_empty())
}

pub(super) fn tip(repository: &Path, branch: &str) -> Result<Option<String>> {
    find_ref(repository, &format!("refs/heads/{branch}"))
}

/// In turn, because deleting the last branch in `lanemux/` deletes the folders that this one is being written to.
fn create_branch(repository: &Path, branch: &str, commit: &str) -> Result<()> {
    let _turn = folder::take_turn(repository);
    git_with(repository, &[folder::WITH_REFLOG], &["branch", "--no-track", branch, commit]).run()
}

fn delete_branch(repository: &Path, branch: &str) -> Result<()> {
    let _turn = folder::take_turn(repository);
    git(repository, &["branch", "--delete", "--force", branch]).run()
}

//! Fixing a worker's files as one commit, which is then what gets checked, reviewed and landed.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::entries::{Entry, differences};
use super::leftovers::{Leftovers, untracked_files};
use super::merge::UNATTENDED;
use super::worktree::tip;
use super::{Checkout, git, git_with, include, shown};
use crate::error::{Code, Error, Result};
use crate::time::Time;
use crate::wire::Worktree;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    pub commit: String,
    pub tree: String,
    /// The commit of the target that the change is measured from.
    pub fork: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PinRequest {
    pub worktree: Worktree,
    /// The target's name.
    pub into: String,
    /// For the commit of what was left uncommitted.
    pub message: String,
    /// Globs of the paths that must not change.
    pub protect: Vec<String>,
    /// The files in which a merge has had conflicts.
    pub conflicted: Vec<String>,
    /// When the last check was interrupted, if it was.
    pub check_cut_at: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Pinning {
    Pinned(Pin),
    Unchanged,
    ChangesProtected(Vec<String>),
    HasConflictMarkers(Vec<String>),
    /// The worker has to put something right first, which this says.
    Unfinished(String),
}

/// What a check has done to the worktree that it ran in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Traces {
    pub has_moved_head: bool,
    pub edited: Vec<String>,
}

pub fn pin(request: &PinRequest) -> Result<Pinning> {
    let checkout = Checkout::of(&request.worktree)?;
    let is_merging = match checkout.command_in_progress()? {
        None => false,
        Some("merge") => true,
        Some(command) => return Ok(Pinning::Unfinished(format!("`git {command}` is still in progress"))),
    };
    if checkout.branch()? != request.worktree.branch {
        let branch = request.worktree.branch.as_deref().unwrap_or_default();
        return Ok(Pinning::Unfinished(format!("the branch {branch} is no longer checked out")));
    }
    let marked = files_with_markers(&checkout, &request.conflicted)?;
    if !marked.is_empty() {
        return Ok(Pinning::HasConflictMarkers(shown(&marked)));
    }
    let copied = include::copied(&checkout)?;
    let new_files = new_files(&checkout, request, &copied)?;
    // Git lists a folder only where that is a repository of its own.
    if let Some(nested) = new_files.iter().find(|file| file.as_os_str().as_bytes().ends_with(b"/")) {
        return Ok(Pinning::Unfinished(nested_repository(nested)));
    }
    commit_all(&checkout, request, &new_files, &copied, is_merging)?;

    let commit = checkout.commit("HEAD")?;
    let fork = fork_point(&checkout, &commit, &request.into)?;
    let tree = checkout.tree_of(Some(&commit))?;
    if tree == checkout.tree_of(Some(&fork))? {
        return Ok(Pinning::Unchanged);
    }
    if let Some(why) = what_must_not_land(&checkout, &fork, &commit, &copied)? {
        return Ok(Pinning::Unfinished(why));
    }
    // Without rename detection, a file that was moved shows under both of its names.
    let changed = git(&checkout.root, &["diff-tree", "-r", "-z", "--no-renames", "--name-only", &fork, &commit, "--"]);
    let protected = changed.args(request.protect.iter().flat_map(|glob| pathspecs(glob))).paths()?;
    if !protected.is_empty() {
        return Ok(Pinning::ChangesProtected(shown(&protected)));
    }
    Ok(Pinning::Pinned(Pin { commit, tree, fork }))
}

/// In the first form `*` matches slashes too, so `*.lock` holds at any depth. In the second `**/` may match nothing.
fn pathspecs(glob: &str) -> [String; 2] {
    let glob = glob.trim_start_matches("./").trim_start_matches('/');
    [format!(":(top,icase){glob}"), format!(":(top,icase,glob){glob}")]
}

pub(super) fn unmerged_files(checkout: &Checkout) -> Result<Vec<PathBuf>> {
    let mut files = git(&checkout.root, &["diff-files", "-z", "--name-only", "--diff-filter=U"]).paths()?;
    files.dedup();
    Ok(files)
}

/// A worker may have staged or committed a file without resolving it, so those that once had conflicts count too.
fn files_with_markers(checkout: &Checkout, conflicted: &[String]) -> Result<Vec<PathBuf>> {
    let mut files = unmerged_files(checkout)?;
    files.extend(conflicted.iter().map(PathBuf::from));
    files.sort();
    files.dedup();
    let is_marker = |line: &[u8]| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> ");
    let has_markers = |file: &Path| {
        file.is_file() && std::fs::read(file).is_ok_and(|bytes| bytes.split(|byte| *byte == b'\n').any(is_marker))
    };
    files.retain(|file| has_markers(&checkout.root.join(file)));
    Ok(files)
}

/// The untracked files that are the worker's.
fn new_files(checkout: &Checkout, request: &PinRequest, copied: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let leftovers = Leftovers::of(checkout, request.check_cut_at)?;
    let mut files = untracked_files(checkout)?;
    files.retain(|file| !is_among(file, copied) && !leftovers.contains(checkout, file));
    Ok(files)
}

fn is_among(file: &Path, files_and_folders: &[PathBuf]) -> bool {
    files_and_folders.iter().any(|other| file.starts_with(other))
}

fn nested_repository(folder: &Path) -> String {
    format!(
        "{} is a git repository of its own, so its files would not land; remove its .git, or make it a submodule",
        folder.display()
    )
}

/// A merge brings every commit of the branch, so a secret that a later one has deleted would land too.
fn what_must_not_land(checkout: &Checkout, fork: &str, commit: &str, copied: &[PathBuf]) -> Result<Option<String>> {
    let mut added = differences(&checkout.root, "diff-tree", &[fork, commit])?;
    added.retain(|one| one.before.is_none());
    let mut ever_added: Vec<_> = added.iter().map(|one| one.path.clone()).collect();
    if !copied.is_empty() {
        let log = ["log", "-z", "--format=", "--no-show-signature", "--no-renames", "--name-only", "--diff-filter=A"];
        ever_added.extend(git(&checkout.root, &log).args([commit, "--not", fork, "--"]).paths()?);
    }
    if let Some(secret) = ever_added.iter().find(|file| is_among(file, copied)) {
        let secret = secret.display();
        return Ok(Some(format!(
            "a commit on the branch has {secret}, which is private; rewrite the commits without it"
        )));
    }
    for link in added.iter().filter(|one| one.after.as_ref().is_some_and(Entry::is_submodule)) {
        let modules = format!("{commit}:.gitmodules");
        let paths = git(&checkout.root, &["config", "--blob", &modules, "--get-regexp", r"\.path$"])
            .lines()
            .unwrap_or_default();
        if !paths.iter().any(|line| line.ends_with(&format!(".path {}", link.path.display()))) {
            return Ok(Some(nested_repository(&link.path)));
        }
    }
    Ok(None)
}

fn commit_all(
    checkout: &Checkout,
    request: &PinRequest,
    new_files: &[PathBuf],
    copied: &[PathBuf],
    is_merging: bool,
) -> Result<()> {
    let run = |arguments: &[&str]| git_with(&checkout.root, &UNATTENDED, arguments);
    run(&["add", "--update", "--sparse"]).run()?;
    for files in new_files.chunks(200) {
        let literal = |file: &PathBuf| [b":(literal)", file.as_os_str().as_bytes()].concat();
        let pathspecs: Vec<_> = files.iter().map(literal).collect();
        run(&["add", "--sparse", "--"]).args(pathspecs.iter().map(|bytes| OsStr::from_bytes(bytes))).run()?;
    }
    if !copied.is_empty() {
        for staged in differences(&checkout.root, "diff-index", &["--cached", "HEAD"])? {
            if staged.before.is_none() && is_among(&staged.path, copied) {
                run(&["update-index", "--force-remove", "--"]).args([&staged.path]).run()?;
            }
        }
    }
    let is_unchanged = run(&["diff-index", "--cached", "--quiet", "HEAD", "--"]).answer()?.is_some();
    if is_unchanged && !is_merging {
        return Ok(());
    }
    let message = if is_merging { format!("Merge {} into the lane", request.into) } else { request.message.clone() };
    run(&["commit", "--quiet", "--no-gpg-sign", "--cleanup=whitespace", "--message", &message]).run()
}

pub(super) fn target_tip(repository: &Path, into: &str) -> Result<String> {
    tip(repository, into)?.ok_or_else(|| {
        Error::new(Code::GitFailed, format!("the branch `{into}` is gone")).hint("make it again, and retry the lane")
    })
}

/// A diff from one of several merge bases could hide a part of what a merge would bring.
fn fork_point(checkout: &Checkout, commit: &str, into: &str) -> Result<String> {
    let tip = target_tip(&checkout.repository, into)?;
    let forks = git(&checkout.root, &["merge-base", "--all", commit, &tip]).answer()?.unwrap_or_default();
    if forks.lines().count() == 1 {
        return Ok(forks);
    }
    let why =
        format!("the lane's branch has {} merge bases with {into}, so no one diff shows it", forks.lines().count());
    Err(Error::new(Code::UsageAmbiguous, why).hint(format!("merge {into} in {}", checkout.root.display())))
}

/// `commit` is the one that was checked.
pub fn traces(worktree: &Worktree, commit: &str) -> Result<Traces> {
    let checkout = Checkout::of(worktree)?;
    Ok(Traces { has_moved_head: checkout.head()?.as_deref() != Some(commit), edited: shown(&checkout.edited_files()?) })
}

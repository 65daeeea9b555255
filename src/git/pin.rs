//! Fixing a worker's files as one commit, which is then what gets checked, reviewed and landed.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::merge::UNATTENDED;
use super::worktree::tip;
use super::{Checkout, git, git_with, include, shown};
use crate::error::{Code, Error, Result};
use crate::wire::Worktree;

/// A check that leaves more files than this behind has only these kept out of later commits.
const MAX_LEFTOVERS: usize = 1000;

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
    /// Untracked files that a check has made, which are no part of the work.
    pub leftovers: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Pinning {
    Pinned(Pin),
    Unchanged,
    ChangesProtected(Vec<String>),
    HasConflictMarkers(Vec<String>),
    /// A git command is half done, or another branch is checked out. It says which.
    Unfinished(String),
}

/// What a check has done to the worktree that it ran in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Traces {
    pub has_moved_head: bool,
    pub edited: Vec<String>,
    pub untracked: Vec<String>,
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
    commit_all(&checkout, request, is_merging)?;

    let commit = checkout.commit("HEAD")?;
    let fork = fork_point(&checkout, &commit, &request.into)?;
    let tree = checkout.tree_of(Some(&commit))?;
    if tree == checkout.tree_of(Some(&fork))? {
        return Ok(Pinning::Unchanged);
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

fn commit_all(checkout: &Checkout, request: &PinRequest, is_merging: bool) -> Result<()> {
    let run = |arguments: &[&str]| git_with(&checkout.root, &UNATTENDED, arguments);
    let mut kept_out = include::copied(checkout)?;
    kept_out.extend(request.leftovers.iter().map(PathBuf::from));
    let mut new_files = untracked_files(checkout)?;
    new_files.retain(|file| !kept_out.iter().any(|other| file.starts_with(other)));

    run(&["add", "--update", "--sparse"]).run()?;
    for files in new_files.chunks(200) {
        let literal = |file: &PathBuf| [b":(literal)", file.as_os_str().as_bytes()].concat();
        let pathspecs: Vec<_> = files.iter().map(literal).collect();
        run(&["add", "--sparse", "--"]).args(pathspecs.iter().map(|bytes| OsStr::from_bytes(bytes))).run()?;
    }
    let is_unchanged = run(&["diff-index", "--cached", "--quiet", "HEAD", "--"]).answer()?.is_some();
    if is_unchanged && !is_merging {
        return Ok(());
    }
    let message = if is_merging { format!("Merge {} into the lane", request.into) } else { request.message.clone() };
    run(&["commit", "--quiet", "--no-gpg-sign", "--cleanup=whitespace", "--message", &message]).run()
}

fn untracked_files(checkout: &Checkout) -> Result<Vec<PathBuf>> {
    git(&checkout.root, &["ls-files", "-z", "--others", "--exclude-standard"]).paths()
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
    let mut untracked = untracked_files(&checkout)?;
    untracked.truncate(MAX_LEFTOVERS);
    Ok(Traces {
        has_moved_head: checkout.head()?.as_deref() != Some(commit),
        edited: shown(&checkout.edited_files()?),
        untracked: shown(&untracked),
    })
}

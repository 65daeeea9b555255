//! A working tree, and recording its files as a git tree without touching its index, its stash or the files.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::{find_commit, git, git_with, names};
use crate::error::{Code, Context, Error, Result};
use crate::wire::Worktree;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Checkout {
    /// The top of the working tree; in a bare repository, the repository.
    pub root: PathBuf,
    /// The git directory that all of the repository's worktrees share.
    pub repository: PathBuf,
}

impl Checkout {
    pub fn around(directory: &Path) -> Result<Self> {
        let ask = |question| git(directory, &["rev-parse", question]);
        let common = ask("--git-common-dir").path().map_err(|error| match error.code {
            Code::GitFailed => {
                Error::new(Code::UsageNoRepository, format!("cannot use {}: {error}", directory.display()))
            }
            _ => error,
        })?;
        let repository = directory.join(common).canonicalize().context("find the repository")?;
        let has_files = ask("--is-inside-work-tree").text()? == "true";
        let root = if has_files { ask("--show-toplevel").path()? } else { repository.clone() };
        Ok(Self { root, repository })
    }

    /// Fails if the worktree is gone, even where its path now lies inside some other repository.
    pub fn of(worktree: &Worktree) -> Result<Self> {
        let gone = || Error::new(Code::GitNoWorktree, format!("the worktree {} is gone", worktree.path.display()));
        if !worktree.path.join(".git").exists() {
            return Err(gone());
        }
        let checkout = Self::around(&worktree.path)?;
        if checkout.root != worktree.path {
            return Err(gone());
        }
        Ok(checkout)
    }

    pub fn commit(&self, name: &str) -> Result<String> {
        names::require_one_meaning(&self.root, name)?;
        find_commit(&self.root, name)?.ok_or_else(|| {
            Error::new(Code::UsageNoCommit, format!("`{name}` names no commit in {}", self.root.display()))
                .hint("see `git branch --all`; a remote's branch may need `git fetch`")
        })
    }

    /// `None` before the first commit.
    pub fn head(&self) -> Result<Option<String>> {
        find_commit(&self.root, "HEAD")
    }

    /// `None` when HEAD is detached.
    pub fn branch(&self) -> Result<Option<String>> {
        let name = git(&self.root, &["symbolic-ref", "--quiet", "HEAD"]).answer()?;
        Ok(name.map(|name| name.strip_prefix("refs/heads/").unwrap_or(&name).into()))
    }

    /// Whether a tracked file differs from HEAD.
    pub fn has_edits(&self) -> bool {
        git(&self.root, &["status", "--porcelain", "--untracked-files=no"]).bytes().is_ok_and(|list| !list.is_empty())
    }

    /// The tree of a commit, or the empty one.
    pub(super) fn tree_of(&self, commit: Option<&str>) -> Result<String> {
        match commit {
            Some(commit) => git(&self.root, &["rev-parse", &format!("{commit}^{{tree}}")]).text(),
            None => git(&self.root, &["hash-object", "-t", "tree", "--stdin"]).text(),
        }
    }

    /// Writes the tree that `git add --all` would stage, and returns its id.
    pub(super) fn write_working_tree(&self) -> Result<String> {
        if self.root == self.repository {
            let bare = format!("{} has no working tree", self.root.display());
            return Err(Error::usage(bare).hint("name a commit: lanemux review --rev REF"));
        }
        let scratch = tempfile::tempdir().context("create a temporary folder")?;
        let index = scratch.path().join("index");
        let original = self.root.join(git(&self.root, &["rev-parse", "--git-path", "index"]).path()?);
        copy_index(&original, &index).context("copy git's index")?;
        let settings = ["core.splitIndex=false", "core.safecrlf=false", "add.ignoreErrors=false"];
        let on_copy = |arguments| git_with(&self.root, &settings, arguments).env("GIT_INDEX_FILE", &index);
        on_copy(&["add", "--all", "--sparse"]).run()?;
        on_copy(&["write-tree"]).text()
    }

    /// Submodules with edits or untracked files, and nested repositories: what no tree of this repository can hold.
    pub(super) fn dirty_submodules(&self) -> Result<Vec<String>> {
        let status = ["status", "--porcelain=v2", "--no-renames", "--ignore-submodules=none", "--untracked-files"];
        let lines = git(&self.root, &status).lines()?;
        Ok(lines.iter().filter_map(|line| dirty_submodule(line)).map(String::from).collect())
    }
}

/// The path in a line of `git status --porcelain=v2`, if it is a dirty submodule or a nested repository.
fn dirty_submodule(line: &str) -> Option<&str> {
    let fields: Vec<_> = line.splitn(9, ' ').collect();
    match fields[..] {
        // A submodule's state is `S` and three letters. The last two are dots unless it has edits or untracked files.
        ["1", _, state, .., path] if state.starts_with('S') && !state.ends_with("..") => Some(path),
        // Git lists an untracked folder's files one by one, unless it is a repository.
        _ => line.strip_prefix("? ")?.trim_matches('"').strip_suffix('/'),
    }
}

/// The copy keeps the index's time, by which git knows the files that may have changed in the instant it was written.
fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    let mut original = match File::open(from) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    };
    let mut copy = File::create(to)?;
    io::copy(&mut original, &mut copy)?;
    copy.set_modified(original.metadata()?.modified()?)
}

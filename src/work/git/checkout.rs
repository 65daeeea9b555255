//! A working tree, and recording its files as a git tree without touching its index, its stash or the files.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::names::find_commit;
use super::store::objects::Objects;
use super::store::{named_git_directory, refs};
use super::{Git, git, git_if_trusted, git_with, names, trust};
use crate::api::wire::Worktree;
use crate::base::error::{Code, Context, Error, Result};
use crate::core::job::Checkout;

/// What git keeps in its directory during a command that has stopped half way, and that command.
/// The first match counts.
const UNFINISHED: [(&str, &str); 4] =
    [("rebase-apply/applying", "am"), ("rebase-apply", "rebase"), ("rebase-merge", "rebase"), ("MERGE_HEAD", "merge")];

/// The same for the marks that are refs, which a reftable repository does not keep as files.
const UNFINISHED_REFS: [(&str, &str); 2] = [("CHERRY_PICK_HEAD", "cherry-pick"), ("REVERT_HEAD", "revert")];

impl Checkout {
    pub fn around(directory: &Path) -> Result<Self> {
        Self::find(directory, |questions| git_if_trusted(directory, &[], &["rev-parse"]).args(questions))
    }

    /// The checkout at `root`, or else the repository, since that may have been a worktree which is gone.
    pub fn or_repository(root: &Path, repository: &Path) -> Self {
        Self { root: if root.exists() { root } else { repository }.into(), repository: repository.into() }
    }

    /// `ask` prepares a `git rev-parse` in `directory`.
    fn find(directory: &Path, ask: impl Fn(&[&str]) -> Git) -> Result<Self> {
        // Git answers each on a line, unless there is no working tree, or a path has a line break in it.
        const QUESTIONS: [&str; 3] = ["--git-common-dir", "--show-toplevel", "--absolute-git-dir"];
        let together = ask(&QUESTIONS).bytes().unwrap_or_default();
        let lines = Vec::from_iter(together.split(|byte| *byte == b'\n'));
        let answer = |number: usize| match lines.len() == QUESTIONS.len() + 1 {
            true => Ok(PathBuf::from(OsStr::from_bytes(lines[number]))),
            false => ask(&[QUESTIONS[number]]).path(),
        };
        let common = answer(0).map_err(|error| match error.code {
            Code::GitFailed => trust::unusable(directory, error),
            _ => error,
        })?;
        let repository = directory.join(common).canonicalize().context("find the repository")?;
        let Ok(top) = answer(1) else { return Ok(Self { root: repository.clone(), repository }) };
        let own = answer(2)?;
        if top.join(".git").exists() && git_directory_at(&top).is_ok_and(|found| found == own) {
            return Ok(Self { root: top, repository });
        }
        // `core.worktree` has put the files in a folder with no `.git` of this repository.
        Ok(Self { root: own, repository })
    }

    /// The top of the working tree; in a bare repository, the repository.
    pub fn top(&self) -> PathBuf {
        if self.root.join(".git").exists() {
            return self.root.clone();
        }
        git(&self.root, &["rev-parse", "--show-toplevel"]).path().unwrap_or_else(|_| self.root.clone())
    }

    /// The folders that hold the repository's objects: its own, those that it borrows from, and that of Git LFS.
    pub fn object_stores(&self) -> Vec<PathBuf> {
        let borrows = self.repository.join("objects/info/alternates").exists();
        let counts =
            borrows.then(|| git(&self.repository, &["count-objects", "-v"]).lines().ok()).flatten().unwrap_or_default();
        let borrowed = counts.iter().filter_map(|line| line.strip_prefix("alternate: ")).map(PathBuf::from);
        ["objects", "lfs/objects"].map(|store| self.repository.join(store)).into_iter().chain(borrowed).collect()
    }

    /// The git directory of this working tree alone.
    pub(super) fn own_git_directory(&self) -> Result<PathBuf> {
        git_directory_at(&self.root)
    }

    /// Half way through a merge the files hold the other side's changes. Half way through a rebase or a series of
    /// picks they lack the commits that are still to come. Neither is the change that would be merged.
    pub fn require_nothing_in_progress(&self) -> Result<()> {
        let Some(command) = self.command_in_progress()? else { return Ok(()) };
        let why = format!("`git {command}` is in progress in {}, so the change is unfinished", self.top().display());
        Err(Error::new(Code::UsageGitInProgress, why)
            .hint(format!("run `git {command} --continue` or `git {command} --abort` there, or add --rev REF")))
    }

    pub(super) fn command_in_progress(&self) -> Result<Option<&'static str>> {
        let own = self.own_git_directory()?;
        if let Some((_, command)) = UNFINISHED.iter().find(|(mark, _)| own.join(mark).exists()) {
            return Ok(Some(command));
        }
        let may_have = |mark: &str| own.join(mark).exists() || self.repository.join("reftable").exists();
        for (mark, command) in UNFINISHED_REFS {
            if may_have(mark) && find_commit(&self.root, mark)?.is_some() {
                return Ok(Some(command));
            }
        }
        // Between two steps of a series, only the list of the remaining steps is there.
        let Ok(steps) = std::fs::read(own.join("sequencer/todo")) else { return Ok(None) };
        Ok(Some(if steps.starts_with(b"revert") { "revert" } else { "cherry-pick" }))
    }

    /// Fails if the worktree is gone, even where its path now lies inside some other repository.
    pub fn of(worktree: &Worktree) -> Result<Self> {
        let gone = || Error::new(Code::GitNoWorktree, format!("the worktree {} is gone", worktree.path.display()));
        if !worktree.path.join(".git").exists() {
            return Err(gone());
        }
        // A clone is a repository of lanemux's own.
        if !worktree.is_clone {
            trust::require(worktree)?;
        }
        let checkout = Self::find(&worktree.path, |questions| git(&worktree.path, &["rev-parse"]).args(questions))?;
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

    pub(super) fn commit_or_head(&self, name: Option<&str>) -> Result<Option<String>> {
        name.map_or_else(|| self.head(), |name| self.commit(name).map(Some))
    }

    /// `None` before the first commit.
    pub fn head(&self) -> Result<Option<String>> {
        find_commit(&self.root, "HEAD")
    }

    /// `None` when HEAD is detached.
    pub fn branch(&self) -> Result<Option<String>> {
        let name = refs::link_of(&self.root, "HEAD")?;
        Ok(name.map(|name| name.strip_prefix("refs/heads/").unwrap_or(&name).into()))
    }

    /// Whether a tracked file differs from HEAD.
    pub fn has_edits(&self) -> bool {
        git(&self.root, &["status", "--porcelain", "--untracked-files=no"]).bytes().is_ok_and(|list| !list.is_empty())
    }

    /// The tree of a commit, or the empty one.
    pub(super) fn tree_of(&self, commit: Option<&str>) -> Result<String> {
        match commit {
            Some(commit) => Objects::of(&self.root).tree_of(commit),
            None => git(&self.root, &["hash-object", "-t", "tree", "--stdin"]).text(),
        }
    }

    /// Writes the tree that `git add --all` would stage, and returns its id.
    pub fn write_working_tree(&self) -> Result<String> {
        if self.top() == self.repository {
            let bare = format!("{} has no working tree", self.root.display());
            return Err(Error::usage(bare).hint("name a commit: lanemux review --rev REF"));
        }
        let scratch = tempfile::tempdir().context("create a temporary folder")?;
        let index = scratch.path().join("index");
        let original = self.root.join(git(&self.root, &["rev-parse", "--git-path", "index"]).path()?);
        copy_index(&original, &index).context("copy git's index")?;
        let settings = ["core.splitIndex=false", "add.ignoreErrors=false"];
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

fn git_directory_at(root: &Path) -> Result<PathBuf> {
    match named_git_directory(root).filter(|named| named.join("HEAD").is_file()) {
        Some(named) => named.canonicalize().context("find the repository"),
        None => git(root, &["rev-parse", "--absolute-git-dir"]).path(),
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

/// Copies an index with its time, which git needs to notice files that changed just as the index was written.
pub fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    let mut original = match File::open(from) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    };
    let mut copy = File::create(to)?;
    io::copy(&mut original, &mut copy)?;
    copy.set_modified(original.metadata()?.modified()?)
}

//! A worker's folder, opened so that its work can be committed.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::notes::made_in;
use crate::api::wire::Worktree;
use crate::base::error::{Context, Result};
use crate::base::text;
use crate::core::gates::by_products::{ByProducts, folders_above};
use crate::core::job::{Checkout, Folder, KEEP_FILE};
use crate::work::git::entries::{Difference, Entry};
use crate::work::git::names::{is_ancestor, require_head};
use crate::work::git::{git, include};

/// The worker is idle, so a lock that lasts this long was left by a command that was killed.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

/// Outside an errand it is only handed on. Its paths are a confined folder's word, and must not be opened there.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) struct Collector {
    pub checkout: Checkout,
    pub own_git_directory: PathBuf,
    pub worktree: Worktree,
    pub by_products: ByProducts,
    /// The included files, which are private.
    pub included: Vec<PathBuf>,
    pub kept: Vec<String>,
}

impl Collector {
    pub fn open(folder: &Folder) -> Result<Self> {
        let checkout = Checkout::of(&folder.worktree)?;
        let own_git_directory = checkout.own_git_directory()?;
        let mut by_products = folder.by_products.clone();
        by_products.extend(made_in(&own_git_directory));
        let listed = fs::read(checkout.root.join(KEEP_FILE)).unwrap_or_default();
        let listed = text::decode(&listed).unwrap_or_default();
        let bare = |line: &str| line.trim().trim_start_matches("./").trim_matches(['/', '`']).to_owned();
        let kept = listed.lines().map(bare).filter(|line| !line.is_empty()).collect();
        let included = include::copied(&own_git_directory)?;
        Ok(Self { checkout, own_git_directory, worktree: folder.worktree.clone(), by_products, included, kept })
    }

    pub fn root(&self) -> &Path {
        &self.checkout.root
    }

    pub fn is_private(&self, path: &Path) -> bool {
        path == Path::new(KEEP_FILE) || self.included.iter().any(|included| path.starts_with(included))
    }

    pub fn is_kept(&self, path: &str) -> bool {
        let mut places = folders_above(path).chain([path]).map(|place| place.trim_end_matches('/'));
        places.any(|place| self.kept.iter().any(|kept| kept == place))
    }

    /// Readies the folder for a commit, or says what the worker has to finish first.
    pub fn prepare(&self) -> Result<Option<String>> {
        self.remove_stale_locks();
        if let Some(command) = self.checkout.command_in_progress()?.filter(|command| *command != "merge") {
            return Ok(Some(format!("`git {command}` is still in progress")));
        }
        if self.checkout.branch()? == self.worktree.branch {
            return Ok(None);
        }
        // A worker may have switched to another branch of its clone. That is accepted if the branch has all of its
        // work.
        let branch = self.worktree.branch_name();
        let full_name = format!("refs/heads/{branch}");
        if self.worktree.is_clone && is_ancestor(self.root(), &full_name, "HEAD").unwrap_or(false) {
            git(self.root(), &["update-ref", &full_name, "HEAD"]).run()?;
            git(self.root(), &["symbolic-ref", "HEAD", &full_name]).run()?;
            return Ok(None);
        }
        let advice = format!("`git switch {branch}`, and bring your work there");
        Ok(Some(format!("the branch {branch} is no longer checked out; {advice}")))
    }

    fn remove_stale_locks(&self) {
        let mut locks = locks_in(&self.own_git_directory, false);
        locks.extend(locks_in(&self.own_git_directory.join("refs"), true));
        let began = Instant::now();
        while locks.iter().any(|lock| lock.exists()) && began.elapsed() < LOCK_PATIENCE {
            std::thread::sleep(LOCK_PATIENCE / 100);
        }
        for lock in locks {
            let _ = fs::remove_file(lock);
        }
    }

    pub fn head(&self) -> Result<String> {
        require_head(self.root())
    }

    pub fn is_merging(&self) -> bool {
        self.own_git_directory.join("MERGE_HEAD").exists()
    }

    /// The commits of the merge that is in progress, one on each line.
    pub fn merging(&self) -> String {
        fs::read_to_string(self.own_git_directory.join("MERGE_HEAD")).unwrap_or_default()
    }

    /// Commits the index, unless there is nothing to commit. Gives HEAD.
    pub fn commit_index(&self, message: &str) -> Result<String> {
        let merged = self.merging();
        let tree = git(self.root(), &["write-tree"]).text()?;
        let head = self.head()?;
        if merged.is_empty() && self.checkout.tree_of(Some(&head))? == tree {
            return Ok(head);
        }
        let parents = [&*head].into_iter().chain(merged.lines()).flat_map(|parent| ["-p", parent]);
        let commit =
            git(self.root(), &["commit-tree", "--no-gpg-sign", "-m", message]).args(parents).args([&tree]).text()?;
        git(self.root(), &["update-ref", "-m", "commit: by lanemux", "HEAD", &commit, &head]).run()?;
        for mark in ["MERGE_HEAD", "MERGE_MSG", "MERGE_MODE"] {
            let _ = fs::remove_file(self.own_git_directory.join(mark));
        }
        Ok(commit)
    }

    /// Merges `fork` in if the worker has rewritten it away, so that git finds the same change as lanemux. Gives HEAD.
    pub fn descend_from(&self, head: String, fork: &str) -> Result<String> {
        if is_ancestor(self.root(), fork, &head)? {
            return Ok(head);
        }
        fs::write(self.own_git_directory.join("MERGE_HEAD"), fork).context("begin a merge")?;
        self.commit_index("Take back the commit that the lane started from")
    }

    /// Says why nobody else could check out a submodule of this change, if that is so.
    pub fn unusable_submodule(&self, changes: &[Difference], head: &str) -> Result<Option<String>> {
        for change in changes {
            let Some(Entry { object, .. }) = change.new_submodule() else { continue };
            let path = change.path.display();
            let list = ["config", "--blob", &format!("{head}:.gitmodules"), "--get-regexp", r"\.path$"];
            let declared = git(self.root(), &list).lines().unwrap_or_default();
            if !declared.iter().any(|line| line.ends_with(&format!(".path {path}"))) {
                return Ok(Some(nested_repository(&change.path)));
            }
            let submodule = self.root().join(&change.path);
            let unpushed = ["rev-list", "--max-count=1", "--ignore-missing", object, "--not", "--remotes", "--"];
            if submodule.join(".git").exists() && !git(&submodule, &unpushed).text()?.is_empty() {
                return Ok(Some(format!("the submodule {path} is at a commit that its remote lacks")));
            }
        }
        Ok(None)
    }
}

pub(super) fn nested_repository(folder: &Path) -> String {
    format!(
        "{} is a git repository of its own, so its files would not land; remove its .git, or make it a submodule",
        folder.display()
    )
}

fn locks_in(folder: &Path, is_deep: bool) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let locks = |entry: fs::DirEntry| match entry.file_type() {
        Ok(kind) if kind.is_dir() && is_deep => locks_in(&entry.path(), true),
        _ => Vec::from_iter(entry.file_name().as_bytes().ends_with(b".lock").then(|| entry.path())),
    };
    entries.flat_map(locks).collect()
}

//! A change: the difference between a tree and the commit at which it forked from its base.

use std::path::Path;

use super::entries::{self, Scratch, changed_by, list_tree, store_tree};
use super::names::find_ref;
use super::store::objects::{Objects, empty_tree_beside};
use super::{git, upstream};
use crate::api::wire::Worktree;
use crate::base::error::{Code, Error, Result};
use crate::base::text::short_id;
use crate::core::job::{Change, Checkout};

/// Each is looked up by its full name, so that a tag cannot stand in for it. The last two are for CI, where a clone
/// often has none of the others.
const USUAL_BASES: [(&str, &str); 5] = [
    ("refs/remotes/", "origin/HEAD"),
    ("refs/heads/", "main"),
    ("refs/heads/", "master"),
    ("refs/remotes/", "origin/main"),
    ("refs/remotes/", "origin/master"),
];

/// What a change is measured from.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Base {
    pub name: String,
    /// Whatever any of these commits holds is not part of the change.
    pub(super) commits: Vec<String>,
    /// The base's name if it is a local branch. It is `None` for a base that the person has named.
    branch: Option<String>,
}

impl Base {
    pub fn named(checkout: &Checkout, name: &str) -> Result<Self> {
        Ok(Self { name: name.into(), commits: vec![checkout.commit(name)?], branch: None })
    }

    /// What a merge of the worktree's branch would go into: the base as it is now. Its commit from when the worktree
    /// was made is used only if the base is gone. The branch still has any commit that the base has dropped since, and
    /// a merge would bring that back, so it must count as part of the change.
    pub fn of(worktree: &Worktree) -> Result<Self> {
        let Worktree { repository, base, base_commit, .. } = worktree;
        // A worktree of an older home has a short name.
        let folders: &[_] = if base.starts_with("refs/") { &[""] } else { &["refs/heads/", "refs/remotes/", "refs/"] };
        for full_name in folders.iter().map(|folder| format!("{folder}{base}")) {
            // Only a branch is followed as it moves.
            if let Some(name) = full_name.strip_prefix("refs/heads/").or(full_name.strip_prefix("refs/remotes/"))
                && let Some(commit) = find_ref(repository, &full_name)?
            {
                let branch = full_name.strip_prefix("refs/heads/").map(String::from);
                return Ok(Self { name: name.into(), commits: vec![commit], branch });
            }
        }
        Ok(Self { name: base.clone(), commits: vec![base_commit.clone()], branch: None })
    }

    /// The base both as it is now and as it was when the worktree was made. What neither holds is the session's work.
    pub(super) fn then_and_now(worktree: &Worktree) -> Result<Self> {
        let mut base = Self::of(worktree)?;
        base.commits.push(worktree.base_commit.clone());
        Ok(base)
    }

    /// The first of [`USUAL_BASES`] that exists. It is `None` in a repository with no commits, where everything is new.
    pub fn usual(checkout: &Checkout) -> Result<Option<Self>> {
        for (folder, name) in USUAL_BASES {
            if let Some(commit) = find_ref(&checkout.root, &format!("{folder}{name}"))? {
                let branch = if folder == "refs/heads/" { Some(name.into()) } else { None };
                return Ok(Some(Self { name: name.into(), commits: vec![commit], branch }));
            }
        }
        if checkout.head()?.is_none() {
            return Ok(None);
        }
        Err(Error::new(Code::UsageNoBase, "there is no origin/HEAD, main or master to compare with")
            .hint("lanemux review --base REF"))
    }

    /// Moves a local branch on to its upstream, if the change that ends at `rev` has taken in other people's commits
    /// from there. Gives a line that says so. `worktree` is the session's, if the checkout is one.
    pub fn follow_upstream(
        &mut self,
        checkout: &Checkout,
        worktree: Option<&Worktree>,
        rev: Option<&str>,
    ) -> Result<Option<String>> {
        let Some(branch) = &self.branch else { return Ok(None) };
        let Some(head) = checkout.commit_or_head(rev)? else { return Ok(None) };
        let Some((name, fork)) = upstream::lead(&checkout.root, branch, &head, worktree)? else { return Ok(None) };
        let note = format!("{branch} is behind {name}, so the commits that came from {name} are not reviewed");
        self.name = name;
        self.commits.push(fork);
        Ok(Some(note))
    }

    /// Criss-cross merges leave several merge bases. A diff from one of them can hide that the change undoes another.
    pub fn require_one_fork(&self, change: &Change) -> Result<()> {
        let forks = self.forks(&change.checkout, change.head.as_deref())?;
        if forks.len() > 1 {
            let crossed =
                format!("the change has {} merge bases with {}, so no one diff shows it", forks.len(), self.name);
            return Err(Error::new(Code::UsageAmbiguous, crossed).hint(format!("git merge {}", self.name)));
        }
        Ok(())
    }

    /// The merge bases, the best first.
    fn forks(&self, checkout: &Checkout, head: Option<&str>) -> Result<Vec<String>> {
        let Some(head) = head else { return Ok(Vec::new()) };
        if matches!(&self.commits[..], [only] if Objects::of(&checkout.root).is_straight_line(only, head)) {
            return Ok(self.commits.clone());
        }
        let forks = git(&checkout.root, &["merge-base", "--all", head]).args(&self.commits).answer()?;
        Ok(forks.unwrap_or_default().lines().map(String::from).collect())
    }

    fn fork_point(&self, checkout: &Checkout, head: Option<&str>) -> Result<String> {
        if let Some(commit) = self.forks(checkout, head)?.into_iter().next() {
            return Ok(commit);
        }
        let is_shallow = checkout.repository.join("shallow").exists();
        let why = format!("{} has no commit in common with {}", head.map_or("HEAD", short_id), self.name);
        let hint = if is_shallow { "git fetch --unshallow" } else { "lanemux review --base REF" };
        Err(Error::new(Code::UsageNoBase, why).hint(hint))
    }
}

impl Change {
    /// Measures from `base` up to the commit `rev`. With no `rev`, it measures up to the files as they are.
    pub fn measure(checkout: Checkout, base: Option<&Base>, rev: Option<&str>) -> Result<Self> {
        let head = checkout.commit_or_head(rev)?;
        let base = base.map(|base| base.fork_point(&checkout, head.as_deref())).transpose()?;
        let committed = checkout.tree_of(head.as_deref())?;
        let (tree, left_out) = match rev {
            Some(_) => (committed.clone(), Vec::new()),
            None => (checkout.write_working_tree()?, checkout.dirty_submodules()?),
        };
        let base_tree = checkout.tree_of(base.as_deref())?;
        Ok(Self { dirty: tree != committed, checkout, base, head, tree, left_out, base_tree, staged_tree: None })
    }

    /// `git commit` records what is staged, so where that differs from a file as it is, both are part of the change.
    pub fn with_staged(self) -> Result<Self> {
        let (root, committed) = (&self.checkout.root, self.checkout.tree_of(self.head.as_deref())?);
        let staged = entries::staged(root, &["--ita-invisible-in-index", "--diff-filter=u", &committed])?;
        if staged.is_empty() {
            return Ok(self);
        }
        let files = changed_by(list_tree(root, &self.tree)?, staged);
        let staged_tree = Some(store_tree(&self.checkout.repository, files)?).filter(|staged| *staged != self.tree);
        Ok(Self { staged_tree, ..self })
    }

    /// The change between two commits of a repository.
    pub fn between(repository: &Path, base: &str, head: &str) -> Result<Self> {
        let checkout = Checkout { root: repository.into(), repository: repository.into() };
        let base = Base::named(&checkout, base)?;
        Self::measure(checkout, Some(&base), Some(head))
    }

    pub fn is_empty(&self) -> bool {
        self.tree == self.base_tree && self.staged_tree.is_none()
    }

    /// A commit that holds the tree. The same work always gives the same one, and no branch points to it.
    pub fn commit(&self) -> Result<String> {
        if let Some(head) = self.head.as_ref().filter(|_| !self.dirty) {
            return Ok(head.clone());
        }
        let arguments = ["commit-tree", "--no-gpg-sign", "-m", "Uncommitted work", &self.tree];
        let commit = git(&self.checkout.root, &arguments).args(self.head.iter().flat_map(|head| ["-p", head]));
        commit.by_lanemux().env("GIT_AUTHOR_DATE", "@0 +0000").env("GIT_COMMITTER_DATE", "@0 +0000").text()
    }

    pub fn patch(&self) -> Result<Vec<u8>> {
        self.diff(&["--patch"])
    }

    /// The diff from the working files to their staged versions.
    pub fn staged_patch(&self) -> Result<Option<Vec<u8>>> {
        let Some(staged) = self.staged_tree.clone() else { return Ok(None) };
        Self { base_tree: self.tree.clone(), tree: staged, ..self.clone() }.patch().map(Some)
    }

    /// A line for each of the first `files` files, then the totals.
    pub fn stat(&self, files: usize) -> Result<String> {
        let stat = self.diff(&[&format!("--stat=200,160,{files}"), "--stat-graph-width=20"])?;
        Ok(String::from_utf8_lossy(&stat).into())
    }

    fn diff(&self, format: &[&str]) -> Result<Vec<u8>> {
        plain_diff(&self.checkout.repository, &self.tree, &[format, &[&self.base_tree, &self.tree, "--"]].concat(), b"")
    }
}

/// The patch between each pair of commits, from one run of git. It fails if the repository lacks one of them.
pub fn patches(repository: &Path, pairs: &[(&str, &str)]) -> Result<Vec<Vec<u8>>> {
    let Some((any_id, _)) = pairs.first() else { return Ok(Vec::new()) };
    // Git copies a line that names no commit, and no line of a patch can be this one.
    const DIVIDER: &str = "next patch\n";
    let input: String = pairs.iter().map(|(base, head)| format!("{DIVIDER}{head} {base}\n")).collect();
    let output = plain_diff(repository, any_id, &["--patch", "--no-commit-id", "--stdin"], input.as_bytes())?;
    let mut patches: Vec<Vec<u8>> = Vec::new();
    for line in output.split_inclusive(|byte| *byte == b'\n') {
        match patches.last_mut() {
            Some(patch) if line != DIVIDER.as_bytes() => patch.extend(line),
            _ => patches.push(Vec::new()),
        }
    }
    Ok(patches)
}

/// Plumbing ignores the user's diff settings. Attributes are set aside too, or a change could mark its own files as binary.
fn plain_diff(repository: &Path, any_id: &str, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
    let settings = ["core.attributesFile=/dev/null", "core.bigFileThreshold=512m", "diff.suppressBlankEmpty=false"];
    let plain = ["diff-tree", "-r", "-M", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"];
    // Before 2.40 git has no GIT_ATTR_SOURCE, so it is also given no files and no index to find attributes in.
    let scratch = Scratch::empty(repository)?;
    scratch.git(&settings, &plain).args(arguments).env("GIT_ATTR_SOURCE", empty_tree_beside(any_id)).feed(input).bytes()
}

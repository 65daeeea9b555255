//! Committing what a worker has left in its folder, less what is no part of its change.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::objects::{Replacement, index_info, nul_separated};
use super::status::{Status, ignored_at};
use crate::error::{Context, Result};
use crate::gates::by_products::{ByProducts, Kinship, folders_above};
use crate::git::entries::{Difference, Entry, differences};
use crate::git::{Checkout, git, git_with, include, is_ancestor, shown, unsaved};
use crate::text;
use crate::wire::Worktree;

/// A worker names in this file, one a line, the paths that are to land although they would be left out.
pub const KEEP_FILE: &str = ".lanemux-keep";

/// The file in a folder's git directory that has what its own set-up has made.
const MADE_FILE: &str = "lanemux-made";

const CONFLICTED_FILE: &str = "lanemux-conflicted";

/// The files by which caches and Python's environments are known.
const FOLDER_MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

const NAMED_IN_A_FOLDER: usize = 10;

/// The worker is idle, so a lock that lasts this long was left by a command that was killed.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

/// A worker's folder, and what its lane knows of the files there.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Folder {
    pub worktree: Worktree,
    pub by_products: ByProducts,
}

/// What stays out of a change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LeftOut {
    /// By-products that the worker had committed.
    pub committed: Vec<String>,
    /// Files that may be the worker's own: ignored ones, and those in a folder that the baseline creates.
    pub own: Vec<String>,
    /// The entries of its stash, and the commits on its other branches.
    pub stashes: Vec<String>,
    /// By-products that git does not ignore, and that were never committed.
    pub others: Vec<String>,
    /// Included files that the change no longer has git ignore.
    pub exposed: Vec<String>,
}

/// A folder that is being worked on.
pub(super) struct Collector {
    pub checkout: Checkout,
    pub own_git_directory: PathBuf,
    worktree: Worktree,
    pub by_products: ByProducts,
    /// The included files, which are private.
    included: Vec<PathBuf>,
    kept: Vec<String>,
}

/// A folder's uncommitted files, sorted.
#[derive(Default)]
pub(super) struct Sorted {
    pub work: Vec<PathBuf>,
    /// Ignored paths that the worker wants kept.
    forced: Vec<PathBuf>,
    pub own: Vec<PathBuf>,
    others: Vec<String>,
    exposed: Vec<String>,
    pub unmerged: Vec<PathBuf>,
    pub has_staged: bool,
    /// What the worker has to put right before a commit can hold its work.
    pub obstacle: Option<String>,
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

    fn root(&self) -> &Path {
        &self.checkout.root
    }

    fn branch(&self) -> String {
        format!("refs/heads/{}", self.worktree.branch.as_deref().unwrap_or_default())
    }

    fn is_private(&self, path: &Path) -> bool {
        path == Path::new(KEEP_FILE) || self.included.iter().any(|included| path.starts_with(included))
    }

    fn is_kept(&self, path: &str) -> bool {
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
        // In its own clone a worker may have gone on in another branch, which is as good if that has all of its work.
        let has_all_work = git(self.root(), &["merge-base", "--is-ancestor", &self.branch(), "HEAD"]).run().is_ok();
        if self.worktree.is_clone && has_all_work {
            git(self.root(), &["update-ref", &self.branch(), "HEAD"]).run()?;
            git(self.root(), &["symbolic-ref", "HEAD", &self.branch()]).run()?;
            return Ok(None);
        }
        let branch = self.worktree.branch.as_deref().unwrap_or_default();
        Ok(Some(format!(
            "the branch {branch} is no longer checked out; `git switch {branch}`, and bring your work there"
        )))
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

    pub fn sort(&self) -> Result<Sorted> {
        let mut status = Status::of(self.root(), None)?;
        status.overlook(self.root(), &self.included);
        let kinship = self.by_products.kinship();
        let mut sorted = Sorted { unmerged: status.unmerged, has_staged: status.has_staged, ..Sorted::default() };
        sorted.work = sorted.unmerged.clone();
        for (path, edit) in status.edited {
            if self.by_products.has_written(&edit.path, edit.after.as_deref()) && !self.is_kept(&edit.path) {
                sorted.others.push(edit.path);
            } else {
                sorted.work.push(path);
            }
        }
        let doubtful = self.doubtful_among(&shown(&status.untracked))?;
        for path in status.untracked {
            let name = path.to_string_lossy().into_owned();
            match kinship(&name) {
                _ if name == KEEP_FILE => {}
                _ if self.is_private(&path) => sorted.exposed.push(name),
                Kinship::Created if !self.is_kept(&name) => sorted.others.push(name),
                _ if doubtful.contains(&name) && !self.is_kept(&name) => sorted.own.push(path),
                _ if name.ends_with('/') => sorted.obstacle = Some(nested_repository(&path)),
                _ => sorted.work.push(path),
            }
        }
        for path in status.ignored.into_iter().filter(|path| path != Path::new(KEEP_FILE)) {
            let name = path.to_string_lossy().into_owned();
            let kept_within = self.kept.iter().map(PathBuf::from).filter(|kept| kept.starts_with(&path));
            sorted.forced.extend(kept_within.filter(|kept| self.root().join(kept).symlink_metadata().is_ok()));
            match kinship(&name) {
                _ if self.is_kept(&name) => sorted.forced.push(path),
                Kinship::Created => {}
                _ if self.is_in_marked_folder(&name) => {}
                Kinship::SameRule if !self.holds_sources(&path) => {}
                _ => sorted.own.push(path),
            }
        }
        let mut inner = status.in_submodules.into_iter().chain(self.files_in_absent_submodules()?);
        if let Some(file) = inner.find(|file| !self.by_products.has_created(file)) {
            sorted.obstacle = Some(format!(
                "{file} is an uncommitted change within a submodule, which cannot land; undo it, or say that the ticket needs it"
            ));
        }
        Ok(sorted)
    }

    /// Those of these new paths that the baseline has not created, and that look like its by-products all the same.
    fn doubtful_among(&self, paths: &[String]) -> Result<BTreeSet<String>> {
        let kinship = self.by_products.kinship();
        let of_kind = |wanted| paths.iter().filter(|path| kinship(path) == wanted).cloned().collect::<Vec<_>>();
        // The rule may have exceptions, and the worker may have changed the files that have it.
        let mut doubtful =
            ignored_at(&self.checkout.repository, &self.worktree.base_commit, &of_kind(Kinship::SameRule))?;
        doubtful.extend(of_kind(Kinship::Alike));
        Ok(doubtful)
    }

    /// Whether this folder has files of a kind that the folder around it has too. The rule `lib/` that covers what a build
    /// writes also covers `src/lib/`.
    fn holds_sources(&self, folder: &Path) -> bool {
        let kinds_in = |folder: &Path| -> BTreeSet<_> {
            let entries = fs::read_dir(self.root().join(folder)).into_iter().flatten().flatten();
            let files =
                entries.filter(|entry| entry.path().is_file() && !entry.file_name().as_bytes().starts_with(b"."));
            files.filter_map(|file| file.path().extension().map(ToOwned::to_owned)).collect()
        };
        let own = kinds_in(folder);
        !own.is_empty() && folder.parent().is_some_and(|around| !own.is_disjoint(&kinds_in(around)))
    }

    /// Git sees no file in the folder of a submodule that is not checked out.
    fn files_in_absent_submodules(&self) -> Result<Vec<String>> {
        if !self.root().join(".gitmodules").exists() {
            return Ok(Vec::new());
        }
        let absent =
            unsaved::gitlinks(self.root())?.into_iter().filter(|link| !self.root().join(link).join(".git").exists());
        let first_in =
            |link: PathBuf| Some(link.join(fs::read_dir(self.root().join(&link)).ok()?.next()?.ok()?.file_name()));
        Ok(shown(&Vec::from_iter(absent.filter_map(first_in))))
    }

    pub fn head(&self) -> Result<String> {
        git(self.root(), &["rev-parse", "--verify", "HEAD"]).text()
    }

    pub fn is_merging(&self) -> bool {
        self.own_git_directory.join("MERGE_HEAD").exists()
    }

    /// Commits the work, and gives HEAD.
    pub fn commit_work(&self, sorted: &Sorted, message: &str) -> Result<String> {
        let stage = |arguments: &[&str]| git_with(self.root(), &["core.safecrlf=false"], arguments);
        if !sorted.work.is_empty() {
            stage(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"])
                .feed(&nul_separated(&sorted.work))?
                .run()?;
        }
        if !sorted.forced.is_empty() {
            let add =
                ["--literal-pathspecs", "add", "--force", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul"];
            stage(&add).feed(&nul_separated(&sorted.forced))?.run()?;
        }
        let has_news = sorted.has_staged || !sorted.work.is_empty() || !sorted.forced.is_empty() || self.is_merging();
        if has_news { self.commit_index(message) } else { self.head() }
    }

    /// Gives HEAD, which stays if there is nothing to commit.
    pub fn commit_index(&self, message: &str) -> Result<String> {
        let merged = fs::read_to_string(self.own_git_directory.join("MERGE_HEAD")).unwrap_or_default();
        let tree = git(self.root(), &["write-tree"]).text()?;
        let present = git(self.root(), &["rev-parse", "HEAD", "HEAD^{tree}"]).lines()?;
        let head = present.first().cloned().unwrap_or_default();
        if merged.is_empty() && present.contains(&tree) {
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

    /// Gives a HEAD that has `fork` in its history, so that any tool finds the same change.
    pub fn descend_from(&self, head: String, fork: &str) -> Result<String> {
        if is_ancestor(self.root(), fork, &head)? {
            return Ok(head);
        }
        fs::write(self.own_git_directory.join("MERGE_HEAD"), fork).context("begin a merge")?;
        self.commit_index("Take back the commit that the lane started from")
    }

    /// The paths that have had conflicts in merges that lanemux did not begin.
    pub fn conflicted(&self) -> Vec<String> {
        serde_json::from_slice(&fs::read(self.own_git_directory.join(CONFLICTED_FILE)).unwrap_or_default())
            .unwrap_or_default()
    }

    pub fn note_conflicts(&self, paths: Vec<String>) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let (all, doing) = (BTreeSet::from_iter(self.conflicted().into_iter().chain(paths)), "note the conflicts");
        fs::write(self.own_git_directory.join(CONFLICTED_FILE), serde_json::to_vec(&all).context(doing)?).context(doing)
    }

    /// Takes out of the change since `fork` what is no part of it, and leaves the files as they are. Gives the new HEAD,
    /// and the by-products that were in it. `earlier` are the target's commits that the folder had before `fork`.
    pub fn leave_out(&self, head: String, fork: &str, earlier: &[&str]) -> Result<(String, Vec<String>)> {
        let mut undone: Vec<Replacement> = Vec::new();
        let mut committed = Vec::new();
        let changes = differences(self.root(), "diff-tree", &[fork, &head])?;
        let added = changes.iter().filter(|change| change.before.is_none());
        let doubtful =
            self.doubtful_among(&Vec::from_iter(added.map(|change| change.path.to_string_lossy().into())))?;
        for change in changes {
            let name = change.path.to_string_lossy().into_owned();
            let is_by_product = match &change.before {
                None => self.by_products.has_created(&name) || doubtful.contains(&name),
                Some(_) => self.by_products.has_written(&name, change.after.as_ref().map(|after| &*after.object)),
            };
            let is_private = change.before.is_none() && self.is_private(&change.path);
            if is_private || self.is_stale_submodule(&change, earlier) {
                undone.push((change.path, change.before));
            } else if is_by_product && !self.is_kept(&name) {
                committed.push(name);
                undone.push((change.path, change.before));
            }
        }
        if undone.is_empty() {
            return Ok((head, committed));
        }
        git(self.root(), &["update-index", "-z", "--index-info"]).feed(&index_info(&undone, head.len()))?.run()?;
        Ok((self.commit_index("Leave out what is no part of the change")?, self.in_brief(committed)))
    }

    /// A merge moves a submodule in the index and not on the disk, so committing everything moves it back.
    fn is_stale_submodule(&self, change: &Difference, earlier: &[&str]) -> bool {
        let Some(link) = change.after.as_ref().filter(|after| after.is_submodule()) else { return false };
        earlier.iter().any(|commit| {
            let name = [commit.as_bytes(), b":", change.path.as_os_str().as_bytes()].concat();
            let had = git(self.root(), &["rev-parse", "--quiet", "--verify"])
                .args([std::ffi::OsStr::from_bytes(&name)])
                .text();
            had.is_ok_and(|had| had == link.object)
        })
    }

    /// Why a submodule of this change would be of no use to anybody else.
    pub fn unusable_submodule(&self, changes: &[Difference], head: &str) -> Result<Option<String>> {
        for change in changes {
            let Some(Entry { object, .. }) = change.after.as_ref().filter(|after| after.is_submodule()) else {
                continue;
            };
            let list = ["config", "--blob", &format!("{head}:.gitmodules"), "--get-regexp", r"\.path$"];
            let declared = git(self.root(), &list).lines().unwrap_or_default();
            if !declared.iter().any(|line| line.ends_with(&format!(".path {}", change.path.display()))) {
                return Ok(Some(nested_repository(&change.path)));
            }
            let submodule = self.root().join(&change.path);
            let unpushed = ["rev-list", "--max-count=1", "--ignore-missing", object, "--not", "--remotes", "--"];
            if submodule.join(".git").exists() && !git(&submodule, &unpushed).text()?.is_empty() {
                return Ok(Some(format!(
                    "the submodule {} is at a commit that its remote lacks",
                    change.path.display()
                )));
            }
        }
        Ok(None)
    }

    /// Each entry of the stash, as its name and its subject. A linked worktree's stash is the person's.
    pub fn stashes(&self) -> Result<Vec<String>> {
        if !self.worktree.is_clone || !self.own_git_directory.join("logs/refs/stash").exists() {
            return Ok(Vec::new());
        }
        git(self.root(), &["stash", "list"]).lines()
    }

    pub fn left_out(&self, sorted: &Sorted, committed: Vec<String>) -> Result<LeftOut> {
        let others = self.in_brief(sorted.others.clone());
        let mut stashes = self.stashes()?;
        if self.worktree.is_clone {
            let elsewhere = ["rev-list", "--oneline", "--branches", "--not", "HEAD", "--alternate-refs", "--"];
            stashes.extend(git(self.root(), &elsewhere).lines()?.iter().map(|commit| format!("commit {commit}")));
        }
        Ok(LeftOut {
            committed,
            own: self.in_brief(shown(&sorted.own)),
            stashes,
            others,
            exposed: sorted.exposed.clone(),
        })
    }

    /// A folder that is a by-product as a whole stands for its files. So does one of the baseline's that has many of them.
    fn in_brief(&self, paths: Vec<String>) -> Vec<String> {
        let is_crowded =
            |folder: &&String| paths.iter().filter(|path| path.starts_with(*folder)).count() > NAMED_IN_A_FOLDER;
        let crowded: BTreeSet<_> = self.by_products.folders.iter().filter(is_crowded).map(String::as_str).collect();
        let is_whole = |folder: &&str| self.by_products.created.contains(*folder) || crowded.contains(folder);
        let mut brief: Vec<_> =
            paths.iter().map(|path| folders_above(path).find(is_whole).unwrap_or(path).to_owned()).collect();
        brief.dedup();
        brief
    }

    /// Whether a tool has marked a folder above this path as one that it can make again.
    fn is_in_marked_folder(&self, path: &str) -> bool {
        let is_marked = |folder: &str| FOLDER_MARKS.iter().any(|mark| self.root().join(folder).join(mark).is_file());
        folders_above(path).any(is_marked)
    }
}

fn locks_in(folder: &Path, is_deep: bool) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let locks = |entry: fs::DirEntry| match entry.file_type() {
        Ok(kind) if kind.is_dir() && is_deep => locks_in(&entry.path(), true),
        _ => Vec::from_iter(entry.file_name().as_bytes().ends_with(b".lock").then(|| entry.path())),
    };
    entries.flat_map(locks).collect()
}

fn nested_repository(folder: &Path) -> String {
    format!(
        "{} is a git repository of its own, so its files would not land; remove its .git, or make it a submodule",
        folder.display()
    )
}

fn made_in(own_git_directory: &Path) -> ByProducts {
    serde_json::from_slice(&fs::read(own_git_directory.join(MADE_FILE)).unwrap_or_default()).unwrap_or_default()
}

/// Notes what the set-up has made in a new folder. It may differ from the baseline's, as a file with a timestamp does.
pub fn note_first_set_up(worktree: &Worktree) -> Result<()> {
    let (root, own_git_directory) = (&worktree.path, worktree.path.join(".git"));
    let mut status = Status::of(root, None)?;
    status.overlook(root, &include::copied(&own_git_directory)?);
    note(&own_git_directory, &status.into_by_products(root, None)?)
}

/// Notes how a later set-up has rewritten the files that it always rewrites. Anything else may be due to the change.
pub fn note_later_set_up(folder: &Folder) -> Result<()> {
    let collector = Collector::open(folder)?;
    let mut made = made_in(&collector.own_git_directory);
    let edits = Status::of(collector.root(), None)?.edited.into_iter().map(|(_, edit)| edit);
    made.rewritten.extend(edits.filter(|edit| collector.by_products.excuses(edit)));
    note(&collector.own_git_directory, &made)
}

fn note(own_git_directory: &Path, made: &ByProducts) -> Result<()> {
    let doing = "note what the set-up has made";
    fs::write(own_git_directory.join(MADE_FILE), serde_json::to_vec(made).context(doing)?).context(doing)
}

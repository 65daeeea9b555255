//! Sorting the files of a worker's folder into its work and what is left out, and committing only the work.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::collect::{Collector, nested_repository};
use super::status::{Status, ignored_at};
use crate::base::error::Result;
use crate::core::gates::by_products::{Kinship, folders_above};
use crate::core::job::{KEEP_FILE, LeftOut};
use crate::work::git::clone;
use crate::work::git::entries::{Difference, Replacement, between};
use crate::work::git::folder::is_marked_by_tool;
use crate::work::git::store::refs;
use crate::work::git::{git, shown, unsaved};

/// If a folder that the baseline creates has more left-out files than this, only the folder is named.
const NAMED_IN_A_FOLDER: usize = 10;

/// A folder's uncommitted files, sorted.
#[derive(Default)]
pub(super) struct Sorted {
    pub work: Vec<PathBuf>,
    /// Ignored paths that the worker wants kept.
    pub forced: Vec<PathBuf>,
    pub own: Vec<PathBuf>,
    others: Vec<String>,
    exposed: Vec<String>,
    pub unmerged: Vec<PathBuf>,
    pub has_staged: bool,
    /// What the worker has to put right before a commit can hold its work.
    pub obstacle: Option<String>,
}

impl Collector {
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
        let mut kinds = FileKinds { root: self.root(), by_folder: BTreeMap::new() };
        for path in status.ignored.into_iter().filter(|path| path != Path::new(KEEP_FILE)) {
            let name = path.to_string_lossy().into_owned();
            let kept_within = self.kept.iter().map(PathBuf::from).filter(|kept| kept.starts_with(&path));
            sorted.forced.extend(kept_within.filter(|kept| self.root().join(kept).symlink_metadata().is_ok()));
            match kinship(&name) {
                _ if self.is_kept(&name) => sorted.forced.push(path),
                Kinship::Created => {}
                _ if self.is_in_marked_folder(&name) => {}
                Kinship::SameRule if !kinds.holds_sources(&path) => {}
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

    /// Commits the work, and gives HEAD.
    pub fn commit_work(&self, sorted: &Sorted, message: &str) -> Result<String> {
        if !sorted.work.is_empty() {
            let stage = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
            git(self.root(), &stage).feed_paths(&sorted.work).run()?;
        }
        if !sorted.forced.is_empty() {
            let add =
                ["--literal-pathspecs", "add", "--force", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul"];
            git(self.root(), &add).feed_paths(&sorted.forced).run()?;
        }
        let has_news = sorted.has_staged || !sorted.work.is_empty() || !sorted.forced.is_empty() || self.is_merging();
        if has_news { self.commit_index(message) } else { self.head() }
    }

    /// Takes out of the change since `fork` what is no part of it, and leaves the files as they are. Gives the new HEAD,
    /// and the by-products that were in it. `earlier` are the target's commits that the folder had before `fork`.
    pub fn leave_out(&self, head: String, fork: &str, earlier: &[&str]) -> Result<(String, Vec<String>)> {
        let mut undone: Vec<Replacement> = Vec::new();
        let mut committed = Vec::new();
        let changes = between(self.root(), fork, &head)?;
        let added = changes.iter().filter(|change| change.before.is_none());
        let doubtful = self.doubtful_among(&shown(added.map(|change| &change.path)))?;
        for change in changes {
            let name = change.path.to_string_lossy().into_owned();
            let is_by_product = change.is_by_product(&self.by_products) || doubtful.contains(&name);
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
        git(self.root(), &["update-index"]).replace_entries(&undone, head.len())?;
        Ok((self.commit_index("Leave out what is no part of the change")?, self.in_brief(committed)))
    }

    /// A merge moves a submodule in the index and not on the disk, so committing everything moves it back.
    fn is_stale_submodule(&self, change: &Difference, earlier: &[&str]) -> bool {
        let Some(link) = change.new_submodule() else { return false };
        earlier.iter().any(|commit| {
            let name = [commit.as_bytes(), b":", change.path.as_os_str().as_bytes()].concat();
            let had = git(self.root(), &["rev-parse", "--quiet", "--verify"]).args([OsStr::from_bytes(&name)]);
            had.text().is_ok_and(|had| had == link.object)
        })
    }

    /// The new paths that look like by-products, although the baseline has not created them.
    fn doubtful_among(&self, paths: &[String]) -> Result<BTreeSet<String>> {
        let kinship = self.by_products.kinship();
        let of_kind = |wanted| paths.iter().filter(|path| kinship(path) == wanted).cloned().collect::<Vec<_>>();
        // Git is asked about the base's rules, since a rule may have exceptions, and the worker may have edited it.
        let mut doubtful =
            ignored_at(&self.checkout.repository, &self.worktree.base_commit, &of_kind(Kinship::SameRule))?;
        doubtful.extend(of_kind(Kinship::Alike));
        Ok(doubtful)
    }

    /// A file from the folder of each submodule that is not checked out. Git's status does not show those.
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

    /// Each entry of a clone's stash, as its name and subject. A linked worktree shares the person's stash, so it has
    /// none.
    pub fn stashes(&self) -> Result<Vec<String>> {
        if !self.worktree.is_clone || !self.own_git_directory.join("logs/refs/stash").exists() {
            return Ok(Vec::new());
        }
        git(self.root(), &["stash", "list"]).lines()
    }

    pub fn left_out(&self, sorted: &Sorted, known: &str) -> Result<LeftOut> {
        let (own, others) = (self.in_brief(shown(&sorted.own)), self.in_brief(sorted.others.clone()));
        let mut stashes = self.stashes()?;
        let head = self.head()?;
        if self.worktree.is_clone
            && refs::list(self.root(), "refs/heads")?.values().any(|tip| *tip != head && !known.contains(tip))
        {
            let elsewhere =
                clone::list_unknown(self.root(), known).args(["--oneline", "--branches", "--not", "HEAD", "--"]);
            stashes.extend(elsewhere.lines()?.iter().map(|commit| format!("commit {commit}")));
        }
        Ok(LeftOut { committed: Vec::new(), own, stashes, others, exposed: sorted.exposed.clone() })
    }

    /// Shortens a list of paths: a folder that is a by-product, or holds many, is named instead of its files.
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
        folders_above(path).any(|folder| is_marked_by_tool(&self.root().join(folder)))
    }
}

/// The extensions of the files in each folder that has been looked into.
struct FileKinds<'a> {
    root: &'a Path,
    by_folder: BTreeMap<PathBuf, BTreeSet<OsString>>,
}

impl FileKinds<'_> {
    fn of(&mut self, folder: &Path) -> &BTreeSet<OsString> {
        self.by_folder.entry(folder.into()).or_insert_with(|| {
            let entries = fs::read_dir(self.root.join(folder)).into_iter().flatten().flatten();
            let files =
                entries.filter(|entry| entry.path().is_file() && !entry.file_name().as_bytes().starts_with(b"."));
            files.filter_map(|file| file.path().extension().map(ToOwned::to_owned)).collect()
        })
    }

    /// Whether this folder has files of a kind that the folder around it has too. The rule `lib/` that covers what a build
    /// writes also covers `src/lib/`.
    fn holds_sources(&mut self, folder: &Path) -> bool {
        let own = self.of(folder).clone();
        !own.is_empty() && folder.parent().is_some_and(|around| !own.is_disjoint(self.of(around)))
    }
}

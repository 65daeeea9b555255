//! What is wrong with a change, or worth a look, as far as its commits show.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::lfs;
use super::secrets::KnownSecrets;
use crate::base::error::Result;
use crate::base::text::size;
use crate::core::gates::markers;
use crate::core::gates::sides::keeps_only_ours;
use crate::core::job::{Inspection, MergeIn, Pin, PinRequest};
use crate::work::git::entries::{Difference, Entry, between};
use crate::work::git::store::objects::Objects;
use crate::work::git::{git, shown};

/// Files are read in lots of about this size, and a single larger one is not read.
const READ_BYTES: usize = 128 << 20;

/// Each list has at most this many entries.
const LISTED: usize = 200;

pub(super) struct Inspector<'a> {
    pub request: &'a PinRequest,
    pub pin: &'a Pin,
    pub changes: &'a [Difference],
    /// What each of the request's merges changed in the lane's tree.
    pub brought: Vec<Vec<Difference>>,
    pub secrets: &'a KnownSecrets,
    /// The files in which a merge of the worker's own has had conflicts.
    pub conflicted: Vec<String>,
}

/// A file that the change adds or edits.
struct File<'a> {
    path: String,
    is_new: bool,
    after: &'a str,
    /// The target's version, and the lane's from before each conflict in it.
    earlier: Vec<String>,
    has_conflicted: bool,
}

impl Inspector<'_> {
    fn repository(&self) -> &Path {
        self.request.target.repository()
    }

    pub fn inspect(&self) -> Result<Inspection> {
        let protected = changed_paths(self.repository(), &self.pin.fork, &self.pin.commit, &self.request.protect)?;
        let kept = self.changes.iter().filter(|change| change.is_by_product(&self.request.folder.by_products));
        let mut lists = [self.flaws()?, shown(&protected), shown(kept.map(|change| &change.path)), self.one_sided()?];
        lists.iter_mut().for_each(|list| list.truncate(LISTED));
        let [flaws, protected, kept, one_sided] = lists;
        Ok(Inspection { flaws, protected, kept, one_sided })
    }

    /// The paths that a merge had to change, and that are as they were before it, or have nothing of the target's side.
    fn one_sided(&self) -> Result<Vec<String>> {
        let merges = &self.request.merges;
        // The worker may have aborted the later ones.
        let taken = merges.iter().rposition(|merge| merge.tip == self.pin.fork).map_or(0, |last| last + 1);
        let changed: BTreeSet<_> = self.changes.iter().map(|change| &change.path).collect();
        let mut found = BTreeSet::new();
        for (merge, brought) in merges[..taken].iter().zip(&self.brought) {
            let since = between(self.repository(), &merge.before, &self.pin.tree)?;
            let touched = BTreeSet::from_iter(since.into_iter().map(|change| change.path));
            let at_stake = brought.iter().map(|one| one.path.clone()).chain(merge.conflicted.iter().map(PathBuf::from));
            found.extend(at_stake.filter(|path| changed.contains(path) && !touched.contains(path)));
            found.extend(self.edited_from_one_side(merge)?);
        }
        Ok(shown(&found))
    }

    fn edited_from_one_side(&self, merge: &MergeIn) -> Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        let their_commit = merge.theirs.as_ref().map_or(&merge.tip, |theirs| &theirs.pushed.head);
        for sides in between(self.repository(), &merge.before, their_commit)? {
            if merge.conflicted.iter().any(|path| sides.path == Path::new(path))
                && let Some(change) = self.changes.iter().find(|change| change.path == sides.path)
                && let [Some(ours), Some(theirs), Some(result)] = [&sides.before, &sides.after, &change.after].map(blob)
            {
                let contents = Objects::of(self.repository()).contents([&*ours, &theirs, &result])?;
                let content = |id: &String| contents.get(id).map_or(&[][..], Vec::as_slice);
                if keeps_only_ours(content(&ours), content(&theirs), content(&result)) {
                    found.push(sides.path);
                }
            }
        }
        Ok(found)
    }

    fn flaws(&self) -> Result<Vec<String>> {
        let files = self.files()?;
        let ids = files.iter().flat_map(|file| file.earlier.iter().map(String::as_str).chain([file.after]));
        let sizes = Objects::of(self.repository()).sizes(ids)?;
        let size_of = |id: &str| sizes.get(id).copied().unwrap_or_default();
        let mut flaws = Vec::new();
        let mut lot = Vec::new();
        let mut lot_bytes = 0;
        for file in &files {
            let (bytes, most) = (size_of(file.after), self.request.max_file_size);
            if file.is_new && bytes as u64 > most {
                let (own, most) = (size(bytes as u64), size(most));
                flaws.push(format!("{} is a new file of {own}, and the limit is {most}", file.path));
            }
            let bytes = bytes + file.earlier.iter().map(|id| size_of(id)).sum::<usize>();
            if bytes <= READ_BYTES {
                lot.push(file);
                lot_bytes += bytes;
            }
            if lot_bytes > READ_BYTES {
                flaws.extend(self.read(&std::mem::take(&mut lot))?);
                lot_bytes = 0;
            }
        }
        flaws.extend(self.read(&lot)?);
        Ok(flaws)
    }

    /// The files that the change adds or edits. A file that has only moved is not among them.
    fn files(&self) -> Result<Vec<File<'_>>> {
        let had: BTreeSet<_> = self.changes.iter().filter_map(|change| blob(&change.before)).collect();
        let mut conflicts = BTreeMap::from_iter(self.conflicted.iter().map(|path| (path.clone(), Vec::new())));
        for (merge, brought) in self.request.merges.iter().zip(&self.brought) {
            for path in &merge.conflicted {
                conflicts.entry(path.clone()).or_default();
            }
            for change in brought {
                if let Some(versions) = conflicts.get_mut(&*change.path.to_string_lossy()) {
                    versions.extend(blob(&change.before));
                }
            }
        }
        let mut files = Vec::new();
        for change in self.changes {
            let Some(after) = change.new_blob().filter(|after| !had.contains(&after.object)) else { continue };
            let path = change.path.to_string_lossy().into_owned();
            let before_conflicts = conflicts.remove(&path);
            let has_conflicted = before_conflicts.is_some();
            let earlier = blob(&change.before).into_iter().chain(before_conflicts.into_iter().flatten()).collect();
            files.push(File { path, is_new: change.before.is_none(), after: &after.object, earlier, has_conflicted });
        }
        Ok(files)
    }

    fn read(&self, files: &[&File]) -> Result<Vec<String>> {
        let ids = files.iter().flat_map(|file| file.earlier.iter().map(String::as_str).chain([file.after]));
        let contents = Objects::of(self.repository()).contents(ids)?;
        let content = |id: &str| contents.get(id).map_or(&[][..], Vec::as_slice);
        let mut flaws = Vec::new();
        for File { path, after, earlier, has_conflicted, .. } in files {
            let earlier: Vec<_> = earlier.iter().map(|id| content(id)).collect();
            if let Some(line) = markers::first_added(&earlier, content(after), *has_conflicted) {
                flaws.push(format!("{path} has a conflict marker in line {line}"));
            }
            let in_lfs = lfs::content_of(self.repository(), content(after), READ_BYTES as u64);
            let whole = in_lfs.as_deref().unwrap_or(content(after));
            if let Some(secret) = self.secrets.first_in(whole, after, &self.pin.fork) {
                flaws.push(format!("{path} has a secret: {secret}"));
            }
        }
        Ok(flaws)
    }
}

/// The id of an entry's content, unless it is a submodule.
fn blob(entry: &Option<Entry>) -> Option<String> {
    entry.clone().filter(|entry| !entry.is_submodule()).map(|entry| entry.object)
}

/// The paths that differ between two trees, and that match one of `globs`, which must not be empty. A file that was
/// moved shows under both of its names.
pub(super) fn changed_paths(repository: &Path, before: &str, after: &str, globs: &[String]) -> Result<Vec<PathBuf>> {
    let diff =
        ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", "--name-only", before, after, "--"];
    git(repository, &diff).args(globs.iter().flat_map(|glob| pathspecs(glob))).paths()
}

/// Git's pathspecs for one glob. In the first, `*` matches slashes too, so `*.lock` holds at any depth. In the others
/// `**/` may match nothing, and the last covers what is in a folder that a wildcard has matched.
fn pathspecs(glob: &str) -> [String; 3] {
    let glob = glob.trim_start_matches("./").trim_start_matches('/');
    [
        format!(":(top,icase){glob}"),
        format!(":(top,icase,glob){glob}"),
        format!(":(top,icase,glob){}/**", glob.trim_end_matches('/')),
    ]
}

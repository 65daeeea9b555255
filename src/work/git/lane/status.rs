//! How a folder's files differ from its index, and the by-products that this amounts to after a run.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::objects::hash_files;
use crate::base::error::Result;
use crate::core::gates::by_products::{ByProducts, Rewrite};
use crate::core::job::Rev;
use crate::work::git::entries::{Scratch, between};
use crate::work::git::names::find_commit;
use crate::work::git::{Git, git, git_with, shown};

/// If there are more new files than this, the by-products name only their folders.
const LISTED_FILES: usize = 2000;

#[derive(Default)]
pub struct Status {
    /// A submodule that is at another commit than the index has is among these.
    pub edited: Vec<(PathBuf, Rewrite)>,
    pub unmerged: Vec<PathBuf>,
    /// A folder among these is a repository of its own. A folder's path ends in a slash.
    pub untracked: Vec<PathBuf>,
    pub ignored: Vec<PathBuf>,
    /// The edited and untracked files within submodules.
    pub in_submodules: Vec<String>,
    pub has_staged: bool,
}

/// A tracked file that git takes to be edited.
struct Suspect {
    path: PathBuf,
    indexed: String,
    is_plain_file: bool,
    has_same_mode: bool,
}

/// `index` stands in for the folder's own.
fn on_index(root: &Path, index: Option<&Path>, arguments: &[&str]) -> Git {
    let command = git_with(root, &["core.untrackedCache=false"], arguments);
    index.into_iter().fold(command, |command, index| command.env("GIT_INDEX_FILE", index))
}

impl Status {
    pub fn of(root: &Path, index: Option<&Path>) -> Result<Self> {
        let status = ["status", "--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=none"];
        let listing = on_index(root, index, &status).args(["--untracked-files=all", "--ignored=matching"]).bytes()?;
        let mut status = Self::default();
        let mut suspects = Vec::new();
        for line in listing.split(|byte| *byte == 0) {
            let count = match line.first() {
                Some(b'1') => 9,
                Some(b'u') => 11,
                _ => 2,
            };
            let fields: Vec<_> = line.splitn(count, |byte| *byte == b' ').collect();
            let path = PathBuf::from(OsStr::from_bytes(fields[fields.len() - 1]));
            match fields[..] {
                [b"?", _] => status.untracked.push(path),
                [b"!", _] => status.ignored.push(path),
                [b"u", ..] => status.unmerged.push(path),
                [b"1", &[staged, unstaged], submodule, _, indexed_mode, mode, _, indexed, _] => {
                    status.has_staged |= staged != b'.';
                    if submodule.starts_with(b"S") && mode == b"160000" && indexed_mode == mode {
                        status.add_submodule(root, path, submodule, String::from_utf8_lossy(indexed).into())?;
                    } else if unstaged != b'.' {
                        let (indexed, is_plain_file) =
                            (String::from_utf8_lossy(indexed).into(), mode.starts_with(b"100"));
                        suspects.push(Suspect { path, indexed, is_plain_file, has_same_mode: mode == indexed_mode });
                    }
                }
                _ => {}
            }
        }
        status.edited.extend(really_edited(root, suspects)?);
        Ok(status)
    }

    /// `state` is `S`, and then a dot or a letter for each of: another commit, edits, untracked files.
    fn add_submodule(&mut self, root: &Path, path: PathBuf, state: &[u8], before: String) -> Result<()> {
        if !state.ends_with(b"..") {
            let inner = Self::of(&root.join(&path), None)?;
            let mut files = shown(&[inner.untracked, inner.unmerged].concat());
            files.extend(inner.edited.into_iter().map(|(_, edit)| edit.path).chain(inner.in_submodules));
            files.extend(inner.has_staged.then(|| "(what is staged)".into()));
            self.in_submodules.extend(files.iter().map(|file| format!("{}/{file}", path.display())));
        }
        if state.starts_with(b"SC") {
            let after = find_commit(&root.join(&path), "HEAD")?;
            self.edited.push((path.clone(), Rewrite { path: path.to_string_lossy().into(), before, after }));
        }
        Ok(())
    }

    /// Forgets the ignored paths that hold nothing but included files, which lanemux itself has put there.
    pub fn overlook(&mut self, root: &Path, included: &[PathBuf]) {
        self.ignored.retain(|path| has_other_file(root, path, included));
    }

    /// Takes every difference for a by-product, which is right after commands have run in a fresh checkout.
    pub fn into_by_products(self, root: &Path, index: Option<&Path>) -> Result<ByProducts> {
        let mut made = ByProducts::default();
        made.rewritten.extend(self.edited.into_iter().map(|(_, edit)| edit));
        made.created.extend(shown(&self.ignored).into_iter().chain(self.in_submodules));
        if !self.untracked.is_empty() {
            let tops = ["ls-files", "-z", "--others", "--exclude-standard", "--directory", "--no-empty-directory"];
            let tops = shown(&on_index(root, index, &tops).paths()?);
            if self.untracked.len() > LISTED_FILES {
                made.created.extend(tops);
            } else {
                made.folders.extend(tops.into_iter().filter(|top| top.ends_with('/')));
                made.created.extend(shown(&self.untracked));
            }
        }
        made.rules = rules_for(root, &self.ignored)?;
        Ok(made)
    }
}

fn has_other_file(root: &Path, path: &Path, included: &[PathBuf]) -> bool {
    let real = root.join(path);
    match std::fs::read_dir(&real) {
        _ if included.iter().any(|one| path.starts_with(one)) => false,
        Ok(entries) if !real.is_symlink() => {
            entries.flatten().any(|entry| has_other_file(root, &path.join(entry.file_name()), included))
        }
        _ => true,
    }
}

/// Drops the files that only look edited, as one does that was committed with CRLF before it was marked as `text`.
fn really_edited(root: &Path, suspects: Vec<Suspect>) -> Result<Vec<(PathBuf, Rewrite)>> {
    let files: Vec<_> = suspects.iter().filter(|one| one.is_plain_file).map(|one| &one.path).collect();
    let mut ids = hash_files(root, &files, true)?.into_iter().zip(hash_files(root, &files, false)?);
    let mut edited = Vec::new();
    for Suspect { path, indexed, is_plain_file, has_same_mode } in suspects {
        let (raw, after) = if is_plain_file { ids.next().unzip() } else { (None, None) };
        if !has_same_mode || raw.as_ref() != Some(&indexed) {
            edited.push((path.clone(), Rewrite { path: path.to_string_lossy().into(), before: indexed, after }));
        }
    }
    Ok(edited)
}

/// The rules that ignore these paths, by the folder that each rule is relative to.
fn rules_for(root: &Path, ignored: &[PathBuf]) -> Result<BTreeMap<String, BTreeSet<String>>> {
    let mut rules: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    if ignored.is_empty() {
        return Ok(rules);
    }
    let paths: Vec<_> = ignored.iter().map(|path| Path::new(".").join(path.components().as_path())).collect();
    let ask = git(root, &["check-ignore", "--no-index", "--verbose", "-z", "--stdin"]).feed_paths(&paths);
    let listing = ask.answer()?.unwrap_or_default();
    let fields: Vec<_> = listing.split('\0').collect();
    for [source, _line, pattern, _path] in fields.as_chunks().0 {
        let folder = source.strip_suffix(".gitignore").filter(|folder| !folder.starts_with('/'));
        rules.entry(folder.unwrap_or_default().into()).or_default().insert((*pattern).into());
    }
    Ok(rules)
}

/// Those of these paths that git ignores by the `.gitignore` files of this commit.
pub fn ignored_at(repository: &Path, commit: &str, paths: &[String]) -> Result<BTreeSet<String>> {
    if paths.is_empty() {
        return Ok(BTreeSet::new());
    }
    let scratch = Scratch::holding(repository, commit)?;
    let lists = scratch.git(&[], &["ls-files", "-z", ":(glob)**/.gitignore"]).bytes()?;
    scratch.git(&[], &["checkout-index", "-z", "--stdin"]).feed(&lists).run()?;
    let input: String = paths.iter().map(|path| format!("./{path}\0")).collect();
    let ignored = scratch.git(&[], &["check-ignore", "--no-index", "-z", "--stdin"]).feed(input.as_bytes()).answer()?;
    Ok(ignored.unwrap_or_default().split('\0').filter_map(|path| path.strip_prefix("./")).map(String::from).collect())
}

/// The files that a change adds, each with the time at which it was last written.
pub struct AddedFiles(Vec<(PathBuf, String, Option<SystemTime>)>);

fn written_at(file: &Path) -> Option<SystemTime> {
    file.symlink_metadata().ok().filter(Metadata::is_file)?.modified().ok()
}

impl AddedFiles {
    /// Notes each file's time, after setting it back a little so that even a write in the same tick of the clock shows.
    pub fn note(checkout: &Path, onto: &Rev, rev: &Rev) -> Result<Self> {
        let changes = if onto == rev { Vec::new() } else { between(checkout, &onto.tree, &rev.tree)? };
        let note = |path: PathBuf| {
            let file = checkout.join(&path);
            let _ = written_at(&file).map(|time| File::open(&file)?.set_modified(time - Duration::from_millis(20)));
            (file.clone(), path.to_string_lossy().into(), written_at(&file))
        };
        Ok(Self(changes.into_iter().filter(|change| change.before.is_none()).map(|change| note(change.path)).collect()))
    }

    pub fn written_since(self) -> Vec<String> {
        let is_written = |file: &Path, then| written_at(file).is_some_and(|now| Some(now) != then);
        self.0.into_iter().filter(|(file, _, then)| is_written(file, *then)).map(|(_, path, _)| path).collect()
    }
}

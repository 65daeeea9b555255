//! The entries of trees and indexes: listing them, comparing them and replacing them, with no working files.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub use super::store::objects::Entry;
use super::store::objects::Objects;
use super::{Git, git, git_with};
use crate::base::error::{Context, Result};
use crate::core::gates::by_products::ByProducts;

/// A path that differs between two trees. `before` or `after` is `None` where the path is absent.
pub struct Difference {
    pub path: PathBuf,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

impl Difference {
    /// The new entry, if it is a file or a link.
    pub fn new_blob(&self) -> Option<&Entry> {
        self.after.as_ref().filter(|after| !after.is_submodule())
    }

    pub fn new_submodule(&self) -> Option<&Entry> {
        self.after.as_ref().filter(|after| after.is_submodule())
    }

    /// Whether the set-up or the check creates this file, or rewrites it in this way.
    pub fn is_by_product(&self, by_products: &ByProducts) -> bool {
        let path = self.path.to_string_lossy();
        match &self.before {
            None => by_products.has_created(&path),
            Some(_) => by_products.has_written(&path, self.after.as_ref().map(|after| &*after.object)),
        }
    }
}

/// How the index differs from a tree, which is the last of the arguments.
pub fn staged(directory: &Path, arguments: &[&str]) -> Result<Vec<Difference>> {
    let diff = git(directory, &["diff-index", "--cached", "-r", "-z", "--no-renames", "--ignore-submodules=none"]);
    let listing = diff.args(arguments).args(["--"]).bytes()?;
    let mut fields = listing.split(|byte| *byte == 0);
    let mut found = Vec::new();
    while let (Some(header), Some(path)) = (fields.next(), fields.next()) {
        // The header is `:MODE MODE OBJECT OBJECT STATUS`.
        let header = String::from_utf8_lossy(header);
        let words: Vec<_> = header.trim_start_matches(':').split(' ').collect();
        let entry = |side: usize| {
            let (mode, object) = (*words.get(side)?, *words.get(side + 2)?);
            if mode == "000000" { None } else { Some(Entry { mode: mode.into(), object: object.into() }) }
        };
        found.push(Difference { path: OsStr::from_bytes(path).into(), before: entry(0), after: entry(1) });
    }
    Ok(found)
}

/// The differences between two trees, or between the trees of two commits, in git's order.
pub fn between(directory: &Path, before: &str, after: &str) -> Result<Vec<Difference>> {
    let (objects, mut found) = (Objects::of(directory), Vec::new());
    let mut folders = vec![(PathBuf::new(), Some(before.to_owned()), Some(after.to_owned()))];
    while let Some((folder, before, after)) = folders.pop() {
        let entries = |tree: Option<String>| tree.map_or(Ok(BTreeMap::new()), |tree| objects.entries(&tree));
        let (before, after) = (entries(before)?, entries(after)?);
        for name in before.keys().chain(after.keys().filter(|name| !before.contains_key(*name))) {
            let (before, after) = (before.get(name), after.get(name));
            if before == after {
                continue;
            }
            if name.as_bytes().ends_with(b"/") {
                let tree = |entry: &Entry| entry.object.clone();
                folders.push((folder.join(name), before.map(tree), after.map(tree)));
            } else {
                found.push(Difference { path: folder.join(name), before: before.cloned(), after: after.cloned() });
            }
        }
    }
    found.sort_by(|one, other| one.path.as_os_str().cmp(other.path.as_os_str()));
    Ok(found)
}

/// A path with its new entry, or with none if it is to go.
pub type Replacement = (PathBuf, Option<Entry>);

impl Git {
    /// Completes and runs an `update-index` command. `id_length` is the length of the repository's object ids.
    pub(super) fn replace_entries(self, replacements: &[Replacement], id_length: usize) -> Result<()> {
        let mut info = Vec::new();
        let absent = Entry { mode: "0".into(), object: "0".repeat(id_length) };
        // Deletions come first, since a deleted file may be in the place of a new folder.
        for comes in [false, true] {
            for (path, entry) in replacements.iter().filter(|(_, entry)| entry.is_some() == comes) {
                let Entry { mode, object } = entry.as_ref().unwrap_or(&absent);
                info.extend([format!("{mode} {object}\t").as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat());
            }
        }
        self.args(["-z", "--index-info"]).feed(&info).run()
    }
}

pub type Tree = BTreeMap<PathBuf, Entry>;

pub fn list_tree(checkout: &Path, tree: &str) -> Result<Tree> {
    let rows = git(checkout, &["ls-tree", "-r", "-z", "--full-tree", tree]).rows()?;
    Ok(rows.into_iter().map(|([mode, _, object], path)| (path, Entry { mode, object })).collect())
}

/// The entries of a tree, once these differences have been made to it.
pub fn changed_by(mut tree: Tree, differences: Vec<Difference>) -> Tree {
    for Difference { path, after, .. } in differences {
        match after {
            Some(entry) => tree.insert(path, entry),
            None => tree.remove(&path),
        };
    }
    tree
}

/// Stores a tree with exactly these entries, and gives its id.
pub fn store_tree(repository: &Path, tree: Tree) -> Result<String> {
    let scratch = Scratch::empty(repository)?;
    scratch.replace(&Vec::from_iter(tree.into_iter().map(|(path, entry)| (path, Some(entry)))))?;
    scratch.write_tree()
}

pub fn tree_with(repository: &Path, tree: &str, replacements: &[Replacement]) -> Result<String> {
    let scratch = Scratch::holding(repository, tree)?;
    scratch.replace(replacements)?;
    scratch.write_tree()
}

/// A temporary index with an empty working folder, for building a tree.
pub(super) struct Scratch<'a> {
    repository: &'a Path,
    folder: tempfile::TempDir,
    id_length: usize,
}

impl<'a> Scratch<'a> {
    pub fn empty(repository: &'a Path) -> Result<Self> {
        let folder = tempfile::tempdir().context("create a temporary folder")?;
        std::fs::create_dir(folder.path().join("files")).context("create a temporary folder")?;
        Ok(Self { repository, folder, id_length: 0 })
    }

    pub fn holding(repository: &'a Path, tree: &str) -> Result<Self> {
        let scratch = Self { id_length: tree.len(), ..Self::empty(repository)? };
        scratch.git(&[], &["read-tree", tree]).run()?;
        Ok(scratch)
    }

    pub fn files(&self) -> PathBuf {
        self.folder.path().join("files")
    }

    pub fn git(&self, settings: &[&str], arguments: &[&str]) -> Git {
        let plain = ["core.splitIndex=false", "core.sparseCheckout=false", "core.ignoreCase=false"];
        git_with(&self.files(), &[&plain, settings].concat(), arguments)
            .env("GIT_DIR", self.repository)
            .env("GIT_WORK_TREE", self.files())
            .env("GIT_INDEX_FILE", self.folder.path().join("index"))
    }

    pub fn replace(&self, replacements: &[Replacement]) -> Result<()> {
        self.git(&[], &["update-index"]).replace_entries(replacements, self.id_length)
    }

    pub fn write_tree(&self) -> Result<String> {
        // A partial clone would otherwise fetch each file that it lacks, one at a time.
        self.git(&[], &["write-tree", "--missing-ok"]).text()
    }
}

//! The files that a reviewer gets in its folder: those of the change, less whatever would let the change configure it.
//!
//! A file that instructs an agent is the base's version, and so is whatever it links to or imports. A file that gives
//! an agent settings is absent, since even the base's version could run one of the change's scripts.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use serde::Serialize;

use super::references::{Reference, is_document, references};
use crate::error::Result;
use crate::git::Change;
use crate::git::tree::{self, Tree};
use crate::harness::AgentFiles;

/// The system gives up on a path after this many symbolic links.
const MAX_LINKS: usize = 40;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Shield {
    /// The tree to check out.
    #[serde(skip)]
    pub tree: String,
    /// Instructions that the change adds, edits or deletes, and that the reviewer has as the base has them.
    pub from_base: Vec<String>,
    /// Settings that the change adds or edits, and that the reviewer does not have.
    pub withheld: Vec<String>,
    /// The folder differs from the change, if only by lacking settings that the change does not touch.
    #[serde(skip)]
    pub has_effect: bool,
}

impl Shield {
    pub fn build(change: &Change, files: &AgentFiles) -> Result<Self> {
        let checkout = &change.checkout.root;
        let base = tree::list(checkout, &change.base_tree)?;
        let changed = tree::list(checkout, &change.tree)?;
        let mut rules = Classifier {
            checkout,
            base: &base,
            instructions: Names::new(&files.instructions),
            settings: Names::new(&files.settings),
            referenced_files: BTreeSet::new(),
            linked_folders: BTreeSet::new(),
        };
        rules.follow_references()?;

        let mut shielded = Tree::new();
        let (mut from_base, mut withheld) = (Vec::new(), Vec::new());
        let paths: BTreeSet<_> = base.keys().chain(changed.keys()).collect();
        for path in paths {
            let (old, new) = (base.get(path), changed.get(path));
            let is_link = old.into_iter().chain(new).any(|entry| entry.is_link());
            let entry = match rules.treatment(path, is_link) {
                Treatment::AsChanged => new,
                Treatment::AsInBase => {
                    if old != new {
                        from_base.push(path.display().to_string());
                    }
                    old
                }
                Treatment::Absent => {
                    if old != new && new.is_some() {
                        withheld.push(path.display().to_string());
                    }
                    None
                }
            };
            if let Some(entry) = entry {
                shielded.insert(path.clone(), entry.clone());
            }
        }
        // The change may have a file where the base has a folder of instructions, or the reverse.
        let is_from_base = |path: &Path| changed.get(path) != shielded.get(path);
        let mut obstacles = Vec::new();
        for path in shielded.keys() {
            if let Some(file) = path.ancestors().skip(1).find(|above| shielded.contains_key(*above)) {
                obstacles.push(if is_from_base(file) { path.clone() } else { file.to_owned() });
            }
        }
        for obstacle in obstacles {
            if shielded.remove(&obstacle).is_some() {
                withheld.push(obstacle.display().to_string());
            }
        }

        let has_effect = shielded != changed;
        let tree = if has_effect { tree::store(checkout, &shielded)? } else { change.tree.clone() };
        Ok(Self { tree, from_base, withheld, has_effect })
    }
}

enum Treatment {
    AsChanged,
    AsInBase,
    Absent,
}

struct Classifier<'a> {
    checkout: &'a Path,
    base: &'a Tree,
    instructions: Names,
    settings: Names,
    /// What the base's instructions import or link to, whether or not the base has it. Like the next, in folded case.
    referenced_files: BTreeSet<PathBuf>,
    /// The targets of the instructions that are symbolic links. All below such a target is instructions too.
    linked_folders: BTreeSet<PathBuf>,
}

impl Classifier<'_> {
    fn treatment(&self, path: &Path, is_link: bool) -> Treatment {
        let path = fold_case(path);
        let is_referenced =
            self.referenced_files.contains(&path) || path.ancestors().any(|above| self.linked_folders.contains(above));
        if self.instructions.covers(&path) {
            return Treatment::AsInBase;
        }
        if self.settings.covers(&path) {
            return if is_referenced && is_document(&path) { Treatment::AsInBase } else { Treatment::Absent };
        }
        if is_link && self.settings.leads_through(&path) {
            return Treatment::Absent;
        }
        let is_on_the_way = || {
            let is_above = |paths: &BTreeSet<PathBuf>| {
                paths.range(path.clone()..).next().is_some_and(|next| next.starts_with(&path))
            };
            self.instructions.leads_through(&path) || is_above(&self.referenced_files) || is_above(&self.linked_folders)
        };
        if is_referenced || (is_link && is_on_the_way()) { Treatment::AsInBase } else { Treatment::AsChanged }
    }

    fn follow_references(&mut self) -> Result<()> {
        let base = self.base;
        let is_start = |path: &&PathBuf| {
            let folded = fold_case(path);
            self.instructions.covers(&folded) || (base[*path].is_link() && self.instructions.leads_through(&folded))
        };
        let mut unread: Vec<PathBuf> = base.keys().filter(is_start).cloned().collect();
        let mut seen: BTreeSet<PathBuf> = unread.iter().cloned().collect();
        while let Some(path) = unread.pop() {
            let Some(real) = self.resolve(&path)? else { continue };
            let mut found = Vec::new();
            if base.get(&path).is_some_and(|entry| entry.is_link()) && !real.as_os_str().is_empty() {
                self.linked_folders.insert(fold_case(&real));
                found.extend(base.keys().filter(|below| below.starts_with(&real)).cloned());
            }
            if let Some(entry) = base.get(&real).filter(|entry| entry.is_file()) {
                let text = String::from_utf8_lossy(&entry.read(self.checkout)?).into_owned();
                for Reference { target, is_import } in references(&text) {
                    // Agents differ on whether a linked file's imports start from the link or from its target.
                    for file in [&path, &real] {
                        let Some(target) = self.resolve(&file.with_file_name(&target))? else { continue };
                        if is_import && base.contains_key(&target) {
                            found.push(target.clone());
                        }
                        self.referenced_files.insert(fold_case(&target));
                    }
                }
            }
            unread.extend(found.into_iter().filter(|path| seen.insert(path.clone())));
        }
        Ok(())
    }

    /// Where a path leads in the base, or `None` if that is outside it. Each link on the way stays as it is there.
    fn resolve(&mut self, path: &Path) -> Result<Option<PathBuf>> {
        let mut path = path.to_owned();
        'restart: for _ in 0..MAX_LINKS {
            let mut real = PathBuf::new();
            let mut components = path.components();
            while let Some(component) = components.next() {
                match component {
                    Component::Normal(name) => real.push(name),
                    Component::CurDir => {}
                    Component::ParentDir if real.pop() => {}
                    _ => return Ok(None),
                }
                if let Some(link) = self.base.get(&real).filter(|entry| entry.is_link()) {
                    self.referenced_files.insert(fold_case(&real));
                    real.pop();
                    path = real.join(OsStr::from_bytes(&link.read(self.checkout)?)).join(components.as_path());
                    continue 'restart;
                }
            }
            return Ok(Some(real));
        }
        Ok(None)
    }
}

/// Some file systems take names that differ only in case for the same.
fn fold_case(path: &Path) -> PathBuf {
    path.to_string_lossy().to_uppercase().to_lowercase().into()
}

/// Names of files and folders, such as `.github/instructions`. They match at any depth, unless they start with `/`.
struct Names(Vec<PathBuf>);

impl Names {
    fn new(names: &BTreeSet<String>) -> Self {
        Self(names.iter().map(|name| fold_case(Path::new(name))).filter(|name| name.file_name().is_some()).collect())
    }

    /// Whether the path has one of the names, or is below a folder that has.
    fn covers(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.0.iter().any(|name| is_named(above, name)))
    }

    /// Whether the path is one of the folders within a name, as `.github` is.
    fn leads_through(&self, path: &Path) -> bool {
        let mut folders = self.0.iter().flat_map(|name| name.ancestors().skip(1));
        folders.any(|folder| folder.file_name().is_some() && is_named(path, folder))
    }
}

fn is_named(path: &Path, name: &Path) -> bool {
    match name.strip_prefix("/") {
        Ok(at_top) => path == at_top,
        Err(_) => path.ends_with(name),
    }
}

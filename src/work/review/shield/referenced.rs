//! Following the base's instructions to every file that they import, link to, or are symbolic links to.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use crate::base::error::Result;
use crate::base::path_names::{Names, fold_case};
use crate::work::git::entries::Tree;
use crate::work::review::references::{Reference, references};

/// The system gives up on a path after this many symbolic links.
const MAX_LINKS: usize = 40;

/// All paths are in folded case.
#[derive(Default)]
pub struct Referenced {
    /// What the instructions import or link to, whether or not the base has it.
    files: BTreeSet<PathBuf>,
    /// The targets of the instructions that are symbolic links. Everything below such a target is instructions too.
    folders: BTreeSet<PathBuf>,
}

impl Referenced {
    pub fn find(checkout: &Path, base: &Tree, instructions: &Names) -> Result<Self> {
        let mut unread = Vec::new();
        for (path, entry) in base {
            let folded = fold_case(path);
            if instructions.covers(&folded) || (entry.is_link() && instructions.leads_through(&folded)) {
                unread.push(path.clone());
            }
        }
        let mut seen: BTreeSet<PathBuf> = unread.iter().cloned().collect();
        let mut search = Search { checkout, base, referenced: Self::default() };
        while let Some(path) = unread.pop() {
            for found in search.read(&path)? {
                if seen.insert(found.clone()) {
                    unread.push(found);
                }
            }
        }
        Ok(search.referenced)
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.files.contains(path) || path.ancestors().any(|above| self.folders.contains(above))
    }

    /// Whether something that is referenced lies at or below the path.
    pub fn leads_through(&self, path: &Path) -> bool {
        let has_path_below = |paths: &BTreeSet<PathBuf>| {
            paths.range(path.to_owned()..).next().is_some_and(|next| next.starts_with(path))
        };
        has_path_below(&self.files) || has_path_below(&self.folders)
    }
}

struct Search<'a> {
    checkout: &'a Path,
    base: &'a Tree,
    referenced: Referenced,
}

impl Search<'_> {
    /// Notes what one file refers to, and gives those of the files that the base has, to be read in turn.
    fn read(&mut self, path: &Path) -> Result<Vec<PathBuf>> {
        let base = self.base;
        let mut found = Vec::new();
        let Some(real) = self.resolve(path)? else { return Ok(found) };
        if base.get(path).is_some_and(|entry| entry.is_link()) && !real.as_os_str().is_empty() {
            self.referenced.folders.insert(fold_case(&real));
            found.extend(base.keys().filter(|below| below.starts_with(&real)).cloned());
        }
        let Some(entry) = base.get(&real).filter(|entry| entry.is_file()) else { return Ok(found) };
        let text = String::from_utf8_lossy(&entry.read(self.checkout)?).into_owned();
        for reference in references(&text) {
            let targets = match reference {
                Reference::FromTop(target) => vec![target.into()],
                // Agents differ on whether the imports of a symbolic link start from the link or from its target.
                Reference::FromFile(target) => vec![path.with_file_name(&target), real.with_file_name(&target)],
            };
            for target in targets {
                let Some(target) = self.resolve(&target)? else { continue };
                self.referenced.files.insert(fold_case(&target));
                if base.contains_key(&target) {
                    found.push(target);
                }
            }
        }
        Ok(found)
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
                    self.referenced.files.insert(fold_case(&real));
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

//! Following the base's instructions to every file that they import, link to, or are symbolic links to.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use crate::base::error::Result;
use crate::base::path_names::{Names, fold_case};
use crate::work::git::entries::{Entry, Tree};
use crate::work::review::references::references;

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
        let is_instruction = |(path, entry): &(&PathBuf, &Entry)| {
            let folded = fold_case(path);
            instructions.covers(&folded) || (entry.is_link() && instructions.leads_through(&folded))
        };
        let mut unread: Vec<_> = base.iter().filter(is_instruction).map(|(path, _)| path.clone()).collect();
        let mut seen = BTreeSet::from_iter(unread.clone());
        let mut referenced = Self::default();
        while let Some(path) = unread.pop() {
            let found = referenced.read(checkout, base, &path)?;
            unread.extend(found.into_iter().filter(|path| seen.insert(path.clone())));
        }
        Ok(referenced)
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

    /// Notes what one file refers to, and gives those of the files that the base has, to be read in turn.
    fn read(&mut self, checkout: &Path, base: &Tree, path: &Path) -> Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        let Some(real) = self.resolve(checkout, base, path)? else { return Ok(found) };
        if base.get(path).is_some_and(|entry| entry.is_link()) && !real.as_os_str().is_empty() {
            self.folders.insert(fold_case(&real));
            found.extend(base.keys().filter(|below| below.starts_with(&real)).cloned());
        }
        let Some(entry) = base.get(&real).filter(|entry| entry.is_file()) else { return Ok(found) };
        let text = String::from_utf8_lossy(&entry.read(checkout)?).into_owned();
        for reference in references(&text) {
            let targets = match reference.strip_prefix('/') {
                Some(target) => vec![target.into()],
                // Agents differ on whether the imports of a symbolic link start from the link or from its target.
                None => vec![path.with_file_name(&reference), real.with_file_name(&reference)],
            };
            for target in targets {
                let Some(target) = self.resolve(checkout, base, &target)? else { continue };
                self.files.insert(fold_case(&target));
                if base.contains_key(&target) {
                    found.push(target);
                }
            }
        }
        Ok(found)
    }

    /// Where a path leads in the base, or `None` if that is outside it. Each link on the way stays as it is there.
    fn resolve(&mut self, checkout: &Path, base: &Tree, path: &Path) -> Result<Option<PathBuf>> {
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
                if let Some(link) = base.get(&real).filter(|entry| entry.is_link()) {
                    self.files.insert(fold_case(&real));
                    real.pop();
                    path = real.join(OsStr::from_bytes(&link.read(checkout)?)).join(components.as_path());
                    continue 'restart;
                }
            }
            return Ok(Some(real));
        }
        Ok(None)
    }
}

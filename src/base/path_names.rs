//! Matching paths against the names of files and folders that configure an agent.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// Some file systems take names that differ only in case for the same.
pub fn fold_case(path: &Path) -> PathBuf {
    path.to_string_lossy().to_uppercase().to_lowercase().into()
}

/// Names of files and folders, such as `.github/instructions`. They match at any depth, unless they start with `/`.
#[derive(Clone, Debug)]
pub struct Names {
    /// Every file of a repository is tested, so the names are looked up by their last part.
    by_last_part: BTreeMap<OsString, Vec<PathBuf>>,
}

impl Names {
    #[cfg(test)]
    pub const NONE: Self = Self { by_last_part: BTreeMap::new() };

    pub fn new(names: &BTreeSet<String>) -> Self {
        let mut by_last_part = BTreeMap::<_, Vec<_>>::new();
        for name in names.iter().map(|name| fold_case(Path::new(name))) {
            name.file_name()
                .into_iter()
                .for_each(|last| by_last_part.entry(last.into()).or_default().push(name.clone()));
        }
        Self { by_last_part }
    }

    /// Whether the path has one of the names, or is below a folder that has.
    pub fn covers(&self, path: &Path) -> bool {
        let alike = |above: &Path| self.by_last_part.get(above.file_name()?);
        path.ancestors().any(|above| alike(above).into_iter().flatten().any(|name| is_named(above, name)))
    }

    /// Whether the path is one of the folders within a name, as `.github` is.
    pub fn leads_through(&self, path: &Path) -> bool {
        let mut folders = self.by_last_part.values().flatten().flat_map(|name| name.ancestors().skip(1));
        folders.any(|folder| folder.file_name().is_some() && is_named(path, folder))
    }
}

fn is_named(path: &Path, name: &Path) -> bool {
    match name.strip_prefix("/") {
        Ok(at_top) => path == at_top,
        Err(_) => path.ends_with(name),
    }
}

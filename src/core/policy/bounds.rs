//! The directories in which a session may read and edit without asking.

use std::path::{Path, PathBuf};

use crate::base::path_names::{Names, fold_case};
use crate::core::files::Files;

#[derive(Clone)]
pub struct Bounds<'a> {
    pub files: &'a dyn Files,
    /// Relative paths start here.
    pub cwd: &'a Path,
    /// The git checkout around each of these directories is in bounds, or else the directory itself.
    pub workplaces: Vec<&'a Path>,
    pub added: Vec<&'a Path>,
    pub temporary: &'a Path,
    /// Folders that are not scratch space, even if they lie in the temporary directory.
    pub not_temporary: Vec<&'a Path>,
    /// lanemux's own folders. They are out of bounds, apart from a session's directory that lies inside one.
    pub lanemux: &'a [PathBuf],
    /// Files that give a program its settings. Writing one is as good as running a command.
    pub settings: &'a Names,
}

impl Bounds<'_> {
    pub fn real_path(&self, path: &Path) -> Option<PathBuf> {
        // The agent may expand a tilde or a variable, and then the file is not below `cwd`.
        if matches!(path.as_os_str().as_encoded_bytes(), [b'~' | b'$', ..]) {
            return None;
        }
        self.files.real_path(&self.cwd.join(path))
    }

    pub fn may_write(&self, path: &Path) -> bool {
        let Some(real) = self.real_path(path) else { return false };
        let Some(root) = self.root_of(&real) else { return false };
        // A folder such as `.github` may hold settings, and `root` itself holds `.git`.
        let is_protected = |path: &Path| match path.strip_prefix(&root).map(fold_case) {
            Ok(below) if below.as_os_str().is_empty() => true,
            Ok(below) => self.settings.covers(&below) || self.settings.leads_through(&below),
            Err(_) => false,
        };
        // The path as it is spelled counts too, since a settings file may be a link to an ordinary one.
        !is_protected(&real) && !is_protected(&self.cwd.join(path))
    }

    /// Whether something that is out of bounds may lie below this path.
    pub fn surrounds_an_exception(&self, path: &Path) -> bool {
        let mut exceptions = self.lanemux.iter().map(PathBuf::as_path).chain(self.not_temporary.iter().copied());
        let is_below =
            |real: &Path, exception| self.files.real_path(exception).is_some_and(|own| own.starts_with(real));
        self.real_path(path).is_none_or(|real| exceptions.any(|exception| is_below(&real, exception)))
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.real_path(path).is_some_and(|real| self.root_of(&real).is_some())
    }

    /// The directory in bounds that holds this real path. The outermost one counts, so that its settings are protected.
    fn root_of(&self, real: &Path) -> Option<PathBuf> {
        let mut roots: Vec<_> = self.workplaces.iter().map(|workplace| self.checkout_around(workplace)).collect();
        roots.extend(&self.added);
        let mut roots: Vec<_> = roots.into_iter().filter_map(|root| self.files.real_path(root)).collect();
        roots.sort_by_key(|root| root.components().count());
        let lanemux = self.lanemux.iter().map(PathBuf::as_path);
        if let Some(root) = roots.into_iter().find(|root| self.holds(root, real, lanemux.clone())) {
            return Some(root);
        }
        let temporary = self.files.real_path(self.temporary)?;
        self.holds(&temporary, real, lanemux.chain(self.not_temporary.iter().copied())).then_some(temporary)
    }

    /// Whether `real` is below `root`, and in none of those exceptions that are also below `root`.
    fn holds<'p>(&self, root: &Path, real: &Path, exceptions: impl Iterator<Item = &'p Path>) -> bool {
        let mut exceptions = exceptions.filter_map(|exception| self.files.real_path(exception));
        real.starts_with(root)
            && !exceptions.any(|exception| exception.starts_with(root) && real.starts_with(exception))
    }

    fn checkout_around<'p>(&self, directory: &'p Path) -> &'p Path {
        directory.ancestors().find(|above| self.files.is_present(&above.join(".git"))).unwrap_or(directory)
    }
}

//! Which of the person's paths may be opened to a sandbox.

use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Access {
    Read,
    Write,
}

/// What a sandbox keeps out. All of these are real paths.
pub struct PrivatePaths {
    pub home: PathBuf,
    /// The top of the person's checkout, and its repository.
    pub checkout: Vec<PathBuf>,
    /// lanemux's state and its configuration.
    pub lanemux: Vec<PathBuf>,
    /// The folders on `PATH`, from which lanemux and the person run programs outside.
    pub programs: Vec<PathBuf>,
}

impl PrivatePaths {
    /// What opening this real path would open that must stay closed, if anything.
    pub fn objection(&self, path: &Path, access: Access) -> Option<&'static str> {
        let overlaps = |private: &PathBuf| private.starts_with(path) || path.starts_with(private);
        let is_anothers_home = path.parent() == Some(Path::new("/home")) || path == "/home" || path == "/root";
        if self.home.starts_with(path) || is_anothers_home {
            Some("a whole home folder")
        } else if self.lanemux.iter().any(overlaps) {
            Some("lanemux's own files")
        } else if access == Access::Write && self.checkout.iter().any(overlaps) {
            Some("your checkout for writing")
        } else if access == Access::Write && self.programs.iter().any(|folder| folder.starts_with(path)) {
            Some("a folder on your PATH for writing")
        } else {
            None
        }
    }

    /// Whether lanemux may open this real path for reading although nobody has listed it.
    pub fn may_open_unlisted(&self, path: &Path) -> bool {
        self.objection(path, Access::Read).is_none() && !self.checkout.iter().any(|top| top.starts_with(path))
    }
}

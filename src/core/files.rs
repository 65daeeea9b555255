//! What the core has to ask of a file system, which it cannot read itself.

use std::path::{Path, PathBuf};

pub trait Files {
    /// An absolute path with its links and dots resolved, as far as it exists. `None` if that cannot be told.
    fn real_path(&self, path: &Path) -> Option<PathBuf>;
    fn is_present(&self, path: &Path) -> bool;
}

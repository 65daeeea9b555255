//! The file system, as far as the bounds of a session's edits have to look at it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// A file that is about to be made has no real path yet, so the part of its path that exists is resolved. A link that
/// leads nowhere gives `None`, since writing to it would make its target. So do dots after a folder that is missing.
pub fn real_path(path: &Path) -> Option<PathBuf> {
    let mut existing = path;
    let mut missing = Vec::new();
    loop {
        match existing.canonicalize() {
            Ok(mut real) => {
                real.extend(missing.iter().rev());
                return Some(real);
            }
            Err(error) if error.kind() == ErrorKind::NotFound && !existing.is_symlink() => {
                missing.push(existing.file_name()?);
                existing = existing.parent()?;
            }
            Err(_) => return None,
        }
    }
}

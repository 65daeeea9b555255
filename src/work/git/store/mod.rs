//! Reading refs and objects without starting git, which takes a hundred times as long. Only git writes them.
//!
//! Git is asked for whatever is not plainly on the disk, such as a reftable's refs, or what a partial clone has yet to fetch.

pub mod objects;
pub mod refs;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::{Path, PathBuf};

use crate::work::sandbox::Enclosure;

/// The git directory of one working tree, and the one that all of its repository's share.
struct Directories {
    own: PathBuf,
    common: PathBuf,
}

impl Directories {
    /// Gives `None` unless `directory` is the top of a checkout or a git directory, and no confined agent's.
    fn of(directory: &Path) -> Option<Self> {
        let own = named_git_directory(directory)?;
        let common = fs::read_to_string(own.join("commondir")).map(|path| own.join(path.trim_end_matches('\n')));
        own.join("HEAD").is_file().then(|| Self { common: common.unwrap_or(own.clone()), own })
    }
}

/// The git directory that the top of a checkout names, which need not exist. A folder with no `.git` is taken to be one
/// itself. Nothing is read in a confined agent's folder.
pub(super) fn named_git_directory(directory: &Path) -> Option<PathBuf> {
    if Enclosure::around(directory).is_some() {
        return None;
    }
    let link = directory.join(".git");
    match link.metadata() {
        Ok(file) if file.is_dir() => Some(link),
        Ok(file) if file.is_file() => {
            Some(directory.join(fs::read_to_string(link).ok()?.strip_prefix("gitdir: ")?.trim_end_matches('\n')))
        }
        // Reading a pipe would hang.
        Ok(_) => None,
        Err(_) => Some(directory.into()),
    }
}

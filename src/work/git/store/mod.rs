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
        if Enclosure::around(directory).is_some() {
            return None;
        }
        let link = directory.join(".git");
        let own = match link.metadata() {
            Ok(file) if file.is_dir() => link,
            Ok(file) if file.is_file() => {
                directory.join(fs::read_to_string(link).ok()?.strip_prefix("gitdir: ")?.trim_end_matches('\n'))
            }
            // Reading a pipe would hang.
            Ok(_) => return None,
            Err(_) => directory.into(),
        };
        let common = fs::read_to_string(own.join("commondir")).map(|path| own.join(path.trim_end_matches('\n')));
        own.join("HEAD").is_file().then(|| Self { common: common.unwrap_or(own.clone()), own })
    }
}

//! The slow work that the hub leaves to other processes: jobs, git, reviews and commands.

pub mod forge;
pub mod git;
pub mod job;
pub mod login_env;
mod removal;
pub mod review;
pub mod runner;
pub mod sandbox;
pub mod signals;

use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

pub use removal::remove_all;
use removal::remove_checkout;

/// Gives `None` if the file is missing or damaged.
fn read_json<T: serde::de::DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&std::fs::read(file).ok()?).ok()
}

/// The file appears whole or not at all, even after a crash.
fn write_json(file: &Path, value: &impl serde::Serialize) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    draft.write_all(&serde_json::to_vec(value)?)?;
    draft.as_file().sync_all()?;
    Ok(draft.persist(file).map(drop)?)
}

/// Resolves `..` in a path that may not exist.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain
}

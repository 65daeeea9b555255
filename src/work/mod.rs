//! The slow work that the hub leaves to other processes: jobs, git, reviews and commands.

pub mod git;
pub mod job;
pub mod review;
pub mod runner;
pub mod signals;

use std::io::{self, Write};
use std::path::Path;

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

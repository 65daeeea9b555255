//! Git's raw listing of what differs between two states of a repository.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::git;
use crate::base::error::Result;

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub mode: String,
    pub object: String,
}

impl Entry {
    pub fn is_submodule(&self) -> bool {
        self.mode == "160000"
    }
}

/// A side is `None` where the path is absent.
pub struct Difference {
    pub path: PathBuf,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

/// `command` is `diff-tree` or `diff-index`, with its arguments.
pub fn differences(directory: &Path, command: &str, arguments: &[&str]) -> Result<Vec<Difference>> {
    let listing = git(directory, &[command, "-r", "-z", "--no-renames", "--ignore-submodules=none"])
        .args(arguments)
        .args(["--"])
        .bytes()?;
    let mut fields = listing.split(|byte| *byte == 0);
    let mut found = Vec::new();
    while let (Some(header), Some(path)) = (fields.next(), fields.next()) {
        // The header is `:MODE MODE OBJECT OBJECT STATUS`.
        let header = String::from_utf8_lossy(header);
        let words: Vec<_> = header.trim_start_matches(':').split(' ').collect();
        let entry = |side: usize| {
            let (mode, object) = (*words.get(side)?, *words.get(side + 2)?);
            if mode == "000000" { None } else { Some(Entry { mode: mode.into(), object: object.into() }) }
        };
        found.push(Difference { path: OsStr::from_bytes(path).into(), before: entry(0), after: entry(1) });
    }
    Ok(found)
}

//! The files of a tree, listed and read without checking them out.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::entries::Entry;
use super::{git, git_with};
use crate::base::error::{Context, Result};

/// A file, a symbolic link or a submodule.
#[derive(Clone, Debug, PartialEq)]
pub struct TreeEntry {
    mode: String,
    id: String,
}

impl TreeEntry {
    pub fn is_link(&self) -> bool {
        self.mode == "120000"
    }

    pub fn is_file(&self) -> bool {
        self.mode.starts_with("100")
    }

    /// A file's content, or a link's target.
    pub fn read(&self, checkout: &Path) -> Result<Vec<u8>> {
        git(checkout, &["cat-file", "blob", &self.id]).bytes()
    }
}

impl From<Entry> for TreeEntry {
    fn from(entry: Entry) -> Self {
        Self { mode: entry.mode, id: entry.object }
    }
}

pub type Tree = BTreeMap<PathBuf, TreeEntry>;

pub fn list(checkout: &Path, tree: &str) -> Result<Tree> {
    let listing = git(checkout, &["ls-tree", "-r", "-z", "--full-tree", tree]).bytes()?;
    Ok(listing.split(|byte| *byte == 0).filter_map(parse_entry).collect())
}

/// Reads `MODE TYPE ID<tab>PATH`.
fn parse_entry(line: &[u8]) -> Option<(PathBuf, TreeEntry)> {
    let tab = line.iter().position(|byte| *byte == b'\t')?;
    let mut fields = str::from_utf8(&line[..tab]).ok()?.split(' ');
    let entry = TreeEntry { mode: fields.next()?.into(), id: fields.nth(1)?.into() };
    Some((OsStr::from_bytes(&line[tab + 1..]).into(), entry))
}

/// Stores a tree with exactly these entries, and gives its id.
pub fn store(checkout: &Path, tree: &Tree) -> Result<String> {
    let mut listing = Vec::new();
    for (path, TreeEntry { mode, id }) in tree {
        listing.extend([format!("{mode} {id}\t").as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat());
    }
    let scratch = tempfile::tempdir().context("create a temporary folder")?;
    let on_new_index = |arguments| {
        let settings = ["core.splitIndex=false", "core.sparseCheckout=false", "core.ignoreCase=false"];
        git_with(checkout, &settings, arguments).env("GIT_INDEX_FILE", scratch.path().join("index"))
    };
    on_new_index(&["update-index", "-z", "--index-info"]).feed(&listing)?.run()?;
    // A partial clone would otherwise fetch each file that it lacks, one at a time.
    on_new_index(&["write-tree", "--missing-ok"]).text()
}

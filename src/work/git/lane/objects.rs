//! Reading and writing blobs, trees and commits, with no working files.

use std::path::{Path, PathBuf};

use crate::base::error::Result;
use crate::core::job::Rev;
use crate::work::git::git;

/// A commit that only carries a tree from one step to the next. It never lands.
pub fn scratch_commit(repository: &Path, tree: String, parent: &str) -> Result<Rev> {
    let commit = git(repository, &["commit-tree", "--no-gpg-sign", "-m", "A lane's change", "-p", parent, &tree]);
    Ok(Rev { commit: commit.by_lanemux().text()?, tree })
}

/// The ids of the files that these paths of a tree lead to, through any symbolic links.
pub fn blobs_behind(repository: &Path, tree: &str, paths: &[String]) -> Result<Vec<String>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let names: String = paths.iter().map(|path| format!("{tree}:{path}\n")).collect();
    let found = git(repository, &["cat-file", "--batch-check", "--follow-symlinks"]).feed(names.as_bytes()).bytes()?;
    Ok(String::from_utf8_lossy(&found).lines().filter_map(|line| Some(line.split_once(" blob ")?.0.into())).collect())
}

/// The ids that these working files would have. With `raw`, no filter and no change of line endings is applied.
pub fn hash_files(root: &Path, paths: &[&PathBuf], raw: bool) -> Result<Vec<String>> {
    let mut ids = Vec::new();
    for some in paths.chunks(500) {
        let hash = git(root, &["hash-object"]).args(raw.then_some("--no-filters"));
        ids.extend(hash.args(["--"]).args(some).lines()?);
    }
    Ok(ids)
}

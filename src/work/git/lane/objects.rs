//! Reading and writing blobs, trees and commits, with no working files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::base::error::{Code, Error, Result};
use crate::core::job::Rev;
use crate::work::git::git;

/// A commit that only carries a tree from one step to the next. It never lands.
pub fn scratch_commit(repository: &Path, tree: String, parent: &str) -> Result<Rev> {
    let commit = git(repository, &["commit-tree", "--no-gpg-sign", "-m", "A lane's change", "-p", parent, &tree]);
    Ok(Rev { commit: commit.by_lanemux().text()?, tree })
}

fn cat_file<'a>(repository: &Path, how: &[&str], ids: impl IntoIterator<Item = &'a str>) -> Result<Vec<u8>> {
    let input: String = ids.into_iter().flat_map(|id| [id, "\n"]).collect();
    if input.is_empty() {
        Ok(Vec::new())
    } else {
        git(repository, &["cat-file"]).args(how).feed(input.as_bytes()).bytes()
    }
}

/// Reads `ID TYPE SIZE`.
fn id_and_size(header: &[u8]) -> Result<(String, usize)> {
    let header = String::from_utf8_lossy(header);
    let parsed = header.split_once(' ').zip(header.rsplit(' ').next().and_then(|size| size.parse().ok()));
    let ((id, _), size) = parsed.ok_or_else(|| Error::new(Code::GitFailed, format!("git cat-file: {header}")))?;
    Ok((id.into(), size))
}

/// The ids of the files that these paths of a tree lead to, through any symbolic links.
pub fn blobs_behind(repository: &Path, tree: &str, paths: &[String]) -> Result<Vec<String>> {
    let names: Vec<_> = paths.iter().map(|path| format!("{tree}:{path}")).collect();
    let found = cat_file(repository, &["--batch-check", "--follow-symlinks"], names.iter().map(String::as_str))?;
    Ok(String::from_utf8_lossy(&found).lines().filter_map(|line| Some(line.split_once(" blob ")?.0.into())).collect())
}

pub fn sizes<'a>(repository: &Path, ids: impl IntoIterator<Item = &'a str>) -> Result<BTreeMap<String, usize>> {
    let listing = cat_file(repository, &["--batch-check"], ids)?;
    listing.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()).map(id_and_size).collect()
}

pub fn contents<'a>(repository: &Path, ids: impl IntoIterator<Item = &'a str>) -> Result<BTreeMap<String, Vec<u8>>> {
    let listing = cat_file(repository, &["--batch"], ids)?;
    let mut found = BTreeMap::new();
    let mut rest = &listing[..];
    while let Some(end) = memchr::memchr(b'\n', rest) {
        let (id, size) = id_and_size(&rest[..end])?;
        found.insert(id, rest.get(end + 1..end + 1 + size).unwrap_or_default().into());
        rest = rest.get(end + size + 2..).unwrap_or_default();
    }
    Ok(found)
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

//! Reading and writing blobs, trees and commits, with no working files.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::base::error::{Code, Context, Error, Result};
use crate::core::job::Rev;
use crate::work::git::entries::Replacement;
use crate::work::git::{Git, git, git_with};

/// A commit that only carries a tree from one step to the next. It never lands.
pub fn scratch_commit(repository: &Path, tree: String, parent: &str) -> Result<Rev> {
    let commit = git(repository, &["commit-tree", "--no-gpg-sign", "-m", "A lane's change", "-p", parent, &tree]);
    Ok(Rev { commit: commit.by_lanemux().text()?, tree })
}

/// Paths as git reads them with `-z`.
pub fn nul_separated<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect()
}

/// An index and an empty working folder of their own, for building a tree.
pub struct Scratch<'a> {
    repository: &'a Path,
    folder: TempDir,
    id_length: usize,
}

impl<'a> Scratch<'a> {
    pub fn holding(repository: &'a Path, tree: &str) -> Result<Self> {
        let folder = tempfile::tempdir().context("create a temporary folder")?;
        let scratch = Self { repository, folder, id_length: tree.len() };
        std::fs::create_dir(scratch.files()).context("create a temporary folder")?;
        scratch.git(&[], &["read-tree", tree]).run()?;
        Ok(scratch)
    }

    pub fn files(&self) -> PathBuf {
        self.folder.path().join("files")
    }

    pub(in crate::work::git) fn git(&self, settings: &[&str], arguments: &[&str]) -> Git {
        let plain =
            ["core.splitIndex=false", "core.sparseCheckout=false", "core.ignoreCase=false", "core.safecrlf=false"];
        git_with(&self.files(), &[&plain, settings].concat(), arguments)
            .env("GIT_DIR", self.repository)
            .env("GIT_WORK_TREE", self.files())
            .env("GIT_INDEX_FILE", self.folder.path().join("index"))
    }

    pub fn replace(&self, replacements: &[Replacement]) -> Result<()> {
        self.git(&[], &["update-index"]).replace_entries(replacements, self.id_length)
    }

    pub fn write_tree(&self) -> Result<String> {
        // A partial clone would otherwise fetch each file that it lacks, one at a time.
        self.git(&[], &["write-tree", "--missing-ok"]).text()
    }
}

pub fn tree_with(repository: &Path, tree: &str, replacements: &[Replacement]) -> Result<String> {
    let scratch = Scratch::holding(repository, tree)?;
    scratch.replace(replacements)?;
    scratch.write_tree()
}

pub fn write_blob(repository: &Path, content: &[u8]) -> Result<String> {
    git(repository, &["hash-object", "-w", "--no-filters", "--stdin"]).feed(content)?.text()
}

fn cat_file<'a>(repository: &Path, how: &str, ids: impl IntoIterator<Item = &'a str>) -> Result<Vec<u8>> {
    let input: String = ids.into_iter().flat_map(|id| [id, "\n"]).collect();
    if input.is_empty() { Ok(Vec::new()) } else { git(repository, &["cat-file", how]).feed(input.as_bytes())?.bytes() }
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
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let input: String = paths.iter().map(|path| format!("{tree}:{path}\n")).collect();
    let found = git(repository, &["cat-file", "--batch-check", "--follow-symlinks"]).feed(input.as_bytes())?.lines()?;
    Ok(found.iter().filter_map(|line| Some(line.split_once(" blob ")?.0.into())).collect())
}

pub fn sizes<'a>(repository: &Path, ids: impl IntoIterator<Item = &'a str>) -> Result<BTreeMap<String, usize>> {
    let listing = cat_file(repository, "--batch-check", ids)?;
    listing.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()).map(id_and_size).collect()
}

pub fn contents<'a>(repository: &Path, ids: impl IntoIterator<Item = &'a str>) -> Result<BTreeMap<String, Vec<u8>>> {
    let listing = cat_file(repository, "--batch", ids)?;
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
        let hash = git_with(root, &["core.safecrlf=false"], &["hash-object"]).args(raw.then_some("--no-filters"));
        ids.extend(hash.args(["--"]).args(some).lines()?);
    }
    Ok(ids)
}

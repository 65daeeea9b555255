//! Git LFS keeps a file's content beside the objects, so fetching a commit from a clone does not bring it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::api::wire::Worktree;
use crate::base::error::{Context, Result};
use crate::core::gates::hex;
use crate::work::git::entries::Difference;
use crate::work::git::store::objects::Objects;
use crate::work::sandbox::Visit;

const POINTER_BYTES: usize = 1024;

/// Copies the content of the change's new LFS files from a clone's git directory to the repository's. Gives what is
/// wrong if a content does not have the hash that names it.
pub fn import(visit: &mut Visit, worktree: &Worktree, changes: &[Difference]) -> Result<Option<String>> {
    let (repository, clone) = (&worktree.repository, &worktree.path.join(".git"));
    if !worktree.is_clone || !clone.join("lfs/objects").exists() {
        return Ok(None);
    }
    let blobs = || changes.iter().filter_map(|change| Some((change, change.new_blob()?)));
    let objects = Objects::of(repository);
    let sizes = objects.sizes(blobs().map(|(_, after)| &*after.object))?;
    let small = sizes.iter().filter(|(_, size)| **size < POINTER_BYTES).map(|(id, _)| id.as_str());
    let pointers = objects.contents(small)?;
    for (change, after) in blobs() {
        let Some(hash) = pointers.get(&after.object).and_then(|pointer| hash_in(pointer)) else { continue };
        let (from, to) = (stored_at(clone, hash), stored_at(repository, hash));
        if from.is_file()
            && !to.exists()
            && !copy_if_true(visit.fetch(copy_out, from)?, &to, hash).context("copy a file of Git LFS")?
        {
            return Ok(Some(format!("what Git LFS has stored for {} is damaged", change.path.display())));
        }
    }
    Ok(None)
}

/// The content that an LFS pointer stands for, if the repository has it and it is at most `most` bytes long.
pub fn content_of(repository: &Path, blob: &[u8], most: u64) -> Option<Vec<u8>> {
    let file = stored_at(repository, Some(blob).filter(|blob| blob.len() < POINTER_BYTES).and_then(hash_in)?);
    (file.metadata().ok()?.len() <= most).then(|| fs::read(file).ok())?
}

fn hash_in(pointer: &[u8]) -> Option<&str> {
    let pointer = str::from_utf8(pointer).ok().filter(|text| text.starts_with("version https://git-lfs."))?;
    let hash = pointer.lines().find_map(|line| line.strip_prefix("oid sha256:"))?;
    (hash.len() == 64 && hash.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(hash)
}

fn stored_at(git_directory: &Path, hash: &str) -> PathBuf {
    git_directory.join("lfs/objects").join(&hash[..2]).join(&hash[2..4]).join(hash)
}

pub(super) fn copy_out((from, to): (PathBuf, PathBuf)) -> Result<()> {
    fs::copy(from, to).map(drop).context("copy a file of Git LFS")
}

fn copy_if_true(mut source: File, to: &Path, hash: &str) -> io::Result<bool> {
    let folder = to.parent().unwrap_or(to);
    fs::create_dir_all(folder)?;
    let mut copy = tempfile::NamedTempFile::new_in(folder)?;
    let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 1 << 16]);
    while let length @ 1.. = source.read(&mut buffer)? {
        hasher.update(&buffer[..length]);
        copy.write_all(&buffer[..length])?;
    }
    if hex(&hasher.finalize()) != hash {
        return Ok(false);
    }
    copy.as_file().set_permissions(fs::Permissions::from_mode(source.metadata()?.mode() & 0o666))?;
    copy.persist(to)?;
    Ok(true)
}

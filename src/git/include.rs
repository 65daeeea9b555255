//! `.worktreeinclude`: the ignored files, such as `.env`, that a new worktree is useless without.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Checkout, folder, git, split_paths};
use crate::error::{Code, Context, Error, Result};
use crate::text;

const FILE: &str = ".worktreeinclude";

/// The file in a worktree's git directory that lists what was copied to it.
const COPIED_LIST: &str = "lanemux-included";

/// The files and folders that [`copy`] has put in this worktree.
pub(super) fn copied(checkout: &Checkout) -> Result<Vec<PathBuf>> {
    match fs::read(checkout.own_git_directory()?.join(COPIED_LIST)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        listing => Ok(split_paths(&listing.context("read which files were copied")?)),
    }
}

/// Copies the files that git ignores and the list matches. It is in the syntax of `.gitignore`, so git reads it.
/// `warn` is told of each line that matches no such file.
pub fn copy(source: &Checkout, worktree: &Path, mut warn: impl FnMut(&str)) -> Result<()> {
    let top = source.top();
    let list = top.join(FILE);
    let unreadable = |why: String| Error::new(Code::ConfigInvalid, format!("{}: {why}", list.display()));
    let bytes = match fs::read(&list) {
        Ok(bytes) => bytes,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        Err(error) => return Err(unreadable(error.to_string())),
    };
    // Git would take UTF-16 or a bare CR as part of a pattern and silently match nothing, so it gets a plain copy.
    let patterns = text::decode(&bytes).map_err(|error| unreadable(error.message))?.replace('\r', "\n");
    let mut plain = tempfile::NamedTempFile::new().context("create a temporary file")?;
    plain.write_all(patterns.as_bytes()).context("write a temporary file")?;

    let listed = untracked(source, &["--exclude-from".as_ref(), plain.path().as_ref()])?;
    let ignored = untracked(source, &["--exclude-standard".as_ref()])?;
    let mut noted = Vec::new();
    for file in listed.intersection(&ignored) {
        noted.extend([file.as_os_str().as_bytes(), b"\0"].concat());
        // The base may track a link where the checkout has a folder, and nothing may be written through it.
        if file.ancestors().all(|above| !worktree.join(above).is_symlink()) {
            copy_entry(&top.join(file), &worktree.join(file)).context(format_args!("copy {}", file.display()))?;
        }
    }
    if let Some(record) = folder::record_of(&source.repository, worktree) {
        fs::write(record.join(COPIED_LIST), noted).context("note the files that were copied")?;
    }
    for pattern in patterns.lines().filter(|line| !line.trim().is_empty() && !line.starts_with(['#', '!'])) {
        fs::write(plain.path(), format!("{pattern}\n")).context("write a temporary file")?;
        if untracked(source, &["--exclude-from".as_ref(), plain.path().as_ref()])?.is_disjoint(&ignored) {
            let advice = match pattern.strip_prefix("./") {
                Some(rest) => format!("; write `/{rest}`"),
                None => String::new(),
            };
            warn(&format!("warning: `{pattern}` in {FILE} matches no file that git ignores{advice}"));
        }
    }
    Ok(())
}

fn untracked(source: &Checkout, matching: &[&OsStr]) -> Result<BTreeSet<PathBuf>> {
    let names = git(&source.root, &["ls-files", "-z", "--others", "--ignored"]).args(matching).paths()?;
    Ok(names.into_iter().collect())
}

/// What the base tracks is left as it is. Git lists a folder only where that is a repository of its own.
fn copy_entry(from: &Path, to: &Path) -> io::Result<()> {
    if to.symlink_metadata().is_ok() {
        return Ok(());
    }
    if let Some(parent) = to.parent() {
        fs::create_dir_all(parent)?;
    }
    let kind = from.symlink_metadata()?.file_type();
    if kind.is_symlink() {
        std::os::unix::fs::symlink(fs::read_link(from)?, to)?;
    } else if kind.is_file() {
        fs::copy(from, to)?;
    } else if kind.is_dir() {
        fs::create_dir(to)?;
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            copy_entry(&entry.path(), &to.join(entry.file_name()))?;
        }
    }
    Ok(())
}

//! `.worktreeinclude`: the ignored files, such as `.env`, that a new worktree is useless without.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{folder, git, join_paths, split_paths};
use crate::base::error::{Code, Context, Error, Result};
use crate::base::text;
use crate::core::gates;
use crate::core::job::Checkout;

const FILE: &str = ".worktreeinclude";

/// The file in a worktree's git directory that lists what was copied to it.
const COPIED_LIST: &str = "lanemux-included";

/// The files and folders that [`copy`] has put in the worktree of this git directory.
pub(super) fn copied(own_git_directory: &Path) -> Result<Vec<PathBuf>> {
    match fs::read(own_git_directory.join(COPIED_LIST)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        listing => Ok(split_paths(&listing.context("read which files were copied")?)),
    }
}

/// The text of the list. Git would take UTF-16 or a bare CR as part of a pattern, and silently match nothing.
fn patterns(source: &Checkout) -> Result<Option<String>> {
    let list = source.top().join(FILE);
    let unreadable = |why: String| Error::new(Code::ConfigInvalid, format!("{}: {why}", list.display()));
    match fs::read(&list) {
        Ok(bytes) => Ok(Some(text::decode(&bytes).map_err(|error| unreadable(error.message))?.replace('\r', "\n"))),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(unreadable(error.to_string())),
    }
}

/// The untracked files that these patterns match. They are in the syntax of `.gitignore`, so git reads them.
fn matching(source: &Checkout, patterns: &str) -> Result<BTreeSet<PathBuf>> {
    let mut plain = tempfile::NamedTempFile::new().context("create a temporary file")?;
    writeln!(plain, "{patterns}").context("write a temporary file")?;
    untracked(source, &["--exclude-from".as_ref(), plain.path().as_ref()])
}

fn ignored(source: &Checkout) -> Result<BTreeSet<PathBuf>> {
    untracked(source, &["--exclude-standard".as_ref()])
}

fn untracked(source: &Checkout, matching: &[&OsStr]) -> Result<BTreeSet<PathBuf>> {
    let names = git(&source.root, &["ls-files", "-z", "--others", "--ignored"]).args(matching).paths()?;
    Ok(names.into_iter().collect())
}

/// The files that git ignores and the list matches.
pub(super) fn list(source: &Checkout) -> Result<Vec<PathBuf>> {
    let Some(patterns) = patterns(source)? else { return Ok(Vec::new()) };
    Ok(matching(source, &patterns)?.intersection(&ignored(source)?).cloned().collect())
}

/// A warning for each line that matches no such file.
pub fn warnings(source: &Checkout) -> Result<Vec<String>> {
    let Some(patterns) = patterns(source)? else { return Ok(Vec::new()) };
    let ignored = ignored(source)?;
    let mut warnings = Vec::new();
    for pattern in patterns.lines().filter(|line| !line.trim().is_empty() && !line.starts_with(['#', '!'])) {
        if matching(source, pattern)?.is_disjoint(&ignored) {
            let advice = pattern.strip_prefix("./").map(|rest| format!("; write `/{rest}`")).unwrap_or_default();
            warnings.push(format!("warning: `{pattern}` in {FILE} matches no file that git ignores{advice}"));
        }
    }
    Ok(warnings)
}

/// A digest that changes when an included file is added or written. It is stored, so it hashes times, not contents.
pub(super) fn digest(source: &Checkout) -> Result<String> {
    let top = source.top();
    let describe = |path: PathBuf| {
        let stamp = |file: fs::Metadata| (file.len(), file.modified().ok(), file.ctime(), file.ctime_nsec());
        let file = top.join(&path).metadata().ok().map(stamp);
        format!("{path:?} {file:?}\n")
    };
    Ok(gates::digest(list(source)?.into_iter().map(describe).collect::<String>()))
}

/// Gives the paths that it has copied.
pub fn copy(source: &Checkout, worktree: &Path) -> Result<Vec<PathBuf>> {
    let (top, files) = (source.top(), list(source)?);
    for file in &files {
        // The base may track a link where the checkout has a folder, and nothing may be written through it.
        if file.ancestors().all(|above| !worktree.join(above).is_symlink()) {
            copy_entry(&top.join(file), &worktree.join(file)).context(format_args!("copy {}", file.display()))?;
        }
    }
    let own_git_directory = folder::git_directory_of(&source.repository, worktree);
    fs::write(own_git_directory.join(COPIED_LIST), join_paths(&files)).context("note the files that were copied")?;
    Ok(files)
}

/// Copies a file, a link or a folder, unless the base has one there. Git lists a folder only if it is a repository.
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

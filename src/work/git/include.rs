//! `.worktreeinclude`: the ignored files, such as `.env`, that a new worktree is useless without.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{folder, git, join_paths, split_paths};
use crate::base::error::{Code, Context, Error, Result};
use crate::base::text;
use crate::core::gates;
use crate::core::gates::globs::Globs;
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

/// The text of the list. UTF-16 or a bare CR would be part of a pattern, which would silently match nothing.
fn patterns(source: &Checkout) -> Result<Option<String>> {
    let list = source.top().join(FILE);
    let unreadable = |why: String| Error::new(Code::ConfigInvalid, format!("{}: {why}", list.display()));
    match fs::read(&list) {
        Ok(bytes) => Ok(Some(text::decode(&bytes).map_err(|error| unreadable(error.message))?.replace('\r', "\n"))),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(unreadable(error.to_string())),
    }
}

fn each_pattern(patterns: &str) -> impl Iterator<Item = &str> {
    patterns.lines().filter(|line| !line.trim().is_empty() && !line.starts_with(['#', '!']))
}

/// Whether the pattern may be meant for a file in this ignored folder. A bare name, such as `.env`, is not meant for the
/// countless files that a tool has installed or built.
fn leads_into(pattern: &str, folder: &Path, top: &Path) -> bool {
    if !pattern.trim_end().trim_end_matches('/').contains('/') {
        return !folder.ends_with("node_modules") && !folder::is_marked_by_tool(&top.join(folder));
    }
    let start = pattern
        .trim_start_matches("./")
        .trim_start_matches('/')
        .split(['*', '?', '[', '{', '\\'])
        .next()
        .unwrap_or_default();
    let folder = folder.to_string_lossy();
    start.starts_with(&*folder) || folder.starts_with(start)
}

/// The ignored files that the patterns may match. Git lists a folder among them only if it is a repository.
fn candidates(source: &Checkout, patterns: &str) -> Result<BTreeSet<PathBuf>> {
    let list = ["--literal-pathspecs", "ls-files", "-z", "--full-name", "--others", "--ignored", "--exclude-standard"];
    let (top, all) = (source.top(), Globs::new(patterns.lines()));
    let listed = BTreeSet::from_iter(git(&source.root, &list).args(["--directory"]).paths()?);
    // A folder that is not ignored itself is listed too if all that is in it is, and then comes just before that.
    let next = listed.iter().skip(1).map(Some).chain([None]);
    let outermost = listed.iter().zip(next).filter(|(path, next)| !next.is_some_and(|next| next.starts_with(path)));
    let outermost = outermost.map(|(path, _)| path.clone());
    let (mut folders, files): (Vec<_>, Vec<_>) = outermost.partition(|path| path.to_string_lossy().ends_with('/'));
    folders.retain(|folder| {
        all.covers(&folder.to_string_lossy()) || each_pattern(patterns).any(|pattern| leads_into(pattern, folder, &top))
    });
    let mut found = BTreeSet::from_iter(files);
    for some in folders.chunks(500) {
        found.extend(git(&source.root, &list).args(["--"]).args(some).paths()?);
    }
    Ok(found)
}

/// The files that git ignores and the list matches.
pub(super) fn list(source: &Checkout) -> Result<Vec<PathBuf>> {
    let Some(patterns) = patterns(source)? else { return Ok(Vec::new()) };
    let all = Globs::new(patterns.lines());
    Ok(candidates(source, &patterns)?.into_iter().filter(|path| all.covers(&path.to_string_lossy())).collect())
}

/// A warning for each line that matches no such file.
pub fn warnings(source: &Checkout) -> Result<Vec<String>> {
    let Some(patterns) = patterns(source)? else { return Ok(Vec::new()) };
    let candidates = candidates(source, &patterns)?;
    let mut warnings = Vec::new();
    for pattern in each_pattern(&patterns) {
        let own = Globs::new([pattern]);
        if !candidates.iter().any(|path| own.covers(&path.to_string_lossy())) {
            warnings.push(format!("warning: `{pattern}` in {FILE} matches no file that git ignores"));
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

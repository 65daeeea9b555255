//! From names to commits, and how those are related. Git tries a name as a tag before it tries it as a branch, and whoever wrote a change can make
//! tags, so no name is left to that rule.

use std::path::Path;
use std::process::Stdio;

use super::store::objects::{Objects, is_id};
use super::store::refs;
use super::{git, git_with};
use crate::base::error::{Code, Error, Result};
use crate::core::job::Rev;

/// The commit that `name` stands for in that directory, if any.
pub(super) fn find_commit(directory: &Path, name: &str) -> Result<Option<String>> {
    let id = match name {
        "HEAD" => refs::head(directory)?,
        _ if is_id(name) => Some(name.into()),
        _ => git(directory, &["rev-parse", "--quiet", "--verify", "--end-of-options", name]).answer()?,
    };
    Ok(commit_behind(directory, id.filter(|id| is_id(id)))?.map(|rev| rev.commit))
}

pub(super) fn require_head(directory: &Path) -> Result<String> {
    let none = || {
        Error::new(Code::GitFailed, format!("the branch that is checked out in {} has no commit", directory.display()))
    };
    find_commit(directory, "HEAD")?.ok_or_else(none)
}

fn commit_behind(directory: &Path, id: Option<String>) -> Result<Option<Rev>> {
    id.map_or(Ok(None), |id| Objects::of(directory).commit(&id))
}

/// Refuses an ambiguous name that a person typed. It may have a ref inside it, like `main~2`, so only git's warning
/// shows that it is ambiguous. A whole id always means its object.
pub(super) fn require_one_meaning(directory: &Path, name: &str) -> Result<()> {
    if is_id(name) {
        return Ok(());
    }
    let resolve = ["rev-parse", "--verify", "--end-of-options", name];
    let resolve = git_with(directory, &["core.warnAmbiguousRefs=true"], &resolve).env("LC_ALL", "C");
    let said = resolve.output(Stdio::null())?.stderr;
    if String::from_utf8_lossy(&said).contains("' is ambiguous") {
        return Err(Error::new(Code::UsageAmbiguous, format!("`{name}` has more than one meaning in this repository"))
            .hint("see `git show-ref`, and say which: refs/heads/NAME, refs/remotes/NAME or refs/tags/NAME"));
    }
    Ok(())
}

/// The commit of exactly this ref. Where there is no `refs/heads/main`, git would go on to a tag that is called so.
pub(super) fn find_ref(directory: &Path, full_name: &str) -> Result<Option<String>> {
    Ok(find_rev(directory, full_name)?.map(|rev| rev.commit))
}

/// The same, with the commit's tree.
pub(super) fn find_rev(directory: &Path, full_name: &str) -> Result<Option<Rev>> {
    commit_behind(directory, refs::find(directory, full_name)?)
}

pub(super) fn is_ancestor(directory: &Path, ancestor: &str, commit: &str) -> Result<bool> {
    Ok(Objects::of(directory).is_straight_line(ancestor, commit)
        || git(directory, &["merge-base", "--is-ancestor", ancestor, commit]).answer()?.is_some())
}

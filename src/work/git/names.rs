//! From names to commits. Git tries a name as a tag before it tries it as a branch, and whoever wrote a change can make
//! tags, so no name is left to that rule.

use std::path::Path;
use std::process::Stdio;

use super::{git, git_with};
use crate::base::error::{Code, Error, Result};

/// The commit that `name` stands for in that directory, if any.
pub(super) fn find_commit(directory: &Path, name: &str) -> Result<Option<String>> {
    let resolve = |name: &str| git(directory, &["rev-parse", "--quiet", "--verify", "--end-of-options", name]).answer();
    // This takes two steps, since a suffix would become part of a name like `:/fix`.
    match resolve(name)? {
        Some(id) if !id.starts_with('^') => resolve(&format!("{id}^{{commit}}")),
        _ => Ok(None),
    }
}

/// The commit of exactly this ref. Where there is no `refs/heads/main`, git would go on to a tag that is called so.
pub(super) fn find_ref(directory: &Path, full_name: &str) -> Result<Option<String>> {
    let exists = git(directory, &["show-ref", "--quiet", "--verify", full_name]).answer()?.is_some();
    if exists { find_commit(directory, full_name) } else { Ok(None) }
}

/// Refuses an ambiguous name that a person typed. It may have a ref inside it, like `main~2`, so only git's warning
/// shows that it is ambiguous.
pub(super) fn require_one_meaning(directory: &Path, name: &str) -> Result<()> {
    let resolve = ["rev-parse", "--verify", "--end-of-options", name];
    let resolve = git_with(directory, &["core.warnAmbiguousRefs=true"], &resolve).env("LC_ALL", "C");
    let said = resolve.output(Stdio::null())?.stderr;
    if String::from_utf8_lossy(&said).contains("' is ambiguous") {
        return Err(Error::new(Code::UsageAmbiguous, format!("`{name}` has more than one meaning in this repository"))
            .hint("see `git show-ref`, and say which: refs/heads/NAME, refs/remotes/NAME or refs/tags/NAME"));
    }
    Ok(())
}

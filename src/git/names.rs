//! From names to commits. Git tries a name as a tag before it tries it as a branch, and whoever wrote a change can make
//! tags, so no name is left to that rule.

use std::path::Path;

use super::{git, git_with};
use crate::error::{Code, Error, Result};

/// The commit that `name` stands for in that directory, if any.
pub(super) fn find_commit(directory: &Path, name: &str) -> Result<Option<String>> {
    let resolve = |name: &str| git(directory, &["rev-parse", "--quiet", "--verify", "--end-of-options", name]).answer();
    // In two steps, since a suffix would become part of a name like `:/fix`.
    resolve(name)?.filter(|id| !id.starts_with('^')).map_or(Ok(None), |id| resolve(&format!("{id}^{{commit}}")))
}

/// The commit of exactly this ref. Where there is no `refs/heads/main`, git would go on to a tag that is called so.
pub(super) fn find_ref(directory: &Path, full_name: &str) -> Result<Option<String>> {
    let exists = git(directory, &["show-ref", "--quiet", "--verify", full_name]).answer()?;
    exists.map_or(Ok(None), |_| find_commit(directory, full_name))
}

/// For what a person typed, which may have a name inside it, like `main~2`. Only git's warning tells.
pub(super) fn require_one_meaning(directory: &Path, name: &str) -> Result<()> {
    let resolve = ["rev-parse", "--verify", "--end-of-options", name];
    let said = git_with(directory, &["core.warnAmbiguousRefs=true"], &resolve).env("LC_ALL", "C").output()?.stderr;
    if String::from_utf8_lossy(&said).contains("' is ambiguous") {
        return Err(Error::new(Code::UsageAmbiguous, format!("`{name}` has more than one meaning in this repository"))
            .hint("see `git show-ref`, and say which: refs/heads/NAME, refs/remotes/NAME or refs/tags/NAME"));
    }
    Ok(())
}

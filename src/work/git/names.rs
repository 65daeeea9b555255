//! From names to commits. Git tries a name as a tag before it tries it as a branch, and whoever wrote a change can make
//! tags, so no name is left to that rule.

use std::path::Path;
use std::process::Stdio;

use super::{git, git_with};
use crate::base::error::{Code, Error, Result};

/// The commit that `name` stands for in that directory, if any.
pub(super) fn find_commit(directory: &Path, name: &str) -> Result<Option<String>> {
    let resolve = |name: &str| git(directory, &["rev-parse", "--quiet", "--verify", "--end-of-options", name]).answer();
    // A suffix would become part of a name like `:/fix`, so such a name takes two steps.
    let name = if name.contains(':') { resolve(name)? } else { Some(name.into()) };
    let commit = name.map(|name| resolve(&format!("{name}^{{commit}}"))).transpose()?.flatten();
    Ok(commit.filter(|id| !id.starts_with('^')))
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

pub(super) fn is_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// The commit of exactly this ref. Where there is no `refs/heads/main`, git would go on to a tag that is called so.
pub(super) fn find_ref(directory: &Path, full_name: &str) -> Result<Option<String>> {
    let listing =
        git(directory, &["for-each-ref", "--format=%(refname) %(objecttype) %(objectname)", full_name]).text()?;
    match listing.lines().find_map(|line| line.strip_prefix(full_name)?.strip_prefix(' ')?.split_once(' ')) {
        Some(("commit", id)) => Ok(Some(id.into())),
        Some((_, id)) => find_commit(directory, id),
        None => Ok(None),
    }
}

//! What a worktree holds that is found nowhere else.

use super::worktree::{head, only_in, tip};
use super::{Checkout, folder, git};
use crate::error::Result;
use crate::wire::Worktree;

/// A line for each commit and each file. Ignored files do not count, and neither does anything in a review's snapshot.
/// What cannot be examined is taken to be precious.
pub fn unsaved(worktree: &Worktree) -> Vec<String> {
    let Some(branch) = worktree.branch.as_ref() else { return Vec::new() };
    if !worktree.path.exists() && !worktree.repository.exists() {
        return Vec::new();
    }
    let found = commits(worktree, branch).and_then(|commits| Ok([commits, files(worktree)?].concat()));
    found.unwrap_or_else(|error| vec![format!("whatever is in {}: {error}", worktree.path.display())])
}

fn commits(worktree: &Worktree, branch: &str) -> Result<Vec<String>> {
    let tips = [head(worktree)?, tip(&worktree.repository, branch)?, Some(format!("^{}", worktree.base_commit))];
    let tips: Vec<_> = tips.iter().flatten().map(String::as_str).collect();
    Ok(only_in(&worktree.repository, &tips, Some(branch))?.iter().map(|commit| format!("commit {commit}")).collect())
}

fn files(worktree: &Worktree) -> Result<Vec<String>> {
    if !worktree.path.exists() {
        return Ok(Vec::new());
    }
    let root = Checkout::of(worktree)?.root;
    let status = ["status", "--porcelain", "--untracked-files=all", "--ignore-submodules=none"];
    let describe = |line: &String| match line.split_at_checked(3) {
        Some(("?? ", path)) => format!("untracked {path}"),
        other => format!("changed {}", other.map_or(&**line, |(_, path)| path)),
    };
    let mut found: Vec<_> = git(&root, &status).lines()?.iter().map(describe).collect();

    // A worktree's submodules are clones of their own, which are deleted with it.
    if folder::record_of(&worktree.repository, &worktree.path).is_some_and(|record| record.join("modules").exists()) {
        let unpushed = r#"git rev-list --oneline HEAD --branches --not --remotes --tags -- |
            while read -r commit; do printf 'commit in %s: %s\n' "$displaypath" "$commit"; done"#;
        found.extend(git(&root, &["submodule", "--quiet", "foreach", "--recursive", unpushed]).lines()?);
    }
    Ok(found)
}

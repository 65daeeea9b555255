//! What a worktree holds that is found nowhere else.

use std::path::Path;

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
    let left = detached_heads(worktree);
    let tips: Vec<_> = tips.iter().flatten().chain(&left).map(String::as_str).collect();
    Ok(only_in(&worktree.repository, &tips, Some(branch))?.iter().map(|commit| format!("commit {commit}")).collect())
}

/// The commits that a checkout has left behind with no branch on them. Only the worktree's own reflog knows of them.
fn detached_heads(worktree: &Worktree) -> Vec<String> {
    let record = folder::record_of(&worktree.repository, &worktree.path);
    let reflog = record.and_then(|record| std::fs::read(record.join("logs/HEAD")).ok()).unwrap_or_default();
    let left = |entry: &str| {
        let from = entry.split(' ').next()?;
        entry.contains(&format!("\tcheckout: moving from {from} to ")).then(|| from.to_owned())
    };
    String::from_utf8_lossy(&reflog).lines().filter_map(left).collect()
}

/// Edits to files marked `assume-unchanged` or `skip-worktree`, which `git status` does not look for.
fn overlooked_edits(root: &Path) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for line in git(root, &["ls-files", "-v", "--stage"]).lines()?.iter().filter(|line| !line.starts_with(['H', 'M'])) {
        let Some((entry, path)) = line.split_once('\t') else { continue };
        let is_same = || git(root, &["hash-object", "--", path]).text().is_ok_and(|hash| entry.contains(&hash));
        // A name that git has had to quote cannot be looked up.
        if path.starts_with('"') || (root.join(path).is_file() && !is_same()) {
            found.push(format!("changed {path}"));
        }
    }
    Ok(found)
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
    found.extend(overlooked_edits(&root)?);

    // A worktree's submodules are clones of their own, which are deleted with it.
    if folder::record_of(&worktree.repository, &worktree.path).is_some_and(|record| record.join("modules").exists()) {
        let unpushed = r#"git rev-list --oneline HEAD --branches --not --remotes --tags -- |
            while read -r commit; do printf 'commit in %s: %s\n' "$displaypath" "$commit"; done"#;
        found.extend(git(&root, &["submodule", "--quiet", "foreach", "--recursive", unpushed]).lines()?);
    }
    Ok(found)
}

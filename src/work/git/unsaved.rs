//! What a worktree holds that is found nowhere else.

use std::fs;
use std::path::{Path, PathBuf};

use super::worktree::tip;
use super::{clone, folder, git, output, tips, trust};
use crate::api::wire::Worktree;
use crate::base::error::{Code, Context, Error, Result};
use crate::core::job::Checkout;
use crate::work::sandbox::Visit;

/// A line for each commit and each file. Ignored files count only where they are guarded, and nothing in a review's
/// snapshot does. Whatever cannot be examined is reported as unsaved.
pub fn unsaved(worktree: &Worktree) -> Vec<String> {
    let Some(branch) = worktree.branch.as_ref() else { return Vec::new() };
    if !worktree.path.exists() && !worktree.repository.exists() {
        return Vec::new();
    }
    let unknown = |error| vec![format!("whatever is in {}: {error}", worktree.path.display())];
    commits_and_contents(worktree, branch).unwrap_or_else(unknown)
}

fn commits_and_contents(worktree: &Worktree, branch: &str) -> Result<Vec<String>> {
    trust::require(worktree)?;
    let mut found = commits(worktree, branch)?;
    let known = if worktree.is_clone { clone::known_tips(&worktree.repository)? } else { String::new() };
    found.extend(Visit::to(&worktree.path)?.ask(find_in_folder, (worktree.clone(), known))?);
    Ok(found)
}

pub(super) fn find_in_folder((worktree, known): (Worktree, String)) -> Result<Vec<String>> {
    let (worktree, mut found) = (&worktree, Vec::new());
    if worktree.is_clone && worktree.path.exists() {
        found.extend(clone::own_commits(worktree, &known, true)?.iter().map(|commit| format!("commit {commit}")));
        found.extend(clone::dependants(worktree).iter().map(|path| format!("the repository of {}", path.display())));
    }
    let mut search = Search::default();
    if worktree.path.exists() {
        search.checkout(&Checkout::of(worktree)?.root, "", Some(&worktree.base_commit))?;
    }
    found.extend(search.finish_with_modules_of(worktree)?);
    found.extend(output::guarded_output(worktree)?);
    Ok(found)
}

fn commits(worktree: &Worktree, branch: &str) -> Result<Vec<String>> {
    let mut range = tips::of(worktree)?.ok_or_else(|| Error::new(Code::GitFailed, "its HEAD names no commit"))?;
    range.extend(tip(&worktree.repository, branch)?);
    range.push(format!("^{}", worktree.base_commit));
    let range: Vec<_> = range.iter().map(String::as_str).collect();
    let commits = tips::only_in(&worktree.repository, &range, Some(branch))?;
    Ok(commits.iter().map(|commit| format!("commit {commit}")).collect())
}

/// The commits that were made in the worktree's submodules, and that no remote has.
pub(super) fn commits_in_submodules(worktree: &Worktree) -> Result<Vec<String>> {
    Search::default().finish_with_modules_of(worktree)
}

/// A search through a worktree's files and the repositories within it, which are deleted with it. Each `prefix` is a
/// path from the worktree's top, and is either empty or ends in a slash.
#[derive(Default)]
struct Search {
    found: Vec<String>,
    /// The repositories whose commits have been listed already.
    repositories: Vec<PathBuf>,
}

impl Search {
    fn finish_with_modules_of(mut self, worktree: &Worktree) -> Result<Vec<String>> {
        self.stored_clones(&folder::git_directory_of(&worktree.repository, &worktree.path).join("modules"), "")?;
        Ok(self.found)
    }

    /// `start` is the commit that the worktree's base has for this checkout.
    fn checkout(&mut self, root: &Path, prefix: &str, start: Option<&str>) -> Result<()> {
        let status = ["status", "--porcelain", "--untracked-files=all", "--ignore-submodules=none"];
        for line in git(root, &status).lines()? {
            self.found.push(match line.split_at_checked(3) {
                Some(("?? ", path)) => format!("untracked {prefix}{path}"),
                Some((_, path)) => format!("changed {prefix}{path}"),
                None => format!("changed {prefix}{line}"),
            });
        }
        self.found.extend(overlooked_edits(root)?.iter().map(|path| format!("changed {prefix}{}", path.display())));
        for link in gitlinks(root)? {
            let link_at =
                |start| git(root, &["rev-parse", "--quiet", "--verify", &format!("{start}:{}", link.display())]);
            let pinned = start.map_or(Ok(None), |start| link_at(start).answer())?;
            self.gitlink(&root.join(&link), &format!("{prefix}{}", link.display()), pinned.as_deref())?;
        }
        Ok(())
    }

    /// `git status` sees no files in a gitlink's folder unless that is a repository, and then it sees no commits.
    fn gitlink(&mut self, folder: &Path, name: &str, start: Option<&str>) -> Result<()> {
        if !folder.is_dir() || fs::read_dir(folder).context(format_args!("read {name}"))?.next().is_none() {
            return Ok(());
        }
        let Checkout { root, repository, .. } = Checkout::around(folder)?;
        if root != folder {
            self.found.push(format!("files in {name}"));
            return Ok(());
        }
        // A tag may have been made here, so it does not make a commit safe. The base's commit came from elsewhere.
        self.unpushed(repository, name, start)?;
        self.checkout(folder, &format!("{name}/"), start)
    }

    /// Git keeps a submodule's clone under its name, also after `git submodule deinit` or `git rm`.
    fn stored_clones(&mut self, modules: &Path, prefix: &str) -> Result<()> {
        let Ok(entries) = fs::read_dir(modules) else { return Ok(()) };
        for entry in entries.flatten() {
            let name = format!("{prefix}{}", entry.file_name().display());
            let mut within = entry.path();
            if within.join("HEAD").is_file() {
                let repository = within.canonicalize().context(format_args!("find {name}"))?;
                self.unpushed(repository, &name, Some("--tags"))?;
                within.push("modules");
            }
            self.stored_clones(&within, &format!("{name}/"))?;
        }
        Ok(())
    }

    /// What HEAD, the branches and the stash have, and neither a remote nor `safe` does.
    fn unpushed(&mut self, repository: PathBuf, name: &str, safe: Option<&str>) -> Result<()> {
        if self.repositories.contains(&repository) {
            return Ok(());
        }
        let own = ["--oneline", "--ignore-missing", "--exclude=refs/tags/*", "--all", "--not", "--remotes"];
        let list = tips::rev_list(&repository, &own).args(safe).args(["--"]);
        // The working tree that it is configured with may be gone.
        let commits = list.env("GIT_DIR", &repository).env("GIT_WORK_TREE", &repository).lines()?;
        self.found.extend(commits.iter().map(|commit| format!("commit in {name}: {commit}")));
        self.repositories.push(repository);
        Ok(())
    }
}

/// Submodules, and repositories that were added as if they were files.
pub(super) fn gitlinks(root: &Path) -> Result<Vec<PathBuf>> {
    let index = git(root, &["ls-files", "-z", "--stage"]).rows()?;
    Ok(index.into_iter().filter(|([mode, _, _], _)| mode == "160000").map(|(_, path)| path).collect())
}

/// Edits to files marked `assume-unchanged` or `skip-worktree`, which `git status` does not look for.
fn overlooked_edits(root: &Path) -> Result<Vec<PathBuf>> {
    let is_edited = |([tag, _, object, _], path): &([String; 4], PathBuf)| {
        let is_same = || git(root, &["hash-object", "--"]).args([path]).text().is_ok_and(|hash| hash == *object);
        !matches!(&**tag, "H" | "M") && root.join(path).is_file() && !is_same()
    };
    let index = git(root, &["ls-files", "-z", "-v", "--stage"]).rows()?;
    Ok(index.into_iter().filter(is_edited).map(|(_, path)| path).collect())
}

//! Combining a change with the target, or with the lanes ahead of it, into the trees that get checked.

use std::path::Path;

use super::inspect::changed_paths;
use super::merge::three_way;
use super::objects::{self, scratch_commit, tree_with};
use crate::base::error::Result;
use crate::core::gates::manifests;
use crate::core::gates::test_files::{Role, TestFiles};
use crate::core::job::{Candidate, CombineRequest, Combined, Rev, TestGuard};
use crate::work::git::entries::{Difference, Entry, Replacement, differences};
use crate::work::git::names::find_commit;
use crate::work::git::shown;
use crate::work::git::worktree::tip;

impl Candidate {
    /// Whether nobody has made a commit since the pin, on the lane's branch or in its folder.
    pub(super) fn is_current(&self) -> Result<bool> {
        let branch_tip = tip(self.target.repository(), self.worktree.branch.as_deref().unwrap_or_default())?;
        let has_folder = self.worktree.path.join(".git").exists();
        let head = if has_folder { find_commit(&self.worktree.path, "HEAD")? } else { None };
        Ok([branch_tip, head].iter().flatten().all(|commit| *commit == self.pin.commit))
    }

    pub(super) fn merge_onto(&self, onto: &Rev, name: &str) -> Result<(String, Vec<String>)> {
        if onto.commit == self.pin.fork {
            return Ok((self.pin.tree.clone(), Vec::new()));
        }
        let merge =
            three_way(self.target.repository(), &self.pin.fork, (&self.pin.commit, "HEAD"), (&onto.commit, name))?;
        Ok((merge.tree.clone(), merge.conflicted()))
    }
}

/// Gives `None` if the candidate has a commit that came after its pin.
pub fn combine(request: &CombineRequest) -> Result<Option<Combined>> {
    let CombineRequest { candidate, onto, protect, guard } = request;
    let (target, repository) = (&candidate.target, candidate.target.repository());
    if !candidate.is_current()? {
        return Ok(None);
    }
    let mut tip = target.look()?;
    tip.rev = onto.clone().unwrap_or(tip.rev);
    let (tree, mut conflicted) = candidate.merge_onto(&tip.rev, &target.branch)?;
    if conflicted.is_empty() && tip.rev.commit != candidate.pin.fork {
        // If the target has moved a file to a protected place, the merge edits it there. Calling that a conflict gets
        // the merge pinned, and so inspected.
        let mut reached = changed_paths(repository, &tip.rev.tree, &tree, protect)?;
        if !reached.is_empty() {
            let known = changed_paths(repository, &candidate.pin.fork, &candidate.pin.tree, protect)?;
            reached.retain(|path| !known.contains(path));
        }
        conflicted = shown(&reached);
    }
    let merged = scratch_commit(repository, tree, &tip.rev.commit)?;
    let mut combined = Combined { onto: tip, merged, conflicted, with_old_tests: None, only_new_tests: None };
    if let Some(guard) = guard.as_ref().filter(|_| combined.conflicted.is_empty()) {
        add_test_trees(repository, guard, &mut combined)?;
    }
    Ok(Some(combined))
}

fn add_test_trees(repository: &Path, guard: &TestGuard, combined: &mut Combined) -> Result<()> {
    let (onto, merged) = (&combined.onto.rev, &combined.merged);
    let files = TestFiles::new(&guard.globs, &guard.checks);
    let scripts = objects::blobs_behind(repository, &onto.tree, files.scripts())?;
    let (mut restored, mut new_tests, mut brought) = (Vec::new(), Vec::new(), Vec::new());
    for change in differences(repository, "diff-tree", &[&onto.tree, &merged.tree])? {
        let path = change.path.to_string_lossy().into_owned();
        let is_linked_script = change.before.as_ref().is_some_and(|before| scripts.contains(&before.object));
        match files.role_of(&path).or(is_linked_script.then_some(Role::Test)) {
            None => continue,
            // A manifest that comes or goes with its package changes no test that stays.
            Some(Role::Manifest(sections)) => {
                restored.extend(with_old_sections(repository, &change, sections)?);
                continue;
            }
            // A new test may need a helper that is restored, so it goes too, unless the check asks for it by name.
            Some(Role::Test) if change.before.is_none() => {
                if !guard.checks.iter().any(|check| check.contains(path.rsplit('/').next().unwrap_or_default())) {
                    new_tests.push((change.path.clone(), None));
                }
            }
            Some(Role::Test | Role::Runner) => restored.push((change.path.clone(), change.before)),
        }
        brought.push((change.path, change.after));
    }
    let commit = |base: &Rev, replacements: &[Replacement]| {
        scratch_commit(repository, tree_with(repository, &base.tree, replacements)?, &onto.commit)
    };
    if !restored.is_empty() {
        let paths = shown(&Vec::from_iter(restored.iter().map(|(path, _)| path.clone())));
        combined.with_old_tests = Some((commit(merged, &[restored, new_tests].concat())?, paths));
    }
    if guard.prove {
        combined.only_new_tests = Some(commit(onto, &brought)?);
    }
    Ok(())
}

/// The change's manifest with the target's version of these sections, unless it has those already.
pub(super) fn with_old_sections(
    repository: &Path,
    change: &Difference,
    sections: &[String],
) -> Result<Option<Replacement>> {
    let Some(after) = change.after.as_ref().filter(|after| !after.is_submodule()) else { return Ok(None) };
    let before = change.before.as_ref().filter(|before| !before.is_submodule());
    let path = change.path.to_string_lossy();
    // A new package's scripts are its own, and a new manifest at the top may configure the tests that were there.
    if before.is_none() && path.contains('/') {
        return Ok(None);
    }
    let contents = objects::contents(repository, before.into_iter().chain([after]).map(|entry| &*entry.object))?;
    let text =
        |entry: &Entry| String::from_utf8_lossy(contents.get(&entry.object).map_or(&[], Vec::as_slice)).into_owned();
    let (donor, receiver) = (before.map_or(manifests::empty(&path).into(), text), text(after));
    let entry = match manifests::transplant(&path, sections, &donor, &receiver) {
        Some(result) if result == receiver => return Ok(None),
        Some(result) => {
            Some(Entry { mode: after.mode.clone(), object: objects::write_blob(repository, result.as_bytes())? })
        }
        None => change.before.clone(),
    };
    Ok(Some((change.path.clone(), entry)))
}

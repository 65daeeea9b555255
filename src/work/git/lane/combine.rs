//! Combining a change with the target, or with the lanes ahead of it, into the trees that get checked.

use std::path::{Path, PathBuf};

use super::inspect::changed_paths;
use super::merge::three_way;
use super::objects::{self, scratch_commit};
use crate::base::error::Result;
use crate::core::gates::manifests;
use crate::core::gates::test_files::{Role, TestFiles};
use crate::core::job::{Candidate, CombineRequest, Combined, Rev, TestGuard};
use crate::work::git::entries::{Difference, Entry, Replacement, between, tree_with};
use crate::work::git::names::find_commit;
use crate::work::git::store::objects::Objects;
use crate::work::git::worktree::tip;
use crate::work::git::{git, shown};
use crate::work::sandbox::Visit;

impl Candidate {
    /// Whether nobody has made a commit since the pin, on the lane's branch or in its folder.
    pub(super) fn is_current(&self) -> Result<bool> {
        let branch_tip = tip(self.target.repository(), self.worktree.branch_name())?;
        let has_folder = self.worktree.path.join(".git").exists();
        let head =
            if has_folder { Visit::to(&self.worktree.path)?.ask(head_of, self.worktree.path.clone())? } else { None };
        Ok([branch_tip, head].iter().flatten().all(|commit| *commit == self.pin.commit))
    }

    pub(super) fn merge_onto(&self, onto: &Rev) -> Result<(String, Vec<String>)> {
        if onto.commit == self.pin.fork {
            return Ok((self.pin.tree.clone(), Vec::new()));
        }
        let (ours, theirs) = ((&*self.pin.commit, "HEAD"), (&*onto.commit, &*self.target.branch));
        three_way(self.target.repository(), &self.pin.fork, ours, theirs)
            .map(|merge| (merge.tree, shown(merge.conflicts.keys())))
    }
}

pub(super) fn head_of(folder: PathBuf) -> Result<Option<String>> {
    find_commit(&folder, "HEAD")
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
    let (tree, mut conflicted) = candidate.merge_onto(&tip.rev)?;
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
    let mut combined = Combined {
        onto: tip,
        merged,
        conflicted,
        with_old_tests: None,
        deleted_tests: Vec::new(),
        only_new_tests: None,
    };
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
    for change in between(repository, &onto.tree, &merged.tree)? {
        let path = change.path.to_string_lossy().into_owned();
        let is_linked_script = change.before.as_ref().is_some_and(|before| scripts.contains(&before.object));
        match files.role_of(&path).or(is_linked_script.then_some(Role::Test)) {
            None => continue,
            // Only the sections about tests are put back, so that new dependencies stay.
            Some(Role::Manifest(sections)) => {
                restored.extend(with_old_sections(repository, &change, sections)?);
                continue;
            }
            // A new test is left out too, since it may need a file that is put back. It stays if the check names it.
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
        let paths = shown(restored.iter().map(|(path, _)| path));
        combined.with_old_tests = Some((commit(merged, &[restored, new_tests].concat())?, paths));
    }
    combined.deleted_tests = shown(brought.iter().filter(|(_, after)| after.is_none()).map(|(path, _)| path));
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
    let Some(after) = change.new_blob() else { return Ok(None) };
    let before = change.before.as_ref().filter(|before| !before.is_submodule());
    let path = change.path.to_string_lossy();
    // A new package's scripts are its own, and a new manifest at the top may configure the tests that were there.
    if before.is_none() && path.contains('/') {
        return Ok(None);
    }
    let contents = Objects::of(repository).contents(before.into_iter().chain([after]).map(|entry| &*entry.object))?;
    let text =
        |entry: &Entry| String::from_utf8_lossy(contents.get(&entry.object).map_or(&[], Vec::as_slice)).into_owned();
    let (donor, receiver) = (before.map_or(manifests::empty(&path).into(), text), text(after));
    let entry = match manifests::transplant(&path, sections, &donor, &receiver) {
        Some(result) if result == receiver => return Ok(None),
        Some(result) => {
            let store = git(repository, &["hash-object", "-w", "--no-filters", "--stdin"]).feed(result.as_bytes());
            Some(Entry { mode: after.mode.clone(), object: store.text()? })
        }
        None => change.before.clone(),
    };
    Ok(Some((change.path.clone(), entry)))
}

//! Finding the commit of the target that a worker's change is measured from. Git's merge base would not do: the target may
//! have dropped that commit, and the worker may have rewritten it.

use std::path::Path;

use crate::base::error::Result;
use crate::core::job::Target;
use crate::work::git::entries::between;
use crate::work::git::names::is_ancestor;
use crate::work::git::store::objects::Objects;
use crate::work::git::{git, shown};

/// How far back the target's reflog is searched for a commit that somebody has merged into the lane.
const REFLOG_ENTRIES: &str = "--max-count=1000";

/// The history of a worker's commit, read in the person's repository.
pub struct History<'a> {
    repository: &'a Path,
    head: &'a str,
    /// The target's commits that lanemux has put in the folder, in order. The first is the one that it started from.
    given: &'a [&'a str],
    /// Each merge since then, as its commit and its second parent, the oldest first.
    merges: Vec<(String, String)>,
}

impl<'a> History<'a> {
    pub fn of(repository: &'a Path, head: &'a str, given: &'a [&'a str]) -> Result<Self> {
        let objects = Objects::of(repository);
        if given.iter().any(|start| objects.is_straight_line(start, head)) {
            return Ok(Self { repository, head, given, merges: Vec::new() });
        }
        let list = ["rev-list", "--merges", "--parents", "--topo-order", "--reverse", head, "--not"];
        let lines = git(repository, &list).args(given).args(["--"]).lines()?;
        let read = |line: &String| {
            let mut ids = line.split(' ').map(String::from);
            ids.next().zip(ids.nth(1))
        };
        Ok(Self { repository, head, given, merges: lines.iter().filter_map(read).collect() })
    }

    /// `has_amended` says whether the worker has amended a commit, and gone on from there.
    pub fn fork(&self, target: &Target, has_amended: impl FnOnce(&str) -> Result<bool>) -> Result<String> {
        let (repository, head) = (self.repository, self.head);
        let mut fork = self.given[0].to_owned();
        for (_, merged) in &self.merges {
            if self.given.contains(&&**merged)
                || (was_tip_of(target, merged)? && is_ancestor(repository, &fork, merged)?)
            {
                fork.clone_from(merged);
            }
        }
        let bases = git(repository, &["merge-base", "--all", head, &target.tip()?.commit]).args(self.given).answer()?;
        let bases: Vec<_> = bases.iter().flat_map(|bases| bases.lines()).collect();
        if bases.contains(&&*fork) {
            return Ok(fork);
        }
        for base in &bases {
            // The worker has rebased onto a later commit. One that was given before `fork` has been dropped since.
            let is_dropped = self.given.iter().take_while(|given| **given != fork).any(|given| given == base);
            if !is_dropped && is_ancestor(repository, &fork, base)? {
                return Ok((*base).into());
            }
        }
        // The worker may have rewritten the commit that it was given, or gone back to an earlier one. Unless the reflog shows
        // the first, its change is the smaller of the two differences.
        let size_from = |commit: &str| between(repository, commit, head).map(|changes| changes.len());
        match bases.first() {
            Some(base)
                if !is_ancestor(repository, &fork, head)?
                    && size_from(base)? < size_from(&fork)?
                    && !has_amended(&fork)? =>
            {
                Ok((*base).into())
            }
            _ => Ok(fork),
        }
    }

    /// The paths that both sides had changed, in the merges that lanemux did not begin.
    pub fn merged_by_others(&self) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        for (commit, _) in self.merges.iter().filter(|(_, merged)| !self.given.contains(&&**merged)) {
            let combined_diff = ["diff-tree", "-c", "-r", "-z", "--no-commit-id", "--name-only", commit];
            paths.extend(git(self.repository, &combined_diff).paths()?);
        }
        Ok(shown(&paths))
    }
}

fn was_tip_of(target: &Target, commit: &str) -> Result<bool> {
    let tips =
        git(target.repository(), &["rev-list", "--walk-reflogs", REFLOG_ENTRIES, &target.full_name(), "--"]).text()?;
    Ok(tips.contains(commit))
}

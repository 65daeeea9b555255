//! Pinning a worker's work: one commit on the lane's branch in the person's repository, which is then what gets checked,
//! reviewed and landed.

use std::path::Path;

use super::collect::Collector;
use super::fork::History;
use super::inspect::Inspector;
use super::merge::three_way;
use super::secrets::KnownSecrets;
use super::{landing, lfs, notes};
use crate::base::error::Result;
use crate::core::job::{LeftOut, Pin, PinRequest, Pinning, Work};
use crate::work::git::entries::between;
use crate::work::git::worktree::{create_branch, tip};
use crate::work::git::{clone, git, is_ancestor, shown};

/// The ref in a clone that has the commit at which lanemux last left the lane's branch in the person's repository.
const IMPORTED: &str = "refs/lanemux/imported";

pub fn pin(request: &PinRequest) -> Result<Pinning> {
    let PinRequest { folder, target, .. } = request;
    let (worktree, repository) = (&folder.worktree, target.repository());
    let unfinished = |why| Ok(Pinning { work: Work::Unfinished(why), left_out: LeftOut::default() });
    let collector = Collector::open(folder)?;
    if let Some(why) = collector.prepare()? {
        return unfinished(why);
    }
    let sorted = collector.sort()?;
    if let Some(why) = sorted.obstacle {
        return unfinished(why);
    }
    notes::note_conflicts(&collector.own_git_directory, shown(&sorted.unmerged))?;
    let secrets = KnownSecrets::of(target)?;
    let message = secrets.mask(&request.message, &worktree.base_commit);
    let mut head = collector.commit_work(&sorted, message.lines().next().unwrap_or_default())?;

    let branch = worktree.branch_name();
    let branch_tip = tip(repository, branch)?;
    let persons_work = match &branch_tip {
        Some(tip) if worktree.is_clone && *tip != head => {
            let imported = git(&worktree.path, &["rev-parse", "--quiet", "--verify", IMPORTED]).answer()?;
            Some((imported.unwrap_or(worktree.base_commit.clone()), tip.clone())).filter(|(from, to)| from != to)
        }
        _ => None,
    };
    for (commits, is_on_branch) in [(&persons_work, true), (&request.rewrite, false)] {
        let Some(commits) = commits else { continue };
        match take_in(&collector, repository, &head, commits, is_on_branch)? {
            Ok(merged) => head = merged,
            Err(why) => return unfinished(why),
        }
    }

    let mut given: Vec<_> =
        [&*worktree.base_commit].into_iter().chain(request.merges.iter().map(|merge| &*merge.tip)).collect();
    let history = History::of(&worktree.path, &head, &given)?;
    let fork = history.fork(target)?;
    notes::note_conflicts(&collector.own_git_directory, history.merged_by_others()?)?;
    let is_on_target = fork == head && !given.contains(&&*head);
    given.retain(|commit| *commit != fork);
    let head = collector.descend_from(head, &fork)?;
    let (commit, committed) = collector.leave_out(head, &fork, &given)?;
    let left_out = collector.left_out(&sorted, committed)?;
    if worktree.is_clone {
        clone::import(repository, &worktree.path, &commit)?;
        match branch_tip {
            Some(from) if from == commit => {}
            Some(from) => landing::move_branch(target, branch, &from, &commit)?,
            None => create_branch(repository, branch, &commit)?,
        }
        git(&worktree.path, &["update-ref", IMPORTED, &commit]).run()?;
    }

    let changes = between(repository, &fork, &commit)?;
    if changes.is_empty() {
        return Ok(Pinning { work: if is_on_target { Work::OnTarget } else { Work::Unchanged }, left_out });
    }
    if let Some(why) = collector.unusable_submodule(&changes, &commit)? {
        return unfinished(why);
    }
    if let Some(why) = lfs::import(repository, &collector.checkout.repository, &changes)? {
        return unfinished(why);
    }
    let pin = Pin { tree: target.source().tree_of(Some(&commit))?, commit, fork };
    let conflicted = notes::conflicted(&collector.own_git_directory);
    let brought = request.merges.iter().map(|merge| between(repository, &merge.before, &merge.merged));
    let brought = brought.collect::<Result<_>>()?;
    let inspection =
        Inspector { request, pin: &pin, changes: &changes, brought, secrets: &secrets, conflicted }.inspect()?;
    Ok(Pinning { work: Work::Pinned { pin, inspection, message }, left_out })
}

/// Merges in a change that was made outside the worker's folder: the person's commits on the lane's branch, or else what
/// a hook has rewritten. Gives the new HEAD, or what the worker has to resolve. Doing it twice changes nothing.
fn take_in(
    collector: &Collector,
    repository: &Path,
    head: &str,
    (from, to): &(String, String),
    is_on_branch: bool,
) -> Result<Result<String, String>> {
    let (path, branch) = (&collector.worktree.path, collector.worktree.branch_name());
    let name =
        if is_on_branch { &format!("the person's work on {branch}") } else { "what the pre-commit hook rewrote" };
    if is_on_branch && is_ancestor(path, to, head)? && is_ancestor(path, from, to)? {
        return Ok(Ok(head.into()));
    }
    clone::import(repository, path, head)?;
    // A file that cannot have markers gets the first side's version, and the person has the last word.
    let merge = three_way(repository, from, (to, name), (head, "your work"))?;
    let is_fast_forward = is_on_branch && from == head;
    merge.put_in(path, &collector.own_git_directory, (is_on_branch && !is_fast_forward).then_some((to, name)))?;
    if is_on_branch {
        if is_fast_forward {
            git(path, &["update-ref", "HEAD", to]).run()?;
        }
        git(path, &["update-ref", IMPORTED, to]).run()?;
    }
    if merge.conflicts.is_empty() {
        return collector.commit_index(&format!("Take in {name}")).map(Ok);
    }
    let files = shown(merge.conflicts.keys()).join(", ");
    let files = crate::base::text::clip(&files, 2000);
    Ok(Err(format!("{name} conflicts with yours; keep what both meant, also where a file has no markers, in {files}")))
}

//! Pinning a worker's work: one commit on the lane's branch in the person's repository, which is then what gets checked,
//! reviewed and landed.

use super::collect::Collector;
use super::fork::History;
use super::inspect::Inspector;
use super::merge::three_way;
use super::secrets::KnownSecrets;
use super::{landing, lfs, notes};
use crate::base::error::Result;
use crate::core::job::{LeftOut, Pin, PinRequest, Pinning, Work};
use crate::work::git::entries::differences;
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

    let branch = worktree.branch.as_deref().unwrap_or_default();
    let branch_tip = tip(repository, branch)?;
    for addition in additions(request, branch_tip.as_deref(), &head)? {
        match take_in(&collector, request, &head, &addition)? {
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

    let changes = differences(repository, "diff-tree", &[&fork, &commit])?;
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
    let brought =
        request.merges.iter().map(|merge| differences(repository, "diff-tree", &[&merge.before, &merge.merged]));
    let brought = brought.collect::<Result<_>>()?;
    let inspection =
        Inspector { request, pin: &pin, changes: &changes, brought, secrets: &secrets, conflicted }.inspect()?;
    Ok(Pinning { work: Work::Pinned { pin, inspection, message }, left_out })
}

/// A change that was made outside the worker's folder, and belongs to its work.
struct Addition {
    from: String,
    to: String,
    /// What it is, as the subject of a sentence.
    name: String,
    is_on_branch: bool,
}

fn additions(request: &PinRequest, branch_tip: Option<&str>, head: &str) -> Result<Vec<Addition>> {
    let worktree = &request.folder.worktree;
    let mut additions = Vec::new();
    if let Some(to) = branch_tip.filter(|tip| worktree.is_clone && *tip != head) {
        let imported = git(&worktree.path, &["rev-parse", "--quiet", "--verify", IMPORTED]).answer()?;
        let from = imported.unwrap_or(worktree.base_commit.clone());
        if from != to {
            let name = format!("the person's work on {}", worktree.branch.as_deref().unwrap_or_default());
            additions.push(Addition { from, to: to.into(), name, is_on_branch: true });
        }
    }
    if let Some((from, to)) = request.rewrite.clone() {
        additions.push(Addition { from, to, name: "what the pre-commit hook rewrote".into(), is_on_branch: false });
    }
    Ok(additions)
}

/// Gives the new HEAD, or else what the worker has to resolve. Taking the same addition in twice changes nothing.
fn take_in(
    collector: &Collector,
    request: &PinRequest,
    head: &str,
    addition: &Addition,
) -> Result<Result<String, String>> {
    let Addition { from, to, name, is_on_branch } = addition;
    let (repository, path) = (request.target.repository(), &request.folder.worktree.path);
    if *is_on_branch && is_ancestor(path, to, head)? && is_ancestor(path, from, to)? {
        return Ok(Ok(head.into()));
    }
    clone::import(repository, path, head)?;
    // A file that cannot have markers gets the first side's version, and the person has the last word.
    let merge = three_way(repository, from, (to, name), (head, "your work"))?;
    let is_fast_forward = *is_on_branch && from == head;
    merge.put_in(path, &collector.own_git_directory, (*is_on_branch && !is_fast_forward).then_some((to, name)))?;
    if *is_on_branch {
        if is_fast_forward {
            git(path, &["update-ref", "HEAD", to]).run()?;
        }
        git(path, &["update-ref", IMPORTED, to]).run()?;
    }
    if merge.conflicts.is_empty() {
        return collector.commit_index(&format!("Take in {name}")).map(Ok);
    }
    Ok(Err(format!(
        "{name} conflicts with yours; keep what both meant, also where a file has no markers, in {}",
        crate::base::text::clip(&merge.conflicted().join(", "), 2000)
    )))
}

//! Pinning a worker's work: one commit on the lane's branch in the person's repository, which is then what gets checked,
//! reviewed and landed.

use super::collect::Collector;
use super::commit::{self, Committed, Incoming, Lineage};
use super::fork::History;
use super::inspect::Inspector;
use super::merge::three_way;
use super::secrets::KnownSecrets;
use super::{landing, lfs};
use crate::api::wire::Worktree;
use crate::base::error::Result;
use crate::core::job::{LeftOut, Pin, PinRequest, Pinning, Work};
use crate::work::git::entries::between;
use crate::work::git::names::is_ancestor;
use crate::work::git::worktree::{create_branch, tip};
use crate::work::git::{clone, shown};
use crate::work::sandbox::Visit;

/// A worker's folder, whose HEAD the person's repository has too.
struct Opened<'a> {
    visit: Visit,
    worktree: &'a Worktree,
    collector: Collector,
    head: String,
}

pub fn pin(request: &PinRequest) -> Result<Pinning> {
    let PinRequest { folder, target, .. } = request;
    let (worktree, repository) = (&folder.worktree, target.repository());
    let unfinished = |why| Ok(Pinning { work: Work::Unfinished(why), left_out: LeftOut::default() });
    let secrets = KnownSecrets::of(target)?;
    let message = secrets.mask(&request.message, &worktree.base_commit);
    let subject = message.lines().next().unwrap_or_default().to_owned();

    let mut visit = Visit::to(&worktree.path)?;
    let committed = visit.ask(commit::commit_work, (folder.clone(), subject, clone::known_tips(repository)?))?;
    let Committed { collector, head, imported, mut left_out } = match committed {
        Ok(committed) => committed,
        Err(why) => return unfinished(why),
    };
    let mut opened = Opened { visit, worktree, collector, head: String::new() };
    opened.follow(head)?;

    let branch = worktree.branch_name();
    let branch_tip = tip(repository, branch)?;
    let imported = imported.unwrap_or(worktree.base_commit.clone());
    let is_moved = |tip: &String| worktree.is_clone && *tip != opened.head && *tip != imported;
    let persons_work = branch_tip.clone().filter(is_moved).map(|tip| (imported, tip));
    for (commits, is_on_branch) in [(&persons_work, true), (&request.rewrite, false)] {
        if let Some(commits) = commits
            && let Some(why) = opened.take_in(commits, is_on_branch)?
        {
            return unfinished(why);
        }
    }

    let given: Vec<_> =
        [&*worktree.base_commit].into_iter().chain(request.merges.iter().map(|merge| &*merge.tip)).collect();
    let head = opened.head.clone();
    target.fetch_if_possible();
    let history = History::of(repository, &head, &given)?;
    let has_amended = |commit: &str| opened.visit.ask(commit::has_amended, (opened.collector.clone(), commit.into()));
    let (fork, merged_by_others) = (history.fork(target, has_amended)?, history.merged_by_others()?);
    let is_on_target = fork == head && !given.contains(&&*head);
    let earlier = given.iter().filter(|commit| **commit != fork).map(|commit| commit.to_string()).collect();
    let lineage = Lineage { head, fork: fork.clone(), earlier, merged_by_others };
    let commit;
    (commit, left_out.committed) = opened.visit.ask(commit::finish, (opened.collector.clone(), lineage))?;
    opened.follow(commit.clone())?;
    match branch_tip {
        Some(from) if from == commit || !worktree.is_clone => {}
        Some(from) => landing::move_branch(target, branch, &from, &commit)?,
        None => create_branch(repository, branch, &commit)?,
    }

    let changes = between(repository, &fork, &commit)?;
    let with_submodule = changes.iter().any(|change| change.new_submodule().is_some()).then(|| fork.clone());
    let conflicted = match opened.visit.ask(commit::conclude, (opened.collector, commit.clone(), with_submodule))? {
        Ok(conflicted) => conflicted,
        Err(why) => return unfinished(why),
    };
    if changes.is_empty() {
        return Ok(Pinning { work: if is_on_target { Work::OnTarget } else { Work::Unchanged }, left_out });
    }
    if let Some(why) = lfs::import(&mut opened.visit, worktree, &changes)? {
        return unfinished(why);
    }
    drop(opened.visit);

    let pin = Pin { tree: target.source().tree_of(Some(&commit))?, commit, fork };
    let brought = request.merges.iter().map(|merge| between(repository, &merge.before, &merge.merged));
    let brought = brought.collect::<Result<_>>()?;
    let inspection =
        Inspector { request, pin: &pin, changes: &changes, brought, secrets: &secrets, conflicted }.inspect()?;
    Ok(Pinning { work: Work::Pinned { pin, inspection, message }, left_out })
}

impl Opened<'_> {
    /// The folder's HEAD is now this commit.
    fn follow(&mut self, head: String) -> Result<()> {
        if self.worktree.is_clone && head != self.head {
            clone::import(&mut self.visit, self.worktree, &head)?;
        }
        self.head = head;
        Ok(())
    }

    /// Merges in a change that was made outside the worker's folder: the person's commits on the lane's branch, or else
    /// what a hook has rewritten. Gives what the worker has to resolve, if anything. Doing it twice changes nothing.
    fn take_in(&mut self, (from, to): &(String, String), is_on_branch: bool) -> Result<Option<String>> {
        let (repository, branch) = (&self.worktree.repository, self.worktree.branch_name());
        let name = if is_on_branch {
            format!("the person's work on {branch}")
        } else {
            "what the pre-commit hook rewrote".into()
        };
        clone::require_id(from).and(clone::require_id(to))?;
        if is_on_branch && is_ancestor(repository, to, &self.head)? && is_ancestor(repository, from, to)? {
            return Ok(None);
        }
        // A file that cannot have markers gets the first side's version, and the person has the last word.
        let merge = three_way(repository, from, (to, &name), (&self.head, "your work"))?;
        let files = shown(merge.conflicts.keys()).join(", ");
        let on_branch = is_on_branch.then(|| to.clone());
        let incoming =
            Incoming { merge, name: name.clone(), on_branch, is_fast_forward: is_on_branch && *from == self.head };
        if let Some(head) = self.visit.ask(commit::take_in, (self.collector.clone(), incoming))? {
            return self.follow(head).map(|()| None);
        }
        let files = crate::base::text::clip(&files, 2000);
        Ok(Some(format!(
            "{name} conflicts with yours; keep what both meant, also where a file has no markers, in {files}"
        )))
    }
}

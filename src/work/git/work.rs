//! What a session has really done in its worktree, to put beside what it says.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Base, git, upstream};
use crate::api::wire::Base64;
use crate::api::wire::Worktree;
use crate::base::error::Code;
use crate::base::error::{Error, Result};
use crate::core::job::{Change, Checkout};
use crate::work::sandbox::Visit;

/// The most commits, and the most files, that are named. The totals count them all.
const LISTED: usize = 100;
/// The diffstat of `diff` names this many files.
const STAT_FILES: usize = 10_000;

/// The worktree as it is now, which may be later than the result that it is shown with.
#[derive(Serialize, Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Work {
    Seen {
        /// `None` when HEAD is detached.
        branch: Option<String>,
        /// The newest first.
        commits: Vec<Commit>,
        commit_count: usize,
        dirty: bool,
        diffstat: String,
        /// It has made commits, and its base now has them all.
        merged: bool,
    },
    Unreadable {
        branch: Option<String>,
        git_error: Error,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    pub subject: String,
}

impl Work {
    /// `None` for a review's snapshot.
    pub fn of(worktree: &Worktree) -> Option<Self> {
        let branch = Some(worktree.branch.clone()?);
        Some(Self::read(worktree).unwrap_or_else(|git_error| Self::Unreadable { branch, git_error }))
    }

    fn read(worktree: &Worktree) -> Result<Self> {
        Visit::to(&worktree.path)?.ask(measure, (worktree.clone(), Base::then_and_now(worktree)))
    }
}

/// A worktree that is gone is reported as that, even if its base cannot be found either.
pub(super) fn measure((worktree, base): (Worktree, Result<Base>)) -> Result<Work> {
    let (checkout, mut base) = (Checkout::of(&worktree)?, base?);
    base.follow_upstream(&checkout, Some(&worktree), None)?;
    let change = Change::measure(checkout, Some(&base), None)?;
    let own = git(&worktree.path, &["rev-list", "--pretty=oneline"]).args(&change.head).args(["--not"]);
    let own = own.args(&base.commits).args(["--"]).lines()?;
    let commit = |line: &String| {
        let (id, subject) = line.split_once(' ').unwrap_or((line, ""));
        Commit { id: id.into(), subject: subject.into() }
    };
    Ok(Work::Seen {
        branch: change.checkout.branch()?,
        commits: own.iter().take(LISTED).map(commit).collect(),
        commit_count: own.len(),
        dirty: change.dirty || !change.left_out.is_empty(),
        diffstat: change.stat(LISTED)?,
        merged: own.is_empty() && has_commits_of_its_own(&worktree)?,
    })
}

/// What `diff` is to show of a change.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct DiffStyle {
    pub is_stat: bool,
    /// The commits that came from the base's upstream are no part of the change.
    pub follows_upstream: bool,
}

impl DiffStyle {
    pub fn show(self, change: &Change) -> Result<Vec<u8>> {
        if self.is_stat { change.stat(STAT_FILES).map(String::into_bytes) } else { change.patch() }
    }
}

/// The change in a session's worktree, or else in the checkout around `cwd`, with uncommitted work.
pub fn diff(cwd: &Path, worktree: Option<&Worktree>, style: DiffStyle) -> Result<Vec<u8>> {
    let with_base = worktree.map(|worktree| (worktree.clone(), Base::of(worktree)));
    Visit::to(cwd)?.ask(show_change, (cwd.into(), with_base, style)).map(|Base64(shown)| shown)
}

type WithBase = Option<(Worktree, Result<Base>)>;

pub(super) fn show_change((cwd, with_base, style): (PathBuf, WithBase, DiffStyle)) -> Result<Base64> {
    let (worktree, base) = with_base.unzip();
    let checkout = worktree.as_ref().map_or_else(|| Checkout::around(&cwd), Checkout::of)?;
    let mut base = match base.map_or_else(|| Base::usual(&checkout), |base| base.map(Some)) {
        // With no branch to compare with, what is not committed can still be shown.
        Err(error) if error.code == Code::UsageNoBase => Some(Base::named(&checkout, "HEAD")?),
        base => base?,
    };
    if let Some(base) = base.as_mut().filter(|_| style.follows_upstream) {
        base.follow_upstream(&checkout, worktree.as_ref(), None)?;
    }
    style.show(&Change::measure(checkout, base.as_ref(), None)?).map(Base64)
}

/// The work in a directory, in a few lines for an agent that takes it over.
pub fn survey(cwd: &Path, worktree: Option<&Worktree>) -> Result<String> {
    Visit::to(cwd)?.ask(describe, (cwd.into(), worktree.map(Base::then_and_now).transpose()?))
}

pub(super) fn describe((cwd, base): (PathBuf, Option<Base>)) -> Result<String> {
    let checkout = Checkout::around(&cwd)?;
    let mut lines = vec![format!("Branch: {}", checkout.branch()?.as_deref().unwrap_or("none"))];
    if let Some(head) = checkout.head()? {
        let mut log = git(&checkout.root, &["log", "--no-show-signature", "--format=%h %s", "--max-count=20", &head]);
        match base {
            Some(base) => {
                lines.push("Commits of this session, newest first:".into());
                log = log.args(["--not"]).args(base.commits);
            }
            None => lines.push("Latest commits, newest first:".into()),
        }
        lines.extend(log.args(["--"]).lines()?);
    }
    let head = checkout.head()?.map(|_| Base::named(&checkout, "HEAD")).transpose()?;
    let uncommitted = Change::measure(checkout, head.as_ref(), None)?.stat(40)?;
    if uncommitted.is_empty() {
        lines.push("Nothing is uncommitted.".into());
    } else {
        lines.extend(["Not committed:".into(), uncommitted]);
    }
    Ok(lines.join("\n"))
}

/// Only the reflog tells a branch whose commits were merged from one that has merely caught up with its base.
fn has_commits_of_its_own(worktree: &Worktree) -> Result<bool> {
    let since_start = git(&worktree.path, &["rev-list", "HEAD", "--not", &worktree.base_commit, "--"]).lines()?;
    upstream::has_made_any(&worktree.path, "HEAD", &BTreeSet::from_iter(since_start))
}

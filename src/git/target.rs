//! The branch that lanes land on: finding it, and moving it without disturbing whoever has it checked out.
//!
//! `git merge --ff-only` would not do for that. It overwrites ignored files, obeys `merge.autoStash`, and moves whichever
//! branch is checked out by then. So the branch is moved by compare-and-swap, and then the files are brought in line.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::merge::{Candidate, is_current};
use super::pin::target_tip;
use super::worktree::{self, BRANCHES, create_branch, tip};
use super::{Checkout, folder, git, git_with, is_ancestor, repair, unsaved};
use crate::error::{Code, Error, Result};
use crate::home::Home;
use crate::text;
use crate::wire::Worktree;

/// The files in a git directory that name a branch which an unfinished command will move, or go back to.
const CLAIMS: [(&str, &str); 4] = [
    ("rebase-merge/head-name", "rebase"),
    ("rebase-merge/update-refs", "rebase"),
    ("rebase-apply/head-name", "rebase"),
    ("BISECT_START", "bisect"),
];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Target {
    /// The checkout that the lane was added in. New worktrees get their sparse patterns and included files from it.
    source: Checkout,
    pub branch: String,
    /// The folder for the worktrees in which merges are checked.
    pub(super) landings: PathBuf,
}

/// A target for a lane that is about to be added.
#[derive(Clone, Serialize, Deserialize)]
pub struct FoundTarget {
    pub target: Target,
    /// The commit to make the branch at, if it is new.
    pub start: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Moving {
    Moved,
    /// The target is no longer at the tip that was merged.
    Outrun,
    /// The branch of the candidate at this index has moved on.
    Stale(usize),
    /// Nothing has been done, because of this.
    Obstructed(Error),
    /// The branch has moved, and the files of a checkout have yet to follow.
    FilesBehind(Error),
}

impl Target {
    #[cfg(test)]
    pub fn named(branch: &str) -> Self {
        Self { branch: branch.into(), ..Self::default() }
    }

    pub fn repository(&self) -> &Path {
        &self.source.repository
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.repository() == other.repository() && self.branch == other.branch
    }

    pub fn full_name(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    /// The worktree of the landing queue with this number.
    pub fn landing_worktree(&self, number: u64) -> Worktree {
        let path = self.landings.join(format!("landing-{number}"));
        Worktree { repository: self.repository().into(), path, ..Worktree::default() }
    }

    /// The source may have been a worktree that is gone by now.
    pub(super) fn present_source(&self) -> Checkout {
        if self.source.root.exists() {
            return self.source.clone();
        }
        Checkout { root: self.repository().into(), repository: self.repository().into() }
    }
}

/// Checks all that git would need for a lane of this name, and makes nothing. `into` is by default what is checked out.
pub fn find(home: &Home, cwd: &Path, lane: &str, into: Option<&str>) -> Result<FoundTarget> {
    let source = Checkout::around(cwd)?;
    let branch = match (into, source.branch()?) {
        (Some(named), _) => named.strip_prefix("refs/heads/").unwrap_or(named).to_owned(),
        (None, Some(checked_out)) => checked_out,
        (None, None) => return Err(Error::usage("no branch is checked out to land on").hint("add --into BRANCH")),
    };
    let is_well_formed = git(&source.root, &["check-ref-format", &format!("refs/heads/{branch}")]).answer()?.is_some();
    let own_branch = format!("{BRANCHES}{lane}");
    if !is_well_formed || branch == "HEAD" || branch.starts_with('-') || Path::new(&own_branch).starts_with(&branch) {
        return Err(Error::usage(format!("`{}` cannot be the branch to land on", text::clip(&branch, 120))));
    }
    require_identity(&source)?;
    let target = Target { landings: folder::prepare(home, &home.landings())?, branch, source };
    let exists = tip(target.repository(), &target.branch)?.is_some();
    let base = if exists { Some(target.full_name()) } else { None };
    let planned = worktree::plan(home, &target.source, lane, base.as_deref())?;
    worktree::require_vacant(&planned)?;
    Ok(FoundTarget { target, start: if exists { None } else { Some(planned.base_commit) } })
}

fn require_identity(source: &Checkout) -> Result<()> {
    for role in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
        if git_with(&source.root, &["user.useConfigOnly=true"], &["var", role]).run().is_err() {
            return Err(Error::new(Code::UsageNoIdentity, "git has no name and email for the commits of a lane")
                .hint("git config --global user.name NAME; git config --global user.email EMAIL"));
        }
    }
    Ok(())
}

/// Another lane may just have made it, which is as good.
pub fn create(target: &Target, start: &str) -> Result<()> {
    let created = create_branch(target.repository(), &target.branch, start);
    if tip(target.repository(), &target.branch)?.is_some() { Ok(()) } else { created }
}

/// Moves the target from `from` to `to`, with the files of its checkouts. It is safe to repeat, wherever it was cut short.
pub fn advance(target: &Target, from: &str, to: &str, candidates: &[Candidate]) -> Result<Moving> {
    let repository = target.repository();
    let _turn = folder::take_turn(repository);
    let tip = target_tip(repository, &target.branch)?;
    if tip == to {
        return Ok(update_checkouts(target, from, to).map_or_else(Moving::FilesBehind, |()| Moving::Moved));
    }
    if tip != from {
        if !is_ancestor(repository, to, &tip)? {
            return Ok(Moving::Outrun);
        }
        let finish = |checkout: &Checkout| repair::finish_update(checkout, from, to).map_err(cannot_update(checkout));
        return Ok(checkouts(target)?.iter().try_for_each(finish).map_or_else(Moving::FilesBehind, |()| Moving::Moved));
    }
    for (index, candidate) in candidates.iter().enumerate() {
        if !is_current(repository, candidate)? {
            return Ok(Moving::Stale(index));
        }
    }
    let swap = git(repository, &["update-ref", "-m", "lanemux: land", &target.full_name(), to, from]);
    if let Err(obstacle) = require_clear_way(target, from, to).and_then(|()| swap.run()) {
        return Ok(Moving::Obstructed(obstacle));
    }
    Ok(update_checkouts(target, from, to).map_or_else(Moving::FilesBehind, |()| Moving::Moved))
}

fn require_clear_way(target: &Target, from: &str, to: &str) -> Result<()> {
    let branch = &target.branch;
    // During a rebase the branch looks free, and `git rebase --abort` would erase the landing.
    let records = fs::read_dir(target.repository().join("worktrees")).into_iter().flatten().flatten();
    for directory in records.map(|record| record.path()).chain([target.repository().to_owned()]) {
        for (file, command) in CLAIMS {
            let named = fs::read_to_string(directory.join(file)).unwrap_or_default();
            if named.lines().any(|name| name == branch || name == target.full_name()) {
                return Err(busy(format!("`git {command}` of {branch} is in progress")).hint("finish it, or abort it"));
            }
        }
    }
    for checkout in checkouts(target)? {
        let top = checkout.top();
        if let Some(command) = checkout.command_in_progress()? {
            return Err(
                busy(format!("`git {command}` is in progress in {}", top.display())).hint("finish it, or abort it")
            );
        }
        if let Some(file) = file_in_the_way(&checkout, from, to)? {
            let why = format!("landing would overwrite {}, which is not committed", top.join(file).display());
            return Err(busy(why).hint("commit it, or move it away; the lane then goes on by itself"));
        }
        update_files(&checkout, from, to, &["--dry-run"])?;
    }
    Ok(())
}

fn busy(why: String) -> Error {
    Error::new(Code::TargetBusy, why)
}

/// The working trees that have the target checked out. Git does not list the source if its git directory is elsewhere.
fn checkouts(target: &Target) -> Result<Vec<Checkout>> {
    let mut found = vec![target.present_source()];
    let listing = git(target.repository(), &["worktree", "list", "--porcelain"]).text()?;
    for entry in listing.split("\n\n") {
        let has_target = entry.lines().any(|line| line.strip_prefix("branch ") == Some(&target.full_name()));
        let path = entry.lines().find_map(|line| line.strip_prefix("worktree ")).map(Path::new);
        if let Some(path) = path.filter(|path| has_target && path.exists()) {
            found.push(Checkout::around(path)?);
        }
    }
    let mut distinct: Vec<Checkout> = Vec::new();
    for checkout in found {
        let has_files = checkout.top() != checkout.repository;
        let is_new = distinct.iter().all(|other| other.root != checkout.root);
        if has_files && is_new && checkout.branch()?.as_ref() == Some(&target.branch) {
            distinct.push(checkout);
        }
    }
    Ok(distinct)
}

/// An edited, untracked or ignored file that the update would touch.
fn file_in_the_way(checkout: &Checkout, from: &str, to: &str) -> Result<Option<PathBuf>> {
    let changed = |filter: &str| {
        git(&checkout.root, &["diff-tree", "-r", "-z", "--no-renames", "--name-only", filter, from, to]).paths()
    };
    let added = changed("--diff-filter=A")?;
    let replaced: HashSet<PathBuf> = changed("--diff-filter=a")?.into_iter().collect();
    let touched: HashSet<&Path> = added.iter().chain(&replaced).map(PathBuf::as_path).collect();
    let mut edited = checkout.edited_files()?;
    edited.extend(unsaved::overlooked_edits(&checkout.root, |file| touched.contains(file))?);
    if let Some(file) = edited.into_iter().find(|file| touched.contains(file.as_path())) {
        return Ok(Some(file));
    }
    let top = checkout.top();
    for file in &added {
        // A new file needs its own place, and a folder in the place of each of its ancestors.
        for place in file.ancestors().filter(|place| !replaced.contains(*place)) {
            let Ok(entry) = top.join(place).symlink_metadata() else { continue };
            if !entry.is_dir() {
                return Ok(Some(place.into()));
            }
            if place == file {
                let within =
                    git(&checkout.root, &["--literal-pathspecs", "ls-files", "-z", "--others", "--"]).args([place]);
                if let Some(untracked) = within.paths()?.pop() {
                    return Ok(Some(untracked));
                }
            }
        }
    }
    Ok(None)
}

fn update_checkouts(target: &Target, from: &str, to: &str) -> Result<()> {
    for checkout in checkouts(target)? {
        if update_files(&checkout, from, to, &[]).is_err() {
            repair::finish_update(&checkout, from, to).map_err(cannot_update(&checkout))?;
        }
    }
    Ok(())
}

/// Git leaves a path alone whose entry in the index is already the new one, so a repeat changes nothing.
fn update_files(checkout: &Checkout, from: &str, to: &str, flags: &[&str]) -> Result<()> {
    // It fails for files that have edits, and `read-tree` says whether those matter.
    let _ = git(&checkout.root, &["update-index", "-q", "--refresh"]).run();
    let update =
        git(&checkout.root, &["read-tree", "-m", "-u", "--no-recurse-submodules"]).args(flags).args([from, to]);
    update.run().map_err(cannot_update(checkout))
}

fn cannot_update(checkout: &Checkout) -> impl Fn(Error) -> Error {
    |error| Error {
        hint: error.hint.clone(),
        ..busy(format!("the files in {} cannot be updated: {error}", checkout.top().display()))
    }
}

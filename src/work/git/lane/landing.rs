//! Landing: making a lane's commit, and moving the target to it with the files of its checkouts.
//!
//! `git merge --ff-only` would not do for that. It overwrites ignored files, obeys `merge.autoStash`, leaves files cut
//! short on a full disk, and moves whichever branch is checked out by then.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::files::Update;
use super::obstacles::{Obstacle, Way};
use super::remote::Remote;
use crate::base::error::{Code, Context, Error, Result};
use crate::base::home::Home;
use crate::base::text;
use crate::core::job::{Candidate, Checkout, Delivery, FollowRequest, LandRequest, Landing, Target};
use crate::work::git::config::Config;
use crate::work::git::entries::between;
use crate::work::git::names::{find_commit, is_ancestor};
use crate::work::git::store::refs;
use crate::work::git::worktree::{self, branch_has};
use crate::work::git::{folder, git};
use crate::work::{read_json, write_json};

pub const REFLOG_MESSAGE: &str = "lanemux: land";
const SIGNING_TIME: Duration = Duration::from_secs(30);

/// The files in a git directory that name a branch which an unfinished command will move, or go back to.
const CLAIMS: [(&str, &str); 4] = [
    ("rebase-merge/head-name", "rebase"),
    ("rebase-merge/update-refs", "rebase"),
    ("rebase-apply/head-name", "rebase"),
    ("BISECT_START", "bisect"),
];

/// The commit that was last made for a lane. It is noted before the target moves, so a repeated job can recognise it.
#[derive(Serialize, Deserialize)]
struct Made {
    delivery: Delivery,
    from: String,
    to: String,
}

pub(super) fn record_of(home: &Home, lane: u64) -> PathBuf {
    home.moves().join(lane.to_string())
}

/// Lands a change. It is safe to run again, wherever an earlier run was cut short.
pub fn land(home: &Home, request: &LandRequest) -> Result<Landing> {
    let (target, record) = (&request.candidate.target, record_of(home, request.lane));
    let earlier: Option<Made> = read_json(&record);
    let remote = Remote::of(target);
    match remote.iter().try_for_each(Remote::fetch) {
        Ok(()) => {}
        Err(error) if error.code != Code::RemoteUnreachable => return Ok(Landing::Refused(error)),
        // An earlier push may have arrived.
        Err(error) if earlier.is_some() => return Err(error),
        Err(error) => return Ok(Landing::Busy(error)),
    }
    if let Some(Made { from, to, .. }) = &earlier {
        let still_exists = find_commit(target.repository(), to)?.is_some();
        let has_moved = still_exists && target.has(to)?;
        let turn = folder::take_turn(target.repository());
        let recovered =
            all_checkouts(target, None).and_then(|all| all.iter().try_for_each(|one| Update::at(one)?.recover()));
        drop(turn);
        if has_moved {
            remote.inspect(|_| bring_local_branch_to(target, to));
            return Ok(Landing::Moved { from: from.clone(), to: to.clone() });
        }
        recovered?;
    }
    let (from, to) = match prepare(request, earlier, &record) {
        Ok(Ok(made)) => (made.from, made.to),
        Ok(Err(landing)) => return Ok(landing),
        Err(error) if error.code == Code::TargetBusy => return Ok(Landing::Busy(error)),
        Err(error) => return Ok(Landing::Refused(error)),
    };
    if let Some(remote) = remote {
        if let Some(unmoved) = remote.push(&target.branch, Some(&from), &to)? {
            return Ok(unmoved);
        }
        bring_local_branch_to(target, &to);
        return Ok(Landing::Moved { from, to });
    }
    Ok(match advance(target, &target.branch, &from, &to)? {
        Ok(()) => Landing::Moved { from, to },
        Err(_) if target.tip().is_ok_and(|tip| tip.commit != from) => Landing::Outrun,
        Err(Obstacle::Edit(error)) => Landing::EditInTheWay(error),
        Err(Obstacle::Other(error)) => Landing::Busy(error),
    })
}

/// After a push, the person's branch follows if that is a fast-forward with nothing in the way. Otherwise it stays, as it
/// does when a teammate pushes.
pub(super) fn bring_local_branch_to(target: &Target, to: &str) {
    if let Ok(Some(from)) = worktree::tip(target.repository(), &target.branch)
        && from != to
        && is_ancestor(target.repository(), &from, to).unwrap_or(false)
    {
        let _ = advance(target, &target.branch, &from, to);
    }
}

/// Makes the commit that lands, or gives the reason why none is needed or possible.
fn prepare(request: &LandRequest, earlier: Option<Made>, record: &Path) -> Result<Result<Made, Landing>> {
    let LandRequest { candidate, delivery, .. } = request;
    let target = &candidate.target;
    if !candidate.is_current()? {
        return Ok(Err(Landing::Stale));
    }
    let tip = target.tip()?;
    if tip.tree != delivery.onto {
        return Ok(Err(Landing::Outrun));
    }
    if tip.tree == delivery.tree {
        return Ok(Err(Landing::AlreadyThere(tip.commit)));
    }
    if let Some(made) = earlier.filter(|made| made.from == tip.commit && made.delivery == *delivery) {
        return Ok(Ok(made));
    }
    let source = target.source();
    let signs = delivery.sign && is_set_to_sign(&source.root)?;
    let make = |message: &str, parents: &[&str]| commit(&source.root, &delivery.tree, message, parents, signs);
    let to = if delivery.squash {
        make(&delivery.message, &[&tip.commit])?
    } else {
        // Only one commit names the lane, so that a script which looks for the trailer finds each lane once.
        let mut lines: Vec<_> = delivery.message.lines().collect();
        if let Some(trailer) = lines.iter().rposition(|line| line.starts_with("Lane: ")) {
            lines.remove(trailer);
        }
        make(&delivery.message, &[&tip.commit, &make(&lines.join("\n"), &[&tip.commit])?])?
    };
    let made = Made { delivery: delivery.clone(), from: tip.commit, to };
    note(record, &made).map(|()| Ok(made))
}

pub(super) fn note(record: &Path, made: &impl Serialize) -> Result<()> {
    fs::create_dir_all(record.parent().unwrap_or(record))
        .and_then(|()| write_json(record, made))
        .context("note the commit that is about to land")
}

pub(super) fn is_set_to_sign(root: &Path) -> Result<bool> {
    Ok(Config::of(root)?.flag("commit.gpgsign") == Some(true))
}

/// Says whether git is set to sign. If so, this fails unless it can.
pub fn try_signing(target: &Target) -> Result<bool> {
    let root = target.source().root;
    if !is_set_to_sign(&root)? {
        return Ok(false);
    }
    commit(&root, &target.tip()?.tree, "A trial of signing", &[], true).map(|_| true)
}

pub(super) fn commit(root: &Path, tree: &str, text: &str, parents: &[&str], signs: bool) -> Result<String> {
    let mut message = tempfile::NamedTempFile::new().context("create a temporary file")?;
    writeln!(message, "{}", text.trim_end()).context("write the commit's message")?;
    let commit = git(root, &["commit-tree", if signs { "--gpg-sign" } else { "--no-gpg-sign" }, tree, "-F"])
        .args([message.path()])
        .args(parents.iter().flat_map(|parent| ["-p", parent]));
    if !signs {
        return commit.text();
    }
    let (ending, said) = commit.run_within(SIGNING_TIME)?;
    if ending.is_success() {
        return Ok(said.lines().last().unwrap_or_default().into());
    }
    let why = format!("signing the commit {}: {}", ending.in_words(), text::clip(&text::one_line(&said), 500));
    Err(Error::new(Code::GitSignFailed, why).hint("unlock or mend your signing key, then: lanemux lane retry --all"))
}

/// Moves a lane's or a session's own branch, which the person may have checked out too.
pub fn move_branch(target: &Target, branch: &str, from: &str, to: &str) -> Result<()> {
    advance(target, branch, from, to)?.map_err(|obstacle| Error { hint: None, ..obstacle.into_error() })
}

/// Replaces the files and the index of each checkout, and moves the branch last. With the branch moved first, a commit of
/// the person's could pair the new branch with the old index, and so undo the change.
fn advance(target: &Target, branch: &str, from: &str, to: &str) -> Result<Result<(), Obstacle>> {
    let repository = target.repository();
    let _turn = folder::take_turn(repository);
    let mut updates = Vec::new();
    let mut update_all = || {
        require_unclaimed(repository, branch)?;
        for checkout in all_checkouts(target, Some(branch))? {
            updates.extend(Update::apply(&checkout, branch, from, to, false)?);
        }
        Ok(git(repository, &["update-ref", "-m", REFLOG_MESSAGE, &format!("refs/heads/{branch}"), to, from]).run()?)
    };
    let mut result: Result<(), Obstacle> = update_all();
    // Git may have been killed after it moved the branch. If even this fails, the next run finds out.
    if result.is_err() && branch_has(repository, branch, to)? && !is_ancestor(repository, to, from)? {
        result = Ok(());
    }
    for update in updates {
        if result.is_ok() { update.finish() } else { update.undo()? }
    }
    Ok(result)
}

/// Brings the files of the target's checkouts up to a move that the branch has made without them. Gives what is in the way.
pub fn follow(FollowRequest { target, from, to }: &FollowRequest) -> Result<Landing> {
    if !is_ancestor(target.repository(), to, &target.tip()?.commit)? {
        return Ok(Landing::Outrun);
    }
    let _turn = folder::take_turn(target.repository());
    for checkout in all_checkouts(target, Some(&target.branch))? {
        match Update::apply(&checkout, &target.branch, from, to, true) {
            Ok(update) => update.into_iter().for_each(Update::finish),
            Err(obstacle) => return Ok(Landing::Busy(obstacle.into_error())),
        }
    }
    Ok(Landing::Moved { from: from.into(), to: to.into() })
}

/// The file of the person's that would be overwritten if the candidate landed now.
pub fn obstacle_for(candidate: &Candidate) -> Result<Option<Error>> {
    let (target, tip) = (&candidate.target, candidate.target.tip()?);
    let (tree, conflicted) = candidate.merge_onto(&tip)?;
    if !conflicted.is_empty() || !candidate.is_current()? {
        return Ok(None);
    }
    for checkout in all_checkouts(target, Some(&target.branch))? {
        if checkout.branch()?.as_ref() == Some(&target.branch)
            && let Err(Obstacle::Edit(error)) = Way::through(&checkout).plan(between(&checkout.root, &tip.tree, &tree)?)
        {
            return Ok(Some(error));
        }
    }
    Ok(None)
}

/// During a rebase the branch looks free, and `git rebase --abort` would erase the landing.
fn require_unclaimed(repository: &Path, branch: &str) -> Result<()> {
    for directory in folder::records(repository).chain([repository.to_owned()]) {
        for (file, command) in CLAIMS {
            let named = fs::read_to_string(directory.join(file)).unwrap_or_default();
            if named.lines().any(|name| name.strip_prefix("refs/heads/").unwrap_or(name) == branch) {
                let why = format!("`git {command}` of {branch} is in progress");
                return Err(Error::new(Code::TargetBusy, why).hint("finish it, or abort it"));
            }
        }
    }
    Ok(())
}

/// The working trees that may have `branch` checked out, or else all of them. Git does not list the source if its git
/// directory is elsewhere, so that is always among them.
fn all_checkouts(target: &Target, branch: Option<&str>) -> Result<Vec<Checkout>> {
    let mut found = vec![target.source()];
    let repository = target.repository();
    let main = repository.parent().filter(|_| repository.ends_with(".git")).map(|top| (top.into(), repository.into()));
    let linked = folder::records(repository).filter_map(|record| Some((folder::worktree_of(&record)?, record)));
    for (path, git_directory) in main.into_iter().chain(linked) {
        let checked_out = || refs::link_of(&git_directory, "HEAD").ok().flatten();
        let is_wanted = || branch.is_none_or(|branch| checked_out() == Some(format!("refs/heads/{branch}")));
        if path.exists() && path != found[0].root && is_wanted() {
            let checkout = Checkout::around(&path)?;
            if found.iter().all(|other| other.root != checkout.root) {
                found.push(checkout);
            }
        }
    }
    found.retain(|checkout| checkout.top() != checkout.repository);
    Ok(found)
}

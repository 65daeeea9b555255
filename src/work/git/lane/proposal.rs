//! The branch of a lane's pull request. It gets only trees that have passed, and it only ever grows.

use std::collections::BTreeSet;
use std::path::Path;

use super::landing::{bring_local_branch_to, commit, is_set_to_sign, note, record_of};
use super::merge::three_way;
use super::remote::Remote;
use crate::base::error::{Code, Error, Result};
use crate::base::home::Home;
use crate::core::job::{
    Candidate, FindMergeRequest, FoundMerge, Landing, MergeIn, ProbeRequest, Probed, ProposeRequest, Pushed, Rev,
    Target, Theirs, Tip,
};
use crate::work::git::clone::require_id;
use crate::work::git::names::is_ancestor;
use crate::work::git::{git, include, shown};
use crate::work::read_json;

/// A name that the remote has already gets a number, up to this.
const MAX_NAMESAKES: u32 = 50;

fn remote_of(target: &Target) -> Result<Remote<'_>> {
    Remote::of(target).ok_or_else(|| Error::new(Code::GitFailed, "the lane has no remote"))
}

/// An id from a forge or a record may name nothing here.
fn has(repository: &Path, tip: &str, commit: &str) -> bool {
    require_id(commit).and_then(|()| is_ancestor(repository, commit, tip)).unwrap_or(false)
}

/// It is safe to run again, wherever an earlier run was cut short.
pub fn propose(home: &Home, request: &ProposeRequest) -> Result<Landing> {
    push_change(home, request).or_else(|error| match error.code {
        Code::RemoteUnreachable => Ok(Landing::Busy(error)),
        Code::GitSignFailed | Code::RemoteRefused => Ok(Landing::Refused(error)),
        _ => Err(error),
    })
}

fn push_change(home: &Home, request: &ProposeRequest) -> Result<Landing> {
    let ProposeRequest { lane, candidate, onto, delivery, .. } = request;
    let (target, record) = (&candidate.target, record_of(home, *lane));
    let remote = remote_of(target)?;
    let (known, head) = find_branch(&remote, request, read_json(&record))?;
    if !candidate.is_current()? {
        return Ok(Landing::Stale);
    }
    if let Some((known, head)) = known.as_ref().zip(head.as_ref()).filter(|(known, head)| known.lacks(head)) {
        remote.fetch_branch(target.base())?;
        return take_in(candidate, known, head).map(Landing::Overtaken);
    }
    if delivery.tree == delivery.onto {
        return Ok(Landing::AlreadyThere(onto.clone()));
    }
    let branch = known.as_ref().map_or_else(|| free_name(&remote, candidate), |known| Ok(known.branch.clone()))?;
    let stat = [
        "diff-tree",
        "-r",
        "--find-renames",
        "--stat=100,,40",
        "--stat-graph-width=20",
        &delivery.onto,
        &delivery.tree,
    ];
    let pushed = Pushed {
        head: make_commits(request, known.as_ref())?,
        branch,
        base: target.base().into(),
        onto: onto.clone(),
        pin: candidate.pin.clone(),
        tree: delivery.tree.clone(),
        files: String::from_utf8_lossy(&git(target.repository(), &stat).bytes()?).trim_end().into(),
        shared: Some(candidate.pin.commit.clone()),
    };
    if head.as_ref() != Some(&pushed.head) {
        note(&record, &pushed)?;
        if let Some(unmoved) = remote.push(&pushed.branch, head.as_deref(), &pushed.head)? {
            return Ok(unmoved);
        }
    }
    Ok(Landing::Pushed(Box::new(pushed)))
}

/// The branch as lanemux last left it, and its commit on the remote. `noted` is the last push that was begun, which the
/// lane may not have heard of.
fn find_branch(
    remote: &Remote,
    request: &ProposeRequest,
    noted: Option<Pushed>,
) -> Result<(Option<Pushed>, Option<String>)> {
    let (repository, known) = (request.candidate.target.repository(), &request.pushed);
    let Some(either) = known.as_ref().or(noted.as_ref()) else { return Ok((None, None)) };
    let head = remote.fetch_branch(&either.branch)?;
    let has_arrived = |noted: &Pushed| head.as_ref().is_some_and(|head| has(repository, head, &noted.head));
    let is_news = |noted: &Pushed| known.as_ref().is_none_or(|known| !has(repository, &known.head, &noted.head));
    let is_of_this_folder = known.as_ref().is_none_or(|known| known.shared.is_some());
    let latest = noted.filter(|noted| is_of_this_folder && has_arrived(noted) && is_news(noted)).or(known.clone());
    let head = head.filter(|_| latest.is_some());
    Ok((latest, head))
}

/// A teammate's lane, or an earlier one, may have left a branch of the same name.
fn free_name(remote: &Remote, candidate: &Candidate) -> Result<String> {
    let own = candidate.worktree.branch_name();
    for name in [own.to_owned()].into_iter().chain((2..=MAX_NAMESAKES).map(|number| format!("{own}-{number}"))) {
        if remote.fetch_branch(&name)?.is_none() {
            return Ok(name);
        }
    }
    Err(Error::new(Code::RemoteRefused, format!("the remote has {MAX_NAMESAKES} branches like {own}"))
        .hint("delete some"))
}

/// Gives the commit that has the checked tree. A base that has moved is merged in first, so that a reviewer sees a fix by
/// itself, and so that a forge which rebases does not drop the fix with the merge.
fn make_commits(request: &ProposeRequest, known: Option<&Pushed>) -> Result<String> {
    let ProposeRequest { candidate, onto, delivery, .. } = request;
    let (target, source) = (&candidate.target, candidate.target.source());
    let signs = delivery.sign && is_set_to_sign(&source.root)?;
    let make = |tree: &str, message: &str, parents: &[&str]| commit(&source.root, tree, message, parents, signs);
    let Some(known) = known else { return make(&delivery.tree, &delivery.message, &[onto]) };
    let mut head = known.head.clone();
    if !is_ancestor(target.repository(), onto, &head)? {
        let merge = three_way(target.repository(), &known.onto, (&head, "HEAD"), (onto, target.base()))?;
        let tree = if merge.conflicts.is_empty() { &merge.tree } else { &delivery.tree };
        head = make(tree, &format!("Merge branch '{}' into {}", target.base(), known.branch), &[&head, onto])?;
    }
    if source.tree_of(Some(&head))? == delivery.tree {
        Ok(head)
    } else {
        make(&delivery.tree, &delivery.message, &[&head])
    }
}

/// The merge that brings somebody else's commits into the worker's folder. They may have merged the base in, or rebased.
fn take_in(Candidate { target, pin, .. }: &Candidate, known: &Pushed, head: &str) -> Result<MergeIn> {
    let repository = target.repository();
    let common = git(repository, &["merge-base", head, &target.tip()?.commit]).answer()?;
    let onto = common.filter(|common| !has(repository, &known.head, common)).unwrap_or(known.onto.clone());
    // The folder may have been given a later commit of the base since the last push.
    let is_behind = [&known.pin.fork, &known.onto].contains(&&pin.fork) || has(repository, &onto, &pin.fork);
    let tip = if is_behind { onto.clone() } else { pin.fork.clone() };
    let base = known.shared.clone().unwrap_or(onto.clone());
    let merge = three_way(repository, &base, (&pin.commit, "HEAD"), (head, Theirs::NAME))?;
    let pushed = Pushed { head: head.into(), onto, shared: Some(head.into()), ..known.clone() };
    let theirs = Some(Box::new(Theirs { base, pushed }));
    Ok(MergeIn { tip, before: pin.tree.clone(), conflicted: shown(merge.conflicts.keys()), merged: merge.tree, theirs })
}

/// It fetches only what the forge says has moved, since it runs for every request whenever the target moves.
pub fn probe(ProbeRequest { candidate, pushed, head, base_tip }: &ProbeRequest) -> Result<Probed> {
    let target = &candidate.target;
    let fetch = || {
        let remote = remote_of(target)?;
        if !target.tip().is_ok_and(|tip| tip.commit == *base_tip) {
            remote.fetch_branch(target.base())?;
        }
        if *head == pushed.head { Ok(None) } else { remote.fetch_branch(&pushed.branch) }
    };
    match fetch() {
        Err(error) => return Ok(Probed::Unreachable(error)),
        Ok(Some(head)) if head != pushed.head => return take_in(candidate, pushed, &head).map(Probed::Overtaken),
        Ok(_) => {}
    }
    let tip = target.tip()?;
    if tip.commit == pushed.onto {
        return Ok(Probed::UpToDate);
    }
    Ok(if candidate.merge_onto(&tip)?.1.is_empty() { Probed::Behind } else { Probed::Conflicting })
}

pub fn find_merge(FindMergeRequest { target, commit, pushed, pin }: &FindMergeRequest) -> Result<Result<FoundMerge>> {
    let (repository, source) = (target.repository(), target.source());
    match remote_of(target)?.fetch() {
        Err(error) if error.code == Code::RemoteUnreachable => return Ok(Err(error)),
        fetched => fetched?,
    }
    if !has(repository, &target.full_name(), commit) {
        let why = format!("its pull request has been merged, and {} lacks that commit", target.name());
        return Err(Error::new(Code::GitFailed, why));
    }
    let rev = Rev { commit: commit.clone(), tree: source.tree_of(Some(commit))? };
    let has_pin = match pin {
        Some(pin) if pin.is_same_change(&pushed.pin) && rev.tree == pushed.tree => true,
        Some(pin) => three_way(repository, &pin.fork, (&pin.commit, "HEAD"), (commit, &target.branch))
            .map(|merge| merge.conflicts.is_empty() && merge.tree == rev.tree)?,
        None => false,
    };
    bring_local_branch_to(target, &target.tip()?.commit);
    let before = commit_before(repository, commit, pushed)?;
    Ok(Ok(FoundMerge { merged: Tip { rev, included: include::digest(&source)? }, before, has_pin }))
}

/// A forge that rebases puts each of the request's commits on the target, with its date and its subject.
fn commit_before(repository: &Path, merged: &str, pushed: &Pushed) -> Result<String> {
    let list = |range: &str| {
        git(repository, &["log", "--first-parent", "--max-count=200", "--format=%H %at %s", range, "--"]).lines()
    };
    let own = list(&format!("{}..{}", pushed.onto, pushed.head))?;
    let own = BTreeSet::from_iter(own.iter().filter_map(|line| Some(line.split_once(' ')?.1)));
    let line = list(merged)?;
    let mut earlier = line.iter().skip(1).filter_map(|line| line.split_once(' '));
    Ok(earlier.find(|(_, rest)| !own.contains(rest)).map_or(pushed.onto.clone(), |(id, _)| id.into()))
}

//! Reading a session's or a lane's files with git. Nothing is changed, so this runs in the command or its relay.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Serialize;

use super::{Client, Harvested};
use crate::api::request;
use crate::api::wire::LaneDetails;
use crate::api::wire::{Base64, Details, Files, GateRequest, Target, TurnResult, Worktree, split_host};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::client::remote::protocol::{Chore, WantedPatch};
use crate::core::job::Change;
use crate::work::git::Work;
use crate::work::git::{self, DiffStyle};

#[derive(Serialize)]
pub struct ResultWithWork<'a> {
    #[serde(flatten)]
    pub result: &'a TurnResult,
    #[serde(flatten)]
    pub work: Option<Work>,
}

pub fn read_work(worktrees: &[Option<Worktree>]) -> Vec<Option<Work>> {
    worktrees.iter().map(|worktree| worktree.as_ref().and_then(Work::of)).collect()
}

impl Client {
    pub fn with_work<'a>(&self, harvested: &'a Harvested) -> Vec<ResultWithWork<'a>> {
        let mut all: Vec<_> = harvested.results.iter().map(|result| ResultWithWork { result, work: None }).collect();
        let names: Vec<_> = harvested.targets.iter().map(|target| target.name.clone()).collect();
        for (host, _) in self.here().by_machine(&names) {
            let is_there = |target: &Target| split_host(&target.name).0 == host.as_deref();
            let worktrees = harvested.targets.iter().map(|target| target.worktree.clone().filter(|_| is_there(target)));
            for (one, work) in all.iter_mut().zip(self.work_on(host.as_deref(), worktrees.collect())) {
                one.work = one.work.take().or(work);
            }
        }
        all
    }

    fn work_on(&self, host: Option<&str>, worktrees: Vec<Option<Worktree>>) -> Vec<Option<Work>> {
        let Some(host) = host.filter(|_| worktrees.iter().any(Option::is_some)) else { return read_work(&worktrees) };
        self.have_done(host, Chore::ReadWork(worktrees.clone())).unwrap_or_else(|error| {
            let unreadable =
                |worktree: Worktree| Work::Unreadable { branch: worktree.branch, git_error: error.clone() };
            worktrees.into_iter().map(|worktree| worktree.map(unreadable)).collect()
        })
    }

    /// A lane's change: its worker's files as they are, or the commit that is at its gates or has landed.
    pub fn lane_patch(&self, name: &str) -> Result<Vec<u8>> {
        if let Some(host) = self.host_of(name) {
            let Base64(patch) = self.have_done(host, Chore::LanePatch { name: split_host(name).1.into() })?;
            return Ok(patch);
        }
        Ok(self.lane_diff(&self.ask(request::LaneShow { name: name.into() })?, false)?.unwrap_or_default())
    }

    /// The change of each of these lanes of this client's machine, cut to `most` bytes, or why it cannot be read.
    pub fn lane_patches(&self, lanes: Vec<WantedPatch>, most: usize) -> Result<Vec<Result<String>>> {
        if let Some(host) = &self.host {
            return self.have_done(host, Chore::LanePatches { lanes, most });
        }
        let cut = |patch: Vec<u8>| text::clip(&String::from_utf8_lossy(&patch), most).into_owned();
        // One run of git reads all the pinned changes of a repository. Any that it leaves is then read alone.
        let mut read = BTreeMap::new();
        let pinned = Vec::from_iter(lanes.iter().filter_map(|lane| Some((&lane.name, lane.pinned.as_ref()?))));
        for repository in BTreeSet::from_iter(pinned.iter().map(|(_, change)| &change.repository)) {
            let own = pinned.iter().filter(|(_, change)| change.repository == *repository);
            let (names, pairs): (Vec<_>, Vec<_>) =
                own.map(|(name, change)| (*name, (&*change.base, &*change.head))).unzip();
            read.extend(names.into_iter().zip(git::patches(repository, &pairs).unwrap_or_default()));
        }
        let patch = |lane: &WantedPatch| {
            read.remove(&lane.name)
                .filter(|patch| !patch.is_empty())
                .map_or_else(|| self.lane_patch(&lane.name), Ok)
                .map(cut)
        };
        Ok(lanes.iter().map(patch).collect())
    }

    fn lane_diff(&self, details: &LaneDetails, is_stat: bool) -> Result<Option<Vec<u8>>> {
        let style = DiffStyle { is_stat, follows_upstream: false };
        match (&details.worktree, &details.change) {
            (Some(worktree), _) if !details.lane.is_as_pinned() => {
                git::diff(&worktree.path, Some(worktree), style).map(Some)
            }
            (_, Some(change)) => {
                style.show(&Change::between(&change.repository, &change.base, &change.head)?).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// The files that a session works on, and the top of the checkout whose settings apply to them.
    fn files_of(&self, name: &str) -> Result<(Files, Option<PathBuf>)> {
        let Details { session, worktree, project, .. } = self.ask(request::Show { name: name.into() })?;
        if !session.cwd.is_absolute() {
            return Err(Error::usage(format!("lanemux did not start `{name}`, and does not know where it works"))
                .hint("run `lanemux review` in its directory"));
        }
        Ok((worktree.map_or(Files::Around(session.cwd), Files::Worktree), project))
    }

    /// A request to have a session's files reviewed.
    pub fn review_of(&self, name: &str, reviewers: Vec<String>) -> Result<GateRequest> {
        let (files, origin) = self.files_of(name)?;
        Ok(GateRequest::plain(files, Some(name.into()), origin, reviewers))
    }

    /// What a session has changed, as a patch or as a diffstat. For the worker of a landed lane, that is what landed.
    pub fn diff(&self, name: &str, is_stat: bool) -> Result<Vec<u8>> {
        if let Some(host) = self.host_of(name) {
            let chore = Chore::Diff { name: split_host(name).1.into(), is_stat };
            return self.have_done(host, chore).map(|Base64(diff)| diff);
        }
        let style = DiffStyle { is_stat, follows_upstream: true };
        match self.files_of(name)?.0 {
            // The person's branches are absent in a sandbox, and the clone has a copy of its base.
            Files::Worktree(worktree) if self.home.is_in_sandbox() => git::diff(&worktree.path, None, style),
            Files::Worktree(worktree) => {
                let lane = self.ask(request::LaneShow { name: name.into() });
                match lane.and_then(|details| self.lane_diff(&details, is_stat)) {
                    Ok(Some(diff)) => Ok(diff),
                    _ => git::diff(&worktree.path, Some(&worktree), style),
                }
            }
            Files::Around(directory) | Files::Inside(_, directory) | Files::Repository(directory, _) => {
                git::diff(&directory, None, style)
            }
        }
    }
}

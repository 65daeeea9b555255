//! What git says of a session's or a lane's files. It only reads, so it runs in the command that asked, or in its relay.

use serde::Serialize;

use super::{Client, Harvested};
use crate::error::Result;
use crate::git::{Base, Change, Checkout, Work};
use crate::remote::protocol::Chore;
use crate::wire::{Base64, LaneDetails, LaneRequest, Request, Target, TurnResult, Worktree, split_host};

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

    /// A lane's change: its files as they are, or what has landed.
    pub fn lane_patch(&self, name: &str) -> Result<Vec<u8>> {
        if let Some(host) = self.host_of(name) {
            let Base64(patch) = self.have_done(host, Chore::LanePatch { name: split_host(name).1.into() })?;
            return Ok(patch);
        }
        let details: LaneDetails = self.ask(Request::Lane(LaneRequest::Show { name: name.into() }))?;
        match (&details.worktree, &details.change) {
            (Some(worktree), _) if details.lane.commit.is_none() => {
                Change::measure(Checkout::of(worktree)?, Some(&Base::of(worktree)?), None)?.patch()
            }
            (_, Some(change)) => Change::between(&change.repository, &change.base, &change.head)?.patch(),
            _ => Ok(Vec::new()),
        }
    }
}

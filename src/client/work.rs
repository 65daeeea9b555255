//! What git says of the worktrees behind a harvest. It only reads, so it runs in the command that asked.

use serde::Serialize;

use super::Harvested;
use crate::error::Result;
use crate::git::{Base, Change, Checkout, Work};
use crate::wire::{LaneDetails, TurnResult};

#[derive(Serialize)]
pub struct ResultWithWork<'a> {
    #[serde(flatten)]
    pub result: &'a TurnResult,
    #[serde(flatten)]
    pub work: Option<Work>,
}

impl Harvested {
    pub fn with_work(&self) -> Vec<ResultWithWork<'_>> {
        let works = self.targets.iter().map(|target| target.worktree.as_ref().and_then(Work::of));
        self.results.iter().zip(works).map(|(result, work)| ResultWithWork { result, work }).collect()
    }
}

/// A lane's change: its files as they are, or what has landed.
pub fn lane_patch(details: &LaneDetails) -> Result<Vec<u8>> {
    match (&details.worktree, &details.change) {
        (Some(worktree), _) if details.lane.commit.is_none() => {
            Change::measure(Checkout::of(worktree)?, Some(&Base::of(worktree)?), None)?.patch()
        }
        (_, Some(change)) => Change::between(&change.repository, &change.base, &change.head)?.patch(),
        _ => Ok(Vec::new()),
    }
}

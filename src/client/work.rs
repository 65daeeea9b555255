//! What git says of the worktrees behind a harvest. It only reads, so it runs in the command that asked.

use serde::Serialize;

use super::Harvested;
use crate::git::Work;
use crate::wire::TurnResult;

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

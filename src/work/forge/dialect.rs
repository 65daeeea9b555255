//! The calls in which forges differ.

use std::collections::{BTreeMap, BTreeSet};

use super::http::Http;
use crate::base::error::Result;
use crate::base::time::Time;
use crate::core::forge::answers::{IssueAnswer, LineComment, PullAnswer, RepositoryAnswer, Review};
use crate::core::forge::issues::LastEdit;
use crate::core::forge::{Merging, Pull, Run};

/// Pull requests without their runs, their opinions and their demands, each with its *stamp*. A stamp changes with anything else
/// about its subject, so while it stays the same nothing more is read. A forge with no rate limit gives none.
pub type Glance = BTreeMap<u64, Result<(Pull, Option<String>)>>;

/// What the forge asks of a pull request into some branch.
#[derive(Clone, Default)]
pub struct BranchRules {
    pub runs: Vec<String>,
    /// It is zero where [`Pull::lacks_approval`] comes with the glance.
    pub approvals: usize,
}

pub trait Dialect {
    fn glance(&self, http: &mut Http, pulls: &BTreeSet<u64>) -> Result<Glance>;
    fn stamps_of_issues(&self, _: &mut Http, _: &BTreeSet<u64>) -> Result<BTreeMap<u64, String>> {
        Ok(BTreeMap::new())
    }

    fn is_writer(&self, http: &mut Http, login: &str) -> Result<bool>;
    /// Says which writers the token cannot tell from others, if there may be any.
    fn doubt_about_writers(&self, _: &mut Http) -> Result<Option<String>> {
        Ok(None)
    }

    fn rules(&self, http: &mut Http, branch: &str) -> Result<BranchRules>;
    fn runs(&self, http: &mut Http, commit: &str) -> Result<Vec<Run>>;
    /// The number of the job that has the log of this run.
    fn job_of(&self, http: &mut Http, commit: &str, run: &Run) -> Option<u64>;
    fn line_comments(&self, http: &mut Http, pull: u64, reviews: &[Review]) -> Result<Vec<LineComment>>;
    /// The pull requests from this branch of the repository itself. It may leave out those that are untouched since then.
    fn pulls_from(&self, http: &mut Http, branch: &str, since: Time) -> Result<Vec<PullAnswer>>;
    fn merge(&self, http: &mut Http, merging: &Merging, settings: &RepositoryAnswer) -> Result<()>;

    /// The open issues that may have this label.
    fn labelled(&self, http: &mut Http, label: &str) -> Result<Vec<IssueAnswer>>;
    fn blockers(&self, http: &mut Http, issue: u64) -> Result<Vec<IssueAnswer>>;
    /// One for each issue, in order.
    fn last_edits(&self, http: &mut Http, issues: &[&IssueAnswer]) -> Result<Vec<LastEdit>>;
}

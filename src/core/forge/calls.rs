//! What lanemux asks of a forge. Each call is safe to repeat, wherever an earlier one was cut short.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::ci::RunState;
use super::model::{Issue, Labelled, Pull, PullState, Words};
use crate::api::wire::PullRequest;
use crate::base::error::Result;
use crate::base::time::Time;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Call {
    Poll(Query),
    /// Finds the pull request, or else opens it.
    Open(Opening),
    /// Replaces lanemux's part of a pull request's text.
    Describe {
        number: u64,
        marker: String,
        text: String,
    },
    Retarget {
        number: u64,
        base: String,
    },
    Merge(Merging),
    /// Closes a pull request, unless it has been merged.
    ClosePull(u64),
    CloseIssue(u64),
    /// Writes a comment, or edits the one that has its marker.
    Post(Post),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Query {
    pub pulls: BTreeSet<u64>,
    pub issues: BTreeSet<u64>,
    /// Each label, with the issues that need not be read.
    pub labels: BTreeMap<String, BTreeSet<u64>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opening {
    pub marker: String,
    pub branch: String,
    pub base: String,
    pub title: String,
    pub text: String,
    /// An earlier call cannot have opened it before this time.
    pub since: Time,
    pub only_finds: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Merging {
    pub number: u64,
    /// Nothing is merged unless the request still has this head, this base and these demands, and the base this tip.
    pub head: String,
    pub base: String,
    pub demands: Vec<Words>,
    pub base_tip: String,
    pub squash: bool,
    pub message: String,
}

impl Merging {
    /// Whether nothing has happened to the request since its merge was decided on.
    pub fn still_holds_for(&self, pull: &Pull) -> bool {
        (&pull.head, &pull.base, &pull.base_tip, &pull.demands)
            == (&self.head, &self.base, &self.base_tip, &self.demands)
            && pull.state == PullState::Open
            && !pull.is_in_merge_queue
            && pull.opinions.objectors.is_empty()
            && pull.runs.iter().all(|run| run.state == RunState::Passed)
    }
}

/// This shape is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Post {
    /// The issue's or the pull request's.
    pub number: u64,
    pub marker: String,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reply {
    Polled(Polled),
    /// With the branch that it would be merged into.
    Opened(Option<(PullRequest, String)>),
    /// The pull request as it stands after a merge or a closing, whether or not that has happened.
    Standing(Box<Pull>),
    Done,
}

/// One thing that cannot be read does not hide the others.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Polled {
    pub pulls: BTreeMap<u64, Result<Pull>>,
    pub issues: BTreeMap<u64, Result<Issue>>,
    pub labels: BTreeMap<String, Result<BTreeMap<u64, Labelled>>>,
}

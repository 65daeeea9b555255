//! The jobs of a lane that has a forge: vetting that, and keeping the branch of a pull request.

use serde::{Deserialize, Serialize};

use super::folder::{MergeIn, Pin, Pushed};
use super::landing::{Candidate, Delivery};
use super::target::{Checkout, Target, Tip};
use crate::base::error::Error;
use crate::core::forge::{IssueTicket, Repository};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ForgeRequest {
    pub source: Checkout,
    /// The target's branch, and the remote that has been asked for.
    pub branch: String,
    pub remote: Option<String>,
    /// Whether the token has to open pull requests.
    pub proposes: bool,
    pub issue: Option<u64>,
    pub label: Option<String>,
    /// The names of the variables that `--env` gave.
    pub given: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FoundForge {
    pub repository: Repository,
    pub login: Option<String>,
    /// The variables that have the token, or may have one.
    pub token_variables: Vec<String>,
    /// The request's label, as the forge writes it.
    pub label: Option<String>,
    pub issue: Option<IssueTicket>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ProposeRequest {
    /// The lane's number, which no other lane of this home has had.
    pub lane: u64,
    pub candidate: Candidate,
    /// The commit that the change was checked on top of.
    pub onto: String,
    pub delivery: Delivery,
    pub pushed: Option<Pushed>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ProbeRequest {
    pub candidate: Candidate,
    pub pushed: Pushed,
    /// Where the forge says that the request's branch and its base are.
    pub head: String,
    pub base_tip: String,
}

/// How a pull request's branch stands, by git.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Probed {
    UpToDate,
    /// Its base has moved, and the two merge.
    Behind,
    Conflicting,
    /// Somebody else has pushed to it. The worker's folder needs this merge.
    Overtaken(MergeIn),
    Unreachable(Error),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FindMergeRequest {
    pub target: Target,
    /// The commit that the forge has made.
    pub commit: String,
    pub pushed: Pushed,
    /// The lane's latest work.
    pub pin: Option<Pin>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FoundMerge {
    pub merged: Tip,
    /// The target's commit before the merge.
    pub before: String,
    /// Whether all of the pin's change is in it.
    pub has_pin: bool,
}

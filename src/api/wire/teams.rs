//! Pull requests, issues, and the standing orders of `lane watch`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::words;
use crate::base::error::Error;

words!(open RequestState { Open = "open", Merged = "merged", Closed = "closed" });

// This shape is stored too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
    pub state: RequestState,
}

// This shape is stored too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct IssueLink {
    pub number: u64,
    pub url: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct OrderView {
    pub label: String,
    /// The repository's address on its forge.
    pub repository: String,
    /// The checkout that it was given in.
    pub checkout: PathBuf,
    /// Its lanes' target, such as `origin/main`.
    pub target: String,
    /// The open issues with the label that have become lanes.
    pub taken: Vec<u64>,
    /// Those that have not.
    pub skipped: Vec<SkippedIssue>,
    /// Why it takes no issue at present.
    #[serde(default, deserialize_with = "super::from_host::hints")]
    pub reason: Option<Error>,
    #[serde(default)]
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SkippedIssue {
    pub number: u64,
    pub why: String,
}

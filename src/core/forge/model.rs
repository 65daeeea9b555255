//! Pull requests and issues, in the same terms for every forge.

use serde::{Deserialize, Serialize};

use super::ci::Run;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pull {
    pub state: PullState,
    /// The commit at the end of its branch.
    pub head: String,
    /// The branch that it would be merged into, and that branch's commit.
    pub base: String,
    pub base_tip: String,
    pub is_draft: bool,
    /// It is false for a conflict, and also while the forge is still finding out. So only git decides what is a conflict.
    pub is_mergeable: bool,
    pub is_in_merge_queue: bool,
    /// The forge's rules ask for more approvals.
    pub lacks_approval: bool,
    pub opinions: Opinions,
    /// The runs of CI on `head`, and the patterns of the names that the forge's rules require.
    pub runs: Vec<Run>,
    pub required: Vec<String>,
    /// Writers' requests for changes, and their comments that start with `/lanemux`.
    pub demands: Vec<Words>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum PullState {
    #[default]
    Open,
    Closed,
    /// With the commit that it has become.
    Merged(String),
}

/// What the writers' latest reviews say.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Opinions {
    pub approved: Vec<Approval>,
    /// Those who ask for changes.
    pub objectors: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    /// No other approval has it, nor any [`Words`].
    pub id: String,
    pub commit: String,
}

/// What a writer has said, without anything that was hidden.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Words {
    /// No other words in the repository have it.
    pub id: String,
    pub by: String,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Issue {
    pub is_open: bool,
    pub labels: Vec<String>,
    /// Writers' comments that start with `/lanemux`.
    pub demands: Vec<Words>,
}

impl Issue {
    pub fn has_label(&self, label: &str) -> bool {
        self.labels.iter().any(|own| is_same_label(own, label))
    }
}

/// Forges find a label whatever its case.
pub fn is_same_label(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

/// An issue that may become a lane.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct IssueTicket {
    pub number: u64,
    pub url: String,
    /// Its title and its body, without anything that was hidden.
    pub text: String,
    pub is_by_writer: bool,
    /// All of the writers' comments.
    pub comments: Vec<Words>,
    /// The open issues that block it. `None` is one of another repository.
    pub blockers: Vec<Option<u64>>,
}

/// An open issue that has an order's label.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Labelled {
    /// With the id of the event that gave it the label.
    Trusted(IssueTicket, u64),
    /// The label was not given by a writer.
    Unvouched,
    /// Someone who is no writer may have changed it since this event, which gave it the label.
    Changed { labelling: u64 },
    /// The order has dealt with it, so it was not read.
    Known,
}

//! What lanes know of their forges. All but [`Seen`] and [`Duty`] is stored: add, with a default, and never rename.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::api::wire::{IssueLink, LaneId, PullRequest, RequestState, SkippedIssue};
use crate::base::error::Error;
use crate::base::time::Time;
use crate::core::forge::{Call, Ci, Post, Pull, Repository, Words};
use crate::core::job::{Pushed, Target};
use crate::core::lane::Settings;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Team {
    pub proposal: Proposal,
    pub issue: Option<IssueTie>,
    /// The ids of the writers' words and approvals that it has taken.
    pub heard: BTreeSet<String>,
    /// What its worker has yet to be told.
    pub untold: Option<String>,
    /// The comments that have yet to be posted.
    pub outbox: Vec<Post>,
    /// When it was last given an environment, as a number from the records. The latest token is the likeliest to work.
    pub env_number: u64,
    /// It has ended, and the forge cannot be told.
    pub is_cut_off: bool,
}

impl Team {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// A lane's pull request.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proposal {
    pub pushed: Option<Pushed>,
    /// When CI last got something new to run on, or was run again.
    pub ci_began_at: Time,
    pub request: Option<PullRequest>,
    /// How many requests it has had before this one.
    pub earlier_requests: u32,
    /// A call to open the request may have arrived.
    pub may_be_open: bool,
    /// The base that lanemux has last given the request.
    pub base: String,
    /// The request's text, until the forge has it.
    pub text: Option<String>,
    /// What the next push answers, in words.
    pub occasions: Vec<String>,
    /// Who has amended the ticket since the change last changed. Nothing is merged over their words.
    pub unanswered: Option<String>,
    /// The worker has had those words, and changed nothing. No later change, as for a conflict, answers them.
    pub is_ignored: bool,
    /// The id of the approval that counts.
    pub approval: Option<String>,
    /// The worker's summary of the change that the request shows.
    pub summary: String,
    /// The worker's last merge is of somebody else's commits, and has yet to reach its folder.
    pub is_taking_in: bool,
    /// The commit whose failed CI the worker has been given.
    pub failed_head: Option<String>,
    /// It is the one request of its target that is being brought up to date and merged.
    pub has_turn: bool,
    /// The commit that has been in the forge's merge queue.
    pub queued_head: Option<String>,
    /// What the person has last been notified of.
    pub notified: String,
    /// The target has all of its change. The request is closed before the lane lands, which shows whether it was merged.
    pub is_needless: bool,
    /// The request has ended with the branch that it was stacked on. If the target lacks its change, it gets another.
    pub is_folded: bool,
    /// The commit that the forge has made on the target, and whether the lane has yet to act on that.
    pub merged: Option<String>,
    pub is_merge_news: bool,
    /// The merge lacks some of the lane's latest work.
    pub has_unmerged_work: bool,
    /// How the merge fails the check.
    pub merge_failure: Option<String>,
}

impl Proposal {
    pub fn open_request(&self) -> Option<&PullRequest> {
        self.request.as_ref().filter(|request| request.state == RequestState::Open)
    }

    pub fn may_have_open_request(&self) -> bool {
        self.may_be_open || self.open_request().is_some()
    }

    /// The worker's last words are then not about the change.
    pub fn answers_only_conflicts(&self) -> bool {
        !self.occasions.is_empty() && self.occasions.iter().all(|occasion| occasion.starts_with("the conflict"))
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct IssueTie {
    pub link: IssueLink,
    /// The lane is cancelled if the issue loses this label.
    pub label: Option<String>,
    /// What its status comment says.
    pub status: String,
    pub is_closed: bool,
}

/// A standing order of `lane watch`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    /// No lane has this number, so the order's environment is held, and recovered, as a lane's is.
    pub id: LaneId,
    pub env_number: u64,
    pub label: String,
    pub repository: Repository,
    /// What each of its lanes gets.
    pub settings: Settings,
    pub target: Target,
    pub after: Vec<String>,
    pub warnings: Vec<String>,
    /// The issues that it has dealt with. One leaves this when it is closed or loses the label.
    pub taken: BTreeSet<u64>,
    /// The labellings that each issue has been taken for. One counts only once, since anybody may reopen their own issue.
    pub labellings: BTreeMap<u64, Vec<u64>>,
    /// The labellings that it has refused in a comment.
    pub refused: BTreeSet<u64>,
    pub outbox: Vec<Post>,
}

/// What the latest calls have shown of a lane or an order. A new hub knows nothing of it until its first poll.
#[derive(Clone, Default, PartialEq)]
pub struct Seen {
    pub pull: Option<(Rc<Pull>, Ci)>,
    /// Since when the forge has not called the request mergeable, and whether it may still be working that out.
    pub unmergeable_since: Option<Time>,
    pub is_being_computed: bool,
    /// The head and the base's tip that git is being asked about. That job may be stopped before it answers.
    pub probing: Option<[String; 2]>,
    /// Those that it has last answered for, and whether the request is behind.
    pub probed: Option<[String; 2]>,
    pub is_behind: bool,
    pub refusal: Option<Refusal>,
    /// Writers' words on its issue.
    pub demands: Vec<Words>,
    /// For an order, once it has been polled.
    pub skipped: Option<Vec<SkippedIssue>>,
    /// Why the last poll has failed, and why the last other call has.
    pub poll_trouble: Option<Error>,
    pub duty_trouble: Option<Error>,
}

impl Seen {
    pub fn trouble(&self) -> Option<&Error> {
        self.poll_trouble.as_ref().or(self.duty_trouble.as_ref())
    }
}

/// A forge refuses for a moment after each push or merge, so a refusal counts only after this many in a row.
pub const TRIES: u32 = 3;

/// The forge has refused to open or to merge the request, this often in a row.
#[derive(Clone, PartialEq)]
pub struct Refusal {
    pub why: String,
    pub times: u32,
    pub at: Time,
}

/// A call that is due.
#[derive(Clone)]
pub struct Duty {
    /// The lane or the order that it is for. A poll is for all of its repository's.
    pub owner: LaneId,
    pub repository: Repository,
    pub target: Target,
    pub call: Call,
}

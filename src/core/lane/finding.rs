//! A finding is the remembered result of a check, or of a look at a target. Lanes ask for findings, and share them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::api::wire::LaneId;
use crate::base::error::Result;
use crate::base::time::Time;
use crate::core::job::{Checked, JobResult, Recipe, Rev, Target, Tip};
use crate::core::operation::{Answer, Outcome};

/// How long any finding is remembered.
pub const MEMORY: Duration = Duration::from_secs(24 * 3600);

/// The minutes after which a baseline that keeps failing is run again. The last repeats.
const RETRY_MINUTES: [u64; 4] = [1, 5, 15, 60];

/// A running job whose result will be a [`Finding`]. Both are stored: add fields with a default, and never rename.
#[derive(Clone, Serialize, Deserialize)]
pub struct SharedJob {
    #[serde(rename = "errand")]
    pub operation: String,
    /// A number from `Records::next_number`, taken when the job began. It orders the job among retries and attempts.
    pub(super) number: u64,
    /// A check's target and its slot, which it holds until its checkout is gone.
    pub slot: Option<(Target, usize)>,
    /// The lane that began a check, and the first of the check's ten ports.
    #[serde(default)]
    pub(super) ports: Option<(LaneId, u16)>,
    /// The keys of the set-up alone, and of each check alone. If the whole job passes, each of these has passed too.
    pub(super) parts: Vec<String>,
    /// No lane needs the result: the job has been told to stop, or only removes a checkout.
    pub is_unwanted: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Finding {
    pub(super) number: u64,
    pub at: Time,
    /// How many jobs of this key have failed in a row. It is 0 for a pass.
    pub(super) failures: usize,
    pub(super) outcome: Outcome,
}

impl Finding {
    pub fn is_pass(&self) -> bool {
        self.failures == 0
    }

    pub(super) fn is_flaky(&self) -> bool {
        matches!(&self.outcome, Ok(Answer::Job(JobResult::Check(checked))) if checked.flake.is_some())
    }

    /// When a baseline that has failed is due to run again.
    pub fn next_try(&self) -> Time {
        self.at + Duration::from_secs(60 * RETRY_MINUTES[self.failures.clamp(1, RETRY_MINUTES.len()) - 1])
    }

    pub fn checked(self) -> Result<Checked> {
        if let Answer::Job(JobResult::Check(checked)) = self.outcome? {
            Ok(checked)
        } else {
            Err(Answer::of_another_kind())
        }
    }

    pub fn tip(self) -> Result<Tip> {
        if let Answer::Job(JobResult::Look(tip)) = self.outcome? { Ok(tip) } else { Err(Answer::of_another_kind()) }
    }
}

/// When there is no room for all checks, they start in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    Baseline,
    Landing,
    Gate,
    /// A check on top of lanes that have yet to land, with its position in the queue. It may turn out to be wasted.
    Speculation(usize),
}

/// Which stored failures a lane accepts as its answer. It accepts a pass for a day, unless it was retried since.
#[derive(Clone, Copy)]
pub(super) enum Failures {
    /// Those of jobs that began after this number was taken.
    Since(u64),
    /// Each counts until [`Finding::next_try`].
    UntilNextTry,
    /// A failed check counts for a day too. A job that broke counts until its next try.
    Any,
}

/// A check that a lane asks for.
#[derive(Clone)]
pub(super) struct Check {
    /// What the change is merged onto: the target's tip, or the merge of the lanes ahead.
    pub onto: Tip,
    pub rev: Rev,
    pub recipe: Recipe,
    /// If this commit message is set, the hooks run too.
    pub hooks_with: Option<String>,
    pub urgency: Urgency,
    pub failures: Failures,
}

impl Check {
    pub fn new(onto: &Tip, rev: &Rev, recipe: &Recipe, urgency: Urgency, failures: Failures) -> Self {
        Self { onto: onto.clone(), rev: rev.clone(), recipe: recipe.clone(), hooks_with: None, urgency, failures }
    }

    /// For a run whose failure is an answer, and no fault.
    pub fn without_retries(mut self) -> Self {
        self.recipe.retries = 0;
        self
    }

    pub fn on_tip(tip: &Tip, recipe: &Recipe, failures: Failures) -> Self {
        Self::new(tip, &tip.rev, recipe, Urgency::Baseline, failures)
    }
}

/// A lane's request for a finding that is not stored yet.
pub(super) struct Wish {
    pub key: String,
    pub lane: LaneId,
    /// It is `None` for a look at the target.
    pub check: Option<Check>,
}

//! A finding is the remembered result of a check, or of a look at a target. Lanes ask for findings, and share them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::api::wire::LaneId;
use crate::base::error::Result;
use crate::base::time::Time;
use crate::core::job::{CheckRequest, Checked, Recipe, Rev, Target, Tip};
use crate::core::operation::Outcome;

/// How long any finding is remembered.
pub const MEMORY: Duration = Duration::from_secs(24 * 3600);

/// The minutes after which a baseline that keeps failing is run again. The last repeats.
const RETRY_MINUTES: [u64; 4] = [1, 5, 15, 60];

/// A job that is finding something for the lanes. It and [`Finding`] are stored: add, with a default, and never rename.
#[derive(Clone, Serialize, Deserialize)]
pub struct SharedJob {
    #[serde(rename = "errand")]
    pub operation: String,
    /// It is taken from `Records::next_number` when the job begins, so it tells which of two things came first.
    pub(super) number: u64,
    /// A check's target and its slot, which it holds until its checkout is gone.
    pub slot: Option<(Target, usize)>,
    /// The keys of the parts of a check, each of which has passed if the whole has.
    pub(super) parts: Vec<String>,
    /// Nobody wants what it finds: it has been told to stop, or is only clearing up.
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

    /// When a baseline that has failed is due to run again.
    pub fn next_try(&self) -> Time {
        self.at + Duration::from_secs(60 * RETRY_MINUTES[self.failures.clamp(1, RETRY_MINUTES.len()) - 1])
    }

    pub fn checked(self) -> Result<Checked> {
        self.outcome?.result_of::<CheckRequest>()
    }
}

/// Checks get room in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    Baseline,
    Landing,
    Gate,
    /// With the lane's position in its queue. It comes last, since it may turn out to be wasted.
    Speculation(usize),
}

/// Which failures count. A pass counts for a day, unless the lane has been retried since.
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
    /// The target, or the lanes ahead.
    pub onto: Tip,
    pub rev: Rev,
    pub recipe: Recipe,
    /// With this message for the commit, the hooks judge the change too.
    pub hooks_with: Option<String>,
    pub urgency: Urgency,
    pub failures: Failures,
}

impl Check {
    pub fn new(onto: &Tip, rev: &Rev, recipe: &Recipe, urgency: Urgency, failures: Failures) -> Self {
        Self { onto: onto.clone(), rev: rev.clone(), recipe: recipe.clone(), hooks_with: None, urgency, failures }
    }

    pub fn on_tip(tip: &Tip, recipe: &Recipe, failures: Failures) -> Self {
        Self::new(tip, &tip.rev, recipe, Urgency::Baseline, failures)
    }
}

/// A lane has asked for the finding of this key, and there is none yet.
pub(super) struct Wish {
    pub key: String,
    pub lane: LaneId,
    /// It is `None` for a look at the target.
    pub check: Option<Check>,
}

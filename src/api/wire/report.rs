//! What `lane report` tells.

use serde::{Deserialize, Serialize};

use super::{LaneChange, LaneStage, LaneView, LanesPause, Verdict, words};
use crate::base::time::Time;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Report {
    pub since: Time,
    pub until: Time,
    pub pause: LanesPause,
    /// Every unfinished lane, and those that have ended in that time. Those that need you come first.
    pub lanes: Vec<ReportedLane>,
    pub flaky: Vec<FlakyCheck>,
    pub denied: Vec<Denied>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ReportedLane {
    #[serde(flatten)]
    pub lane: LaneView,
    /// What the worker has said of its change.
    pub summary: String,
    /// Only a lane that is ready, proposed or landed has it.
    pub evidence: Option<GateEvidence>,
    /// If it is stuck, the end of the output of the check that its change has last failed.
    pub failure: Option<String>,
    /// The latest verdict of each reviewer, less any SHIP for an earlier commit.
    pub reviews: Vec<ReviewNote>,
    /// Each stage that it has been in, in order.
    pub timeline: Vec<StageEntry>,
    /// The time that it has spent working, checking, reviewing and landing.
    pub active_seconds: u64,
    pub change: Option<LaneChange>,
}

/// What a change has passed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct GateEvidence {
    /// The commands that have passed on the change, merged with the target.
    pub checks: Vec<String>,
    /// `untouched` if the change alters no file of the target's tests. Otherwise whether the check `held` or `failed` with the
    /// target's version of them. It is `not_compared` for a lane with no check, for a revert, and for a lane of 0.2.0.
    pub old_tests: OldTests,
    /// The target's test files that the change alters.
    pub altered_tests: Vec<String>,
    pub deleted_tests: Vec<String>,
    /// The check has failed on the target with only the change's tests, as `--prove` asks.
    pub proved: bool,
    /// How many conflicts with the target the worker has resolved.
    pub conflicts: u32,
    /// What you have overruled with `land`.
    pub overruled: Vec<String>,
}

words!(open OldTests { Untouched = "untouched", Held = "held", Failed = "failed", NotCompared = "not_compared" });

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ReviewNote {
    pub reviewer: String,
    pub verdict: Verdict,
    /// What it has said besides its verdict.
    pub notes: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct StageEntry {
    pub stage: LaneStage,
    pub from: Time,
}

/// Each entry with its end, which for the last is `until`.
pub fn with_ends(timeline: &[StageEntry], until: Time) -> impl Iterator<Item = (&StageEntry, Time)> {
    timeline.iter().zip(timeline.iter().skip(1).map(|next| next.from).chain([until]))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FlakyCheck {
    pub command: String,
    /// How often it has failed and then passed.
    pub times: usize,
    #[serde(deserialize_with = "super::from_host::names")]
    pub lanes: Vec<String>,
    /// The end of its latest failure.
    pub output: String,
}

/// Something that a worker or a check was kept from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Denial {
    /// The command, the request or the host.
    pub what: String,
    /// The entries of `rules.allow` that would allow it. It is empty if none could, or if you or a deny rule have denied it.
    pub rules: Vec<String>,
    /// The entry of `sandbox.hosts` that would allow it.
    pub host: Option<String>,
}

impl Denial {
    pub fn of_host(host: &str) -> Self {
        Self { what: format!("a connection to {host}"), rules: Vec::new(), host: Some(host.into()) }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Denied {
    #[serde(flatten)]
    pub denial: Denial,
    pub times: usize,
    #[serde(deserialize_with = "super::from_host::names")]
    pub lanes: Vec<String>,
}

//! The `[lane]` table: defaults for the flags of `lane add`.

use serde::Deserialize;

use super::values::Span;
use crate::wire::{AskTimeout, Cap, OnLimit, Policy};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LaneDefaults {
    pub check: Option<String>,
    pub check_timeout: Option<Span>,
    #[serde(alias = "reviewer")]
    pub reviewers: Option<Vec<String>>,
    pub into: Option<String>,
    pub rounds: Option<u32>,
    pub protect: Option<Vec<String>>,
    pub hold: Option<bool>,
    pub squash: Option<bool>,
    pub setup: Option<String>,
    pub harness: Option<String>,
    pub model: Option<String>,
    pub policy: Option<Policy>,
    pub on_limit: Option<OnLimit>,
    #[serde(deserialize_with = "super::values::like_a_flag")]
    pub ask_timeout: Option<AskTimeout>,
    #[serde(deserialize_with = "super::values::like_a_flag")]
    pub budget: Option<Cap<f64>>,
    #[serde(deserialize_with = "super::values::like_a_flag")]
    pub budget_tokens: Option<Cap<u64>>,
}

impl LaneDefaults {
    /// These keys, and those of `below` where these are missing.
    pub(super) fn over(self, below: Self) -> Self {
        Self {
            check: self.check.or(below.check),
            check_timeout: self.check_timeout.or(below.check_timeout),
            reviewers: self.reviewers.or(below.reviewers),
            into: self.into.or(below.into),
            rounds: self.rounds.or(below.rounds),
            protect: self.protect.or(below.protect),
            hold: self.hold.or(below.hold),
            squash: self.squash.or(below.squash),
            setup: self.setup.or(below.setup),
            harness: self.harness.or(below.harness),
            model: self.model.or(below.model),
            policy: self.policy.or(below.policy),
            on_limit: self.on_limit.or(below.on_limit),
            ask_timeout: self.ask_timeout.or(below.ask_timeout),
            budget: self.budget.or(below.budget),
            budget_tokens: self.budget_tokens.or(below.budget_tokens),
        }
    }
}

//! The `[lane]` table: defaults for the flags of `lane add`.

use serde::Deserialize;

use super::values::Span;
use crate::api::wire::{AskTimeout, Cap, FileSize, OnLimit, Policy};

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
    pub cache: Option<Vec<String>>,
    pub tests: Option<Vec<String>>,
    pub prove: Option<bool>,
    pub mend: Option<bool>,
    #[serde(deserialize_with = "super::values::like_a_flag")]
    pub max_file_size: Option<FileSize>,
    pub hooks: Option<bool>,
    pub sign: Option<bool>,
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
    /// These keys, and those of `below` where these are missing. Protected paths add up.
    pub(super) fn over(self, below: Self) -> Self {
        Self {
            check: self.check.or(below.check),
            check_timeout: self.check_timeout.or(below.check_timeout),
            reviewers: self.reviewers.or(below.reviewers),
            into: self.into.or(below.into),
            rounds: self.rounds.or(below.rounds),
            protect: Some([below.protect, self.protect].into_iter().flatten().flatten().collect()),
            hold: self.hold.or(below.hold),
            squash: self.squash.or(below.squash),
            setup: self.setup.or(below.setup),
            cache: self.cache.or(below.cache),
            tests: self.tests.or(below.tests),
            prove: self.prove.or(below.prove),
            mend: self.mend.or(below.mend),
            max_file_size: self.max_file_size.or(below.max_file_size),
            hooks: self.hooks.or(below.hooks),
            sign: self.sign.or(below.sign),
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

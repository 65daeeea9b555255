//! What the agent asks of lanemux: permissions, approvals and questions.

mod form;
mod permission;
mod question;
mod waiting;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use question::Field;

/// How a request that waits is to be answered.
#[derive(Debug, Serialize, Deserialize)]
pub enum Waiting {
    /// A permission request, with the id of its option of each kind.
    Options(BTreeMap<String, String>),
    /// A request to approve a plan, with its options and the tool call that made it.
    Plan { options: BTreeMap<String, String>, call: String },
    /// A question, with the label and the option's id of each answer. Only a rejection is taken from `options`.
    Choices { answers: Vec<(String, String)>, options: BTreeMap<String, String> },
    /// A list of questions. The response picks the `allow_once` option, and has the answers beside its outcome.
    Listed(BTreeMap<String, String>),
    /// An approval form, whose one field is `Approve` or `Deny`.
    Form,
    /// An approval form that is accepted with this content.
    Confirmation(Value),
    /// A form of questions.
    Fields(Vec<Field>),
}

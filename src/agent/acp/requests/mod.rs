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
    /// With one of these options' ids, by kind.
    Options(BTreeMap<String, String>),
    /// The same, for the approval of a plan by this tool call.
    Plan { options: BTreeMap<String, String>, call: String },
    /// A question, with the label and the option's id of each answer. Only a rejection is taken from `options`.
    Choices { answers: Vec<(String, String)>, options: BTreeMap<String, String> },
    /// A list of questions. With the id of the option that submits them, the answers go beside the outcome.
    Listed(BTreeMap<String, String>),
    /// An approval form, whose one field is `Approve` or `Deny`.
    Form,
    /// An approval form that is accepted with this content.
    Confirmation(Value),
    /// A form of questions.
    Fields(Vec<Field>),
}

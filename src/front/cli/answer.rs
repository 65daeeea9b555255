use super::{Invocation, candidates};
use crate::api::request;
use crate::api::wire::PermissionId;
use crate::base::error::Result;
use crate::base::text::one_line;

/// Answer a question that a session's agent has asked
///
/// A choice is a label or its number, as `lanemux pending` lists them, or free text where the agent takes that. If the
/// agent asks several things at once, give one choice for each. `lanemux deny` declines a question.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux answer api 2\n  lanemux answer api p3 \"Keep it\"")]
pub struct Args {
    /// The session
    #[arg(add = candidates::sessions())]
    name: String,
    /// The request's id if the session has more than one, and then the choices
    #[arg(value_name = "CHOICE", required = true)]
    words: Vec<String>,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let mut choices = self.words;
        let id =
            choices.first().filter(|first| first.starts_with('p')).and_then(|first| first.parse::<PermissionId>().ok());
        if id.is_some() {
            choices.remove(0);
        }
        let answered = cx.client.ask(request::Choose { name: self.name, id, choices })?;
        cx.show(&answered, |question| format!("answered {}: {}", question.id, one_line(&question.action.title)))
    }
}

use super::{Invocation, candidates};
use crate::api::display::request::details;
use crate::api::request;
use crate::api::wire::{Action, Pending};
use crate::base::error::Result;
use crate::base::time::{Time, brief};

/// List the permission requests, questions and dialogs that wait for an answer
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux pending\n  lanemux allow api p3")]
pub struct Args {
    /// Only this session's
    #[arg(add = candidates::sessions())]
    name: Option<String>,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let pending = cx.client.ask(request::Pending { name: self.name })?;
        cx.show_list(&pending, "Nothing is waiting for an answer.", || pending.iter().map(describe).collect())?;
        if let Some(first) = pending.first() {
            cx.note(&format!("hint: {}", first.how_to_answer()));
        }
        Ok(())
    }
}

/// The whole request is shown, since that is what an `allow` approves.
fn describe(request: &Pending) -> String {
    let Pending { id, session, action: Action { kind, title, .. }, at, .. } = request;
    let age = brief(Time::now().since(*at));
    let title = title.trim().replace('\n', "\n\t");
    let details: String =
        details(&request.action).iter().map(|line| format!("\t{}\n", line.replace('\n', "\n\t"))).collect();
    format!("{id}\t{session}\t{kind}\t{age}\t{title}\n{details}")
}

use super::{Invocation, output};
use crate::error::Result;
use crate::time::{Time, brief};
use crate::wire::{Pending, Request};

/// List the permission requests and dialogs that wait for an answer
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux pending\n  lanemux allow api p3")]
pub struct Args {
    /// Only this session's
    name: Option<String>,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let pending: Vec<Pending> = cx.client.ask(Request::Pending { name: self.name })?;
        cx.show(&pending, |pending| pending.iter().map(describe).collect())?;
        if !cx.json {
            output::note(&pending.first().map_or("Nothing is waiting for an answer.".into(), |first| {
                format!("hint: {}", first.how_to_answer())
            }));
        }
        Ok(0)
    }
}

/// The whole title is shown, since that is what an `allow` approves.
fn describe(Pending { id, session, action: crate::wire::Action { kind, title, .. }, at, .. }: &Pending) -> String {
    format!("{id}\t{session}\t{kind}\t{}\t{}\n", brief(Time::now().since(*at)), title.trim().replace('\n', "\n\t"))
}

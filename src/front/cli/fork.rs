use super::arguments::Text;
use super::{Invocation, candidates, new};
use crate::api::wire::{AnswerWhen, Beginning, NewSession, Workplace};
use crate::base::error::{Code, Result};

/// Start a copy of a session, which remembers what that one does
///
/// The copy has the same harness, settings, rules and environment. An agent that cannot copy its context is given a record of
/// the work so far. From then on, neither session hears what the other is told.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux fork api api-2 --worktree \"try it with a cursor in place of an offset\"")]
pub struct Args {
    /// The session to copy
    #[arg(add = candidates::sessions())]
    name: String,
    /// The name of the copy
    #[arg(value_name = "NEW")]
    new_name: String,
    #[command(flatten)]
    text: Text,
    /// Work on a new branch, lanemux/NEW, with a copy of its files, uncommitted work included
    #[arg(long)]
    worktree: bool,
    /// A shell command to run in the worktree before the agent starts
    #[arg(long, value_name = "CMD", requires = "worktree")]
    setup: Option<String>,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let workplace =
            if self.worktree { Workplace::NewWorktree { base: None, setup: self.setup } } else { Workplace::Directory };
        let advice = format!("pick another name, or: lanemux rm {}", self.new_name);
        let fork = NewSession {
            name: self.new_name,
            text: self.text.read()?,
            beginning: Beginning::Fork(self.name),
            cwd: "/".into(),
            workplace,
            answer_when: AnswerWhen::Ready { deadline: None },
            ..NewSession::default()
        };
        // The usual hint names a flag that only `new` has.
        new::start_and_report(cx, fork)
            .map_err(|error| if error.code == Code::SessionExists { error.hint(advice) } else { error })
    }
}

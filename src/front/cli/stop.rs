use super::Invocation;
use super::selection::Selection;
use crate::api::request;
use crate::api::wire::{SessionView, State, Transport};
use crate::base::error::Result;

/// Stop the agent, and keep the session
///
/// The running turn and what is queued are cancelled. The next message starts the agent again, with its context.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux stop api ui\n  lanemux stop --state idle --older-than 30m")]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let selection = self.selection;
        selection.require_names_or_filter()?;
        let mut names = selection.names.clone();
        if selection.has_filter() || selection.dry_run {
            let mut sessions = selection.sessions(cx)?;
            let has_nothing_to_stop = |session: &SessionView| session.state == State::Stopped && session.queued == 0;
            sessions.retain(|session| session.transport != Transport::External && !has_nothing_to_stop(session));
            if selection.dry_run || sessions.is_empty() {
                let line = |session: &SessionView| format!("would stop {}\n", session.name);
                return cx
                    .show_list(&sessions, "There is no such session to stop.", || sessions.iter().map(line).collect());
            }
            names = sessions.into_iter().map(|session| session.name).collect();
        }
        let sessions = cx.client.ask_each(&names, |names| request::Stop { names })?.concat();
        cx.show(&sessions, |sessions| states(sessions))
    }
}

pub fn states(sessions: &[SessionView]) -> String {
    sessions.iter().map(|session| format!("{} is {}\n", session.name, session.state)).collect()
}

use serde::Serialize;

use super::selection::Selection;
use super::{Invocation, output};
use crate::api::request;
use crate::api::wire::{Removed, SessionView};
use crate::base::error::{Code, Result};
use crate::base::text::count;

/// The exit code of a refusal.
const REFUSED: u8 = 6;

/// Stop a session and delete it
///
/// A worktree that lanemux made for it goes too. Its branch goes only if it has been merged, even with --force. Named
/// sessions are removed all or none. With a filter, those that can safely go do, and the exit code is 6 if any is kept.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanemux rm api ui
  lanemux rm --force api
  lanemux rm --state stopped --older-than 7d --dry-run")]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Even if it is busy, or holds unsaved work
    #[arg(short, long)]
    force: bool,
}

#[derive(Serialize)]
struct Outcome {
    #[serde(flatten)]
    report: Removed,
    /// Whether the session was removed, or in a dry run would be. If not, the report's error says why.
    removed: bool,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        self.selection.require_names_or_filter()?;
        let outcomes = if self.selection.has_filter() {
            self.remove_each(cx, self.selection.sessions(cx)?)?
        } else {
            self.remove_all(cx, &self.selection.names)?
        };
        cx.show_list(&outcomes, "No session matches.", || outcomes.iter().map(|outcome| self.line(outcome)).collect())?;
        for outcome in outcomes.iter().filter(|outcome| outcome.removed && !cx.json) {
            explain(&outcome.report);
        }
        if outcomes.iter().any(|outcome| !outcome.removed) {
            return Ok(REFUSED);
        }
        Ok(u8::from(outcomes.iter().any(|outcome| outcome.report.error.is_some())))
    }

    fn remove_all(&self, cx: &Invocation, names: &[String]) -> Result<Vec<Outcome>> {
        let force = self.force;
        let reports = if self.selection.dry_run {
            cx.client.ask_each(names, |names| request::RehearseDelete { names, force })?.concat()
        } else {
            cx.client.remove(names, force)?
        };
        Ok(reports.into_iter().map(|report| Outcome { report, removed: true }).collect())
    }

    /// Removes what can be removed. It first tries all at once, since sessions that share a worktree can only go
    /// together.
    fn remove_each(&self, cx: &Invocation, sessions: Vec<SessionView>) -> Result<Vec<Outcome>> {
        let names: Vec<_> = sessions.iter().map(|session| session.name.clone()).collect();
        let is_one_machine = cx.client.by_machine(&names).len() == 1;
        if names.len() > 1
            && is_one_machine
            && let Ok(outcomes) = self.remove_all(cx, &names)
        {
            return Ok(outcomes);
        }
        let mut outcomes = Vec::new();
        for session in sessions {
            match self.remove_all(cx, std::slice::from_ref(&session.name)) {
                Ok(outcome) => outcomes.extend(outcome),
                Err(error) if error.code == Code::SessionNotFound => {}
                Err(error) => {
                    let report = Removed { session, kept_branches: Vec::new(), error: Some(error) };
                    outcomes.push(Outcome { report, removed: false });
                }
            }
        }
        Ok(outcomes)
    }

    fn line(&self, Outcome { report, removed }: &Outcome) -> String {
        let (remove, keep) = if self.selection.dry_run { ("would remove", "would keep") } else { ("removed", "kept") };
        let name = &report.session.name;
        match (&report.error, report.session.unread) {
            (Some(refusal), _) if !removed => format!("{keep} {name}: {refusal}\n"),
            (_, 0) => format!("{remove} {name}\n"),
            (_, unread) => format!("{remove} {name}, with {}\n", count(unread, "unread message")),
        }
    }
}

/// Reports the branches that were kept, and any error in deleting the session's worktree.
pub fn explain(Removed { kept_branches, error, .. }: &Removed) {
    for branch in kept_branches {
        output::note(&format!("the branch {branch} is kept; delete it with `git branch -D {branch}`"));
    }
    if let Some(error) = error {
        output::explain("error", error);
    }
}

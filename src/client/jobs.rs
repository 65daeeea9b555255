//! The requests for which the hub may run jobs. Each line that a job prints is passed on once, even if a new hub repeats it.

use std::time::Duration;

use super::Client;
use crate::api::request;
use crate::api::wire::{
    Convening, GateRequest, JobOutput, NewSession, Panel, Removed, RunId, Started, Starting, State, Workplace,
    split_host,
};
use crate::base::error::Result;
use crate::base::time::Time;
use crate::client::remote::protocol::Chore;
use crate::work::git;

/// How long a command waits for agents that have given their verdicts to exit.
const RETIREMENT: Duration = Duration::from_secs(5);

/// Passes a line on to `note` unless it has been already. `last` is the position of the last line that was.
fn pass_on(line: JobOutput, last: &mut Option<(RunId, usize)>, mut note: impl FnMut(&str)) {
    if Some(line.position) > *last {
        *last = Some(line.position);
        note(&line.text);
    }
}

impl Client {
    /// `until` is when to stop waiting for the agent. It does not cut the making of a worktree short.
    pub fn new_session(&self, new: NewSession, until: Option<Time>, mut note: impl FnMut(&str)) -> Result<Started> {
        let makes_worktree = matches!(new.workplace, Workplace::NewWorktree { .. });
        let mut answers = self.open(new)?.until(until.filter(|_| !makes_worktree));
        answers.call.set_undone_by_interrupt(makes_worktree);
        answers.call.late_hint = "run the same command with --if-missing".into();
        let mut printed = None;
        loop {
            match answers.next()? {
                Starting::Output(line) => pass_on(line, &mut printed, &mut note),
                Starting::Prepared => {
                    answers.call.set_undone_by_interrupt(false);
                    answers = answers.until(until);
                }
                Starting::Note(line) => note(&line),
                Starting::Ready(started) => return Ok(*started),
                Starting::Unknown(_) => {}
            }
        }
    }

    /// Removes all of the sessions on a machine or none, and then their worktrees.
    pub fn remove(&self, names: &[String], force: bool) -> Result<Vec<Removed>> {
        let removed = self.ask_each(names, |names| request::Delete { names, force, is_unasked: false })?;
        Ok(removed.concat())
    }

    /// Returns when every reviewer has the change.
    pub fn convene(&self, request: GateRequest, mut note: impl FnMut(&str)) -> Result<Panel> {
        let mut call = self.open(request)?;
        let mut printed = None;
        loop {
            match call.next()? {
                Convening::Output(line) => pass_on(line, &mut printed, &mut note),
                Convening::Convened(panel) => return Ok(*panel),
                Convening::Unknown(_) => {}
            }
        }
    }

    /// Waits until the review boxes of ended reviews have stopped, and erases their snapshots. The hub does both
    /// anyway, but a script may look as soon as the command exits.
    pub fn await_retirement(&self, names: &[String]) -> Result<()> {
        if let Some(host) = names.first().and_then(|name| self.host_of(name)) {
            let names = names.iter().map(|name| split_host(name).1.into()).collect();
            return self.have_done(host, Chore::AwaitRetirement { names });
        }
        let mut call = self.here().open(request::List { watch: true })?.until(Some(Time::now() + RETIREMENT));
        let boxes = loop {
            let mut boxes = call.next()?;
            boxes.retain(|session| names.contains(&session.name) && session.status.has_ended() && session.queued == 0);
            if boxes.iter().all(|session| session.state != State::Idle) {
                break boxes;
            }
        };
        for session in boxes {
            if session.state == State::Stopped
                && let Some(snapshot) = self.ask(request::Show { name: session.name })?.worktree
            {
                git::erase(&snapshot)?;
            }
        }
        Ok(())
    }
}

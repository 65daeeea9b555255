//! The operations that are part the hub's and part git's. The hub is asked first whether its part would be allowed, so
//! that a refusal changes nothing on disk.

use std::path::Path;

use serde::Serialize;

use super::{Client, Harvested};
use crate::error::{Code, Context, Error, Result};
use crate::git::worktree::{self, Site};
use crate::git::{self, Checkout, Work};
use crate::platform;
use crate::time::Time;
use crate::wire::{Details, NewSession, Request, SessionView, Starting, State, TurnResult};

/// A refusal names this many of the things that would be lost.
const LISTED: usize = 20;

pub struct Branching {
    /// By default, what is checked out.
    pub base: Option<String>,
    /// A shell command to run in the worktree before its agent starts.
    pub setup: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Removed {
    #[serde(flatten)]
    pub session: SessionView,
    pub kept_branches: Vec<String>,
    /// Why its worktree is still there.
    pub error: Option<Error>,
}

#[derive(Serialize)]
pub struct ResultWithWork<'a> {
    #[serde(flatten)]
    pub result: &'a TurnResult,
    #[serde(flatten)]
    pub work: Option<Work>,
}

impl Harvested {
    pub fn with_work(&self) -> Vec<ResultWithWork<'_>> {
        let works = self.targets.iter().map(|target| target.worktree.as_ref().and_then(Work::of));
        self.results.iter().zip(works).map(|(result, work)| ResultWithWork { result, work }).collect()
    }
}

impl Client {
    /// Like [`Self::new_session`], in the same place within a new worktree of the repository around `new.cwd`.
    pub fn new_in_worktree(
        &self,
        mut new: NewSession,
        Branching { base, setup }: Branching,
        until: Option<Time>,
        mut note: impl FnMut(&str),
    ) -> Result<Starting> {
        let source = Checkout::around(&new.cwd)?;
        let planned = worktree::plan(&self.home, &source, &new.name, base.as_deref())?;
        (new.worktree, new.runs_setup) = (Some(planned.clone()), setup.is_some());
        let mut site = Site::reserve(planned.clone())?;
        if let existing @ Starting::Ready { .. } =
            self.new_session(NewSession { check: true, ..new.clone() }, until, |_| {})?
        {
            return Ok(existing);
        }
        if base.is_none() && source.has_edits() {
            note("the worktree starts from the last commit, without this checkout's uncommitted changes");
        }
        let site = platform::undone_by_interrupt(|| site.build(&source, setup.as_deref()).map(|()| site))?;

        let within = new.cwd.strip_prefix(&source.root).unwrap_or(Path::new(""));
        new.cwd = planned.path.iter().chain(within).collect();
        std::fs::create_dir_all(&new.cwd).context(format_args!("create {}", new.cwd.display()))?;
        let name = new.name.clone();
        let started = self.new_session(new, until, note);
        // Only the hub's own word shows that no agent is at work in there.
        let is_unused = || match self.ask_if_running::<Details>(Request::Show { name }) {
            Ok(found) => found.is_some_and(|found| found.worktree != Some(planned)),
            Err(error) => error.code == Code::SessionNotFound,
        };
        if started.as_ref().map_or_else(|error| error.code == Code::Timeout || !is_unused(), |_| true) {
            site.hand_over();
        }
        started
    }

    /// Removes all of the sessions or none, and then their worktrees.
    pub fn remove(&self, names: &[String], force: bool) -> Result<Vec<Removed>> {
        let ask = |check| self.ask::<Vec<Details>>(Request::Remove { names: names.into(), force, check });
        if !force {
            ask(true)?.iter().try_for_each(|details| self.require_dispensable(details, names))?;
        }
        let clear = |Details { session, worktree }| {
            let cleared = worktree.map(|worktree| match if force { None } else { git::unsaved(&worktree).pop() } {
                // Its agent had until now to write.
                Some(late) => Err(Error::new(
                    Code::GitKept,
                    format!("the worktree {} is kept, since it has just got new work: {late}", worktree.path.display()),
                )),
                None => worktree::remove(&worktree),
            });
            let cleared = cleared.unwrap_or(Ok(Vec::new()));
            Removed { session, error: cleared.as_ref().err().cloned(), kept_branches: cleared.unwrap_or_default() }
        };
        Ok(ask(false)?.into_iter().map(clear).collect())
    }

    fn require_dispensable(&self, Details { session, worktree }: &Details, leaving: &[String]) -> Result<()> {
        let Some(worktree) = worktree else { return Ok(()) };
        let name = &session.name;
        let refuse = |why: String, hint: String| Err(Error::new(Code::RmNeedsForce, why).hint(hint));
        let mut unsaved = git::unsaved(worktree);
        if unsaved.len() > LISTED {
            let more = unsaved.drain(LISTED..).count();
            unsaved.push(format!("and {more} more"));
        }
        if !unsaved.is_empty() {
            return refuse(
                format!("`{name}` holds work that is found nowhere else:\n  {}", unsaved.join("\n  ")),
                format!(
                    "merge it, or keep its commits and lose the rest, submodules included: lanemux rm --force {name}"
                ),
            );
        }
        let sessions: Vec<SessionView> = self.ask(Request::List { watch: false })?;
        let stays = |other: &&SessionView| other.state != State::Stopped && !leaving.contains(&other.name);
        match sessions.iter().filter(stays).find(|other| other.cwd.starts_with(&worktree.path)) {
            Some(SessionView { name: guest, .. }) => refuse(
                format!("`{guest}` is running in the worktree of `{name}`"),
                format!("lanemux rm {name} {guest}"),
            ),
            None => Ok(()),
        }
    }
}

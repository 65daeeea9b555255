//! A lane's worker: starting it, telling when it is done, and tidying it away.

use std::rc::Rc;

use super::phase::Phase;
use super::state::{Author, Dialogue, Topic};
use super::{Amendment, Board, Lane, wording};
use crate::api::wire::{LaneId, MessageId, NewSession, Rule, SessionId, State, Status, TurnResult, Verdict, Workplace};
use crate::base::error::{Code, Error, Result};
use crate::base::text::{self, short_id};
use crate::core::job::{FolderSetUp, Job, RetireRequest, Retired};
use crate::core::operation::{Admitted, OperationKind, Prepare};
use crate::core::session::{self, Caller, Membership, Role, Session};

/// This much of one message becomes part of the ticket.
const AMENDMENT_BYTES: usize = 256 << 10;

pub(super) fn latest_task(worker: &Session) -> Option<(MessageId, Status)> {
    worker.turns.task.as_ref().map(|task| (task.message, task.status))
}

pub(super) fn is_idle(worker: &Session) -> bool {
    worker.is_quiet() && worker.turn_at_work().is_none()
}

impl Board<'_, '_> {
    pub(super) fn start_worker(&mut self, lane: &Lane) -> Result<()> {
        let workplace =
            Workplace::NewWorktree { base: Some(lane.target.full_name()), setup: lane.settings.setup.clone() };
        let new = NewSession { workplace, ..lane.settings.worker.clone() };
        let creator = lane.ticket.creator.map_or(Caller::Person, Caller::Agent);
        let (target, timeout) = (lane.target.clone(), lane.settings.check_timeout);
        let set_up =
            FolderSetUp { target, timeout, may_fail: lane.settings.mend, teardown: lane.settings.teardown.clone() };
        let prepare = Prepare::new(new, None, Some(set_up));
        let no_port = || Error::new(Code::LaneNoPort, "the other lanes and programs have taken all of lanemux's ports");
        let port = lane.worker.port.or_else(|| self.free_ports()).ok_or_else(no_port)?;
        self.edit(lane.id).worker.port = Some(port);
        self.begin_operation(lane.id, creator, Some(port), OperationKind::Prepare(Box::new(prepare)))
    }

    pub(super) fn worker_started(&mut self, lane: &Lane, Admitted { session, note, .. }: Admitted) -> Result<()> {
        let id = lane.id;
        session::enlist(self.step, session, Membership { lane: id, role: Role::Worker }, lane.ticket.creator)?;
        self.grant_commands(id, session)?;
        let spec = self.step.core().session(session)?.spec.clone();
        let start = spec.worktree.as_ref().map_or("", |worktree| short_id(&worktree.base_commit));
        let place = if spec.is_confined { ", in the sandbox" } else { "" };
        self.record_with(id, format!("{} starts from {start}{place}", spec.harness), note)?;
        let edited = self.edit(id);
        let worker = &mut edited.worker;
        (worker.id, worker.worktree) = (Some(session), spec.worktree);
        (worker.merges, worker.dialogue) = (Vec::new(), Dialogue::default());
        (edited.change.pin, edited.change.evidence) = (None, None);
        (edited.ticket.is_unread, edited.team.untold) = (false, None);
        edited.team.proposal.pushed.iter_mut().for_each(|pushed| pushed.shared = None);
        let assignment = self.write_assignment(id)?;
        if lane.ticket.revert.is_some() {
            return self.begin_without_agent(id, session);
        }
        self.instruct(id, &assignment)
    }

    /// Gives the ticket with its amendments and its terms, and keeps that for any agent that takes the lane over.
    pub(super) fn write_assignment(&mut self, id: LaneId) -> Result<String> {
        let (lane, records) = (self.get(id), self.records);
        let assignment =
            wording::assignment(&lane, &records.ticket(id)?, &records.amendments(id)?, &self.allow_rules(&lane));
        records.save_assignment(id, &wording::prompt(&lane, &assignment))?;
        Ok(assignment)
    }

    /// Lets the worker run the lane's set-up and checks, as they are now, without asking.
    pub(super) fn grant_commands(&mut self, id: LaneId, worker: SessionId) -> Result<()> {
        let commands = self.get(id).settings.commands();
        commands.iter().try_for_each(|command| session::grant_command(self.step, worker, command))
    }

    pub(super) fn allow_rules(&self, lane: &Lane) -> Vec<Rule> {
        self.worker(lane).map(|worker| self.step.core().rules_in_force(worker, false).allow).unwrap_or_default()
    }

    /// What the person, or the ticket's author, has said to a worker in this step becomes part of its ticket.
    pub(super) fn take_amendments(&mut self) -> Result<()> {
        for (id, caller, text) in self.step.take_words_for_workers() {
            if self.lanes.get(id).is_some_and(|lane| lane.is_under(self.step.core(), caller)) {
                self.amend(id, &self.author(caller), &text)?;
            }
        }
        Ok(())
    }

    pub(super) fn author(&self, caller: Caller) -> Author {
        let name = self.step.core().name_of(caller).to_string();
        let role = match caller {
            Caller::Person => "the person".into(),
            Caller::Agent(_) => format!("the agent `{name}`, which is in charge of it"),
        };
        Author { name, role }
    }

    /// Adds to the ticket. Earlier verdicts were given for the old ticket, so the same change may be reviewed again.
    pub(super) fn amend(&mut self, id: LaneId, author: &Author, text: &str) -> Result<()> {
        let (name, by) = (&author.name, author.role.clone());
        self.note_demand(id, name);
        self.record_with(id, format!("{name} amends the ticket"), text::clip(text, 32 << 10).into_owned())?;
        let question = match &self.get(id).phase {
            Phase::Stuck { reason, .. } if reason.code == Code::WorkerQuestion => Some(reason.message.clone()),
            _ => None,
        };
        self.records.add_amendment(id, &Amendment { by, text: text::clip(text, AMENDMENT_BYTES).into(), question })?;
        self.write_assignment(id)?;
        self.end_verdicts(id);
        Ok(())
    }

    pub(super) fn end_verdicts(&mut self, id: LaneId) {
        let lane = self.edit(id);
        if lane.landing.commit.is_none() {
            lane.review.blocked_trees.clear();
            // The worker may never get to the words, so its going on cannot be what sends the lane back to its gates.
            (lane.change.passed.review, lane.has_new_terms) = (false, true);
            // A move that is under way may still land the change, on the SHIP that it has.
            let may_still_land = lane.is_being_moved();
            lane.review.verdict.take_if(|verdict| *verdict == Verdict::Ship && !may_still_land);
        }
    }

    /// A worker that was parked may have lost its environment while its lane has one.
    pub(super) fn share_env_with_worker(&mut self, lane: &Lane) {
        let lacking = self.worker(lane).map(|worker| worker.id).filter(|id| self.step.core().own_env(*id).is_none());
        if let Some((worker, env)) = lacking.zip(self.env_for_agents(lane)) {
            session::set_env(self.step, worker, env);
        }
    }

    pub(super) fn instruct(&mut self, id: LaneId, text: &str) -> Result<()> {
        let lane = self.get(id);
        if let Some(worker) = lane.worker.id {
            self.share_env_with_worker(&lane);
            // The worker of a revert has had no task until now, so it has yet to be told its ticket.
            let is_first = lane.ticket.revert.is_some() && self.worker(&lane).and_then(latest_task).is_none();
            let text = if is_first { format!("{}\n\n{text}", self.write_assignment(id)?) } else { text.into() };
            session::instruct(self.step, worker, &wording::prompt(&lane, &text))?;
        }
        self.edit(id).worker.dialogue.topic.take_if(|topic| *topic != Topic::Message);
        self.enter(id, Phase::WORKING)
    }

    /// Resumes the worker after a retry. Any tasks that were held for it run first.
    pub(super) fn resume_worker(&mut self, lane: &Lane, prompt: Option<&str>) -> Result<()> {
        if let Some(worker) = self.worker(lane).filter(|worker| worker.mail.counts.held > 0).map(|worker| worker.id) {
            session::resume(self.step, Caller::Person, worker)?;
        }
        let untold = self.edit(lane.id).team.untold.take();
        match &Vec::from_iter(prompt.into_iter().chain(untold.as_deref()))[..] {
            [] => self.enter(lane.id, Phase::WORKING),
            parts => self.instruct(lane.id, &parts.join("\n\n")),
        }
    }

    pub(super) fn follow_worker(&mut self, lane: &Lane, is_asked_for_outcome: bool) -> Result<()> {
        let Some(worker) = self.worker(lane).filter(|worker| is_idle(worker)) else { return Ok(()) };
        let Some((task, status)) = latest_task(worker) else { return self.go_on_without_agent(lane) };
        let (session, turns) = (worker.id, worker.turns.count);
        match status {
            Status::Done | Status::Review => {
                let summary = worker.turns.task.as_ref().and_then(|task| task.summary.clone()).unwrap_or_default();
                self.record(lane.id, format!("the worker is done: {}", text::one_line(&summary)))?;
                if let Some(warning) = self.step.result_of(task)?.warning {
                    self.warn(lane.id, warning);
                }
                self.hear_summary(lane.id, summary, status, turns);
                self.enter(lane.id, Phase::Pinning)
            }
            Status::Replied if self.expects_mail(lane, worker) => Ok(()),
            Status::Replied if !is_asked_for_outcome => {
                session::instruct(self.step, session, &wording::prompt(lane, wording::NO_OUTCOME))?;
                self.enter(lane.id, Phase::Working { is_asked_for_outcome: true })
            }
            _ => Err(why_stuck(&lane.name, self.step.result_of(task)?)),
        }
    }

    fn hear_summary(&mut self, id: LaneId, summary: String, status: Status, turns: u64) {
        let lane = self.edit(id);
        let is_new_turn = std::mem::replace(&mut lane.worker.turns_at_pin, turns) != turns;
        if status == Status::Review {
            lane.worker.dialogue.wish_for_review = Some(summary.clone());
            if is_new_turn {
                lane.note_new_concern();
            }
        }
        let dialogue = &mut lane.worker.dialogue;
        (dialogue.is_rewritten, dialogue.pins_again) = (false, 0);
        match dialogue.topic {
            _ if !is_new_turn => {}
            None => dialogue.summary = summary,
            Some(Topic::Message) => {
                (dialogue.message, dialogue.topic) = (Some(summary).filter(|own| !own.trim().is_empty()), None)
            }
            Some(Topic::LeftOut | Topic::Merge) => {}
        }
    }

    /// Whether the worker waits for lanes or agents that it has started. It states its outcome after their reports.
    fn expects_mail(&self, lane: &Lane, worker: &Session) -> bool {
        let has_lanes_under_way = self.lanes.inner_lane_under_way(lane, self.step.core()).is_some();
        let can_be_woken = worker.state() != State::Stopped && worker.spending.over_budget.is_none();
        let has_mail = worker.mail.counts.waking + worker.mail.counts.withheld > 0;
        can_be_woken && (has_mail || has_lanes_under_way || self.step.core().has_busy_children(worker.id))
    }

    /// A stuck lane goes on when its worker gets another task, or its task another result.
    pub(super) fn go_on_if_worker_has(&mut self, lane: &Lane, task: Option<(MessageId, Status)>) -> Result<bool> {
        let Some(latest) = self.worker(lane).and_then(latest_task) else { return Ok(false) };
        let is_going_on = matches!(latest.1, Status::Queued | Status::Running) || latest.1.is_success();
        if Some(latest) == task || !is_going_on {
            return Ok(false);
        }
        if self.env(lane.id).is_none() {
            // The command that woke the worker has given it an environment.
            let Some(env) = lane.worker.id.and_then(|worker| self.step.core().own_env(worker)).cloned() else {
                return Ok(false);
            };
            self.set_env(lane.id, env)?;
        }
        self.return_to_work(lane.id, "the worker has gone on")?;
        Ok(true)
    }

    pub(super) fn retire(&mut self, lane: &Lane) -> Result<()> {
        if let Some(worker) = self.worker(lane).filter(|worker| worker.state() != State::Stopped) {
            if !worker.run().is_some_and(|run| run.is_exiting()) {
                let id = worker.id;
                session::stop(self.step, Caller::Person, id)?;
                self.moves += 1;
            }
            return Ok(());
        }
        let worktree = lane.require_worktree()?;
        let is_guest = |other: &&Session| other.state() != State::Stopped && other.spec.cwd.starts_with(&worktree.path);
        let guest =
            self.step.core().sessions().find(is_guest).map(|guest| format!("`{}` is running in it", guest.name()));
        let is_inner = |other: &&Rc<Lane>| other.target.repository().starts_with(&worktree.path);
        let inner =
            self.lanes.open.values().find(is_inner).map(|inner| format!("the lane `{}` lands there", inner.name));
        let unmerged = lane.team.proposal.has_unmerged_work.then(|| "the merge lacks some of its work".into());
        match guest.or(inner).or(unmerged) {
            Some(why) => self.retired(lane, Retired::Kept(why)),
            // The worker has been removed, and that has dealt with its folder too.
            None if self.worker(lane).is_none() => self.retired(lane, Retired::Gone(None)),
            None => {
                let (folder, pinned) = (lane.folder()?, lane.require_pin()?.commit);
                self.run(
                    lane,
                    Job::Retire(RetireRequest { lane: lane.id.0, folder, target: lane.target.clone(), pinned }),
                )
            }
        }
    }

    pub(super) fn retired(&mut self, lane: &Lane, retired: Retired) -> Result<()> {
        let id = lane.id;
        if let Some(worker) = self.worker(lane).map(|worker| worker.id) {
            session::retire(self.step, worker, matches!(retired, Retired::Gone(_)));
        }
        match retired {
            Retired::Kept(why) => self.record(id, format!("its worktree and branch stay: {why}"))?,
            Retired::Gone(shelf) => {
                self.edit(id).worker.worktree = None;
                if let Some(shelf) = shelf {
                    let shelf = shelf.display();
                    self.record(id, format!("its own files that were left out stay for 7 days in {shelf}"))?;
                }
            }
        }
        // `lane ls` reads every landed lane, so the data that only the work needed is dropped.
        let edited = self.edit(id);
        (edited.baseline, edited.worker.merges) = (Default::default(), Vec::new());
        if let Some(evidence) = &mut edited.change.evidence {
            evidence.message.clear();
        }
        (edited.team.heard, edited.team.proposal.text) = Default::default();
        self.enter(id, Phase::Landed)?;
        self.let_go_of_env(&self.get(id))
    }
}

/// The reason for being stuck, when the worker's latest task is held or has ended without success.
fn why_stuck(name: &str, result: TurnResult) -> Error {
    let said = result.summary.as_ref().or(result.error.as_ref().map(|error| &error.message)).or(result.reply.as_ref());
    let said = text::clip(said.map_or("", String::as_str), 2048).into_owned();
    match (result.status, result.error) {
        (_, Some(error)) if error.code == Code::BudgetExceeded => wording::over_budget(name, error),
        (Status::Question, _) => Error::new(Code::WorkerQuestion, format!("the worker asks: {said}"))
            .hint(format!("lanemux send {name} ANSWER")),
        (Status::Cancelled, _) => Error::new(Code::WorkerStopped, "the worker's task was cancelled"),
        (Status::Held, _) => Error::new(Code::WorkerHeld, "the worker stopped before its task ran"),
        (Status::Replied, _) => Error::new(Code::WorkerNoOutcome, format!("the worker states no outcome: {said}")),
        _ => Error::new(Code::WorkerFailed, format!("the worker failed: {said}")),
    }
}

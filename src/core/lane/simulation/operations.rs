//! Carrying out operations on the model of git. Each answers as the real job would.

use std::rc::Rc;

use serde_json::json;

use super::repository::{Kind, Obstacle, Tree, changes, fails, has};
use super::witness::AskedReview;
use super::world::LaneWorld;
use super::{TICKET, invariants};
use crate::api::wire::{self, GateRequest, NewSession, Workplace, Worktree};
use crate::base::error::{Code, Error};
use crate::core::job::{
    Candidate, CaughtUp, CheckFailure, CheckRequest, Checked, CombineRequest, Combined, HookRun, Inspection, Job,
    JobResult, LandRequest, Landing, LeftOut, MergeIn, PinRequest, Pinning, Retired, Rev, Stage, Tip, Work,
};
use crate::core::operation::{Admitted, Answer, OperationKind, Outcome};
use crate::core::session::Caller;

/// How an operation goes, where the model leaves that open.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Luck {
    Good,
    /// A check fails for no reason, or the person's checkout is busy. An operation that was told to stop does so in time.
    Bad,
    /// The job breaks before it has done anything.
    Lost,
    /// The job does its work, and breaks before it has said so.
    LostLate,
}

fn owner(worktree: &Worktree) -> &str {
    worktree.path.to_str().unwrap()
}

fn failure(stage: Stage, command: &str) -> CheckFailure {
    CheckFailure::new(stage, command, "failed")
}

fn tip_at(rev: Rev) -> Tip {
    Tip { rev, included: String::new() }
}

fn paths_with(files: &Tree, kinds: &[Kind]) -> Vec<String> {
    files.iter().filter(|(_, file)| kinds.contains(&file.kind)).map(|(path, _)| path.clone()).collect()
}

fn edit_in_the_way() -> Error {
    Error::new(Code::TargetBusy, "a file is in the way")
}

impl LaneWorld {
    pub fn finish_operation(&mut self, number: u64, luck: Luck) {
        let operation = self.services.tables.borrow_mut().operations.remove(&number).unwrap();
        let can_stop = !matches!(&*operation, OperationKind::OneJob(job) if !job.can_be_abandoned());
        let lost = Err(Error::new(Code::GitFailed, "it broke"));
        let outcome = match (&*operation, luck) {
            (_, Luck::Bad) if can_stop && self.abandoned.contains(&number) => {
                Err(Error::new(Code::Cancelled, "it was stopped"))
            }
            (OperationKind::OneJob(job), Luck::LostLate) => {
                self.run_job(job, Luck::Good);
                lost
            }
            (_, Luck::Lost | Luck::LostLate) => lost,
            (OperationKind::OneJob(job), _) => Ok(Answer::Job(self.run_job(job, luck))),
            (OperationKind::Prepare(prepare), _) => self.start_worker(&prepare.new),
            (OperationKind::Gate(gate), _) => self.convene(&gate.request),
            _ => panic!("no lane has a reason to begin this operation"),
        };
        if let OperationKind::OneJob(job) = &*operation {
            self.witness.job_ended(number, job, &outcome, self.sessions.now);
        }
        // It goes through JSON, as a stored one does.
        let stored = serde_json::from_value(json!(outcome)).unwrap();
        self.services.tables.borrow_mut().outcomes.insert(number, Rc::new(stored));
    }

    /// The worker's first draft is in its folder at once.
    fn start_worker(&mut self, new: &NewSession) -> Outcome {
        let start = self.tip_of(&self.open_lane(&new.name).unwrap().target);
        let base_commit = self.repository.make_folder(&new.name, start);
        let worktree = Worktree { path: new.name.clone().into(), base_commit, ..Worktree::default() };
        let workplace = Workplace::Worktree { worktree, ran_setup: false };
        let session = self.sessions.create(Caller::Person, NewSession { workplace, ..new.clone() })?;
        let story = self.witness.story(&new.name);
        story.wants_review = false;
        self.repository.edit(&new.name, story.first_draft.take().unwrap_or(Kind::Sound));
        Ok(Answer::Admitted(Admitted { session, first_task: None, note: None, existed: false }))
    }

    fn convene(&mut self, request: &GateRequest) -> Outcome {
        let mut reviews = Vec::new();
        for harness in &request.harnesses {
            let name = format!("review{}", self.sessions.serial());
            let new = NewSession {
                name: name.clone(),
                text: Some("review this".into()),
                is_review_box: true,
                workplace: Workplace::Snapshot(Worktree::default()),
                rules: request.rules.clone(),
                ..NewSession::default()
            };
            let id = self.sessions.create(Caller::Person, new)?;
            let task = self.sessions.session(id).turns.task.as_ref().unwrap().message;
            self.witness.story(request.session.as_ref().unwrap()).reviews.push(AskedReview {
                reviewer: harness.clone(),
                task,
                tree: self.repository.rev(request.rev.as_ref().unwrap()).tree,
                fork: request.base.clone().unwrap(),
                background: request.background.clone().unwrap(),
            });
            let target = wire::Target { name, message: Some(task), worktree: None };
            reviews.push(wire::Review { harness: harness.clone(), target, reused: false });
        }
        let change = json!({ "dirty": false, "snapshot": "", "fromBase": [], "withheld": [] });
        let change = serde_json::from_value(change).unwrap();
        Ok(Answer::Panel(wire::Panel { change, summary: String::new(), notes: Vec::new(), reviews }))
    }

    fn run_job(&mut self, job: &Job, luck: Luck) -> JobResult {
        match job {
            Job::Look(target) => JobResult::Look(tip_at(self.tip_of(target))),
            Job::Pin(request) => JobResult::Pin(self.pin(request)),
            Job::Combine(request) => JobResult::Combine(self.combine(request)),
            Job::Check(request) => JobResult::Check(self.check(request, luck)),
            Job::CatchUp(request) => {
                let conflicts = self.repository.catch_up(owner(&request.folder.worktree), request);
                JobResult::CatchUp(conflicts.map(|conflicts| CaughtUp { conflicts, targets_side: String::new() }))
            }
            Job::SetUp(request) => {
                JobResult::SetUp((luck == Luck::Bad).then(|| failure(Stage::SetUp, &request.command)))
            }
            Job::Land(request) => JobResult::Land(self.land(request, luck)),
            Job::Propose(request) => JobResult::Propose(self.propose(request, luck != Luck::Bad)),
            Job::Probe(request) => JobResult::Probe(self.probe(request)),
            Job::FindMerge(request) => JobResult::FindMerge(Ok(self.find_merge(request))),
            Job::FindObstacle(request) => JobResult::FindObstacle(self.find_obstacle(request)),
            Job::Retire(request) => {
                match self.repository.is_current(owner(&request.folder.worktree), &request.pinned) {
                    true => JobResult::Retire((Retired::Gone(None), None)),
                    false => JobResult::Retire((Retired::Kept("it has a commit that did not land".into()), None)),
                }
            }
            Job::ClearCheckout(_) => JobResult::ClearCheckout(()),
            _ => panic!("no lane here has a reason to {}", job.action()),
        }
    }

    fn is_current(&self, candidate: &Candidate) -> bool {
        self.repository.is_current(owner(&candidate.worktree), &candidate.pin.commit)
    }

    fn pin(&mut self, request: &PinRequest) -> Pinning {
        let Some(pin) = self.repository.pin(owner(&request.folder.worktree), request.rewrite.as_ref()) else {
            return Pinning { work: Work::Unfinished("the rewrite conflicts".into()), left_out: LeftOut::default() };
        };
        let change = self.repository.change_of(&pin);
        let left_out = LeftOut { stashes: paths_with(&change, &[Kind::Stashed]), ..LeftOut::default() };
        if change.is_empty() {
            return Pinning { work: Work::Unchanged, left_out };
        }
        let taken = request.merges.iter().rposition(|merge| merge.tip == pin.fork).map_or(0, |last| last + 1);
        let kept_in = |merge: &MergeIn| {
            let before = self.repository.tree(&merge.before);
            let is_kept = |path: &&String| change.get(*path).is_some_and(|file| before.get(*path) == Some(file));
            Vec::from_iter(merge.conflicted.iter().filter(is_kept).cloned())
        };
        let inspection = Inspection {
            flaws: paths_with(&change, &[Kind::Secret, Kind::Markers]),
            protected: paths_with(&change, &[Kind::Protected]),
            kept: Vec::new(),
            one_sided: request.merges[..taken].iter().flat_map(kept_in).collect(),
        };
        Pinning { work: Work::Pinned { pin, inspection, message: request.message.clone() }, left_out }
    }

    fn combine(&mut self, CombineRequest { candidate, onto, guard, .. }: &CombineRequest) -> Option<Combined> {
        if !self.is_current(candidate) {
            return None;
        }
        let onto = onto.clone().unwrap_or(self.tip_of(&candidate.target));
        let (files, conflicted) = self.repository.merge_pin(&candidate.pin, &onto.commit);
        let change = changes(self.repository.tree(&onto.tree), &files);
        let tests = paths_with(&change, &[Kind::EditsTests, Kind::WeakensTests]);
        let mut with_old_tests = None;
        if guard.is_some() && conflicted.is_empty() && !tests.is_empty() {
            let mut files = files.clone();
            for file in files.iter_mut().filter(|(path, _)| tests.contains(path)).map(|(_, file)| file) {
                file.kind = if file.kind == Kind::WeakensTests { Kind::Broken } else { Kind::Sound };
            }
            with_old_tests = Some((self.repository.new_commit(files), tests));
        }
        let merged = self.repository.new_commit(files);
        let combined = Combined {
            onto: tip_at(onto),
            merged,
            conflicted,
            with_old_tests,
            deleted_tests: Vec::new(),
            only_new_tests: None,
        };
        self.witness.story(owner(&candidate.worktree)).last_merge =
            Some((combined.clone(), self.repository.tips.len() - 1));
        Some(combined)
    }

    fn check(&mut self, CheckRequest { onto, rev, recipe, hooks, .. }: &CheckRequest, luck: Luck) -> Checked {
        let mut files = self.repository.tree(&rev.tree).clone();
        let failed = |stage, command: &str| Checked { failure: Some(failure(stage, command)), ..Checked::default() };
        if let Some(setup) = recipe.setup.as_ref().filter(|setup| fails(setup, &files)) {
            return failed(Stage::SetUp, setup);
        }
        if let HookRun::OnChange { message, .. } = hooks {
            let change = changes(self.repository.tree(&onto.tree), &files);
            if has(&change, Kind::Rejected) {
                return failed(Stage::Hook, "pre-commit");
            }
            if let Some(path) = paths_with(&change, &[Kind::Unformatted, Kind::NeverFormatted]).pop() {
                let kind = if change[&path].kind == Kind::Unformatted { Kind::Sound } else { Kind::NeverFormatted };
                files.insert(path, self.repository.new_file(kind));
                let rewrite = Some((rev.commit.clone(), self.repository.new_commit(files).commit));
                return Checked { rewrite, ..Checked::default() };
            }
            if has(&change, Kind::NeedsMessage) && message.starts_with(TICKET) {
                return failed(Stage::Message, "commit-msg");
            }
        }
        let failing = recipe.checks.iter().find(|check| luck == Luck::Bad || fails(check, &files));
        failing.map_or(Checked::default(), |check| failed(Stage::Check, check))
    }

    fn land(&mut self, request: &LandRequest, luck: Luck) -> Landing {
        let LandRequest { candidate, delivery, .. } = request;
        let (name, tip) = (owner(&candidate.worktree), self.repository.tip());
        if let Some((from, to)) = self.witness.story(name).moved.clone()
            && self.repository.is_on_target(&to)
        {
            return Landing::Moved { from, to };
        }
        if !self.is_current(candidate) {
            return Landing::Stale;
        }
        if tip.tree != delivery.onto {
            return Landing::Outrun;
        }
        invariants::it_may_land(self, name, request);
        if tip.tree == delivery.tree {
            self.witness.story(name).was_found_on_target = true;
            return Landing::AlreadyThere(tip.commit);
        }
        let files = self.repository.tree(&delivery.tree).clone();
        if luck == Luck::Bad || self.repository.obstacle == Some(Obstacle::Rebase) {
            return Landing::Busy(Error::new(Code::TargetBusy, "the checkout is busy"));
        }
        if self.repository.is_edit_in_the_way(&files) {
            return Landing::EditInTheWay(edit_in_the_way());
        }
        let (from, to) = (tip.commit, self.repository.commit_on_target(files).commit);
        self.witness.story(name).moved = Some((from.clone(), to.clone()));
        Landing::Moved { from, to }
    }

    fn find_obstacle(&self, candidate: &Candidate) -> Option<Error> {
        let (files, conflicted) = self.repository.merge_pin(&candidate.pin, &self.repository.tip().commit);
        let is_obstructed = self.is_current(candidate) && self.repository.is_edit_in_the_way(&files);
        (conflicted.is_empty() && is_obstructed).then(edit_in_the_way)
    }
}

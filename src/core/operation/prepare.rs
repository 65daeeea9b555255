//! `new --worktree`: wait for the name, plan the worktree, build it, and create the session in it.

use serde::{Deserialize, Serialize};

use super::moves::{Admitted, Answer, Move, OperationServices, Scene};
use crate::api::wire::{IfExists, NewSession, Workplace, Worktree};
use crate::base::error::{Code, Result};
use crate::core::job::Confinement;
use crate::core::job::{BuildRequest, FolderSetUp, Job, JobResult, Original, Plan, PlanRequest};

/// The operation that creates a session in a new worktree. Its answer is [`Admitted`].
#[derive(Clone, Serialize, Deserialize)]
pub struct Prepare {
    pub new: NewSession,
    base: Option<String>,
    setup: Option<String>,
    original: Option<Original>,
    /// If this is set, the worktree is a lane's private clone.
    for_lane: Option<FolderSetUp>,
    stage: Stage,
}

#[derive(Clone, Serialize, Deserialize)]
enum Stage {
    /// Another operation may be making or removing a worktree of this name.
    Waiting,
    Planning {
        is_name_free: bool,
    },
    Building(Box<Plan>),
}

impl Prepare {
    pub fn new(new: NewSession, original: Option<Original>, for_lane: Option<FolderSetUp>) -> Self {
        let (base, setup) = match new.workplace.clone() {
            Workplace::NewWorktree { base, setup } => (base, setup),
            _ => (None, None),
        };
        Self { new, base, setup, original, for_lane, stage: Stage::Waiting }
    }

    /// `result` is that of the job that the stage has run, if it has run one.
    pub(super) fn advance(&mut self, scene: &mut Scene, result: Option<Result<JobResult>>) -> Result<Move> {
        match (self.stage.clone(), result) {
            (Stage::Planning { is_name_free }, Some(Ok(JobResult::Plan(plan)))) => {
                self.build(scene, plan, is_name_free)
            }
            (Stage::Building(plan), Some(Ok(_))) => self.create_session(scene, *plan),
            // The branch is somebody else's, so it must not be taken back.
            (Stage::Building(_), Some(Err(error))) if error.code == Code::GitExists => Ok(Move::end(Err(error))),
            (_, Some(Err(error))) => Err(error),
            _ => Ok(self.plan(scene)),
        }
    }

    fn plan(&mut self, scene: &Scene) -> Move {
        if !self.is_ready(scene.services) {
            self.stage = Stage::Waiting;
            return Move::Wait;
        }
        let NewSession { name, cwd, .. } = &self.new;
        let is_name_free = scene.step.core().lookup(name).is_none();
        self.stage = Stage::Planning { is_name_free };
        let (base, original) = (self.base.clone(), self.original.clone());
        // A lane has tried the sandbox when it was added.
        let sandbox = self.confinement().filter(|_| self.for_lane.is_none());
        Move::Run(Job::Plan(PlanRequest {
            name: name.clone(),
            cwd: cwd.clone(),
            base,
            is_name_free,
            original,
            sandbox,
        }))
    }

    fn confinement(&self) -> Option<Confinement> {
        self.new.sandbox.then(|| Confinement::of(&self.new))
    }

    fn build(&mut self, scene: &Scene, mut plan: Plan, was_name_free: bool) -> Result<Move> {
        let core = scene.step.core();
        if let Some(existing) = core.lookup(&self.new.name)
            && self.new.if_exists == IfExists::Keep
        {
            existing.require_same_as(&self.new, Some(&plan.worktree.repository))?;
            let kept = Admitted { session: existing.id, first_task: None, note: None, existed: true };
            return Ok(Move::end(Ok(Answer::Admitted(kept))));
        }
        core.require_name_free(&self.new.name)?;
        if !was_name_free {
            // The session of this name has been removed meanwhile, and its worktree may still be there.
            return Ok(self.plan(scene));
        }
        plan.worktree.is_clone = self.for_lane.is_some() || self.new.sandbox;
        self.stage = Stage::Building(Box::new(plan.clone()));
        Ok(Move::Run(Job::Build(BuildRequest {
            plan,
            setup: self.setup.clone(),
            for_lane: self.for_lane.clone(),
            sandbox: self.confinement(),
        })))
    }

    fn create_session(&self, scene: &mut Scene, plan: Plan) -> Result<Move> {
        let workplace = Workplace::Worktree { worktree: plan.worktree, ran_setup: self.setup.is_some() };
        let new = NewSession { cwd: plan.cwd, origin: Some(self.new.cwd.clone()), workplace, ..self.new.clone() };
        Ok(Move::end(Ok(Answer::Admitted(scene.services.admit(scene.step, scene.caller, &new)?))))
    }

    pub(super) fn is_ready(&self, services: &dyn OperationServices) -> bool {
        !services.is_claimed(&self.new.name)
    }

    pub(super) fn claims(&self, name: &str) -> bool {
        self.new.name == name && !matches!(self.stage, Stage::Waiting)
    }

    /// The worktree, if any part of it may exist.
    pub(super) fn to_take_back(&self) -> Vec<Worktree> {
        match &self.stage {
            Stage::Building(plan) => vec![plan.worktree.clone()],
            Stage::Waiting | Stage::Planning { .. } => Vec::new(),
        }
    }
}

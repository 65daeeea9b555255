//! What the hub does for the lanes: it runs their operations, and detaches their environments.

use std::path::Path;
use std::rc::Rc;

use super::Hub;
use super::agents::configured::project_of;
use super::environments::detachment::Detachment;
use super::operations::ServicesFor;
use crate::api::wire::{Env, SessionId};
use crate::base::error::Result;
use crate::core::gates::check_text;
use crate::core::lane::{Board, Lane, LaneServices, Records, Settings};
use crate::core::operation::{Operation, OperationKind, Outcome};
use crate::core::session::{Caller, Core, Step};

impl LaneServices for Hub {
    fn records(&self) -> &dyn Records {
        &self.store
    }

    fn begin(&self, step: &mut Step, caller: Caller, env: Option<Rc<Env>>, kind: OperationKind) -> Result<String> {
        // A lane's sessions are made with the person's authority, since whoever added it was checked then.
        let author = if matches!(kind, OperationKind::Prepare(_)) { Caller::Person } else { caller };
        let key = Self::new_key(step.now())?;
        let services = ServicesFor { hub: self, key: &key, env: env.as_ref() };
        let mut operation = Operation::begin(step, &services, author, kind)?;
        operation.is_unattended = true;
        operation.caller_of_jobs = Some(caller);
        self.store_new_operation(step, &key, operation, env)?;
        Ok(key)
    }

    fn take_outcome(&self, key: &str) -> Result<Option<Outcome>> {
        self.store.take_outcome(key)
    }

    fn detach(&self, core: &Core, lane: &Lane, env: Rc<Env>) -> (Rc<Env>, Vec<String>) {
        let checkout = project_of(core, &lane.settings.worker.cwd).unwrap_or(lane.target.origin().into());
        let (detached, warnings) = self.detachment(&checkout, &lane.settings).apply(&env);
        (Rc::new(detached), warnings)
    }
}

impl Hub {
    pub(super) fn detachment<'a>(&'a self, checkout: &'a Path, settings: &'a Settings) -> Detachment<'a> {
        Detachment {
            checkout,
            state: &self.home.state,
            given: &settings.worker.equipment.variable_names,
            installs_as_editable: settings.commands().iter().any(|command| check_text::installs_as_editable(command)),
        }
    }

    /// The environment for an agent that is about to be launched. A worker may have been given a new one by a message.
    pub(super) fn env_for_launch(&self, core: &Core, id: SessionId, env: Rc<Env>) -> Rc<Env> {
        match self.lanes.borrow().worked_on_by(id) {
            Some(lane) => self.detach(core, lane, env).0,
            None => env,
        }
    }

    /// Call it within a change or a rehearsal, which undo it with the step.
    pub(super) fn change_lanes<T>(&self, step: &mut Step, apply: impl FnOnce(&mut Board) -> Result<T>) -> Result<T> {
        self.lanes.borrow_mut().change(step, self, apply)
    }

    /// Says whether any lane has moved.
    pub(super) fn advance_lanes(&self, step: &mut Step) -> Result<bool> {
        if self.lanes.borrow().is_empty() {
            return Ok(false);
        }
        let before = self.lanes.borrow().version;
        self.change_lanes(step, |_| Ok(()))?;
        Ok(self.lanes.borrow().version != before)
    }
}

//! Which lanes wait to get their environments back after a reboot.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::api::wire::{Env, LaneId};
use crate::base::error::Result;

/// The lanes that a new hub has found without their environments. It is not stored.
#[derive(Clone, Default)]
pub(super) struct Recovery {
    pub lanes: BTreeSet<LaneId>,
    /// What `env_command` has given, once it has ended.
    pub offer: Option<Result<Rc<Env>>>,
}

impl Recovery {
    pub(super) fn awaits(&self, id: LaneId) -> bool {
        self.lanes.contains(&id)
    }

    pub(super) fn forget(&mut self, id: LaneId) {
        self.lanes.remove(&id);
        self.offer.take_if(|_| self.lanes.is_empty());
    }
}

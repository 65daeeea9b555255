//! The environments of all sessions, lanes and operations. One may hold secrets, so they are in memory, and never stored.
//!
//! The table remembers what a step has changed. So the step can be undone, and the hub can pass each change on to the
//! process that holds the environments while no hub runs.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::api::wire::{Env, LaneId, SessionId};

/// A holder that an earlier release has started reads this shape.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Owner {
    Session(SessionId),
    /// An operation, by its key.
    Operation(String),
    Lane(LaneId),
}

#[derive(Default)]
pub struct Environments {
    pub all: BTreeMap<Owner, Rc<Env>>,
    /// What each owner had before the latest step changed that.
    before: BTreeMap<Owner, Option<Rc<Env>>>,
}

impl Environments {
    /// `None` takes the owner's environment away.
    pub fn set(&mut self, owner: Owner, env: Option<Rc<Env>>) {
        let earlier = match env {
            Some(env) => self.all.insert(owner.clone(), env),
            None => self.all.remove(&owner),
        };
        self.before.entry(owner).or_insert(earlier);
    }

    /// The owners that the latest step has changed, each with what it has now.
    pub fn changes(&self) -> impl Iterator<Item = (&Owner, Option<&Rc<Env>>)> {
        self.before.keys().map(|owner| (owner, self.all.get(owner)))
    }

    pub fn begin_step(&mut self) {
        self.before.clear();
    }

    pub fn undo_step(&mut self) {
        for (owner, env) in std::mem::take(&mut self.before) {
            self.set(owner, env);
        }
    }
}

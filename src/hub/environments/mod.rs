//! Keeping the holder's copy of each environment up to date, and taking them back from it at a start.

pub mod detachment;
pub mod holder;

use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use super::{Hub, complain};
use crate::api::wire::Env;
use crate::base::error::Context;
use crate::core::session::Core;
use crate::hub::environments::holder::{Connection, Owner};

impl Hub {
    /// Gives the sessions' and the lanes' environments to their cores, and returns those of operations, by key.
    pub(super) fn restore_envs(&self) -> BTreeMap<String, Rc<Env>> {
        let mut of_operations = BTreeMap::new();
        let Ok((holder, held)) = Connection::open(&self.home) else {
            let _ = std::fs::remove_file(self.home.env_socket());
            return of_operations;
        };
        for (env, owners) in held {
            for owner in owners {
                match &owner {
                    Owner::Operation(key) => {
                        of_operations.insert(key.clone(), env.clone());
                    }
                    Owner::Lane(id) => {
                        if !self.lanes.borrow_mut().restore_env(*id, env.clone()) {
                            let _ = holder.set(owner, None);
                        }
                    }
                    Owner::Session(id) => {
                        if !self.core.borrow_mut().restore_env(*id, env.clone()) {
                            let _ = holder.set(owner, None);
                        }
                    }
                }
            }
        }
        self.env_holder.replace(Some(holder));
        of_operations
    }

    /// This comes before the commit of whatever needs the environment, so that the next hub never finds one without the
    /// other. A failure is only logged, since this hub has its own copy.
    pub(super) fn hold_env(&self, core: &Core, owner: Owner, env: Rc<Env>) {
        let mut holder = self.env_holder.borrow_mut();
        if holder.as_ref().is_some_and(|holder| holder.set(owner.clone(), Some(env.clone())).is_ok()) {
            return;
        }
        *holder = None;
        match self.start_env_holder(core, owner, env).context("start the process that holds environments") {
            Ok(started) => *holder = Some(started),
            Err(error) => complain(&error),
        }
    }

    pub(super) fn forget_env(&self, owner: Owner) {
        if let Some(holder) = &*self.env_holder.borrow() {
            // If the holder is gone, it has forgotten too.
            let _ = holder.set(owner, None);
        }
        if self.operations.borrow().is_empty()
            && self.lanes.borrow().envs().is_empty()
            && self.core.borrow().own_envs().next().is_none()
        {
            self.end_env_holder();
        }
    }

    /// The new holder is given this environment, and all others that the hub has.
    fn start_env_holder(&self, core: &Core, owner: Owner, env: Rc<Env>) -> io::Result<Connection> {
        let holder = Connection::start(&self.home)?;
        holder.set(owner, Some(env))?;
        for (id, env) in core.own_envs() {
            holder.set(Owner::Session(id), Some(env.clone()))?;
        }
        for (id, env) in self.lanes.borrow().envs() {
            holder.set(Owner::Lane(*id), Some(env.clone()))?;
        }
        for (key, running) in self.operations.borrow().iter() {
            holder.set(Owner::Operation(key.clone()), running.env.clone())?;
        }
        Ok(holder)
    }

    /// For when it holds nothing, and for `hub stop`, which leaves no process.
    pub(super) fn end_env_holder(&self) {
        if let Some(holder) = self.env_holder.take() {
            let _ = holder.end();
        }
        let _ = std::fs::remove_file(self.home.env_socket());
    }
}

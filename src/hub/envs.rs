//! Keeping the holder's copy of each environment up to date, and taking them back from it at a start.

use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use super::{Hub, complain};
use crate::env_holder::{Connection, Owner};
use crate::error::Context;
use crate::wire::Env;

impl Hub {
    /// Gives the sessions' environments to the core, and returns those of operations, by key.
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

    /// A failure costs nothing while this hub lives, so it is only logged.
    pub(super) fn hold_env(&self, owner: Owner, env: Option<Rc<Env>>) {
        let is_needed = env.is_some();
        let mut holder = self.env_holder.borrow_mut();
        if holder.as_ref().is_some_and(|holder| holder.set(owner, env).is_ok()) {
            return;
        }
        *holder = None;
        if is_needed {
            match self.start_env_holder().context("start the process that holds environments") {
                Ok(started) => *holder = Some(started),
                Err(error) => complain(&error),
            }
        }
    }

    fn start_env_holder(&self) -> io::Result<Connection> {
        let holder = Connection::start(&self.home)?;
        for (id, env) in self.core.borrow().own_envs() {
            holder.set(Owner::Session(id), Some(env.clone()))?;
        }
        for (key, running) in self.operations.borrow().iter() {
            holder.set(Owner::Operation(key.clone()), running.env.clone())?;
        }
        Ok(holder)
    }

    /// `hub stop` leaves no process, and so no environment.
    pub(super) fn end_env_holder(&self) {
        if let Some(holder) = self.env_holder.take() {
            let _ = holder.end();
        }
        let _ = std::fs::remove_file(self.home.env_socket());
    }
}

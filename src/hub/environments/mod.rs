//! Keeping the holder's copy of the core's environments up to date, and taking them back from it at a start.

pub mod detachment;
pub mod holder;

use std::io;

use super::{Hub, complain_of};
use crate::base::error::Context;
use crate::core::environments::{Environments, Owner};
use holder::Connection;

impl Hub {
    /// The holder may still have environments of owners that went just as the last hub died. It is told to forget them.
    pub(super) fn restore_envs(&self, is_running: impl Fn(&str) -> bool) {
        let Ok((holder, held)) = Connection::open(&self.home) else { return self.end_env_holder() };
        self.env_holder.replace(Some(holder));
        let mut core = self.core.borrow_mut();
        for (env, owners) in held {
            for owner in owners {
                let exists = match &owner {
                    Owner::Session(id) => core.session(*id).is_ok(),
                    Owner::Lane(id) => self.lanes.borrow().get(*id).is_some() || self.lanes.borrow().has_order(*id),
                    Owner::Operation(key) => is_running(key),
                };
                core.envs.set(owner, exists.then(|| env.clone()));
            }
        }
        self.forget_envs(&core.envs);
    }

    /// Gives the holder a step's new environments. This comes before the commit, so that the next hub never finds an
    /// owner without its environment. A failure is only logged, since this hub has its own copy.
    pub(super) fn hold_envs(&self, envs: &Environments) {
        let mut holder = self.env_holder.borrow_mut();
        let mut new = envs.changes().filter(|(_, env)| env.is_some());
        if !new.all(|(owner, env)| holder.as_ref().is_some_and(|holder| holder.set(owner, env).is_ok())) {
            *holder = complain_of(self.start_env_holder(envs).context("start the process that holds environments"));
        }
    }

    /// Tells the holder which environments a step has dropped. This comes after the commit.
    pub(super) fn forget_envs(&self, envs: &Environments) {
        for (owner, _) in envs.changes().filter(|(_, env)| env.is_none()) {
            if envs.all.is_empty() {
                return self.end_env_holder();
            }
            // If the holder is gone, it has forgotten too.
            let _ = self.env_holder.borrow().as_ref().map(|holder| holder.set(owner, None));
        }
    }

    fn start_env_holder(&self, envs: &Environments) -> io::Result<Connection> {
        let holder = Connection::start(&self.home)?;
        envs.all.iter().try_for_each(|(owner, env)| holder.set(owner, Some(env)))?;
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

//! Driving operations. For each, the hub waits for what the operation needs next, and stores its next move.

use std::rc::Rc;

use serde::de::IgnoredAny;
use tokio::task::spawn_local;
use tokio::time::sleep;

use super::job::JobLink;
use super::lifetime::RETURN_TIME;
use super::running::Running;
use super::{Hub, RETRY_PAUSE, complain_of};
use crate::api::wire::{Env, NewSession, RunId, SessionId, Worktree, request_key_at};
use crate::base::error::{Code, Context, Error, Result};
use crate::base::time::Time;
use crate::core::environments::Owner;
use crate::core::operation::{Admitted, Happened, Next, Operation, OperationKind, OperationServices};
use crate::core::session::{Caller, Step};

/// A result waits this long at most for its commits, since an agent can make git hang in its folder.
const EXPORT_TIME: std::time::Duration = std::time::Duration::from_secs(30);

/// The hub, as one operation sees it.
pub struct ServicesFor<'a> {
    pub hub: &'a Hub,
    pub key: &'a str,
    pub env: Option<&'a Rc<Env>>,
}

impl OperationServices for ServicesFor<'_> {
    fn admit(&self, step: &mut Step, caller: Caller, new: &NewSession) -> Result<Admitted> {
        self.hub.admit(step, caller, new, self.env.cloned().unwrap_or_default())
    }

    fn is_claimed(&self, name: &str) -> bool {
        let operations = self.hub.operations.borrow();
        operations.values().any(|other| other.key != self.key && other.operation.borrow().claims(name))
    }

    fn exists(&self, worktree: &Worktree) -> bool {
        worktree.path.exists()
    }
}

async fn abandon_unless_command_returns(running: Rc<Running>) {
    sleep(RETURN_TIME).await;
    if running.commands.get() == 0 {
        running.abandon();
    }
}

impl Hub {
    /// Does nothing if this key has begun one already.
    pub(super) fn begin_operation(
        self: &Rc<Self>,
        key: &str,
        caller: Caller,
        env: Rc<Env>,
        kind: impl FnOnce(&mut Step) -> Result<OperationKind>,
    ) -> Result<()> {
        if self.has_begun(key)? {
            return Ok(());
        }
        self.change(|step| {
            let kind = kind(step)?;
            let operation = Operation::begin(step, &ServicesFor { hub: self, key, env: Some(&env) }, caller, kind)?;
            self.store_new_operation(step, key, operation, Some(env))
        })
    }

    pub(super) fn store_new_operation(
        &self,
        step: &mut Step,
        key: &str,
        new: Operation,
        env: Option<Rc<Env>>,
    ) -> Result<()> {
        if !matches!(new.next, Next::Ended(_)) {
            step.put_env(Owner::Operation(key.into()), env.clone());
        }
        self.store.save_operation(key, &new)?;
        self.begun.borrow_mut().push(Running::new(key, new, env));
        Ok(())
    }

    /// A key for what the hub begins by itself, with no request behind it.
    pub(super) fn new_key(at: Time) -> Result<String> {
        Ok(request_key_at(at, getrandom::u64().context("get random bytes")?))
    }

    pub(super) fn begin_survey(self: &Rc<Self>, id: SessionId) -> Result<()> {
        let key = Self::new_key(self.now())?;
        let env = self.read(|core, _| core.env(id).cloned()).unwrap_or_default();
        self.begin_operation(&key, Caller::Agent(id), env, |_| Ok(OperationKind::Survey(id)))
    }

    /// If this fails, the commits come out after the next turn, or with `rm`.
    pub(super) fn begin_export(self: &Rc<Self>, id: SessionId) -> Result<()> {
        let clone = self.read_session(id, |session| session.spec.worktree.clone())?;
        let Some(clone) = clone.filter(|clone| clone.branch.is_some()) else { return Ok(()) };
        let key = Self::new_key(self.now())?;
        let env = self.read(|core, _| core.env(id).cloned()).unwrap_or_default();
        self.begin_operation(&key, Caller::Agent(id), env, |_| Ok(OperationKind::Export(id, clone)))
    }

    /// A script may merge a confined session's branch as soon as it has the turn's result.
    pub(super) async fn until_exported(&self, name: &str) {
        let Ok(id) = self.find(name) else { return };
        let is_export = |running: &&Rc<Running>| running.operation.borrow().is_export_of(id);
        let exports: Vec<_> = self.operations.borrow().values().filter(is_export).cloned().collect();
        for running in exports {
            let mut news = running.news.subscribe();
            let ended = async {
                while self.operations.borrow().contains_key(&running.key) {
                    let _ = news.changed().await;
                }
            };
            let _ = tokio::time::timeout(EXPORT_TIME, ended).await;
        }
    }

    pub(super) fn has_begun(&self, key: &str) -> Result<bool> {
        Ok(self.operations.borrow().contains_key(key) || self.store.outcome::<IgnoredAny>(key)?.is_some())
    }

    /// Takes up the operations that the last hub left.
    pub(super) fn resume_operations(self: &Rc<Self>, stored: Vec<(String, Operation)>) {
        for (key, operation) in stored {
            let needs_its_command = operation.needs_its_command();
            let env = self.read(|core, _| core.envs.all.get(&Owner::Operation(key.clone())).cloned());
            let running = Running::new(&key, operation, env);
            self.take_up(running.clone());
            self.resumed.borrow_mut().push(running.clone());
            if running.env.is_none() {
                // No agent may be started in an environment that its creator did not give it.
                running.abandon();
            } else if needs_its_command {
                spawn_local(abandon_unless_command_returns(running));
            }
        }
        if !self.resumed.borrow().is_empty() {
            let hub = self.clone();
            spawn_local(async move {
                sleep(RETURN_TIME).await;
                hub.resumed.take();
            });
        }
    }

    /// The operation of this key. One that the last hub left may have ended before its command is back.
    pub(super) fn operation_to_follow(&self, key: &str) -> Option<Rc<Running>> {
        let resumed = || self.resumed.borrow().iter().find(|running| running.key == key).cloned();
        self.operations.borrow().get(key).cloned().or_else(resumed)
    }

    pub(super) fn take_up(self: &Rc<Self>, running: Rc<Running>) {
        self.operations.borrow_mut().insert(running.key.clone(), running.clone());
        spawn_local(self.clone().drive(running));
    }

    async fn drive(self: Rc<Self>, running: Rc<Running>) {
        loop {
            let next = running.operation.borrow().next.clone();
            match next {
                Next::Job(next) => {
                    tracing::info!(job = %next.run, "starting to {}", next.job.action());
                    let mut link = JobLink::new(&self, &running, &next);
                    let happened = link.run().await;
                    self.store_move(&running, happened).await;
                    link.release().await;
                }
                Next::Readiness => {
                    self.until_ready(&running).await;
                    self.store_move(&running, Happened::Ready).await;
                }
                Next::Ended(_) => break,
            }
        }
        self.operations.borrow_mut().remove(&running.key);
        running.news.send_replace(());
        self.news.rearm.notify_one();
        self.news.keeper_or_operation_ended.notify_waiters();
    }

    async fn until_ready(&self, running: &Running) {
        let services = ServicesFor { hub: self, key: &running.key, env: None };
        let mut touched = self.news.touched.subscribe();
        while !running.is_abandoned() && !self.read(|core, _| running.operation.borrow().is_ready(core, &services)) {
            tokio::select! {
                _ = touched.changed() => {}
                () = running.until_abandoned() => {}
            }
        }
    }

    /// A move that the store cannot take is offered again until it can, since the job before it has been done.
    async fn store_move(self: &Rc<Self>, running: &Running, happened: Happened) {
        let operation = loop {
            match complain_of(self.make_move(running, happened.clone())) {
                Some(operation) => break operation,
                None => sleep(RETRY_PAUSE).await,
            }
        };
        running.operation.replace(operation);
        running.must_give_up.send_replace(false);
        // Another operation may be waiting for a name that this one has let go of.
        self.news.touched.send_replace(());
    }

    fn make_move(self: &Rc<Self>, running: &Running, happened: Happened) -> Result<Operation> {
        let services = ServicesFor { hub: self, key: &running.key, env: running.env.as_ref() };
        // A job that has failed by itself knows best what it has left behind.
        let has_failed = matches!(happened, Happened::JobEnded(Err(_)));
        if running.is_abandoned() && !has_failed {
            let error = Error::new(Code::Cancelled, "it was interrupted, and what it had made has been taken back");
            return self.change_operation(running, |operation, step| {
                self.store.use_reserve();
                match running.env {
                    Some(_) => operation.fail(step, error),
                    None => operation.fail_after_reboot(step, error),
                }
            });
        }
        match self.change_operation(running, |operation, step| operation.advance(step, &services, happened)) {
            Err(error) if !error.code.is_of_the_store() => self.change_operation(running, |operation, step| {
                self.store.use_reserve();
                operation.fail(step, error)
            }),
            advanced => advanced,
        }
    }

    fn change_operation(
        self: &Rc<Self>,
        running: &Running,
        apply: impl FnOnce(&mut Operation, &mut Step) -> Result<()>,
    ) -> Result<Operation> {
        let mut operation = running.operation.borrow().clone();
        self.change(|step| {
            apply(&mut operation, step)?;
            if matches!(operation.next, Next::Ended(_)) {
                step.put_env(Owner::Operation(running.key.clone()), None);
            }
            self.store.save_operation(&running.key, &operation)
        })?;
        Ok(operation)
    }

    /// For a command whose link has broken.
    pub(super) fn await_command_of(&self, key: &str) {
        if let Some(running) = self.operations.borrow().get(key)
            && running.operation.borrow().needs_its_command()
        {
            running.commands.set(running.commands.get().saturating_sub(1));
            spawn_local(abandon_unless_command_returns(running.clone()));
        }
    }

    /// For a command that has gone away. Returns when what it had begun to make has been taken back.
    pub(super) async fn abandon_operation_of(&self, key: &str) {
        let needs_command =
            self.operations.borrow().get(key).is_some_and(|running| running.operation.borrow().needs_its_command());
        if needs_command {
            self.stop_operation(key).await;
        }
    }

    /// Returns when the operation has ended.
    pub(super) async fn stop_operation(&self, key: &str) {
        let Some(running) = self.operations.borrow().get(key).cloned() else { return };
        running.abandon();
        let mut news = running.news.subscribe();
        while self.operations.borrow().contains_key(key) {
            let _ = news.changed().await;
        }
    }

    /// Whose command a process under this keeper is part of, if the keeper holds a job.
    pub(super) fn caller_of_job(&self, run: RunId) -> Option<Caller> {
        self.operations.borrow().values().find_map(|running| {
            let operation = running.operation.borrow();
            match &operation.next {
                Next::Job(job) if job.run == run => Some(operation.caller_of_jobs.unwrap_or(operation.caller)),
                _ => None,
            }
        })
    }
}

//! The hub's own life: taking up where the last one left off, keeping time, handing over, and leaving.

use std::os::fd::AsFd;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use nix::sys::wait::{WaitPidFlag, waitpid};
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};

use super::state::Stage;
use super::{Hub, RETRY_PAUSE, complain_of, requests};
use crate::agent::keeper::release::release_all;
use crate::agent::launcher;
use crate::api::wire::{Env, SessionId};
use crate::base::error::{Context, Error, Result};
use crate::base::platform;
use crate::core::environments::Owner;
use crate::core::operation::Operation;
use crate::core::session::{self, Session};

/// A hub with no agent, no unfinished lane, no mail to collect, no client and nothing due leaves after this long.
const IDLE: Duration = Duration::from_secs(600);

/// What is due later than this does not keep a hub alive: only a tag's expiry can be, and the next hub sees to that.
const HORIZON: Duration = Duration::from_secs(3600);

/// An alarm is set by the wall clock and waited for by the monotonic one, which stands still while the machine sleeps.
/// Where the system cannot say when the two part, the hub looks at the wall clock this often while an alarm is set.
const CLOCK_CHECK: Duration = Duration::from_secs(10);

/// How long waiting commands get to read their last results from a hub that is stopping.
const FAREWELL: Duration = Duration::from_secs(1);

/// How long the commands that were waiting on the last hub have to come back.
pub const RETURN_TIME: Duration = Duration::from_secs(60);

impl Hub {
    pub(super) async fn serve(self: Rc<Self>, operations: Vec<(String, Operation)>) -> Result<()> {
        let listener = self.door.listener.try_clone().and_then(UnixListener::from_std).context("listen")?;
        let mut child_ended = signal(SignalKind::child()).context("watch for children")?;
        self.restore_envs(|key| operations.iter().any(|(running, _)| running == key));
        self.recover_envs_of_lanes();
        self.adopt_agents()?;
        self.resume_operations(operations);
        self.take_late_signals();
        self.resume_lanes();
        self.resume_collectors();
        self.release_strays();
        self.sweep_snapshots();
        spawn_local(requests::hub::die_with_owner(self.clone()));
        spawn_local(self.clone().keep_time());
        spawn_local(self.clone().keep_tidy());
        spawn_local(self.clone().keep_indexed());
        spawn_local(self.clone().publish_names());
        loop {
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Ok((stream, _)) => {
                        spawn_local(requests::serve(self.clone(), stream));
                        // One that is refused gives its file back before the next is let in.
                        tokio::task::yield_now().await;
                    }
                    // Out of file descriptors, most likely. Those who wait stay in the backlog.
                    Err(_) => sleep(Duration::from_millis(100)).await,
                },
                _ = child_ended.recv() => reap_children(),
            }
        }
    }

    fn adopt_agents(self: &Rc<Self>) -> Result<()> {
        let runs: Vec<_> =
            self.read(|core, _| core.sessions().filter_map(|session| Some((session.id, session.run()?.id))).collect());
        if !runs.is_empty() || !self.removals.waiting.borrow().is_empty() {
            let mut awaited = self.removals.waiting.borrow().clone();
            self.read(|core, _| awaited.extend(core.sessions().map(|session| session.id)));
            self.removals.awaited_from_before.replace(awaited);
            let hub = self.clone();
            spawn_local(async move {
                sleep(RETURN_TIME).await;
                hub.stop_expecting_returns();
            });
        }
        for (session, run) in runs {
            self.link(session, run, None);
        }
        Ok(())
    }

    /// A task that stands at `replied` may have been signalled while no hub ran.
    fn take_late_signals(self: &Rc<Self>) {
        let signalled: Vec<_> = self.read(|core, _| {
            let has_signal = |session: &&Session| {
                session.turns.unsettled.iter().any(|task| self.store.signals.has_arrived(session.name(), task.nonce))
            };
            core.sessions().filter(has_signal).map(|session| session.id).collect()
        });
        for id in signalled {
            complain_of(self.change(|step| session::settle_by_signal(step, id)));
        }
    }

    /// If this fails, the next change sees to them.
    fn resume_lanes(self: &Rc<Self>) {
        if !self.lanes.borrow().is_empty() {
            complain_of(self.change(|_| Ok(())));
            self.keep_awake_while_lanes_work();
            self.tend_forges();
        }
    }

    fn stop_expecting_returns(&self) {
        self.removals.awaited_from_before.take();
        self.purge_removed();
    }

    async fn keep_time(self: Rc<Self>) {
        let mut clock_watch = platform::watch_clock();
        loop {
            let lanes_alarm = self.lanes.borrow().next_alarm();
            let alarm =
                self.read(|core, now| core.next_alarm().into_iter().chain(lanes_alarm).min().map(|at| at.since(now)));
            if self.clock.has_jumped() {
                if complain_of(self.change_with_reserve(|_| Ok(()))).is_none() {
                    sleep(RETRY_PAUSE).await;
                }
                continue;
            }
            if alarm.is_some_and(|wait| wait.is_zero()) {
                self.tick();
                if lanes_alarm.is_some_and(|at| at <= self.now()) && self.lanes.borrow().next_alarm() == lanes_alarm {
                    // The store has refused the lanes' move.
                    sleep(RETRY_PAUSE).await;
                }
                tokio::task::yield_now().await;
                continue;
            }
            let is_expecting = self.lanes.borrow().has_unfinished() || !self.collectors.borrow().is_empty();
            let alone = self.has_no_work() && !is_expecting && *self.door.clients.borrow() == 0;
            let idle = alone && alarm.is_none_or(|wait| wait > HORIZON);
            if idle && self.read(|core, _| core.sessions().any(|session| session.process.is_parked())) {
                platform::release_idle_memory();
            }
            let wait = match alarm {
                _ if idle => IDLE,
                Some(wait) if clock_watch.is_none() => wait.min(CLOCK_CHECK),
                Some(wait) => wait,
                None => Duration::MAX,
            };
            tokio::select! {
                biased;
                () = self.news.rearm.notified() => {}
                Some(()) = async { clock_watch.as_ref()?.readable().await.ok().map(drop) } => clock_watch = platform::watch_clock(),
                () = sleep(wait) => if idle {
                    self.leave();
                },
            }
        }
    }

    /// The sessions that are due share one transaction. If that fails, each gets its own, and one that still fails is
    /// put off, so that its trouble holds up no other.
    fn tick(self: &Rc<Self>) {
        let advance = |ids: &[SessionId]| {
            let may_kill = ids.iter().all(|id| self.is_being_interrupted(*id));
            self.change(|step| {
                if may_kill {
                    self.store.use_reserve();
                }
                step.tick(ids);
                Ok(())
            })
        };
        let due = self.read(|core, now| core.due(now));
        if advance(&due).is_ok() {
            return;
        }
        for id in due {
            if complain_of(advance(&[id])).is_none() {
                let retry_at = self.now() + RETRY_PAUSE;
                self.core.borrow_mut().postpone(id, retry_at);
            }
        }
    }

    fn has_no_work(&self) -> bool {
        self.agents.links.borrow().is_empty() && self.operations.borrow().is_empty()
    }

    /// Stops every agent, and gives up what is being made. Returns when no keeper is left, whatever the store can take.
    pub(super) async fn stop_all(self: &Rc<Self>) {
        self.door.stage.send_replace(Stage::Stopping);
        // Each lane then waits for `lane retry`.
        self.lanes.borrow_mut().end_recovery();
        self.core.borrow_mut().envs.all.retain(|owner, _| !matches!(owner, Owner::Lane(_)));
        if complain_of(self.stop_all_on_record().await).is_none() {
            // This blocks, so that nothing is started meanwhile. The next hub reads in the spools how each agent ended.
            release_all(&self.home);
        }
        self.end_env_holder();
    }

    async fn stop_all_on_record(self: &Rc<Self>) -> Result<()> {
        let mut failures = self.reserve_failures();
        self.change_with_reserve(|step| {
            let ids: Vec<_> = step.core().sessions().map(|session| session.id).collect();
            ids.into_iter().try_for_each(|id| session::suspend(step, id))
        })?;
        for running in self.operations.borrow().values() {
            running.abandon();
        }
        let all_ended = async {
            while !self.has_no_work() {
                self.news.keeper_or_operation_ended.notified().await;
            }
        };
        failures.cut_short(all_ended).await
    }

    /// The caller's own connection stays open until the process is gone, which is how its client knows.
    pub(super) async fn close(&self) {
        self.door.stage.send_replace(Stage::Closing);
        let _ = timeout(FAREWELL, self.door.clients.subscribe().wait_for(|clients| *clients <= 1)).await;
    }

    /// A home that was deleted may by now be another hub's, so this one must touch nothing more by name. Its keepers
    /// find their own files gone, and end their agents.
    pub(super) fn exit_if_homeless(&self) {
        if !platform::is_at(&self.door.lock, &self.home.lock()) {
            std::process::exit(1);
        }
    }

    pub(super) fn leave(&self) -> ! {
        self.exit_if_homeless();
        let _ = std::fs::remove_file(self.home.socket());
        self.stop_expecting_returns();
        complain_of(self.store.empty_log());
        std::process::exit(0)
    }

    /// Starts a successor on the same lock and socket, and exits. Clients and keepers treat that as any other death.
    pub(super) fn hand_over(&self, binary: &Path, env: &Env) -> Error {
        let handed = self.door.lock.try_clone().and_then(|lock| {
            launcher::spawn_hub(&self.home, binary, env, lock, self.door.listener.as_fd().try_clone_to_owned()?)
        });
        match handed.context(format_args!("start {} as the new hub", binary.display())) {
            Ok(()) => std::process::exit(0),
            Err(error) => error,
        }
    }
}

/// This takes every child's status, which is why a program whose status matters runs as a job, under a keeper.
fn reap_children() {
    while waitpid(None, Some(WaitPidFlag::WNOHANG)).is_ok_and(|status| status.pid().is_some()) {}
}

//! The hub's end of one agent's keeper: starting or adopting it, sending it the outbox, and reading its spool.

use std::fs::File;
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use super::driver::{Loss, RunState};
use super::keepers::{Handshake, STOP_TIME, Socket};
use super::{Hub, RETRY_PAUSE};
use crate::error::{Code, Context, Error, Result};
use crate::keeper::flood::FloodDetector;
use crate::keeper::protocol::{self, FromKeeper, Launch, ToKeeper};
use crate::keeper::spool;
use crate::session::protocol::Report;
use crate::session::{Run, Session, Step};
use crate::wire::{RunId, SessionId};

/// How much output goes into one transaction. Other work gets its turn between two.
const BATCH_BYTES: u64 = 128 << 10;

/// How long a hub that has caught up with a flood lets output gather.
const FLOOD_PAUSE: Duration = Duration::from_millis(4);

/// A running command's output is stored whole each time that it grows. So that a long build log costs no more than a
/// short one, the hub then rests this long for each byte of it, up to 1.6 s for a full stream, before it reads on.
const REST_PER_BYTE: Duration = Duration::from_micros(6);
const LONGEST_REST: Duration = Duration::from_millis(3200);

/// Output that is shorter than this is cheap enough to store as fast as it comes.
const UNPACED_BYTES: usize = 4 << 10;

const ACK_BYTES: u64 = 1 << 20;

pub struct Handle {
    pub session: SessionId,
    /// The outbox may have grown.
    pub posted: Rc<Notify>,
}

struct Link {
    hub: Rc<Hub>,
    session: SessionId,
    run: RunId,
    /// Held open, so that a hub which runs out of files can still hear its agents.
    spool: Option<Rc<File>>,
    offset: u64,
    acknowledged: u64,
    /// The last frame of the outbox that this connection has carried.
    sent: u64,
    flood: FloodDetector,
    /// The spool is not read again before this, unless the hub has something to say to the agent.
    rest_until: Option<tokio::time::Instant>,
}

impl Hub {
    /// With `launch` this starts a keeper; without, it adopts the one that an earlier hub started. The start is made
    /// here and now: once its command has been answered, only a keeper can carry the environment past the hub's death.
    pub(super) fn link(self: &Rc<Self>, session: SessionId, run: RunId, launch: Option<Launch>) {
        let posted = Rc::new(Notify::new());
        self.links.borrow_mut().insert(run, Handle { session, posted: posted.clone() });
        let link = Link {
            hub: self.clone(),
            session,
            run,
            spool: None,
            offset: 0,
            acknowledged: 0,
            rest_until: None,
            sent: 0,
            flood: FloodDetector::new(FLOOD_PAUSE),
        };
        let spawned = launch.map(|launch| self.spawn_keeper(run, launch));
        tokio::task::spawn_local(link.keep(spawned, posted));
    }

    /// Returns once the run has been exiting, or gone, for longer than a stop may take.
    async fn stop_overdue(&self, session: SessionId, run: RunId) {
        let lives_on = |live: &Run| live.id == run && !live.is_exiting();
        self.until(session, |session| !session.and_then(Session::run).is_some_and(lives_on)).await;
        tokio::time::sleep(STOP_TIME).await;
    }
}

impl Link {
    async fn keep(mut self, spawned: Option<Result<Handshake>>, posted: Rc<Notify>) {
        let hub = self.hub.clone();
        let run = self.run;
        match self.stored_offset().await {
            Ok(offset) => {
                self.offset = offset;
                self.follow(spawned, &posted).await;
            }
            Err(error) => self.give_up(error).await,
        }
        hub.remove_keeper_files(run);
        hub.links.borrow_mut().remove(&run);
        hub.rearm.notify_one();
        hub.keeper_or_operation_ended.notify_waiters();
    }

    /// A spool that was read from its start again would repeat the agent's words, so a failure is never taken for 0.
    /// It is waited out, unless the run's record is damaged.
    async fn stored_offset(&self) -> Result<u64> {
        loop {
            match self.hub.store.load_run::<RunState>(self.run) {
                Ok(Some(state)) => return Ok(state.offset),
                Ok(None) => return Err(Error::new(Code::StoreDamaged, "the record of the agent's process is missing")),
                Err(error) if error.code == Code::StoreDamaged => return Err(error),
                Err(error) => self.hub.report_unstored_output(self.session, error),
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    /// Ends an agent that the hub cannot talk to, since it does not know where the conversation stands.
    async fn give_up(&self, error: Error) {
        if let Ok(Some(handshake)) = self.hub.adopt_keeper(self.run).await
            && let Ok(socket) = handshake.complete().await
        {
            let _ = tokio::time::timeout(STOP_TIME, socket.release()).await;
        }
        self.hub.kill_orphans("LANEMUX_RUN", self.run);
        self.change_until_stored(|step| {
            self.hub.store.delete_run(self.run)?;
            step.hear(self.session, self.run, Report::Exited(error.clone()))
        })
        .await;
    }

    /// Lasts until the run has ended, and that is stored.
    async fn follow(&mut self, spawned: Option<Result<Handshake>>, posted: &Notify) {
        let hub = self.hub.clone();
        let loss_if_unanswered = if spawned.is_some() { Loss::Seen } else { Loss::BeforeThisHub };
        let overdue = hub.stop_overdue(self.session, self.run);
        let loss = tokio::select! {
            answered = self.converse(spawned, posted) => match answered {
                Ok(true) => Loss::Seen,
                Ok(false) => loss_if_unanswered,
                Err(error) => Loss::Failed(error),
            },
            () = overdue => Loss::Seen,
        };
        hub.exit_if_homeless();
        if self.is_live() {
            hub.kill_orphans("LANEMUX_RUN", self.run);
            // A spool that cannot be read has no more to tell.
            let _ = self.read_spool().await;
            self.update_run(|state, step| state.lose(&hub.store, step, loss.clone())).await;
        }
    }

    fn is_live(&self) -> bool {
        self.hub.read(|core, _| {
            core.session(self.session).is_ok_and(|session| session.run().is_some_and(|run| run.id == self.run))
        })
    }

    /// Lasts until the keeper is gone, and says whether it ever answered.
    async fn converse(&mut self, spawned: Option<Result<Handshake>>, posted: &Notify) -> Result<bool> {
        let handshake = match spawned {
            Some(spawned) => Some(spawned?),
            None => self.hub.adopt_keeper(self.run).await?,
        };
        let Some(handshake) = handshake else { return Ok(false) };
        let mut socket = handshake.complete().await?;
        let served = self.serve(&mut socket, posted).await;
        socket.release().await?;
        served
    }

    async fn serve(&mut self, socket: &mut Socket, posted: &Notify) -> Result<bool> {
        let mut has_answered = false;
        while self.is_live() {
            while let Some((seq, frame)) = self.hub.store.next_posted(self.run, self.sent)? {
                socket.send(frame).await;
                self.sent = seq;
                self.flood.end();
                self.rest_until = None;
            }
            if let Some(rest_until) = self.rest_until {
                tokio::select! {
                    () = tokio::time::sleep_until(rest_until) => self.rest_until = None,
                    () = posted.notified() => continue,
                }
            }
            let line = tokio::select! {
                line = socket.frames.next_line() => line,
                () = posted.notified() => continue,
            };
            let Ok(Some(line)) = line else { break };
            match serde_json::from_str(&line) {
                Ok(FromKeeper::Hello { version, .. }) if version > protocol::VERSION => {
                    return Err(Error::new(
                        Code::AgentExited,
                        "the agent's keeper is from a newer lanemux than this hub",
                    ));
                }
                Ok(FromKeeper::Hello { env, .. }) => {
                    has_answered = true;
                    let env = Rc::new(env);
                    self.change_until_stored(|step| {
                        step.set_env(self.session, env.clone());
                        Ok(())
                    })
                    .await;
                }
                Ok(FromKeeper::Spooled(_)) => self.read_spool().await?,
                Err(_) => {}
            }
            if self.offset >= self.acknowledged + ACK_BYTES {
                self.acknowledged = self.offset;
                tokio::task::spawn_blocking(self.hub.store.sync_ahead());
                socket.tell(&ToKeeper::Ack(self.offset)).await?;
            }
        }
        Ok(has_answered)
    }

    fn open_spool(&mut self) -> std::io::Result<Rc<File>> {
        if let Some(spool) = &self.spool {
            return Ok(spool.clone());
        }
        let spool = Rc::new(File::open(self.hub.home.spool(self.run))?);
        self.spool = Some(spool.clone());
        Ok(spool)
    }

    /// Reads to the spool's present end, so that word of output which has been read already costs nothing.
    async fn read_spool(&mut self) -> Result<()> {
        let doing = "read the agent's output";
        let spool = self.open_spool().context(doing)?;
        let end = spool.metadata().context(doing)?.len();
        while self.offset < end && self.is_live() {
            let (records, offset) = spool::read(&spool, self.offset, end, BATCH_BYTES).context(doing)?;
            if offset == self.offset {
                break;
            }
            let rewritten_bytes =
                self.update_run(|state, step| state.read(&self.hub.store, step, &records, offset)).await;
            self.rest_until = rest_after(rewritten_bytes).map(|rest| tokio::time::Instant::now() + rest);
            self.offset = offset;
            match self.flood.after_read(Instant::now()) {
                Some(pause) if offset == end => tokio::time::sleep(pause).await,
                _ => tokio::task::yield_now().await,
            }
        }
        Ok(())
    }

    /// Output is never dropped: it waits in the spool for as long as the store cannot take it.
    async fn update_run<T: Default>(&self, apply: impl Fn(RunState, &mut Step) -> Result<T>) -> T {
        self.change_until_stored(|step| match self.hub.store.load_run(self.run)? {
            Some(state) => apply(state, step),
            None => Ok(T::default()),
        })
        .await
    }

    async fn change_until_stored<T>(&self, apply: impl Fn(&mut Step) -> Result<T>) -> T {
        loop {
            match self.hub.change(&apply) {
                Ok(value) => return value,
                Err(error) => self.hub.report_unstored_output(self.session, error),
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }
}

fn rest_after(rewritten_bytes: usize) -> Option<Duration> {
    if rewritten_bytes < UNPACED_BYTES {
        return None;
    }
    Some(LONGEST_REST.min(REST_PER_BYTE * rewritten_bytes.try_into().unwrap_or(u32::MAX)))
}

//! The hub's end of one agent's keeper: starting or adopting it, sending it the outbox, and reading its spool.

use std::fs::File;
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use super::driver::{Loss, RunState};
use super::keepers::{Handshake, Socket};
use crate::agent::acp::reveal_servers;
use crate::agent::keeper::flood::FloodDetector;
use crate::agent::keeper::protocol::{self, FromKeeper, Launch, ToKeeper};
use crate::agent::keeper::release::{AGENT_MARKER, STOP_TIME, kill_orphans};
use crate::agent::keeper::spool::{self, Source};
use crate::api::wire::{Env, HELD, RunId, SessionId};
use crate::base::error::{Code, Context, Error, Result};
use crate::core::session::protocol::Report;
use crate::core::session::{self, Run, Session, Step};
use crate::hub::state::LinkHandle;
use crate::hub::{Hub, RETRY_PAUSE};

/// How much output goes into one transaction. Other work gets its turn between two.
const BATCH_BYTES: u64 = 128 << 10;

/// The same while each transaction has to store a long build log anew, so that few of them are needed.
const BUILD_LOG_BATCH_BYTES: u64 = 1 << 20;

/// How long a hub that has caught up with a flood lets output gather.
const FLOOD_PAUSE: Duration = Duration::from_millis(4);

/// A running command's output is stored whole each time that it grows. So that a long build log costs no more than a
/// short one, the hub then rests this long for each byte of it, up to 1.6 s for a full stream, before it reads on.
const REST_PER_BYTE: Duration = Duration::from_micros(6);
const LONGEST_REST: Duration = Duration::from_millis(3200);

/// Output that is shorter than this is cheap enough to store as fast as it comes.
const UNPACED_BYTES: usize = 4 << 10;

const ACK_BYTES: u64 = 1 << 20;

/// On a full disk, this much output of an agent that is being interrupted may go into the store's reserve. A batch
/// counts as at least the second figure, for what any transaction writes.
const RESERVE_BYTES: u64 = 384 << 10;
const LEAST_BATCH_BYTES: u64 = 32 << 10;

struct Link {
    hub: Rc<Hub>,
    session: SessionId,
    run: RunId,
    posted: Rc<Notify>,
    /// It is `None` until the keeper is reached, and once it has been released.
    socket: Option<Socket>,
    /// Held open, so that a hub which runs out of files can still hear its agents.
    spool: Option<Rc<File>>,
    offset: u64,
    acknowledged: u64,
    batch_bytes: u64,
    /// The values for the placeholders in the outbox. It is `None` until an adopted keeper has given them back.
    held: Option<Env>,
    /// The last frame of the outbox that this connection has carried.
    sent: u64,
    flood: FloodDetector,
    /// The spool is not read again before this, unless the hub has something to say to the agent.
    rest_until: Option<tokio::time::Instant>,
    /// How much output has gone into the reserve since the disk last had room.
    reserve_used: u64,
    /// Why the rest of the output has been given up, if it has.
    dropped: Option<Error>,
}

impl Hub {
    /// With `launch` this starts a keeper; without, it adopts the one that an earlier hub started. The start is made
    /// here and now: once its command has been answered, only a keeper can carry the environment past the hub's death.
    pub fn link(self: &Rc<Self>, session: SessionId, run: RunId, launch: Option<Launch>) {
        let posted = Rc::new(Notify::new());
        self.agents.links.borrow_mut().insert(run, LinkHandle { session, posted: posted.clone() });
        let link = Link {
            hub: self.clone(),
            session,
            run,
            posted,
            socket: None,
            reserve_used: 0,
            dropped: None,
            spool: None,
            offset: 0,
            acknowledged: 0,
            batch_bytes: BATCH_BYTES,
            rest_until: None,
            held: launch.as_ref().map(|launch| launch.env.only_held()),
            sent: 0,
            flood: FloodDetector::new(FLOOD_PAUSE),
        };
        let spawned = launch.map(|launch| self.spawn_keeper(run, launch));
        tokio::task::spawn_local(link.keep(spawned));
    }

    /// Returns once the run has been exiting, or gone, for longer than a stop may take.
    async fn stop_overdue(&self, session: SessionId, run: RunId) {
        let lives_on = |live: &Run| live.id == run && !live.is_exiting();
        self.until(session, |session| !session.and_then(Session::run).is_some_and(lives_on)).await;
        tokio::time::sleep(STOP_TIME).await;
    }
}

impl Link {
    async fn keep(mut self, spawned: Option<Result<Handshake>>) {
        let hub = self.hub.clone();
        let run = self.run;
        match self.stored_offset().await {
            Ok(offset) => {
                self.offset = offset;
                self.follow(spawned).await;
            }
            Err(error) => self.give_up(error).await,
        }
        hub.agents.unstored.borrow_mut().remove(&self.session);
        hub.remove_keeper_files(run);
        hub.agents.links.borrow_mut().remove(&run);
        hub.news.rearm.notify_one();
        hub.news.keeper_or_operation_ended.notify_waiters();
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
        kill_orphans(&self.hub.home, AGENT_MARKER, self.run);
        self.store_end(|step| {
            self.hub.store.delete_run(self.run)?;
            session::hear(step, self.session, self.run, Report::Exited(error.clone()))
        })
        .await;
    }

    /// Lasts until the run has ended, and that is stored.
    async fn follow(&mut self, spawned: Option<Result<Handshake>>) {
        let hub = self.hub.clone();
        let loss_if_unanswered = if spawned.is_some() { Loss::Seen } else { Loss::BeforeThisHub };
        let overdue = hub.stop_overdue(self.session, self.run);
        let loss = tokio::select! {
            answered = self.converse(spawned) => match answered {
                Ok(true) => Loss::Seen,
                Ok(false) => loss_if_unanswered,
                Err(error) => Loss::Failed(error),
            },
            () = overdue => Loss::Seen,
        };
        self.socket = None;
        hub.exit_if_homeless();
        if !self.is_live() {
            return;
        }
        kill_orphans(&hub.home, AGENT_MARKER, self.run);
        // A spool that cannot be read has no more to tell.
        let _ = self.read_spool().await;
        self.store_end(|step| {
            let Some(state) = hub.store.load_run::<RunState>(self.run)? else { return Ok(()) };
            if let Some(cause) = &self.dropped {
                session::note_dropped_output(step, self.session, cause)?;
            }
            state.lose(&hub.store, step, loss.clone())
        })
        .await;
    }

    fn is_live(&self) -> bool {
        self.has_run(|run| run.id == self.run)
    }

    fn has_run(&self, matches: impl Fn(&Run) -> bool) -> bool {
        self.hub.read(|core, _| core.session(self.session).is_ok_and(|session| session.run().is_some_and(matches)))
    }

    /// Lasts until the keeper is gone, and says whether it ever answered.
    async fn converse(&mut self, spawned: Option<Result<Handshake>>) -> Result<bool> {
        let handshake = match spawned {
            Some(spawned) => Some(spawned?),
            None => self.hub.adopt_keeper(self.run).await?,
        };
        let Some(handshake) = handshake else { return Ok(false) };
        self.socket = Some(handshake.complete().await?);
        let served = self.serve().await;
        if let Some(socket) = self.socket.take() {
            socket.release().await;
        }
        served
    }

    async fn serve(&mut self) -> Result<bool> {
        let mut has_answered = false;
        while self.is_live() {
            self.send_outbox().await?;
            if let Some(rest_until) = self.rest_until {
                tokio::select! {
                    () = tokio::time::sleep_until(rest_until) => self.rest_until = None,
                    () = self.posted.notified() => continue,
                }
            }
            let Some(socket) = &mut self.socket else { break };
            let line = tokio::select! {
                line = socket.frames.next_line() => line,
                () = self.posted.notified() => continue,
            };
            let Ok(Some(line)) = line else { break };
            match serde_json::from_slice(line.as_bytes()) {
                Ok(FromKeeper::Hello { version, .. }) if version > protocol::VERSION => {
                    let why = "the agent's keeper is from a newer lanemux than this hub";
                    return Err(Error::new(Code::AgentExited, why));
                }
                Ok(FromKeeper::Hello { env, .. }) => {
                    has_answered = true;
                    self.held = Some(env.only_held());
                    let session = self.session;
                    self.store_output(0, |step| {
                        session::take_keepers_env(step, session, env.clone());
                        Ok(())
                    })
                    .await?;
                }
                Ok(FromKeeper::Spooled(_)) => self.read_spool().await?,
                Ok(FromKeeper::Unwritten(unwritten)) => {
                    self.read_records(&unwritten).await?;
                    self.acknowledge().await;
                }
                Err(_) => {}
            }
            if self.offset >= self.acknowledged + ACK_BYTES {
                tokio::task::spawn_blocking(self.hub.store.sync_ahead());
                self.acknowledge().await;
            }
        }
        Ok(has_answered)
    }

    async fn send_outbox(&mut self) -> Result<()> {
        let Some(socket) = &mut self.socket else { return Ok(()) };
        while let Some((seq, mut frame)) = self.hub.store.next_posted(self.run, self.sent)? {
            if frame.contains(HELD) {
                let Some(held) = &self.held else { break };
                frame = with_held_values(frame, held);
            }
            socket.send(frame).await;
            self.sent = seq;
            self.flood.end();
            self.rest_until = None;
        }
        Ok(())
    }

    async fn acknowledge(&mut self) {
        let Some(socket) = &mut self.socket else { return };
        self.acknowledged = self.offset;
        socket.tell(&ToKeeper::Ack(self.offset)).await
    }

    async fn read_spool(&mut self) -> Result<()> {
        let spool = match self.spool.clone() {
            Some(spool) => spool,
            None => Rc::new(File::open(self.hub.home.spool(self.run)).context("read the agent's output")?),
        };
        self.spool = Some(spool.clone());
        self.read_records(&*spool).await
    }

    /// Reads to the source's present end, so that word of output which has been read already costs nothing.
    async fn read_records(&mut self, source: &impl Source) -> Result<()> {
        let doing = "read the agent's output";
        let hub = self.hub.clone();
        let run = self.run;
        let end = source.end().context(doing)?;
        while self.offset < end && self.is_live() {
            let (records, offset) = spool::read(source, self.offset, end, self.batch_bytes).context(doing)?;
            if offset == self.offset {
                break;
            }
            let take_in = |step: &mut Step| match hub.store.load_run::<RunState>(run)? {
                Some(state) => state.read(&hub.store, step, &records, offset),
                None => Ok(0),
            };
            let rewritten_bytes = self.store_output(offset - self.offset, take_in).await?;
            let rest = LONGEST_REST.min(REST_PER_BYTE * rewritten_bytes.try_into().unwrap_or(u32::MAX));
            self.rest_until = (rewritten_bytes >= UNPACED_BYTES).then(|| tokio::time::Instant::now() + rest);
            self.batch_bytes = if rewritten_bytes as u64 > BATCH_BYTES { BUILD_LOG_BATCH_BYTES } else { BATCH_BYTES };
            self.offset = offset;
            match self.flood.after_read(Instant::now()) {
                Some(pause) if offset == end => tokio::time::sleep(pause).await,
                _ => tokio::task::yield_now().await,
            }
        }
        Ok(())
    }

    /// Output waits with the keeper for as long as the store cannot take it, while a cancel or a stop still goes out.
    /// It fails only for an agent that has been told to exit, whose output must not hold up its end.
    async fn store_output<T>(&mut self, bytes: u64, apply: impl Fn(&mut Step) -> Result<T>) -> Result<T> {
        loop {
            let error = match self.try_to_store_output(bytes, &apply) {
                Ok(value) => {
                    self.hub.agents.unstored.borrow_mut().remove(&self.session);
                    return Ok(value);
                }
                Err(error) => error,
            };
            if self.has_run(Run::is_exiting) {
                self.dropped = Some(error.clone());
                return Err(error);
            }
            self.hub.report_unstored_output(self.session, error);
            let _ = tokio::time::timeout(RETRY_PAUSE, self.posted.notified()).await;
            // An outbox that cannot be read now is sent after the next try.
            let _ = self.send_outbox().await;
        }
    }

    fn try_to_store_output<T>(&mut self, bytes: u64, apply: impl Fn(&mut Step) -> Result<T>) -> Result<T> {
        let reserve_used = self.reserve_used + bytes.max(LEAST_BATCH_BYTES);
        match self.hub.change(&apply) {
            Ok(value) => {
                self.reserve_used = 0;
                Ok(value)
            }
            Err(_) if reserve_used <= RESERVE_BYTES && self.hub.is_being_interrupted(self.session) => {
                let value = self.hub.change_with_reserve(&apply)?;
                self.reserve_used = reserve_used;
                Ok(value)
            }
            Err(error) => Err(error),
        }
    }

    async fn store_end(&self, apply: impl Fn(&mut Step) -> Result<()>) {
        while let Err(error) = self.hub.change_with_reserve(&apply) {
            self.hub.report_unstored_output(self.session, error);
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }
}

fn with_held_values(frame: String, held: &Env) -> String {
    let Ok(ToKeeper::Input { seq, line }) = serde_json::from_str(&frame) else { return frame };
    serde_json::json!(ToKeeper::Input { seq, line: reveal_servers(line, held) }).to_string()
}

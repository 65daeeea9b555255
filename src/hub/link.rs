//! The hub's end of one keeper: starting or adopting it, sending it the outbox, and reading its spool.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::Notify;

use super::Hub;
use super::driver::{Loss, RunState};
use crate::error::{Code, Context, Error, Result};
use crate::keeper::flood::FloodDetector;
use crate::keeper::protocol::{self, FromKeeper, Launch, ToKeeper};
use crate::keeper::spool;
use crate::platform;
use crate::session::{Run, Session, Step};
use crate::wire::{RunId, SessionId};

/// How much output goes into one transaction. Other work gets its turn between two.
const BATCH_BYTES: u64 = 128 << 10;

/// How long a hub that has caught up with a flood lets output gather.
const FLOOD_PAUSE: Duration = Duration::from_millis(4);

const ACK_BYTES: u64 = 1 << 20;

/// The pause before output is offered again to a store that could not take it.
pub const STORE_RETRY: Duration = Duration::from_secs(1);

/// A keeper that was told to stop and takes longer than this is frozen, and its agent is killed without it.
const STOP_TIME: Duration = Duration::from_secs(12);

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
}

struct Socket {
    frames: Lines<BufReader<OwnedReadHalf>>,
    writer: OwnedWriteHalf,
}

impl Socket {
    /// A keeper that has gone is noticed by reading, after whatever it said last.
    async fn send(&mut self, frame: String) {
        let _ = self.writer.write_all((frame + "\n").as_bytes()).await;
    }

    async fn tell(&mut self, frame: &ToKeeper) -> Result<()> {
        self.send(serde_json::to_string(frame).context("write to the keeper")?).await;
        Ok(())
    }
}

/// A connection to a keeper, and as much of the hub's first words as is still to be written to it.
struct Handshake {
    stream: std::os::unix::net::UnixStream,
    unsent: Vec<u8>,
}

impl Handshake {
    /// Writes what the socket takes at once, which is all but the very largest environments.
    fn new(mut stream: std::os::unix::net::UnixStream, launch: Option<Launch>) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        let mut unsent = serde_json::to_vec(&ToKeeper::Adopt(launch.map(Box::new)))?;
        unsent.push(b'\n');
        unsent.drain(..stream.write(&unsent).unwrap_or(0));
        Ok(Self { stream, unsent })
    }

    async fn complete(self) -> io::Result<Socket> {
        let (reader, mut writer) = UnixStream::from_std(self.stream)?.into_split();
        let _ = writer.write_all(&self.unsent).await;
        Ok(Socket { frames: BufReader::with_capacity(512, reader).lines(), writer })
    }
}

impl Hub {
    /// With `launch` this starts a keeper; without, it adopts the one that an earlier hub started. The start is made
    /// here and now: once its command has been answered, only a keeper can carry the environment past the hub's death.
    pub(super) fn link(self: &Rc<Self>, session: SessionId, run: RunId, launch: Option<Launch>) {
        let posted = Rc::new(Notify::new());
        self.links.borrow_mut().insert(run, Handle { session, posted: posted.clone() });
        let (hub, flood) = (self.clone(), FloodDetector::new(FLOOD_PAUSE));
        let link = Link { hub, session, run, spool: None, offset: 0, acknowledged: 0, sent: 0, flood };
        tokio::task::spawn_local(link.keep(launch.map(|launch| self.spawn_keeper(run, launch)), posted));
    }

    /// Ends the keepers, and removes the files, of runs that ended just as an earlier hub did.
    pub(super) fn release_strays(&self) {
        for file in fs::read_dir(self.home.runs()).into_iter().flatten().flatten().map(|entry| entry.path()) {
            let run = file.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
            if run.is_some_and(|run| !self.links.borrow().contains_key(&run)) {
                let _ = platform::connect(&file)
                    .and_then(|mut keeper| writeln!(keeper, "{}", serde_json::json!(ToKeeper::Release)));
                let _ = fs::remove_file(file);
            }
        }
    }

    async fn stop_overdue(&self, session: SessionId, run: RunId) {
        let lives_on = |live: &Run| live.id == run && live.fate.is_none();
        self.until(session, |session| !session.and_then(Session::run).is_some_and(lives_on)).await;
        tokio::time::sleep(STOP_TIME).await;
    }

    fn spawn_keeper(&self, run: RunId, launch: Launch) -> io::Result<Handshake> {
        File::create(self.home.spool(run))?;
        let listener = platform::listen(&self.home.keeper_socket(run))?;
        let opening = Handshake::new(platform::connect(&self.home.keeper_socket(run))?, Some(launch))?;
        let mut keeper = Command::new(platform::own_executable());
        keeper.arg0(platform::KEEPER_NAME).arg("keeper-process").args(self.home.arguments()).arg(run.to_string());
        platform::own_session(keeper.stdin(OwnedFd::from(listener)).stdout(Stdio::null())).spawn()?;
        Ok(opening)
    }
}

impl Link {
    async fn keep(mut self, spawned: Option<io::Result<Handshake>>, posted: Rc<Notify>) {
        let (hub, run) = (self.hub.clone(), self.run);
        self.offset = hub.store.load_run::<RunState>(run).ok().flatten().map_or(0, |state| state.offset);
        let unmet = if spawned.is_some() { Loss::Seen } else { Loss::BeforeThisHub };
        let overdue = hub.stop_overdue(self.session, run);
        let loss = tokio::select! {
            met = self.converse(spawned, &posted) => match met {
                Ok(true) => Loss::Seen,
                Ok(false) => unmet,
                Err(error) => Loss::Failed(error),
            },
            () = overdue => Loss::Seen,
        };
        hub.exit_if_homeless();
        if self.is_live() {
            for orphan in platform::marked("LANEMUX_RUN", &hub.home.run_marker(run)) {
                let _ = kill(orphan, Signal::SIGKILL);
            }
            // A spool that cannot be read has no more to tell.
            let _ = self.read_spool().await;
            self.store(|state, step| state.lose(&hub.store, step, loss.clone())).await;
        }
        let _ = [hub.home.keeper_socket(run), hub.home.spool(run)].map(fs::remove_file);
        hub.links.borrow_mut().remove(&run);
        hub.rearm.notify_one();
        hub.unlinked.notify_waiters();
    }

    fn is_live(&self) -> bool {
        self.hub.read(|core, _| {
            core.session(self.session).is_ok_and(|session| session.run().is_some_and(|run| run.id == self.run))
        })
    }

    /// Lasts until the keeper is gone, and says whether it ever answered.
    async fn converse(&mut self, spawned: Option<io::Result<Handshake>>, posted: &Notify) -> Result<bool> {
        let opening = match spawned {
            Some(spawned) => spawned.context("start a keeper")?,
            None => match self.reach().await {
                Some(stream) => Handshake::new(stream, None).context("reach the keeper")?,
                None => return Ok(false),
            },
        };
        let mut socket = opening.complete().await.context("reach the keeper")?;
        let served = self.serve(&mut socket, posted).await;
        socket.tell(&ToKeeper::Release).await?;
        while let Ok(Some(_)) = socket.frames.next_line().await {}
        served
    }

    /// Only a socket that is missing or refuses shows a keeper to be dead. Any other failure is the hub's own.
    async fn reach(&self) -> Option<std::os::unix::net::UnixStream> {
        loop {
            match platform::connect(&self.hub.home.keeper_socket(self.run)) {
                Ok(stream) => return Some(stream),
                Err(error) if platform::nobody_listens(&error) => return None,
                Err(_) => tokio::time::sleep(STORE_RETRY).await,
            }
        }
    }

    async fn serve(&mut self, socket: &mut Socket, posted: &Notify) -> Result<bool> {
        let mut met = false;
        while self.is_live() {
            while let Some((seq, frame)) = self.hub.store.next_posted(self.run, self.sent)? {
                socket.send(frame).await;
                self.sent = seq;
                self.flood.end();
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
                    met = true;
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
        Ok(met)
    }

    /// Reads to the spool's present end, so that word of output which has been read already costs nothing.
    async fn read_spool(&mut self) -> Result<()> {
        let doing = "read the agent's output";
        let open = || File::open(self.hub.home.spool(self.run)).map(Rc::new);
        let spool = self.spool.clone().map_or_else(open, Ok).context(doing)?;
        self.spool = Some(spool.clone());
        let end = spool.metadata().context(doing)?.len();
        while self.offset < end && self.is_live() {
            let (records, offset) = spool::read(&spool, self.offset, end, BATCH_BYTES).context(doing)?;
            if offset == self.offset {
                break;
            }
            self.store(|state, step| state.read(&self.hub.store, step, &records, offset)).await;
            self.offset = offset;
            match self.flood.after_read(Instant::now()).filter(|_| offset == end) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => tokio::task::yield_now().await,
            }
        }
        Ok(())
    }

    /// Output is never dropped: it waits in the spool for as long as the store cannot take it.
    async fn store(&self, apply: impl Fn(RunState, &mut Step) -> Result<()>) {
        self.change_until_stored(|step| self.hub.store.load_run(self.run)?.map_or(Ok(()), |state| apply(state, step)))
            .await;
    }

    async fn change_until_stored(&self, apply: impl Fn(&mut Step) -> Result<()>) {
        while let Err(error) = self.hub.change(&apply) {
            self.hub.report_unstored_output(self.session, error);
            tokio::time::sleep(STORE_RETRY).await;
        }
    }
}

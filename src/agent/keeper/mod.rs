//! The keeper: a small process that holds one agent or one job, so that this outlives any hub.
//!
//! It knows nothing of messages or turns. It writes each numbered input once, spools all output, ends the process tree
//! when told to, and starts a new hub when its own is gone. While nothing happens it sleeps in `poll`.
//!
//! For an agent in a terminal, the inputs and outputs are those of the pilot that works the screen.

mod agent;
pub mod flood;
mod peer;
mod pipes;
pub mod protocol;
mod pty;
mod ready;
pub mod release;
pub mod spool;
mod viewer;

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use crate::agent::launcher;
use crate::agent::terminal::describes_terminal;
use crate::api::wire::{Env, RunId};
use crate::base::error::{Code, Error, Result};
use crate::base::home::Home;
use crate::base::platform;
use crate::work::runner::Invocation;
use agent::HeldProcess;
use peer::Peer;
use protocol::{FromKeeper, Launch, Mark, ToKeeper, VERSION, Visit};
use ready::{Ready, interest};
use viewer::Viewer;

/// The agent's output is not read while the spool has this much that no hub has stored. More is allowed with no hub.
const BACKLOG_WITH_HUB: u64 = 8 << 20;
const BACKLOG_ALONE: u64 = 256 << 20;

const FULL_DISK_RETRY: Duration = Duration::from_secs(1);

struct Keeper {
    home: Home,
    run: RunId,
    listener: UnixListener,
    peers: Vec<Peer>,
    /// This becomes readable when a child has ended.
    child_ended: UnixStream,
    /// This becomes readable when a signal has asked the keeper to exit.
    terminated: UnixStream,
    spool: spool::Writer,
    /// The spool offset that the hub has been told of.
    announced: u64,
    /// The agent's environment, which is `None` until the launch.
    env: Option<Env>,
    agent: Option<HeldProcess>,
    last_input: u64,
    /// The keeper exits once the agent is gone, without waiting for a hub.
    released: bool,
    /// This is set only while there is no hub.
    revival: Option<Revival>,
}

/// The keeper's attempts to start a new hub.
#[derive(Clone, Copy)]
struct Revival {
    next_try: Instant,
    tries: u32,
}

/// The listening socket comes as stdin, with the hub's connection already waiting on it.
pub fn run(home: Home, run: RunId) -> io::Result<()> {
    let (listener, _) = platform::take_inheritance()?;
    platform::name_process(platform::KEEPER_NAME);
    platform::adopt_orphans();
    platform::survive_file_size_limit();
    platform::set_nonblocking(&listener)?;
    let mut keeper = Keeper {
        spool: spool::Writer::open(&home.spool(run))?,
        home,
        run,
        listener: listener.into(),
        peers: Vec::new(),
        child_ended: signal_pipe(&[SIGCHLD])?,
        terminated: signal_pipe(&[SIGTERM, SIGINT, SIGHUP])?,
        announced: 0,
        env: None,
        agent: None,
        last_input: 0,
        released: false,
        revival: None,
    };
    while !(keeper.released && keeper.agent.is_none()) {
        let ready = keeper.sleep();
        keeper.serve_peers(&ready);
        keeper.hear_signals(&ready);
        keeper.tend_agent(&ready);
        keeper.notify_or_revive_hub();
    }
    Ok(())
}

fn signal_pipe(signals: &[i32]) -> io::Result<UnixStream> {
    let (reader, writer) = UnixStream::pair()?;
    reader.set_nonblocking(true)?;
    for signal in signals {
        signal_hook::low_level::pipe::register(*signal, writer.try_clone()?)?;
    }
    Ok(reader)
}

impl Keeper {
    fn has_room(&self) -> bool {
        let limit = if self.peers.iter().any(|peer| peer.is_hub) { BACKLOG_WITH_HUB } else { BACKLOG_ALONE };
        !self.spool.is_stuck() && self.spool.backlog() < limit
    }

    fn sleep(&self) -> Ready {
        let mut interests = vec![interest(&self.listener, false)];
        interests.extend([&self.child_ended, &self.terminated].map(|pipe| interest(pipe, false)));
        interests.extend(self.peers.iter().map(Peer::interest));
        if let Some(agent) = &self.agent {
            interests.extend(agent.interests(self.has_room()));
        }
        let deadlines = [
            self.agent.as_ref().and_then(HeldProcess::deadline),
            self.revival.map(|revival| revival.next_try),
            self.spool.is_stuck().then(|| Instant::now() + FULL_DISK_RETRY),
        ];
        Ready::wait(interests, deadlines.into_iter().flatten().min())
    }

    fn serve_peers(&mut self, ready: &Ready) {
        if !ready.has(&self.listener) && !self.peers.iter().any(|peer| ready.has(peer.interest())) {
            return;
        }
        while let Ok((stream, _)) = self.listener.accept() {
            if platform::is_same_user(&stream)
                && let Ok(peer) = Peer::new(stream)
            {
                self.peers.push(peer);
            }
        }
        for index in 0..self.peers.len() {
            self.peers[index].flush();
            for frame in self.peers[index].receive() {
                self.obey(index, frame);
            }
        }
        self.peers.retain(|peer| !peer.is_closed);
    }

    fn obey(&mut self, peer: usize, frame: ToKeeper) {
        match frame {
            ToKeeper::Adopt(launch) => {
                if let Some(launch) = launch
                    && self.env.is_none()
                {
                    self.launch(*launch);
                }
                // The hub that started this keeper died before it said what to run.
                let Some(env) = self.env.clone() else { return self.release() };
                for (index, other) in self.peers.iter_mut().enumerate() {
                    other.is_hub = index == peer;
                }
                self.peers[peer].send(&FromKeeper::Hello { version: VERSION, env });
                self.announced = 0;
            }
            ToKeeper::Input { seq, line } => {
                if let Some(agent) = &mut self.agent
                    && seq > self.last_input
                {
                    self.last_input = seq;
                    agent.push(seq, line, &mut self.spool);
                }
            }
            ToKeeper::Ack(offset) => self.spool.acknowledge(offset),
            ToKeeper::Stop => self.stop(),
            ToKeeper::Release => self.release(),
            ToKeeper::Visit(visit) => self.receive_visit(peer, visit),
        }
    }

    fn receive_visit(&mut self, peer: usize, visit: Visit) {
        let peer = &mut self.peers[peer];
        let Some(pty) = self.agent.as_mut().and_then(HeldProcess::pty) else {
            return peer.send(&Result::<()>::Err(Error::new(Code::SessionStopped, "the session's program has ended")));
        };
        let mut answer: Result<()> = Ok(());
        match visit {
            Visit::Peek { history } => return peer.send(&Result::<_>::Ok(pty.peek(history))),
            Visit::Keys(strokes) => pty.press(&strokes),
            Visit::Hook(payload) => pty.pilot.hook(&payload, Instant::now()),
            Visit::Attach { read_only } => match peer.hand_over() {
                Ok(socket) => pty.viewers.push(Viewer::new(socket, read_only)),
                Err(error) => answer = Err(Error::new(Code::Io, format!("cannot attach: {error}"))),
            },
        }
        peer.send(&answer);
    }

    fn launch(&mut self, Launch { argv, cwd, env, additions, terminal, spares_leftovers }: Launch) {
        let mut invocation = Invocation::new(argv);
        (invocation.folder, invocation.env) = (cwd, Some(env.clone()));
        let is_outdated = |name: &&OsStr| terminal.is_some() && name.to_str().is_some_and(describes_terminal);
        invocation = env.iter().map(|(name, _)| name).filter(is_outdated).fold(invocation, Invocation::unset);
        invocation = additions.iter().fold(invocation, |invocation, (name, value)| invocation.set(name, value));
        self.env = Some(env);
        match HeldProcess::spawn(&invocation, terminal, spares_leftovers, &self.home) {
            Ok((agent, pid)) => {
                self.spool.mark(&Mark::Spawned { pid });
                self.agent = Some(agent);
            }
            Err(error) => {
                self.spool.mark(&Mark::Exited { how: format!("could not be run: {error}"), stderr: String::new() })
            }
        }
    }

    fn stop(&mut self) {
        if let Some(agent) = &mut self.agent {
            agent.stop(&mut self.spool);
        }
    }

    fn release(&mut self) {
        self.released = true;
        self.stop();
    }

    fn hear_signals(&mut self, ready: &Ready) {
        let take_signal = |mut pipe: &UnixStream| ready.has(pipe) && pipe.read(&mut [0; 64]).is_ok();
        // This signal only has to end the sleep. The child is reaped when the agent is tended.
        take_signal(&self.child_ended);
        if take_signal(&self.terminated) {
            self.release();
        }
    }

    fn tend_agent(&mut self, ready: &Ready) {
        let has_room = self.has_room();
        self.agent = self.agent.take().and_then(|agent| agent.tend(&mut self.spool, has_room, ready));
        self.spool.flush();
    }

    /// Tells the hub of new output, or sees to it that there is a hub.
    fn notify_or_revive_hub(&mut self) {
        let Some(hub) = self.peers.iter_mut().find(|peer| peer.is_hub) else {
            return self.revive_hub();
        };
        self.revival = None;
        if self.announced < self.spool.end && hub.is_flushed() {
            self.announced = self.spool.end;
            hub.send(&FromKeeper::Spooled(self.announced));
        }
        if hub.is_flushed()
            && let Some(unwritten) = self.spool.unwritten_from(self.announced)
        {
            self.announced = unwritten.offset + unwritten.bytes.len() as u64;
            hub.send(&FromKeeper::Unwritten(unwritten));
        }
    }

    /// Starts a hub if a try is due. The pause between tries doubles each time.
    fn revive_hub(&mut self) {
        let Revival { next_try, tries } = *self.revival.get_or_insert(Revival { next_try: Instant::now(), tries: 0 });
        let is_launched = self.env.is_some();
        let is_too_early = next_try > Instant::now();
        let may_yet_be_launched = !is_launched && !self.peers.is_empty();
        if self.released || is_too_early || may_yet_be_launched {
            if self.released || !is_launched {
                self.revival = None;
            }
            return;
        }
        // Without its home, or with nothing left to keep, a keeper has no reason to wait for a hub that does not come.
        let keeps_nothing = self.agent.is_none() && !self.spool.is_stuck();
        if !self.spool.is_at(&self.home.spool(self.run)) || (keeps_nothing && tries >= 8) {
            return self.release();
        }
        launcher::revive(&self.home);
        let pause = Duration::from_millis(50 << tries.min(9));
        self.revival = Some(Revival { next_try: Instant::now() + pause, tries: tries + 1 });
        self.released = !is_launched;
    }
}

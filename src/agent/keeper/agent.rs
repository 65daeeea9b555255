//! The agent that a keeper holds, on whichever transport.

use std::io;
use std::time::{Duration, Instant};

use nix::poll::PollFd;
use nix::unistd::Pid;

use super::pipes::Pipes;
use super::protocol::{Mark, TerminalLaunch};
use super::pty::Pty;
use super::ready::Ready;
use super::spool::Writer;
use crate::base::home::Home;
use crate::work::runner::{Ending, Invocation, Tree, reap};
use crate::work::signals::Signals;

/// Once a stream is closed, an agent gets this long to exit by itself. Its own status is then the one reported, and
/// some write out their context only when their input ends.
const TIME_TO_EXIT: Duration = Duration::from_secs(1);

/// The time between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(3);

pub struct HeldProcess {
    root: Pid,
    ending: Option<Ending>,
    /// The rest of the tree is left running if the root succeeds.
    spares_leftovers: bool,
    tree: Tree,
    streams: Streams,
}

enum Streams {
    Pipes(Pipes),
    Pty(Box<Pty>),
}

impl HeldProcess {
    pub fn spawn(
        invocation: &Invocation,
        terminal: Option<TerminalLaunch>,
        spares_leftovers: bool,
        home: &Home,
    ) -> io::Result<(Self, u32)> {
        let (streams, pid) = match terminal {
            None => Pipes::spawn(&mut invocation.command()).map(|(pipes, pid)| (Streams::Pipes(pipes), pid))?,
            Some(terminal) => {
                let (pty, pid) = Pty::spawn(invocation.command(), terminal, Signals::of(home))?;
                (Streams::Pty(Box::new(pty)), pid)
            }
        };
        let root = Pid::from_raw(pid as i32);
        Ok((Self { root, ending: None, spares_leftovers, tree: Tree::below(root, GRACE), streams }, pid))
    }

    pub fn pty(&mut self) -> Option<&mut Pty> {
        match &mut self.streams {
            Streams::Pipes(_) => None,
            Streams::Pty(pty) => Some(pty),
        }
    }

    /// A terminal is read whether or not the spool has room, since its output does not go there.
    pub fn interests(&self, has_room: bool) -> Vec<PollFd<'_>> {
        match &self.streams {
            Streams::Pipes(pipes) => pipes.interests(has_room).collect(),
            Streams::Pty(pty) => pty.interests().collect(),
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        let Streams::Pty(pty) = &self.streams else { return self.tree.deadline() };
        pty.pilot.deadline().into_iter().chain(self.tree.deadline()).min()
    }

    pub fn push(&mut self, seq: u64, line: String, spool: &mut Writer) {
        match &mut self.streams {
            Streams::Pipes(pipes) => pipes.push(seq, line),
            Streams::Pty(pty) => {
                spool.mark(&Mark::Writing { seq });
                pty.push(&line);
            }
        }
    }

    pub fn stop(&mut self, spool: &mut Writer) {
        match &mut self.streams {
            Streams::Pipes(pipes) => {
                pipes.pump(spool, false);
                pipes.hang_up();
                self.tree.end_in(TIME_TO_EXIT);
            }
            Streams::Pty(pty) => {
                pty.hang_up();
                self.tree.end_in(Duration::ZERO);
            }
        }
    }

    /// Moves input and output. Gives the agent back unless it is gone, in which case the spool says so.
    pub fn tend(mut self, spool: &mut Writer, has_room: bool, ready: &Ready) -> Option<Self> {
        let is_cut_off = match &mut self.streams {
            Streams::Pipes(pipes) => {
                pipes.pump(spool, has_room);
                pipes.is_cut_off()
            }
            Streams::Pty(pty) => {
                pty.pump(spool, ready);
                pty.is_cut_off()
            }
        };
        if is_cut_off {
            self.tree.end_in(TIME_TO_EXIT);
        }
        if let Some(ending) = reap(self.root) {
            self.ending = Some(ending);
            self.tree.end_in(Duration::ZERO);
        }
        let succeeded = self.ending.is_some_and(Ending::is_success);
        let is_gone = (succeeded && self.spares_leftovers) || self.tree.tend();
        let how = match self.ending.filter(|_| is_gone) {
            Some(Ending::Exited(code)) => format!("exited with status {code}"),
            Some(Ending::Killed(signal)) => format!("was killed by {signal}"),
            Some(Ending::TimedOut(_)) | None => return Some(self),
        };
        let stderr = match self.streams {
            Streams::Pipes(pipes) => pipes.finish(spool),
            Streams::Pty(pty) => pty.finish(succeeded, spool),
        };
        spool.mark(&Mark::Exited { how, stderr });
        None
    }
}

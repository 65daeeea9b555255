//! The agent that a keeper holds, on whichever transport.

use std::io;
use std::process::Command;
use std::time::{Duration, Instant};

use nix::poll::PollFd;

use super::pipes::Pipes;
use super::protocol::{Mark, TerminalLaunch};
use super::pty::Pty;
use super::ready::Ready;
use super::spool::Writer;
use super::tree::Tree;
use crate::base::home::Home;
use crate::work::signals::Signals;

/// Once a stream is closed, an agent gets this long to exit by itself. Its own status is then the one reported, and
/// some write out their context only when their input ends.
const TIME_TO_EXIT: Duration = Duration::from_secs(1);

pub struct HeldProcess {
    tree: Tree,
    streams: Streams,
}

enum Streams {
    Pipes(Pipes),
    Pty(Box<Pty>),
}

impl HeldProcess {
    pub fn spawn(
        mut command: Command,
        terminal: Option<TerminalLaunch>,
        spares_leftovers: bool,
        home: &Home,
    ) -> io::Result<(Self, u32)> {
        let (streams, pid) = match terminal {
            None => {
                let (pipes, pid) = Pipes::spawn(&mut command)?;
                (Streams::Pipes(pipes), pid)
            }
            Some(terminal) => {
                let (pty, pid) = Pty::spawn(command, terminal, Signals::of(home))?;
                (Streams::Pty(Box::new(pty)), pid)
            }
        };
        Ok((Self { tree: Tree::new(pid, spares_leftovers), streams }, pid))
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
        let own = match &self.streams {
            Streams::Pipes(_) => None,
            Streams::Pty(pty) => pty.deadline(),
        };
        own.into_iter().chain(self.tree.deadline()).min()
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
        let Some(how) = self.tree.tend() else { return Some(self) };
        let stderr = match self.streams {
            Streams::Pipes(pipes) => pipes.finish(spool),
            Streams::Pty(pty) => pty.finish(self.tree.succeeded, spool),
        };
        spool.mark(&Mark::Exited { how, stderr });
        None
    }
}

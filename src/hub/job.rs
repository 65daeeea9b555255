//! The hub's end of one job: starting or adopting its keeper, and reading its spool until it has ended.
//!
//! A job's spool is small and is never acknowledged, so a hub that takes over reads it from the start.

use std::fs::File;

use super::Hub;
use super::agents::keepers::{Handshake, Socket};
use super::running::Running;
use crate::agent::keeper::protocol::{FromKeeper, Launch, Mark, ToKeeper};
use crate::agent::keeper::release::{JOB_MARKER, STOP_TIME, kill_orphans};
use crate::agent::keeper::spool::{self, Source, Spooled};
use crate::api::wire::{Env, JobOutput, RunId};
use crate::base::error::{Context, Result};
use crate::base::platform;
use crate::core::job::Job;
use crate::core::operation::{Happened, JobRun};
use crate::work::job::Said;

pub struct JobLink<'a> {
    hub: &'a Hub,
    running: &'a Running,
    run: RunId,
    job: &'a Job,
    socket: Option<Socket>,
    read: Progress,
}

/// How far the spool has been read, and what it has held so far.
#[derive(Default)]
struct Progress {
    offset: u64,
    lines_printed: usize,
    has_spawned: bool,
    result: Option<Happened>,
    /// How the process ended. A job that has failed is reported only once its whole tree is gone.
    exit: Option<String>,
}

impl<'a> JobLink<'a> {
    pub fn new(hub: &'a Hub, running: &'a Running, next: &'a JobRun) -> Self {
        Self { hub, running, run: next.run, job: &next.job, socket: None, read: Progress::default() }
    }

    /// Returns when the job has ended. Call [`Self::release`] once what it gives has been stored.
    pub async fn run(&mut self) -> Happened {
        let running = self.running;
        let overdue = async {
            running.until_abandoned().await;
            tokio::time::sleep(STOP_TIME).await;
        };
        let followed = tokio::select! {
            followed = self.start_and_follow() => followed,
            () = overdue => Ok(()),
        };
        self.hub.exit_if_homeless();
        if self.read.exit.is_none() {
            self.socket = None;
            kill_orphans(&self.hub.home, JOB_MARKER, self.run);
        }
        match (self.read.result.take(), followed, &self.read.exit) {
            (Some(result), _, _) => result,
            (None, Err(error), _) => Happened::JobLost(error.message),
            (None, Ok(()), Some(how)) => Happened::JobLost(format!("its process {how}")),
            (None, Ok(()), None) => Happened::JobLost("its keeper was killed, or the machine restarted".into()),
        }
    }

    pub async fn release(self) {
        if let Some(socket) = self.socket {
            let _ = tokio::time::timeout(STOP_TIME, socket.release()).await;
        }
        self.hub.remove_keeper_files(self.run);
    }

    async fn start_and_follow(&mut self) -> Result<()> {
        if let Some(handshake) = self.hub.adopt_keeper(self.run).await? {
            self.follow(handshake).await?;
        }
        if self.hub.home.spool(self.run).exists() {
            self.read_spool()?;
        }
        // Either the job is new, or the hub that stored it died before it could start it.
        if !self.read.has_spawned && self.read.exit.is_none() && !self.running.is_abandoned() {
            let handshake = self.hub.spawn_keeper(self.run, self.launch())?;
            self.follow(handshake).await?;
        }
        Ok(())
    }

    fn launch(&self) -> Launch {
        let mut argv = vec![platform::own_executable().into_os_string(), "job-process".into()];
        argv.extend(self.hub.home.arguments());
        let mut additions = Env::default();
        additions.set(JOB_MARKER, self.hub.home.run_marker(self.run));
        Launch {
            argv: argv.iter().map(|word| word.to_string_lossy().into()).collect(),
            cwd: "/".into(),
            // After a reboot, what is left to remove is removed in the hub's own environment.
            env: self.running.env.as_deref().cloned().unwrap_or_else(Env::for_child),
            additions,
            terminal: None,
            spares_leftovers: true,
        }
    }

    /// Lasts until the job has exited or its keeper is gone.
    async fn follow(&mut self, handshake: Handshake) -> Result<()> {
        let mut socket = handshake.complete().await?;
        // A keeper drops an input that it has had before, so the job is given once, however many hubs send it.
        let line = serde_json::to_string(self.job).context("write the job")?;
        socket.tell(&ToKeeper::Input { seq: 1, line }).await;
        let mut is_stopping = false;
        while self.read.exit.is_none() {
            tokio::select! {
                frame = socket.frames.next_line() => {
                    self.hub.exit_if_homeless();
                    self.read_spool()?;
                    let Ok(Some(frame)) = frame else { return Ok(()) };
                    if let Ok(FromKeeper::Unwritten(unwritten)) = serde_json::from_slice(frame.as_bytes()) {
                        self.read_records(&unwritten)?;
                    }
                }
                () = self.running.until_abandoned(), if !is_stopping => {
                    is_stopping = true;
                    socket.tell(&ToKeeper::Stop).await;
                }
            }
        }
        self.socket = Some(socket);
        Ok(())
    }

    fn read_spool(&mut self) -> Result<()> {
        let spool = File::open(self.hub.home.spool(self.run)).context("read the job's output")?;
        self.read_records(&spool)
    }

    fn read_records(&mut self, source: &impl Source) -> Result<()> {
        let doing = "read the job's output";
        let end = source.end().context(doing)?;
        let (records, offset) = spool::read(source, self.read.offset, end, end).context(doing)?;
        self.read.offset = offset;
        for record in records {
            match record {
                Spooled::Lines(lines) => self.read_lines(&lines),
                Spooled::Mark(Mark::Spawned { .. }) => self.read.has_spawned = true,
                Spooled::Mark(Mark::Exited { how, stderr }) if stderr.is_empty() => self.read.exit = Some(how),
                Spooled::Mark(Mark::Exited { how, stderr }) => self.read.exit = Some(format!("{how}: {stderr}")),
                Spooled::Mark(Mark::Writing { .. } | Mark::Oversize { .. }) => {}
            }
        }
        Ok(())
    }

    fn read_lines(&mut self, lines: &[u8]) {
        for line in lines.split(|byte| *byte == b'\n') {
            match serde_json::from_slice(line) {
                Ok(Said::Output(text)) => {
                    self.running.print(JobOutput { position: (self.run, self.read.lines_printed), text });
                    self.read.lines_printed += 1;
                }
                Ok(Said::Result(json)) => {
                    self.read.result = Some(Happened::JobEnded(json.and_then(|json| self.job.read_result(json))))
                }
                // A job that is killed may leave half a line.
                Err(_) => {}
            }
        }
    }
}

//! A live agent's stored state, and the choice of driver for its transport.

use serde::{Deserialize, Serialize};

use super::background;
use crate::agent::keeper::protocol::{Mark, ToKeeper};
use crate::agent::keeper::spool::Spooled;
use crate::agent::{acp, terminal};
use crate::api::wire::{CallStatus, Entry, RunId, SessionId};
use crate::base::error::{Code, Error, Result};
use crate::base::{logging, text};
use crate::core::session::protocol::{Exchange, Order, Piece, Report};
use crate::core::session::{self, Step};
use crate::hub::store::Store;

#[derive(Serialize, Deserialize)]
pub enum Driver {
    Acp(Box<acp::Connection>),
    Terminal(Box<terminal::Driver>),
}

#[derive(Serialize, Deserialize)]
pub struct RunState {
    pub id: RunId,
    pub session: SessionId,
    /// The agent's command line, to name when it exits.
    pub command: String,
    /// How far the spool has been read.
    pub offset: u64,
    /// The number of the last frame posted to the keeper.
    pub posted: u64,
    /// The ids of the agent's processes at the first prompt of its context.
    pub own_processes: Option<Vec<i32>>,
    pub driver: Driver,
}

/// The tool calls of one run, as the store keeps them.
struct StoredCalls<'a> {
    store: &'a Store,
    run: RunId,
}

impl acp::ToolCallStore for StoredCalls<'_> {
    fn load(&self, id: &str) -> Result<Option<acp::Tracked>> {
        self.store.load_call(self.run, id)
    }

    fn save(&self, id: &str, call: &acp::Tracked) -> Result<()> {
        self.store.save_call(self.run, id, call)
    }
}

impl RunState {
    fn exchange(&self, step: &Step) -> Exchange {
        Exchange { sent: self.posted, now: step.now(), ..Exchange::default() }
    }

    fn pid(&self, step: &Step) -> Option<u32> {
        step.core().session(self.session).ok()?.run()?.pid
    }

    pub fn has_background_process(&self, step: &Step) -> bool {
        let known = self.pid(step).zip(self.own_processes.as_ref());
        known.is_some_and(|(agent, own)| background::has_background_process(agent, own))
    }

    pub fn order(mut self, store: &Store, step: &mut Step, order: Order) -> Result<()> {
        match order {
            Order::Kill => {
                self.posted += 1;
                store.post(self.id, self.posted, &ToKeeper::Stop)?;
            }
            Order::Reset(_) => self.own_processes = None,
            Order::Prompt { .. } if self.own_processes.is_none() => {
                self.own_processes = self.pid(step).map(background::processes_beside);
            }
            _ => {}
        }
        let mut out = self.exchange(step);
        match &mut self.driver {
            Driver::Acp(connection) => {
                if connection.is_opening_session() || matches!(order, Order::Reset(_)) {
                    connection.set_session_meta(store.load_session_meta(self.id)?);
                }
                connection.order(order, &mut out);
            }
            Driver::Terminal(driver) => driver.order(order, &mut out),
        }
        self.conclude(store, step, out)
    }

    /// Takes in spooled records up to `offset`. Gives the bytes of output that commands which are still running have had
    /// stored anew.
    pub fn read(mut self, store: &Store, step: &mut Step, records: &[Spooled], offset: u64) -> Result<usize> {
        let mut out = self.exchange(step);
        let calls = StoredCalls { store, run: self.id };
        if let Driver::Acp(connection) = &mut self.driver
            && connection.is_opening_session()
        {
            connection.set_session_meta(store.load_session_meta(self.id)?);
        }
        for record in records {
            match record {
                Spooled::Mark(Mark::Writing { seq }) => store.delivered(self.id, *seq)?,
                Spooled::Lines(lines) => self.log_received(lines),
                Spooled::Mark(_) => {}
            }
            match (record, &mut self.driver) {
                (Spooled::Lines(lines), Driver::Acp(connection)) => connection.read(lines, &calls, &mut out)?,
                (Spooled::Lines(lines), Driver::Terminal(driver)) => driver.read(lines, &mut out),
                (Spooled::Mark(Mark::Spawned { pid }), _) => out.report(Report::Spawned { pid: *pid }),
                (Spooled::Mark(Mark::Writing { seq }), Driver::Acp(connection)) => connection.writing(*seq, &mut out),
                (Spooled::Mark(Mark::Oversize { ends }), Driver::Acp(connection)) => {
                    connection.oversize(ends, &calls, &mut out)?
                }
                (Spooled::Mark(Mark::Writing { .. } | Mark::Oversize { .. }), Driver::Terminal(_)) => {}
                (Spooled::Mark(Mark::Exited { how, stderr }), driver) => {
                    match driver {
                        Driver::Acp(connection) => connection.closed(&calls, &mut out)?,
                        Driver::Terminal(driver) => driver.exited(&mut out),
                    }
                    let said = if stderr.is_empty() { String::new() } else { format!(": {stderr}") };
                    let error = Error::new(Code::AgentExited, format!("`{}` {how}{said}", self.command));
                    out.report(Report::Exited(error));
                }
            }
        }
        self.offset = offset;
        let rewritten_bytes = out.reports.iter().map(output_of_running_command).sum();
        self.conclude(store, step, out)?;
        Ok(rewritten_bytes)
    }

    fn log_received(&self, lines: &[u8]) {
        if tracing::enabled!(tracing::Level::TRACE) {
            for line in String::from_utf8_lossy(lines).lines() {
                tracing::trace!(session = %self.session, "from the agent: {}", text::inert(line));
            }
        }
    }

    /// The keeper is gone, and its spool does not say what became of the agent.
    pub fn lose(mut self, store: &Store, step: &mut Step, loss: Loss) -> Result<()> {
        let mut out = self.exchange(step);
        let Self { id, session, .. } = self;
        if let Driver::Acp(connection) = &mut self.driver {
            connection.closed(&StoredCalls { store, run: id }, &mut out)?;
        }
        let why = format!("`{}` was lost: its keeper was killed, or the machine restarted", self.command);
        let error = Error::new(Code::AgentExited, why);
        self.conclude(store, step, out)?;
        store.delete_run(id)?;
        match loss {
            Loss::BeforeThisHub => session::vanished(step, session, id, error),
            Loss::Seen => session::hear(step, session, id, Report::Exited(error)),
            Loss::Failed(error) => session::hear(step, session, id, Report::Exited(error)),
        }
    }

    /// Stores the driver's state with what it has to send, and passes on what it has to report.
    pub fn conclude(mut self, store: &Store, step: &mut Step, out: Exchange) -> Result<()> {
        for line in out.lines {
            tracing::trace!(session = %self.session, "to the agent: {}", logging::without_environment(&line));
            self.posted += 1;
            store.post(self.id, self.posted, &ToKeeper::Input { seq: self.posted, line })?;
        }
        match out.reports.last() {
            Some(Report::Exited(_)) => store.delete_run(self.id)?,
            _ => store.save_run(self.id, &self)?,
        }
        for report in out.reports {
            session::hear(step, self.session, self.id, report)?;
        }
        Ok(())
    }
}

fn output_of_running_command(report: &Report) -> usize {
    match report {
        Report::Record(Piece { entry: Entry::Shell(shell), .. }) if shell.status == CallStatus::Running => {
            shell.stdout.len() + shell.stderr.len()
        }
        _ => 0,
    }
}

/// How a keeper came to be missing.
#[derive(Clone)]
pub enum Loss {
    BeforeThisHub,
    Seen,
    /// It could not be started, or spoken to.
    Failed(Error),
}

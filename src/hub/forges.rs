//! The pollers, one for each forge with anything open. A poller makes the calls that the lanes say are due, one at a time,
//! through a clerk for each repository (`work/forge/clerk.rs`).

use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::rc::Rc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, timeout_at};

use super::{Hub, complain_of};
use crate::api::wire::{Env, LaneId};
use crate::base::error::{Code, Error, Result};
use crate::base::home::Home;
use crate::base::platform;
use crate::base::time::Time;
use crate::config::{Config, Forge};
use crate::core::environments::Owner;
use crate::core::forge::{Call, Query, Reply, Repository};
use crate::core::lane::Duty;
use crate::work::forge::clerk::{Answer, Request};
use crate::work::runner::Invocation;

/// After each poll that fails, the pause doubles, this often at most.
const DOUBLINGS: u32 = 3;

impl Hub {
    /// Call it whenever the lanes have changed.
    pub(super) fn tend_forges(self: &Rc<Self>) {
        self.news.lanes_changed.send_replace(());
        for (poll, _) in self.polls() {
            let forge = poll.repository.forge;
            if self.polled_forges.borrow_mut().insert(forge.clone()) {
                spawn_local(Poller { hub: self.clone(), forge, desks: BTreeMap::new(), limited_until: None }.run());
            }
        }
    }

    fn polls(&self) -> Vec<(Duty, Rc<Env>)> {
        self.lanes.borrow().polls(&self.core.borrow())
    }
}

struct Poller {
    hub: Rc<Hub>,
    forge: String,
    desks: BTreeMap<Repository, Desk>,
    limited_until: Option<Time>,
}

/// What a poller keeps for one repository.
#[derive(Default)]
struct Desk {
    /// Dropping the connection ends the clerk.
    clerk: Option<(BufReader<UnixStream>, Rc<Env>)>,
    interval: Duration,
    next_poll: Option<Instant>,
    last_query: Query,
    /// The environment of the last poll. With a new one, or with something new to ask for, the next is made at once.
    last_env: Option<Rc<Env>>,
    failures: u32,
    /// The lanes whose next call waits for the next poll.
    skipped: BTreeSet<LaneId>,
}

impl Desk {
    fn is_poll_due(&self, query: &Query, env: &Rc<Env>) -> bool {
        let last = &self.last_query;
        let has_new_label = query.labels.keys().any(|label| !last.labels.contains_key(label));
        let is_wider = has_new_label || !query.pulls.is_subset(&last.pulls);
        let has_new_env = self
            .last_env
            .as_ref()
            .is_none_or(|last| !Rc::ptr_eq(last, env) && (self.failures > 0 || !query.labels.is_empty()));
        self.next_poll.is_none_or(|at| at <= Instant::now()) || has_new_env || (is_wider && self.failures == 0)
    }
}

impl Poller {
    async fn run(mut self) {
        let mut changes = self.hub.news.lanes_changed.subscribe();
        loop {
            changes.mark_unchanged();
            let polls = self.own_polls();
            self.desks.retain(|repository, _| polls.iter().any(|(poll, _)| poll.repository == *repository));
            if polls.is_empty() {
                self.hub.polled_forges.borrow_mut().remove(&self.forge);
                return;
            }
            for (poll, env) in polls {
                self.serve(poll, env).await;
            }
            self.sit_out_limit(&mut changes).await;
            let next_poll = self.desks.values().filter_map(|desk| desk.next_poll).min().unwrap_or_else(Instant::now);
            let _ = timeout_at(next_poll, changes.changed()).await;
        }
    }

    fn own_polls(&self) -> Vec<(Duty, Rc<Env>)> {
        Vec::from_iter(self.hub.polls().into_iter().filter(|(poll, _)| poll.repository.forge == self.forge))
    }

    /// The limit is the user's, so it holds for all repositories. Each lane says so, also one that comes meanwhile.
    async fn sit_out_limit(&mut self, changes: &mut tokio::sync::watch::Receiver<()>) {
        let Some(until) = self.limited_until.take() else { return };
        let mut pause = std::pin::pin!(sleep(until.since(Time::now())));
        while !self.own_polls().is_empty() {
            for (poll, _) in self.own_polls() {
                let limited = crate::core::forge::refusals::limited(&poll.repository.host(), until);
                self.hear(&poll, Err(limited), Duration::ZERO);
            }
            changes.mark_unchanged();
            tokio::select! {
                () = &mut pause => break,
                _ = changes.changed() => {}
            }
        }
        self.desks.values_mut().for_each(|desk| desk.next_poll = None);
    }

    /// Polls a repository if that is due, and then makes its other calls.
    async fn serve(&mut self, poll: Duty, env: Rc<Env>) {
        let Call::Poll(query) = &poll.call else { return };
        let mut desk = self.desks.remove(&poll.repository).unwrap_or_default();
        let is_fresh = self.limited_until.is_none() && desk.is_poll_due(query, &env);
        if is_fresh {
            let forge = Config::load(&self.hub.home.config).and_then(|config| config.forge_at(&self.forge));
            desk.interval = forge.unwrap_or(Forge::github()).poll.0;
            let has_worked = self.carry_out(&mut desk, &poll, &env).await;
            desk.failures = if has_worked { 0 } else { desk.failures + 1 };
            desk.next_poll =
                Instant::now().checked_add(desk.interval.saturating_mul(1 << desk.failures.min(DOUBLINGS)));
            (desk.last_query, desk.last_env, desk.skipped) = (query.clone(), Some(env.clone()), BTreeSet::new());
        }
        while desk.failures == 0 && self.limited_until.is_none() {
            let hub = &self.hub;
            let Some(duty) =
                hub.lanes.borrow().next_duty(&hub.core.borrow(), &poll.repository, is_fresh, &desk.skipped)
            else {
                break;
            };
            // A forge may take a moment to show one of these, which must not be repeated meanwhile.
            let may_lag = matches!(duty.call, Call::Merge(_) | Call::Retarget { .. });
            if !self.carry_out(&mut desk, &duty, &env).await || may_lag {
                desk.skipped.insert(duty.owner);
            }
        }
        self.desks.insert(poll.repository, desk);
    }

    /// Says whether the call has succeeded, and its reply has been stored.
    async fn carry_out(&mut self, desk: &mut Desk, duty: &Duty, env: &Rc<Env>) -> bool {
        let Duty { owner, repository, target, call } = duty.clone();
        let own_env = self.hub.core.borrow().envs.all.get(&Owner::Lane(owner)).map(|own| Env::clone(own));
        let request = Request { repository, target, env: own_env.unwrap_or_default(), call };
        let answer = ask(&self.hub.home, &mut desk.clerk, &request, env).await.unwrap_or_else(|error| {
            desk.clerk = None;
            let why = format!("the process that speaks to the forge has failed: {error}");
            Answer { reply: Err(Error::new(Code::ForgeUnreachable, why)), limited_until: None }
        });
        self.limited_until = answer.limited_until;
        let has_succeeded = answer.reply.is_ok();
        self.hear(duty, answer.reply, desk.interval) && has_succeeded
    }

    fn hear(&self, duty: &Duty, reply: Result<Reply>, interval: Duration) -> bool {
        let hub = &self.hub;
        complain_of(hub.change(|step| hub.change_lanes(step, |board| board.hear(duty, reply, interval)))).is_some()
    }
}

/// Starts a clerk first, unless one is running in this environment.
async fn ask(
    home: &Home,
    clerk: &mut Option<(BufReader<UnixStream>, Rc<Env>)>,
    request: &Request,
    env: &Rc<Env>,
) -> anyhow::Result<Answer> {
    clerk.take_if(|(_, own)| own != env);
    let (connection, _) = match clerk {
        Some(running) => running,
        None => clerk.insert((BufReader::new(start_clerk(home, env)?), env.clone())),
    };
    connection.write_all(format!("{}\n", serde_json::to_string(request)?).as_bytes()).await?;
    let mut line = Vec::new();
    connection.read_until(b'\n', &mut line).await?;
    Ok(serde_json::from_slice(&line)?)
}

fn start_clerk(home: &Home, env: &Env) -> std::io::Result<UnixStream> {
    let (own, its) = std::os::unix::net::UnixStream::pair()?;
    let words = [platform::own_executable().into(), "clerk-process".into()];
    let mut invocation = Invocation::new(words.into_iter().chain(home.arguments()));
    invocation.env = Some(env.clone());
    let mut command = invocation.command();
    command.stdin(OwnedFd::from(its.try_clone()?)).stdout(OwnedFd::from(its)).stderr(Stdio::null());
    platform::own_session(&mut command).spawn()?;
    own.set_nonblocking(true)?;
    UnixStream::from_std(own)
}

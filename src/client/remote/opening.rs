//! Opening a link: which attempts are made, and in what order.

use std::time::{Duration, Instant};

use super::attempt::{Attempt, State};
use super::diagnosis::{Cause, Failure};
use super::ssh::{Sharing, Ssh};
use super::{HostLink, Prompts};
use crate::api::wire::Env;
use crate::base::error::Result;
use crate::config::Host;

/// How long the person has for a password, or for the question about a new host key.
const PROMPT_TIME: Duration = Duration::from_secs(180);

/// A link that breaks for no known reason before the greeting is tried again after each of these pauses.
const RETRY_PAUSES: [Duration; 3] = [Duration::ZERO, Duration::from_millis(50), Duration::from_millis(200)];

/// While two attempts run side by side, each is polled for this long in turn.
const TURN: Duration = Duration::from_millis(10);

struct Opening<'a> {
    host: &'a Host,
    env: &'a Env,
    /// It is `None` if the host's command is not ssh.
    ssh: Option<Ssh<'a>>,
}

impl HostLink {
    pub fn open(host: &Host, env: &Env, prompts: Prompts, patience: Duration) -> Result<Self> {
        let began = Instant::now();
        let mut opening = Opening { host, env, ssh: Ssh::of(host, env) };
        let mut pauses = RETRY_PAUSES.into_iter();
        loop {
            let failure = match opening.unattended(began + patience) {
                Ok(link) => return Ok(link),
                Err(failure) => failure,
            };
            if opening.ssh.as_mut().is_some_and(|ssh| ssh.leave_out_rejected_option(&failure.said)) {
                continue;
            }
            match (failure.cause, pauses.next()) {
                (cause, _) if cause.needs_person() && prompts == Prompts::Allowed => {
                    return opening.attended().map_err(|failure| failure.explain(host));
                }
                (Cause::Unknown, Some(pause)) if began.elapsed() < patience / 4 => std::thread::sleep(pause),
                _ => return Err(failure.explain(host)),
            }
        }
    }
}

impl Opening<'_> {
    fn start(&self, prompts: Prompts, sharing: Sharing) -> Result<Attempt<'_>, Failure> {
        let argv = match &self.ssh {
            Some(ssh) => ssh.command_line(prompts, sharing),
            None => [&self.host.command[..], &[self.host.binary().into(), "relay".into()]].concat(),
        };
        Attempt::start(self.host, &argv, self.env, prompts)
    }

    fn attended(&self) -> Result<HostLink, Failure> {
        self.start(Prompts::Allowed, Sharing::Shared)?.finish(Instant::now() + PROMPT_TIME)
    }

    /// A shared connection that stays silent may be dead, as it is after a change of network, or the host may be slow.
    /// To tell which, a new connection is tried beside it. The shared one may have taken a password and may carry other
    /// links, so it is dropped only if the new one gets through and it does not.
    fn unattended(&self, until: Instant) -> Result<HostLink, Failure> {
        let masters = self.ssh.as_ref().and_then(|ssh| Some((ssh, ssh.masters()?)));
        let mut shared = self.start(Prompts::Never, Sharing::Shared)?;
        let Some((ssh, masters)) = masters else { return shared.finish(until) };
        let head_start = until.saturating_duration_since(Instant::now()) / 4;
        if shared.wait(Instant::now() + head_start) != State::Waiting {
            return shared.finish(until);
        }

        let mut new = self.start(Prompts::Never, Sharing::Alone)?;
        while new.wait(Instant::now() + TURN) == State::Waiting && Instant::now() < until {
            if shared.wait(Instant::now() + TURN) == State::Greeted {
                new.abandon();
                return shared.finish(until);
            }
        }
        let outcome = new.finish(until);
        if outcome.is_err() && shared.wait(until) == State::Greeted {
            return shared.finish(until);
        }
        shared.abandon();
        if outcome.as_ref().err().is_none_or(|failure| failure.cause.needs_person()) {
            ssh.end_masters(masters);
        }
        outcome
    }
}

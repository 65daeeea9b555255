//! Carrying one request to a host, and opening a new link whenever one breaks.

use std::io::{self, IsTerminal};

use std::time::Duration;

use serde::de::DeserializeOwned;

use super::Client;
use super::deadline::Deadline;
use crate::api::wire::{Env, Visitor};
use crate::base::error::{Code, Error, Result};
use crate::base::platform;
use crate::client::remote::protocol::{Ask, Crossing};
use crate::client::remote::{CONNECT_TIME, Heard, HostLink, Prompts};
use crate::config::Host;

/// The pause between two tries to get a link back starts at the first of these, and doubles up to the second.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// How many times something that changes nothing is sent, before its host counts as unreachable.
const MAX_TRIES: u32 = 8;

pub struct Trip {
    pub host: Host,
    pub link: Option<HostLink>,
    times_sent: u32,
}

impl Trip {
    pub fn to(host: Host) -> Self {
        Self { host, link: None, times_sent: 0 }
    }

    /// Opens a link. With `insists`, and if the request has been sent before, it keeps trying. It gives false if the deadline
    /// passes first.
    pub fn open(&mut self, client: &Client, deadline: Option<Deadline>, insists: bool) -> Result<bool> {
        let is_repeat = self.times_sent > 0;
        let has_terminal = io::stdin().is_terminal() && io::stderr().is_terminal();
        let prompts = if client.tell_person.is_some() && has_terminal { Prompts::Allowed } else { Prompts::Never };
        let mut pause = FIRST_PAUSE;
        loop {
            client.guard.require_wanted()?;
            let patience = match deadline {
                Some(deadline) if is_repeat => deadline.time_until_overdue().min(CONNECT_TIME),
                _ => CONNECT_TIME,
            };
            if patience.is_zero() {
                return Ok(false);
            }
            let error = match HostLink::open(&self.host, &Env::for_child(), prompts, patience) {
                Ok(link) => {
                    client.guard.note(link.stream())?;
                    self.link = Some(link);
                    return Ok(true);
                }
                Err(error) if is_repeat && insists => error,
                Err(error) => return Err(error),
            };
            if let (FIRST_PAUSE, Some(tell)) = (pause, client.tell_person) {
                tell(&format!("the link is down, and is being tried again: {error}"));
            }
            std::thread::sleep(deadline.map_or(pause, |deadline| deadline.time_until_overdue().min(pause)));
            platform::exit_if_interrupted();
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    pub fn send(&mut self, key: String, visitor: Option<Visitor>, ask: Ask) -> Result<()> {
        self.times_sent = self.times_sent.saturating_add(1);
        let Some(link) = &self.link else { return Ok(()) };
        link.send(&Crossing::new(&self.host, key, visitor, ask))
    }

    /// Reads one frame. If none comes, it closes the link.
    pub fn hear<T: DeserializeOwned>(&mut self, patience: Option<Duration>) -> Result<Heard<T>> {
        let Some(mut link) = self.link.take() else { return Ok(Heard::Lost) };
        let heard = link.hear(patience)?;
        if matches!(heard, Heard::Frame(_)) {
            self.link = Some(link);
        }
        Ok(heard)
    }

    pub fn require_tries_left(&self) -> Result<()> {
        if self.times_sent < MAX_TRIES {
            return Ok(());
        }
        let broken = format!("cannot reach {}: the link breaks each time before the answer has come", self.host.name);
        Err(Error::new(Code::HostUnreachable, broken).hint("lanemux doctor"))
    }
}

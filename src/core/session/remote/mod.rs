//! Agents that work across machines. `outgoing` runs on the agent's own machine, and `incoming` on the host that it
//! asks.

pub mod incoming;
pub mod outgoing;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::api::wire::{Collect, MessageId, Usage, Visitor};
use crate::base::time::Time;

/// How long a request may take from leaving this machine to reaching the other's hub.
const TRAVEL_TIME: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Remote {
    /// The agent of another machine that this session stands for.
    pub visitor: Option<Box<Visitor>>,
    /// This session's own dealings with each host on which it has asked for anything, by the host's name.
    pub visits: BTreeMap<String, Visit>,
}

impl Remote {
    pub fn visited_hosts(&self) -> impl Iterator<Item = &str> {
        self.visits.keys().map(String::as_str)
    }

    /// The hosts that may have mail for it.
    pub fn owing_hosts(&self) -> impl Iterator<Item = &str> {
        self.visits.iter().filter(|(_, visit)| visit.last_departure.is_some()).map(|(host, _)| host.as_str())
    }

    /// What to ask the host next, unless it owes nothing.
    pub fn next_collection(&self, host: &str, now: Time) -> Option<Collect> {
        let visit = self.visits.get(host)?;
        let linger = (visit.last_departure? + TRAVEL_TIME).since(now).min(TRAVEL_TIME);
        Some(Collect { stored: visit.stored.clone(), usage: visit.usage.clone(), linger })
    }

    pub fn last_departure(&self, host: &str) -> Option<Time> {
        self.visits.get(host)?.last_departure
    }
}

/// One session's dealings with one host. This shape is stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Visit {
    /// When its last request left. It is `None` once the host has said that it owes nothing more.
    last_departure: Option<Time>,
    /// The host's ids of mail that is stored here, and that the host may still have as unread.
    stored: Vec<MessageId>,
    /// What has been counted here of its descendants' usage there.
    usage: Usage,
}

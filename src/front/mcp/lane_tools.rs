//! The tools with which a coordinator agent adds and awaits lanes.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::answer::{Answered, Tool};
use super::tools::{deadline, directory_for};
use crate::api::request;
use crate::api::wire;
use crate::base::error::Result;
use crate::client::Client;

/// Have a ticket done, checked, reviewed and merged. A report comes when it ends.
#[derive(Deserialize, JsonSchema)]
pub struct Add {
    /// Letters, digits and ._-
    name: String,
    /// The ticket. Its first line names the commit. The worker knows nothing else
    text: String,
    /// Lanes that must land first
    #[serde(default)]
    after: Vec<String>,
    #[serde(flatten)]
    flags: wire::LaneFlags,
    harness: Option<String>,
    model: Option<String>,
    /// In the repository (default: yours)
    cwd: Option<PathBuf>,
    #[serde(default)]
    tags: BTreeMap<String, String>,
}

impl Tool for Add {
    fn call(self, client: &Client) -> Result<Answered> {
        let worker = wire::NewSession {
            cwd: directory_for(client, &self.name, self.cwd)?,
            name: self.name,
            program: wire::Program::harness_or_default(self.harness),
            settings: self.model.map(|model| ("model".into(), model)).into_iter().collect(),
            tags: self.tags,
            env_source: wire::EnvSource::CallingSession,
            ..Default::default()
        };
        let new = wire::NewLane { worker, ticket: self.text, after: self.after, flags: self.flags, issue: None };
        Answered::new(client.ask(new)?)
    }
}

/// Wait until each lane has landed or cannot go on.
#[derive(Deserialize, JsonSchema)]
pub struct Wait {
    /// Default: the lanes that you added
    #[serde(default)]
    lanes: Vec<String>,
    /// Up to 45 s; 0 only looks
    timeout: Option<f64>,
}

impl Tool for Wait {
    fn call(self, client: &Client) -> Result<Answered> {
        let lanes = client.await_lanes(self.lanes, deadline(self.timeout), |_| {})?;
        let advice = (wire::lane_wait_exit_code(&lanes) == 3)
            .then(|| "Some are under way. Call `lane_wait` again, or end your turn: a report comes for each.".into());
        Ok(Answered { advice, ..Answered::new(lanes)? })
    }
}

/// Change an unlanded lane of yours.
#[derive(Deserialize, JsonSchema)]
pub struct Set {
    lane: String,
    /// Its new ticket
    text: Option<String>,
    priority: Option<i32>,
    after: Option<Vec<String>>,
}

impl Tool for Set {
    fn call(self, client: &Client) -> Result<Answered> {
        let Self { lane: name, text: ticket, priority, after } = self;
        let set = wire::LaneSet { name, ticket, priority, after, cwd: "/".into(), ..Default::default() };
        Answered::new(client.ask(set)?.lane)
    }
}

/// Go on with a stuck or cancelled lane of yours.
#[derive(Deserialize, JsonSchema)]
pub struct Retry {
    lane: String,
    /// For its worker, such as the answer to its question
    advice: Option<String>,
}

impl Tool for Retry {
    fn call(self, client: &Client) -> Result<Answered> {
        let retry = wire::LaneRetry { name: Some(self.lane), advice: self.advice, ..Default::default() };
        Answered::new(client.ask(retry)?)
    }
}

/// Stop a lane of yours. Its branch and its work stay.
#[derive(Deserialize, JsonSchema)]
pub struct Cancel {
    lane: String,
}

impl Tool for Cancel {
    fn call(self, client: &Client) -> Result<Answered> {
        Answered::new(client.ask(request::LaneCancel { names: vec![self.lane] })?)
    }
}

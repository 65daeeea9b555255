//! The tools with which a coordinator agent adds and awaits lanes.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;

use super::answer::Answered;
use super::tools::{Tool, deadline, directory_for};
use crate::api::wire::{self, AddedLane, LaneRequest, LaneView, Request};
use crate::base::error::Result;
use crate::client::Client;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Add {
    /// Letters, digits and ._-
    name: String,
    /// The ticket. Its first line names the commit, and its worker knows nothing else
    text: String,
    /// A shell command that must pass (default: as configured)
    check: Option<String>,
    /// Further harnesses that must say SHIP
    #[serde(default)]
    reviewers: Vec<String>,
    /// Lanes that must land first
    #[serde(default)]
    after: Vec<String>,
    /// The branch to land on (default: yours)
    into: Option<String>,
    /// Globs of paths that it must not change
    #[serde(default)]
    protect: Vec<String>,
    /// Keep it ready until the person lands it
    #[serde(default)]
    hold: bool,
    /// Globs of further test files
    #[serde(default)]
    tests: Vec<String>,
    /// The check must fail on the target with only the change's tests
    #[serde(default)]
    prove: bool,
    /// It is to repair a failing target
    #[serde(default)]
    mend: bool,
    /// Ignored folders to keep between checks
    #[serde(default)]
    cache: Vec<String>,
    /// In bytes, for a new file (default: 10 MB)
    max_file_size: Option<u64>,
    /// False skips git's commit hooks
    hooks: Option<bool>,
    /// False lands it unsigned
    sign: Option<bool>,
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
        let new = wire::NewLane {
            worker,
            ticket: self.text,
            check: self.check,
            reviewers: self.reviewers,
            after: self.after,
            into: self.into,
            protect: self.protect,
            hold: self.hold,
            tests: self.tests,
            prove: self.prove,
            mend: self.mend,
            cache: self.cache,
            max_file_size: self.max_file_size,
            hooks: self.hooks,
            sign: self.sign,
            ..Default::default()
        };
        Answered::new(client.ask::<AddedLane>(Request::Lane(LaneRequest::Add(Box::new(new))))?)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// Default: the lanes that you added
    #[serde(default)]
    lanes: Vec<String>,
    /// Seconds, up to 45; 0 only looks
    timeout: Option<f64>,
}

impl Tool for Wait {
    fn call(self, client: &Client) -> Result<Answered> {
        let lanes = client.await_lanes(self.lanes, deadline(self.timeout), |_| {})?;
        let advice = match wire::lane_wait_exit_code(&lanes) {
            3 => Some("Some are under way. Call `lane_wait` again, or end your turn: a report comes for each.".into()),
            _ => None,
        };
        Ok(Answered { advice, ..Answered::new(lanes)? })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Retry {
    lane: String,
    /// For its worker, such as the answer to its question
    advice: Option<String>,
}

impl Tool for Retry {
    fn call(self, client: &Client) -> Result<Answered> {
        let retry = wire::LaneRetry { name: Some(self.lane), advice: self.advice, ..Default::default() };
        Answered::new(client.ask::<Vec<LaneView>>(Request::Lane(LaneRequest::Retry(Box::new(retry))))?)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cancel {
    lane: String,
}

impl Tool for Cancel {
    fn call(self, client: &Client) -> Result<Answered> {
        Answered::new(client.ask::<Vec<LaneView>>(Request::Lane(LaneRequest::Cancel { names: vec![self.lane] }))?)
    }
}

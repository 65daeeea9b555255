//! The tools with which a coordinator agent has its workers' work reviewed, stops them, and clears up.

use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::json;

use super::answer::Answered;
use super::tools::{Tool, deadline, deliver, directory_for};
use crate::api::wire::{self, Files, Request, SessionView, Verdict, WaitFor};
use crate::base::error::Result;
use crate::client::Client;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Review {
    /// Whose files (default: yours)
    session: Option<String>,
    /// Each as HARNESS or HARNESS:MODEL
    #[serde(default)]
    reviewers: Vec<String>,
    focus: Option<String>,
    /// The git ref to compare with
    base: Option<String>,
    /// Seconds, up to 45
    timeout: Option<f64>,
}

impl Tool for Review {
    fn call(self, client: &Client) -> Result<Answered> {
        let until = deadline(self.timeout);
        let (files, origin) = match &self.session {
            Some(name) => client.files_of(name)?,
            None => (Files::Around(directory_for(client, "", None)?), None),
        };
        let request = wire::GateRequest {
            base: self.base,
            focus: self.focus,
            env_source: wire::EnvSource::CallingSession,
            ..wire::GateRequest::plain(files, self.session, origin, self.reviewers)
        };
        let panel = client.convene(request, |_| {})?;
        let targets = Some(panel.reviews.into_iter().map(|review| review.target).collect());
        let (harvested, call) =
            client.harvest(wire::Harvest { targets, wait: WaitFor::All, until, ..Default::default() }, |_| {})?;
        let reviews = harvested.results;
        let advice = if reviews.iter().all(|result| result.status.has_ended()) {
            None
        } else {
            Some("Not every reviewer has finished. The same call again waits on.".into())
        };
        let verdict = Verdict::of_panel(reviews.iter().map(|result| result.verdict));
        let data = json!({ "verdict": verdict, "reviews": reviews });
        Ok(Answered { advice, to_confirm: Some(call), ..Answered::new(data)? })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cancel {
    session: String,
}

impl Tool for Cancel {
    fn call(self, client: &Client) -> Result<Answered> {
        let cancelled: bool = client.ask(Request::Cancel { name: self.session.clone() })?;
        Answered::new(json!({ "session": self.session, "cancelled": cancelled }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Stop {
    sessions: Vec<String>,
}

impl Tool for Stop {
    fn call(self, client: &Client) -> Result<Answered> {
        Answered::new(client.ask_each::<Vec<SessionView>>(&self.sessions, |names| Request::Stop { names })?.concat())
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Remove {
    sessions: Vec<String>,
    /// Even if busy, or with unsaved work
    #[serde(default)]
    force: bool,
}

impl Tool for Remove {
    fn call(self, client: &Client) -> Result<Answered> {
        Answered::new(client.remove(&self.sessions, self.force)?)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Retry {
    session: String,
    /// Seconds, up to 45
    timeout: Option<f64>,
}

impl Tool for Retry {
    fn call(self, client: &Client) -> Result<Answered> {
        let (retry, until) = (Some(wire::Retry::LastEnded), deadline(self.timeout));
        deliver(
            client,
            wire::SendMessage { name: self.session, retry, task: true, wait: true, until, ..Default::default() },
        )
    }
}

//! The tools with which a coordinator agent has its workers' work reviewed, stops them, and clears up.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::answer::{Answered, Tool};
use super::tools::{deadline, deliver, directory_for};
use crate::api::request;
use crate::api::wire::{self, Files, Verdict, WaitFor};
use crate::base::error::Result;
use crate::client::Client;

/// Have a git change reviewed, uncommitted work included. SHIP needs every reviewer.
#[derive(Deserialize, JsonSchema)]
pub struct Review {
    /// Whose files (default: yours)
    session: Option<String>,
    /// Each as HARNESS or HARNESS:MODEL
    #[serde(default)]
    reviewers: Vec<String>,
    focus: Option<String>,
    /// The git ref to compare with
    base: Option<String>,
    /// Up to 45 s
    timeout: Option<f64>,
}

impl Tool for Review {
    fn call(self, client: &Client) -> Result<Answered> {
        let until = deadline(self.timeout);
        let subject = match &self.session {
            Some(name) => client.review_of(name, self.reviewers)?,
            None => {
                wire::GateRequest::plain(Files::Around(directory_for(client, "", None)?), None, None, self.reviewers)
            }
        };
        let env_source = wire::EnvSource::CallingSession;
        let request = wire::GateRequest { base: self.base, focus: self.focus, env_source, ..subject };
        let panel = client.convene(request, |_| {})?;
        let targets = Some(panel.reviews.into_iter().map(|review| review.target).collect());
        let (harvested, call) =
            client.harvest(wire::Harvest { targets, wait: WaitFor::All, until, ..Default::default() }, |_| {})?;
        let reviews = harvested.results;
        let is_unfinished = reviews.iter().any(|result| !result.status.has_ended());
        let advice = is_unfinished.then(|| "Not every reviewer has finished. The same call again waits on.".into());
        let verdict = Verdict::of_panel(reviews.iter().map(|result| result.verdict));
        let data = json!({ "verdict": verdict, "reviews": reviews });
        Ok(Answered { advice, to_confirm: Some(call), ..Answered::new(data)? })
    }
}

/// End your child's running turn.
#[derive(Deserialize, JsonSchema)]
pub struct Cancel {
    session: String,
}

impl Tool for Cancel {
    fn call(self, client: &Client) -> Result<Answered> {
        let cancelled = client.ask(request::Cancel { name: self.session.clone() })?;
        Answered::new(json!({ "session": self.session, "cancelled": cancelled }))
    }
}

/// Stop your children's agents. A later message resumes them.
#[derive(Deserialize, JsonSchema)]
pub struct Stop {
    sessions: Vec<String>,
}

impl Tool for Stop {
    fn call(self, client: &Client) -> Result<Answered> {
        Answered::new(client.ask_each(&self.sessions, |names| request::Stop { names })?.concat())
    }
}

/// Delete children of yours, with their worktrees. Unmerged branches stay.
#[derive(Deserialize, JsonSchema)]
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

/// Run a session's last task again, if it failed, stalled or was cancelled.
#[derive(Deserialize, JsonSchema)]
pub struct Retry {
    session: String,
    /// Up to 45 s
    timeout: Option<f64>,
}

impl Tool for Retry {
    fn call(self, client: &Client) -> Result<Answered> {
        let (retry, until) = (Some(wire::Retry::LastEnded), deadline(self.timeout));
        let send = wire::SendMessage { name: self.session, retry, task: true, wait: true, until, ..Default::default() };
        deliver(client, send)
    }
}

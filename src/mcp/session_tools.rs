//! The tools with which a coordinator agent looks into its workers' work, has it reviewed, and clears up.

use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::json;

use super::tools::{Answered, Tool, deadline, deliver, directory_for};
use crate::client::{Client, Extent};
use crate::display::transcript::Transcript;
use crate::error::Result;
use crate::text;
use crate::wire::{self, Files, Request, SessionView, Verdict, WaitFor};

/// A model is handed no more than this of a diff or a transcript at once.
const PAGE_BYTES: usize = 48 << 10;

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
    /// At most 45 seconds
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
pub struct Diff {
    session: String,
    /// Only the files and their sizes
    #[serde(default)]
    stat: bool,
    /// Where the last page ended
    #[serde(default)]
    offset: usize,
}

impl Tool for Diff {
    fn call(self, client: &Client) -> Result<Answered> {
        let diff = client.diff(&self.session, if self.stat { Extent::Stat } else { Extent::Patch })?;
        let diff = String::from_utf8_lossy(&diff);
        let start = diff.floor_char_boundary(self.offset);
        let page = text::head(&diff[start..], PAGE_BYTES);
        let end = start + page.len();
        let advice =
            if end < diff.len() { Some(format!("There is more: call again with the offset {end}.")) } else { None };
        Ok(Answered { advice, ..Answered::new(json!({ "diff": page }))? })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Log {
    session: String,
    /// Default: the last
    turn: Option<u64>,
}

impl Tool for Log {
    fn call(self, client: &Client) -> Result<Answered> {
        let last_turns = if self.turn.is_none() { Some(1) } else { None };
        let query = wire::LogQuery { name: self.session, turn: self.turn, last_turns, ..Default::default() };
        let mut transcript = Transcript::default();
        let (mut log, mut is_cut) = (String::new(), false);
        client.log(query, |records| {
            log.extend(records.iter().flat_map(|record| transcript.add(record)).map(|(text, _)| text));
            is_cut |= log.len() > PAGE_BYTES;
            log = text::tail(&log, PAGE_BYTES).into();
            Ok(())
        })?;
        let advice = if is_cut { Some("This is only the end of that turn.".into()) } else { None };
        Ok(Answered { advice, ..Answered::new(json!({ "log": log }))? })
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
    /// At most 45 seconds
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

//! The tools that give one long text, a page at a time. The text is kept after its first page, so a later page costs
//! only its own size, and belongs to the same text even if the session has worked on.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::answer::{Answered, Tool};
use super::parts;
use super::shelf::Shelf;
use crate::api::display::tool_output::PAGE_BYTES;
use crate::api::display::transcript::Transcript;
use crate::api::display::{lanes, report};
use crate::api::request;
use crate::api::wire::LogQuery;
use crate::base::error::Result;
use crate::base::text::fenced;
use crate::base::time::Time;
use crate::client::Client;

/// What a page's text may take, in `{"diff":…}`.
const TEXT_BYTES: usize = PAGE_BYTES - 16;

/// Each text is kept under the name of its field and the arguments that chose it.
static TEXTS: Shelf<(&str, String), String> = Shelf::new();

/// Get what a session has changed, as a patch.
#[derive(Deserialize, JsonSchema)]
pub struct Diff {
    session: String,
    /// Only the files and their sizes
    #[serde(default)]
    stat: bool,
    /// Where the last page ended
    #[serde(default)]
    offset: usize,
}

/// Read one turn of a session's transcript.
#[derive(Deserialize, JsonSchema)]
pub struct Log {
    session: String,
    /// Default: the last
    turn: Option<u64>,
    /// Default: its last page
    offset: Option<usize>,
}

/// Read a lane's ticket, check output and findings.
#[derive(Deserialize, JsonSchema)]
pub struct LaneShow {
    /// Default: a report on all
    lane: Option<String>,
    /// Its patch instead
    #[serde(default)]
    diff: bool,
    /// Where the last page ended
    #[serde(default)]
    offset: usize,
}

impl Tool for LaneShow {
    fn call(self, client: &Client) -> Result<Answered> {
        let Self { lane, diff, offset } = self;
        page("lane", format!("{diff} {lane:?}"), Some(offset), || match lane {
            Some(name) if diff => Ok(String::from_utf8_lossy(&client.lane_patch(&name)?).into()),
            Some(name) => {
                let details = client.ask(request::LaneShow { name })?;
                Ok(format!("{}\n\nticket:\n{}", lanes::history(&details), fenced("text", &details.ticket)))
            }
            None => {
                let since = Some(Time::now() - Duration::from_secs(24 * 3600));
                Ok(report::text(&client.ask(request::LaneReport { since })?))
            }
        })
    }
}

impl Tool for Diff {
    fn call(self, client: &Client) -> Result<Answered> {
        let read = || Ok(String::from_utf8_lossy(&client.diff(&self.session, self.stat)?).into());
        page("diff", format!("{} {}", self.stat, self.session), Some(self.offset), read)
    }
}

impl Tool for Log {
    fn call(self, client: &Client) -> Result<Answered> {
        let Self { session: name, turn, offset } = self;
        page("log", format!("{turn:?} {name}"), offset, || {
            let query = LogQuery { name, turn, last_turns: turn.is_none().then_some(1), ..Default::default() };
            let (mut transcript, mut log) = (Transcript::default(), String::new());
            client.log(query, |records| {
                log.extend(records.iter().flat_map(|record| transcript.add(record)).map(|(text, _)| text));
                Ok(())
            })?;
            Ok(log)
        })
    }
}

/// Answers with one page of the text that `read` gives. The offset is in bytes, and `None` asks for the end.
fn page(
    field: &'static str,
    key: String,
    offset: Option<usize>,
    read: impl FnOnce() -> Result<String>,
) -> Result<Answered> {
    let source = (field, key);
    let goes_on = offset.is_some_and(|offset| offset > 0);
    let mut advice: Vec<String> = Vec::new();
    let text = match TEXTS.get(&source) {
        Some(kept) if goes_on => kept,
        _ => {
            let text = Arc::new(read()?);
            if goes_on {
                advice.push("This was read afresh. If the session has worked on, start again at 0.".into());
            }
            TEXTS.put(source, text.clone());
            text
        }
    };

    let (start, page) = match offset.map(|offset| text.floor_char_boundary(offset)) {
        Some(start) => (start, parts::head(&text[start..], TEXT_BYTES)),
        None => {
            let page = parts::tail(&text, TEXT_BYTES);
            (text.len() - page.len(), page)
        }
    };
    let end = start + page.len();
    if end < text.len() {
        advice.push(format!("There is more: call again with the offset {end}."));
    } else if offset.is_none() && start > 0 {
        advice.push(format!("This is only the end, from byte {start}. For all of it, call again with the offset 0."));
    }
    let advice = (!advice.is_empty()).then(|| advice.join(" "));
    Ok(Answered { advice, ..Answered::new(json!({ field: page }))? })
}

//! Choosing many sessions at once, for `stop` and `rm`.

use std::time::Duration;

use super::arguments::tag_filter;
use super::{Invocation, candidates};
use crate::api::request;
use crate::api::wire::{Details, SessionFilter, SessionView, State, TagFilter};
use crate::base::error::{Error, Result};
use crate::base::time::{Time, parse_duration};

#[derive(clap::Args)]
pub struct Selection {
    /// The sessions [default: all that the filters match]
    #[arg(value_name = "NAME", add = candidates::sessions())]
    pub names: Vec<String>,
    /// Only sessions with this tag; may be repeated
    #[arg(long = "tag", value_name = "K[=V]", value_parser = tag_filter)]
    tags: Vec<TagFilter>,
    /// Only sessions in this state; may be repeated
    #[arg(long = "state", value_name = "STATE")]
    states: Vec<State>,
    /// Only sessions in which nothing has happened for this long
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    older_than: Option<Duration>,
    /// Say what would be done, and do nothing
    #[arg(long)]
    pub dry_run: bool,
}

impl Selection {
    pub fn has_filter(&self) -> bool {
        !self.tags.is_empty() || !self.states.is_empty() || self.older_than.is_some()
    }

    /// Refuses an empty selection. Otherwise a script whose list of names came out empty would act on every session.
    pub fn require_names_or_filter(&self) -> Result<()> {
        if self.names.is_empty() && !self.has_filter() {
            return Err(Error::usage("no session is named").hint("give NAME, or --tag, --state or --older-than"));
        }
        Ok(())
    }

    pub fn sessions(&self, cx: &Invocation) -> Result<Vec<SessionView>> {
        let filter =
            SessionFilter { all: true, review_box: None, states: self.states.clone(), tags: self.tags.clone() };
        let mut sessions = Vec::new();
        if self.names.is_empty() {
            let request = request::Ls { filter: filter.clone() };
            sessions = cx.client.ask(request)?.sessions;
        }
        for name in &self.names {
            let Details { session, .. } = cx.client.ask(request::Show { name: name.clone() })?;
            if sessions.iter().all(|other| other.name != session.name) {
                sessions.push(session);
            }
        }
        let is_old =
            |session: &SessionView| self.older_than.is_none_or(|age| Time::now().since(session.updated_at) >= age);
        sessions.retain(|session| filter.matches(session) && is_old(session));
        Ok(sessions)
    }
}

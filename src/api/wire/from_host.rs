//! Restating another machine's answer for this one, so that every name and every hint in it can be used as it is.

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::*;
use crate::base::error::Error;
use crate::base::text::{clip, one_line};

/// The commands that a hub's hints name. In any other place the word `lanemux` is the subject of a sentence.
const HINTED_COMMANDS: &str = "allow answer attach cancel deny diff doctor fork handoff harnesses harvest hub inbox keys land \
    lane log ls new peek pending queue reset resume retry review rm search send set show stop tag trust";

/// An answer of a hub.
pub trait Answer: DeserializeOwned {
    /// Turns each `NAME` into `HOST/NAME`, and points each hint at the host.
    fn mark_host(&mut self, _host: &str) {}
}

fn mark_name(name: &mut String, host: &str) {
    *name = format!("{host}/{}", one_line(&clip(name, 200)));
}

fn mark_names<'a>(names: impl IntoIterator<Item = &'a mut String>, host: &str) {
    for name in names {
        mark_name(name, host);
    }
}

/// Adds `--host` to each command that the text suggests.
pub fn mark_commands(text: &mut String, host: &str) {
    let mut parts = text.split("lanemux ");
    let mut marked = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let word = part.split(|c: char| !c.is_ascii_lowercase()).next().unwrap_or_default();
        marked += "lanemux ";
        if HINTED_COMMANDS.split(' ').any(|command| command == word) {
            marked += &format!("--host {host} ");
        }
        marked += part;
    }
    *text = marked;
}

impl Answer for () {}
impl Answer for bool {}
impl Answer for Seq {}
impl Answer for String {}
impl Answer for PathBuf {}
impl Answer for Base64 {}
impl Answer for Box<RawValue> {}
impl Answer for Delivery {}
impl Answer for Digest {}
impl Answer for EditorView {}
impl Answer for HubStatus {}
impl Answer for Record {}
impl Answer for Visitor {}

impl<T: Answer> Answer for Option<T> {
    fn mark_host(&mut self, host: &str) {
        if let Some(answer) = self {
            answer.mark_host(host);
        }
    }
}

impl<T: Answer> Answer for Vec<T> {
    fn mark_host(&mut self, host: &str) {
        for answer in self {
            answer.mark_host(host);
        }
    }
}

impl<T: Answer> Answer for Listing<T> {
    fn mark_host(&mut self, host: &str) {
        self.sessions.mark_host(host);
    }
}

impl Answer for Error {
    fn mark_host(&mut self, host: &str) {
        for text in std::iter::once(&mut self.message).chain(&mut self.hint) {
            mark_commands(text, host);
        }
    }
}

impl Answer for SessionView {
    fn mark_host(&mut self, host: &str) {
        self.host = Some(host.into());
        mark_names(std::iter::once(&mut self.name).chain(&mut self.parent).chain(&mut self.subject), host);
        if let Some(why) = &mut self.waiting {
            mark_commands(why, host);
        }
    }
}

impl Answer for Details {
    fn mark_host(&mut self, host: &str) {
        self.session.mark_host(host);
    }
}

impl Answer for Removed {
    fn mark_host(&mut self, host: &str) {
        self.session.mark_host(host);
        self.error.mark_host(host);
    }
}

impl Answer for Hit {
    fn mark_host(&mut self, host: &str) {
        mark_name(&mut self.session, host);
    }
}

impl Answer for Pending {
    fn mark_host(&mut self, host: &str) {
        mark_name(&mut self.session, host);
    }
}

impl Answer for TurnResult {
    fn mark_host(&mut self, host: &str) {
        mark_name(&mut self.session, host);
        self.error.mark_host(host);
        self.request.mark_host(host);
    }
}

impl Answer for MessageView {
    fn mark_host(&mut self, host: &str) {
        // A message with no thread of its own is in the one named after its sender.
        if self.from.as_ref() == Some(&self.thread) {
            mark_name(&mut self.thread, host);
        }
        mark_names(&mut self.from, host);
        self.result.mark_host(host);
    }
}

impl Answer for Collected {
    fn mark_host(&mut self, host: &str) {
        self.mail.mark_host(host);
    }
}

impl Answer for Event {
    fn mark_host(&mut self, host: &str) {
        mark_name(&mut self.session, host);
        self.result.mark_host(host);
        if let Some(lane) = &mut self.lane {
            lane.mark_host(host);
        }
    }
}

impl Answer for UsageRow {
    fn mark_host(&mut self, host: &str) {
        if let Group::Session(name) = &mut self.group {
            mark_name(name, host);
        }
    }
}

impl Answer for Progress {
    fn mark_host(&mut self, host: &str) {
        match self {
            Self::Stuck(result) | Self::Ended(Some(result)) => result.mark_host(host),
            Self::Behind(request) => request.mark_host(host),
            Self::Limited(limit) => mark_name(&mut limit.session, host),
            Self::Accepted { .. } | Self::Text(_) | Self::Ended(None) | Self::Unknown(_) => {}
        }
    }
}

impl Answer for Target {
    fn mark_host(&mut self, host: &str) {
        mark_name(&mut self.name, host);
    }
}

impl Answer for Harvesting {
    fn mark_host(&mut self, host: &str) {
        match self {
            Self::Targets(targets) => targets.mark_host(host),
            Self::Waiting(names) => mark_names(names, host),
            Self::Limited(limit) => mark_name(&mut limit.session, host),
            Self::Results(targets, results) => {
                targets.mark_host(host);
                results.mark_host(host);
            }
            Self::Unknown(_) => {}
        }
    }
}

impl Answer for Starting {
    fn mark_host(&mut self, host: &str) {
        match self {
            Self::Ready { session, .. } => session.mark_host(host),
            Self::Note(note) => mark_commands(note, host),
            Self::Output(_) | Self::Prepared | Self::Unknown(_) => {}
        }
    }
}

impl Answer for Convening {
    fn mark_host(&mut self, host: &str) {
        if let Self::Convened(panel) = self {
            mark_names(panel.reviews.iter_mut().map(|review| &mut review.target.name), host);
        }
    }
}

impl Answer for LaneView {
    fn mark_host(&mut self, host: &str) {
        self.host = Some(host.into());
        mark_names(std::iter::once(&mut self.name).chain(&mut self.after), host);
        self.reason.mark_host(host);
    }
}

impl Answer for AddedLane {
    fn mark_host(&mut self, host: &str) {
        self.lane.mark_host(host);
        for warning in &mut self.warnings {
            mark_commands(warning, host);
        }
    }
}

impl Answer for LaneDetails {
    fn mark_host(&mut self, host: &str) {
        self.lane.mark_host(host);
    }
}

impl Answer for LaneWaiting {
    fn mark_host(&mut self, host: &str) {
        match self {
            Self::Changed(lane) => lane.mark_host(host),
            Self::Over(lanes) => lanes.mark_host(host),
            Self::Unknown(_) => {}
        }
    }
}

impl Answer for RemovedLanes {
    fn mark_host(&mut self, host: &str) {
        self.lanes.mark_host(host);
        self.sessions.mark_host(host);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_commands_are_pointed_at_the_host() {
        let mut text = "lanemux has kept it; see `lanemux log api`, then: lanemux rm api".to_owned();
        mark_commands(&mut text, "big");
        assert_eq!(text, "lanemux has kept it; see `lanemux --host big log api`, then: lanemux --host big rm api");
    }
}

//! Whether a labelled issue may be trusted, and what its ticket is.

use super::answers::{Event, IssueAnswer};
use super::model::is_same_label;
use super::visible::{visible, without_shapeless};
use crate::base::text::{clip, one_line};
use crate::base::time::Time;

/// GitHub allows an issue a quarter of this.
const BODY_BYTES: usize = 256 << 10;

/// The last time that an issue was given a label.
pub struct Labelling {
    pub id: u64,
    pub by: String,
    pub at: Time,
    pub is_renamed_since: bool,
}

/// What a forge can tell of the last change to an issue's body.
#[derive(Clone, Copy, Debug)]
pub enum LastEdit {
    Never,
    At(Time),
    /// Anything that has happened to the issue may have been one. The labelling itself is among those things.
    NoLaterThan(Time),
}

impl Labelling {
    pub fn in_timeline(events: &[Event], label: &str) -> Option<Self> {
        let is_about_it = |event: &Event| event.label.as_ref().is_some_and(|given| is_same_label(&given.name, label));
        let (event, later) = events[events.iter().rposition(is_about_it)?..].split_first()?;
        if event.event != "labeled" && (event.kind != "label" || event.body.as_deref() != Some("1")) {
            return None;
        }
        Some(Self {
            id: event.id?,
            by: event.actor.as_ref().or(event.user.as_ref())?.login.clone(),
            at: event.created_at?,
            is_renamed_since: later.iter().any(|event| event.event == "renamed" || event.kind == "change_title"),
        })
    }

    /// Whether the issue's text is still the one that was labelled. Times are in seconds, so an edit in the same one counts.
    pub fn covers(&self, last_edit: LastEdit) -> bool {
        let has_same_body = match last_edit {
            LastEdit::Never => true,
            LastEdit::At(edited) => edited < self.at,
            LastEdit::NoLaterThan(updated) => updated <= self.at,
        };
        has_same_body && !self.is_renamed_since
    }
}

/// It starts with a heading, so nothing in the body can pass for front matter.
pub fn ticket_of(issue: &IssueAnswer, is_by_writer: bool) -> String {
    let title = one_line(&without_shapeless(&issue.title));
    let title = if title.contains(char::is_alphanumeric) { title } else { format!("Issue {}", issue.number) };
    format!("# {title}\n\n{}", visible(&clip(&issue.body, BODY_BYTES), is_by_writer)).trim_end().into()
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn the_last_labelling_counts_and_covers_only_earlier_edits() {
        let labelled = |id: u64, login: &str, body: &str| {
            json!({ "id": id, "type": "label", "body": body, "user": { "login": login }, "label": { "name": "Agent" },
                "created_at": format!("1970-01-01T00:00:0{id}Z") })
        };
        let renamed = json!({ "type": "change_title" });
        let events: Vec<Event> =
            from_value(json!([labelled(1, "ann", "1"), renamed, labelled(2, "bob", "1")])).unwrap();
        let labelling = Labelling::in_timeline(&events, "agent").unwrap();
        assert_eq!(labelling.by, "bob");
        assert!(labelling.covers(LastEdit::At(Time(1000))) && labelling.covers(LastEdit::NoLaterThan(Time(2000))));
        assert!(!labelling.covers(LastEdit::At(Time(2000))) && !labelling.covers(LastEdit::NoLaterThan(Time(3000))));
        assert!(!Labelling::in_timeline(&events[..2], "agent").unwrap().covers(LastEdit::Never));
        assert!(Labelling::in_timeline(&events, "other").is_none());
    }
}

//! A lane as rows: first what the person decides by, and then its history from the newest.

use super::{Row, Shape, diff, folded, markdown, span, wrapped};
use crate::api::display::Ink;
use crate::api::display::lanes::{evidence, field_line, settings};
use crate::api::wire::{LaneDetails, LaneRecord, LaneStage};
use crate::base::text::one_line;

/// `patch` is the change of a lane that waits to be landed.
pub fn rows(details: &LaneDetails, patch: Option<&str>, shape: Shape) -> Vec<Row> {
    let LaneDetails { lane, .. } = details;
    let mut rows = Vec::new();
    if let Some(reason) = &lane.reason {
        let ink = if lane.stage == LaneStage::Stuck { Ink::BAD } else { Ink::WAITING };
        rows.extend(folded(wrapped(&reason.message, ink, shape.columns), shape));
        rows.extend(wrapped(reason.hint.as_deref().unwrap_or_default(), Ink::Faint, shape.columns));
    }
    for field @ (name, _) in &evidence(details) {
        let ink = if *name == "concern" { Ink::WAITING } else { Ink::Plain };
        rows.extend(folded(wrapped(&field_line(field).unwrap_or_default(), ink, shape.columns), shape));
    }
    if let Some(patch) = patch {
        rows.extend(diff(patch, shape.columns));
    }
    if !rows.is_empty() {
        rows.push(Row::default());
    }
    for record in details.history.iter().rev() {
        rows.extend(event(record, shape));
    }
    rows.push(Row::default());
    for line in settings(details).iter().filter_map(field_line) {
        rows.extend(wrapped(&line, Ink::Faint, shape.columns));
    }
    rows.extend([Row::default(), span("Ticket", Ink::Bold).into()]);
    rows.extend(folded(markdown::rows(&details.ticket, shape.columns), shape));
    rows
}

/// What agents and checks have written has a bar before it, so that none of it can pass for lanemux's own words.
fn event(record: &LaneRecord, shape: Shape) -> Vec<Row> {
    let heading = format!("{}  {}", record.at.time_of_day(), one_line(&record.summary));
    let mut rows = wrapped(&heading, Ink::Plain, shape.columns);
    let detail = wrapped(record.detail.as_deref().unwrap_or_default().trim_end(), Ink::Plain, shape.columns - 4);
    for mut row in folded(detail, shape) {
        row.spans.insert(0, span("  │ ", Ink::Faint));
        rows.push(row);
    }
    rows
}

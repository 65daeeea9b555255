//! The line of tabs, and the table of the list that is chosen.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::cells::{self, Cell};
use super::pieces::{lines, push_fact};
use crate::api::display::{GAP, columns};
use crate::api::display::{Ink, width};
use crate::base::text::count;
use crate::base::time::Time;
use crate::front::dashboard::list::{List, Tab};
use crate::front::dashboard::text::{Row, span};

/// The width of the marks before a row, which show that it is selected and that it needs someone.
const MARGIN: usize = 3;

pub fn header(list: &List) -> Row {
    let mut line = Line::from(span("lanemux ", Ink::Bold));
    for (tab, number) in Tab::ALL.into_iter().zip(list.counts) {
        let label = match tab {
            Tab::Needs => format!("{number} {} you", if number == 1 { "needs" } else { "need" }),
            Tab::Lanes => count(number, "lane"),
            Tab::Sessions => count(number, "session"),
        };
        line.push_span(match tab {
            _ if tab == list.tab => span(format!("[{label}]"), Ink::Bold),
            Tab::Needs if number > 0 => span(format!(" {label} "), Ink::WAITING),
            _ => span(format!(" {label} "), Ink::Faint),
        });
        line.push_span(" ");
    }
    line.spans.pop();
    if !list.filter.is_empty() {
        push_fact(&mut line.spans, format!("matching \"{}\"", list.filter), Ink::Plain);
    }
    for (host, machine) in list.machines.iter().filter(|(_, machine)| !machine.is_connected) {
        let has_failed = machine.trouble.is_some() || machine.sessions.is_some();
        let state = if has_failed { "is down" } else { "has not answered" };
        if let Some(host) = host {
            push_fact(&mut line.spans, format!("{host} {state}"), Ink::BAD);
        }
    }
    if list.running > 0 {
        push_fact(&mut line.spans, format!("{} running", list.running), Ink::ACTIVE);
    }
    line
}

pub fn empty_text(list: &List) -> &'static str {
    match list.tab {
        _ if !list.filter.is_empty() => "Nothing here has that in its name. Esc shows everything.",
        Tab::Needs => "Nothing needs you.",
        Tab::Lanes => {
            "No lanes. A lane takes a ticket to a checked, reviewed and merged commit:\n\n  \
             lanemux lane add NAME \"a ticket\" --check 'make test'"
        }
        Tab::Sessions => {
            "No sessions. Press c to start one.\n\nThe agent `demo` is a scripted one that needs no account."
        }
    }
}

/// Only the rows in view are made for each frame, so a long list is as quick as a short one.
pub fn draw(frame: &mut Frame, area: Rect, list: &mut List, now: Time) {
    // Scroll no further than it takes to show the selection, and leave no blank rows at the end.
    let height = usize::from(area.height).saturating_sub(1).max(1);
    let first = list.first_visible.clamp((list.selected + 1).saturating_sub(height), list.selected);
    list.first_visible = first.min(list.entries.len().saturating_sub(height));
    let visible = list.entries.iter().enumerate().skip(list.first_visible).take(height);
    let rows: Vec<_> = visible.map(|(index, entry)| (index, cells::cells(list, entry, now))).collect();

    let headings = cells::headings(list.tab);
    let mut widths = list.widths.take().unwrap_or_else(|| {
        let mut widths = vec![0; headings.len()];
        for entry in &list.entries {
            columns::widen(&mut widths, &cells::cells(list, entry, now), &headings);
        }
        widths
    });
    // A cell may have changed with the time.
    for (_, cells) in &rows {
        columns::widen(&mut widths, cells, &headings);
    }
    let shown = columns::narrow(&widths, usize::from(area.width) - MARGIN - 1, &cells::concessions(list.tab));
    list.widths = Some(widths);

    let headings = headings.into_iter().map(|heading| (heading, Ink::Faint));
    let mut table = vec![row((" ".repeat(MARGIN), Ink::Plain), headings, &shown)];
    for (index, cells) in rows {
        let mark = if list.entries[index].needs_person { "! " } else { "  " };
        table.push(if index == list.selected {
            // It is drawn in reverse, where each colour would become a different background.
            let plain = cells.into_iter().map(|(text, _)| (text, Ink::Plain));
            row((format!("›{mark}"), Ink::Plain), plain, &shown).style(Style::new().reversed())
        } else {
            row((format!(" {mark}"), Ink::WAITING), cells.into_iter(), &shown)
        });
    }
    lines(frame, area, table);
}

fn row((marks, ink): Cell, cells: impl Iterator<Item = Cell>, widths: &[usize]) -> Row {
    let mut row = Line::from(span(marks, ink));
    for ((text, ink), room) in cells.zip(widths).filter(|(_, room)| **room > 0) {
        row.push_span(span(width::pad(&text, *room) + &" ".repeat(GAP), ink));
    }
    row
}

//! The table of sessions.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::{lines, span};
use crate::dashboard::app::App;
use crate::dashboard::tree::Node;
use crate::display::columns::{self, Cells, Column, GAP};
use crate::display::{Ink, width};
use crate::time::Time;
use crate::wire::SessionView;

/// The pane shows the summary and the harness of the selected session, so those columns give way first.
const CONCESSIONS: &[(Column, usize)] = {
    use Column::*;
    &[
        (Summary, 20),
        (Harness, 0),
        (Summary, 0),
        (Branch, 10),
        (Name, 18),
        (Branch, 0),
        (Usage, 0),
        (Review, 6),
        (Name, 8),
    ]
};

/// The width of the marks before a row, which show that it is selected and that it needs someone.
const MARGIN: usize = 3;

pub fn draw(frame: &mut Frame, area: Rect, app: &mut App, now: Time) {
    let rows: Vec<Cells> = app.nodes.iter().map(|node| cells(node, now)).collect();
    let shown = columns::fit(&rows, usize::from(area.width) - MARGIN - 1, CONCESSIONS);

    // Scroll no further than it takes to show the selection, and leave no blank rows at the end.
    let height = usize::from(area.height).saturating_sub(1).max(1);
    let first = app.first_visible.clamp((app.selected + 1).saturating_sub(height), app.selected);
    app.first_visible = first.min(rows.len().saturating_sub(height));

    let mut table = vec![heading_line(&shown)];
    for (index, row) in rows.iter().enumerate().skip(app.first_visible).take(height) {
        table.push(session_line(&app.nodes[index].session, row, &shown, index == app.selected));
    }
    lines(frame, area, table);
}

fn cells(node: &Node, now: Time) -> Cells {
    let mut cells = columns::cells(&node.session, now);
    cells[Column::Name as usize].insert_str(0, &node.prefix);
    // A clock that gains a digit must not move the columns.
    cells[Column::For as usize] = format!("{:4}", cells[Column::For as usize]);
    cells
}

fn heading_line(shown: &[(Column, usize)]) -> Line<'static> {
    let mut line = Line::from(span(" ".repeat(MARGIN), Ink::Plain));
    for &(column, room) in shown {
        line.push_span(cell(&column.heading(), room, Ink::Faint));
    }
    line
}

fn session_line(session: &SessionView, row: &Cells, shown: &[(Column, usize)], is_selected: bool) -> Line<'static> {
    // The selected row is drawn in reverse, where each colour would become a different background.
    let inked = |ink| if is_selected { Ink::Plain } else { ink };
    let mut line = Line::from(vec![
        span(if is_selected { "›" } else { " " }, Ink::Plain),
        span(if session.needs_someone() { "! " } else { "  " }, inked(Ink::WAITING)),
    ]);
    for &(column, room) in shown {
        line.push_span(cell(&row[column as usize], room, inked(column.ink(session))));
    }
    if is_selected { line.style(Style::new().reversed()) } else { line }
}

fn cell(text: &str, room: usize, ink: Ink) -> Span<'static> {
    span(width::pad(text, room) + &" ".repeat(GAP), ink)
}

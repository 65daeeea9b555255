//! The table of sessions.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::{lines, span};
use crate::dashboard::app::App;
use crate::dashboard::tree::Node;
use crate::display::columns::{self, Cells, Column, GAP};
use crate::display::{Ink, width};
use crate::time::Time;

/// The pane has the summary and the harness of the selected session, so those go first.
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

/// Room for the marks of the selection, and of needing someone.
const MARGIN: usize = 3;

pub fn draw(frame: &mut Frame, area: Rect, app: &mut App, now: Time) {
    let cells = |node: &Node| {
        let mut cells = columns::cells(&node.session, now);
        cells[Column::Name as usize].insert_str(0, &node.twig);
        // A clock that gains a digit must not move the columns.
        cells[Column::For as usize] = format!("{:4}", cells[Column::For as usize]);
        cells
    };
    let rows: Vec<Cells> = app.nodes.iter().map(cells).collect();
    let shown = columns::fit(&rows, usize::from(area.width) - MARGIN - 1, CONCESSIONS);

    let height = usize::from(area.height).saturating_sub(1).max(1);
    let first = app.first_visible.clamp((app.selected + 1).saturating_sub(height), app.selected);
    app.first_visible = first.min(rows.len().saturating_sub(height));

    let line = |margin: Vec<_>, cell: &dyn Fn(Column) -> (String, Ink)| {
        let cells = shown.iter().map(|&(column, room)| {
            let (text, ink) = cell(column);
            span(width::pad(&text, room) + &" ".repeat(GAP), ink)
        });
        margin.into_iter().chain(cells).collect::<Line>()
    };
    let mut table = vec![line(vec![span(" ".repeat(MARGIN), Ink::Plain)], &|column| (column.heading(), Ink::Faint))];
    for (index, (Node { session, .. }, row)) in
        app.nodes.iter().zip(&rows).enumerate().skip(app.first_visible).take(height)
    {
        let is_selected = index == app.selected;
        // Reversed colours would make a patchwork of the selected row.
        let inked = |ink| if is_selected { Ink::Plain } else { ink };
        let margin = vec![
            span(if is_selected { "›" } else { " " }, Ink::Plain),
            span(if session.needs_someone() { "! " } else { "  " }, inked(Ink::WAITING)),
        ];
        let line = line(margin, &|column| (row[column as usize].clone(), inked(column.ink(session))));
        table.push(if is_selected { line.style(Style::new().reversed()) } else { line });
    }
    lines(frame, area, table);
}

//! Cutting an area into rows, and drawing lines and rules in them.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use crate::api::display::Ink;
use crate::front::dashboard::text::span;

pub fn lines(frame: &mut Frame, area: Rect, lines: Vec<Line>) {
    frame.render_widget(Paragraph::new(lines), area);
}

/// Cuts up to `rows` rows off the top of `area`, and returns them.
pub fn take_top(area: &mut Rect, rows: usize) -> Rect {
    let cut = Rect { height: rows.min(area.height.into()) as u16, ..*area };
    area.y = cut.bottom();
    area.height -= cut.height;
    cut
}

/// Cuts up to `rows` rows off the bottom of `area`, and returns them.
pub fn take_bottom(area: &mut Rect, rows: usize) -> Rect {
    let height = rows.min(area.height.into()) as u16;
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}

/// A line of `stroke` across `area`, with a title in it.
pub fn rule(frame: &mut Frame, area: Rect, stroke: &str, title: Vec<Span>) {
    let gap = if title.is_empty() { "" } else { " " };
    let mut line = Line::from(span(stroke.repeat(2) + gap, Ink::Faint));
    line.extend(title);
    line.push_span(span(format!("{gap}{}", stroke.repeat(area.width.into())), Ink::Faint));
    frame.render_widget(line, area);
}

/// Adds `text` to a heading, with a dot before it.
pub fn push_fact(heading: &mut Vec<Span<'static>>, text: String, ink: Ink) {
    heading.push(span(" · ", Ink::Faint));
    heading.push(span(text, ink));
}

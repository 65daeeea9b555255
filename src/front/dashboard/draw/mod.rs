//! Laying out a frame.

mod bottom;
mod cells;
mod list;
mod pane;

use ratatui::Frame;
use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Clear, Paragraph};

use super::app::{App, Prompt, View};
use super::keys::help;
use super::text::{span, style, wrapped};
use crate::api::display::{Ink, width};
use crate::base::time::Time;

/// From this width on, the pane is beside the list rather than under it.
const WIDE: u16 = 150;

pub fn screen(frame: &mut Frame, app: &mut App) {
    let mut area = frame.area();
    let now = Time::now();
    app.shown_request = None;
    app.is_too_small = area.width < 20 || area.height < 8;
    if app.is_too_small {
        frame.render_widget("too small", area);
        return;
    }
    let hints = take_bottom(&mut area, 1);
    bottom::notice(frame, &mut area, app);
    let search = if app.search.is_some() { Some(take_bottom(&mut area, 2)) } else { None };
    if search.is_none() {
        bottom::prompt(frame, &mut area, app);
    }
    let has_form = matches!(app.prompt, Some(Prompt::Form(_)));
    if app.view == View::List && app.zoom.is_none() && app.has_chosen_tab {
        area = list_view(frame, area, app, now);
    }
    if !has_form {
        pane::draw(frame, area, app, now);
    }
    // These two say what the pane has just found and shown.
    if let Some(area) = search {
        bottom::search(frame, area, app);
    }
    bottom::hints(frame, hints, app);
    if app.shows_help {
        all_keys(frame, &help::all(app));
    }
}

/// Draws the header and the list, and returns the area that is left for the pane.
fn list_view(frame: &mut Frame, mut area: Rect, app: &mut App, now: Time) -> Rect {
    let list = &mut app.list;
    frame.render_widget(list::header(list), take_top(&mut area, 1));
    if list.entries.is_empty() {
        let rows = wrapped(list::empty_text(list), Ink::Plain, usize::from(area.width) - 4);
        lines(frame, area.inner(Margin::new(2, 1)), rows);
        area
    } else if area.width >= WIDE {
        let left = Rect { width: area.width / 20 * 11, ..area };
        list::draw(frame, left, list, now);
        let rest = Rect { x: left.right(), width: area.width - left.width, ..area };
        frame.render_widget(Block::new().borders(Borders::LEFT).border_style(style(Ink::Faint)), rest);
        Rect { x: rest.x + 2, width: rest.width - 2, ..rest }
    } else {
        let most_rows = usize::from(area.height / 2).max(2);
        let rows = (list.entries.len() + 1).min(most_rows);
        list::draw(frame, take_top(&mut area, rows), list, now);
        area
    }
}

fn lines(frame: &mut Frame, area: Rect, lines: Vec<Line>) {
    frame.render_widget(Paragraph::new(lines), area);
}

/// Cuts up to `rows` rows off the top of `area`, and returns them.
fn take_top(area: &mut Rect, rows: usize) -> Rect {
    let cut = Rect { height: rows.min(area.height.into()) as u16, ..*area };
    area.y = cut.bottom();
    area.height -= cut.height;
    cut
}

/// Cuts up to `rows` rows off the bottom of `area`, and returns them.
fn take_bottom(area: &mut Rect, rows: usize) -> Rect {
    let height = rows.min(area.height.into()) as u16;
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}

/// A line of `stroke` across `area`, with a title in it.
fn rule(frame: &mut Frame, area: Rect, stroke: &str, title: Vec<Span>) {
    let gap = if title.is_empty() { "" } else { " " };
    let mut line = Line::from(span(stroke.repeat(2) + gap, Ink::Faint));
    line.extend(title);
    line.push_span(span(format!("{gap}{}", stroke.repeat(area.width.into())), Ink::Faint));
    frame.render_widget(line, area);
}

/// Adds `text` to a heading, with a dot before it.
fn push_fact(heading: &mut Vec<Span<'static>>, text: String, ink: Ink) {
    heading.push(span(" · ", Ink::Faint));
    heading.push(span(text, ink));
}

fn all_keys(frame: &mut Frame, keys: &[(&str, &str)]) {
    let column = keys.iter().map(|(key, _)| key.chars().count()).max().unwrap_or(0) + 2;
    let row = |(key, does): &(&str, &str)| {
        Line::from(vec![span(width::pad(key, column), Ink::Bold), span(*does, Ink::Plain)])
    };
    let rows: Vec<_> = keys.iter().map(row).collect();
    let whole = frame.area();
    let width = whole.width.min(rows.iter().map(Line::width).max().unwrap_or(0) as u16 + 4);
    let height = whole.height.min(rows.len() as u16 + 2);
    let area = Rect { x: (whole.width - width) / 2, y: (whole.height - height) / 2, width, height };
    frame.render_widget(Clear, Rect { x: 0, width: whole.width, ..area });
    frame.render_widget(Block::bordered().title(" Keys ").title_bottom(" any key closes this "), area);
    lines(frame, area.inner(Margin::new(2, 1)), rows);
}

//! Laying out a frame.

mod bottom;
mod cells;
mod list;
mod pane;
mod pieces;

use ratatui::Frame;
use ratatui::layout::{Margin, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders, Clear};

use super::app::{App, Prompt, View};
use super::keys::help;
use super::text::{span, style, wrapped};
use crate::api::display::{Ink, width};
use crate::base::time::Time;
use pieces::{lines, take_bottom, take_top};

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
    // The search line and the hints come last, since they depend on what the pane has drawn.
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

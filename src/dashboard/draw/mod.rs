//! Laying out a frame. It sets no background and names only the palette's colours, so it suits any theme.

mod list;
mod pane;

use std::sync::LazyLock;

use ratatui::Frame;
use ratatui::backend::FromCrossterm;
use ratatui::layout::{Margin, Rect};
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Clear, Paragraph};

use super::actions::Notice;
use super::app::{App, BottomLine, View};
use super::keys::{CHAT_KEYS, LIST_KEYS};
use crate::display::{Ink, has_colour, width};
use crate::text::count;
use crate::time::Time;
use crate::wire::{Manner, State};

/// From this width on, the pane is beside the list rather than under it.
const WIDE: u16 = 130;

pub fn screen(frame: &mut Frame, app: &mut App) {
    let mut area = frame.area();
    let now = Time::now();
    app.shown_request = None;
    if area.width < 20 || area.height < 8 {
        frame.render_widget("too small", area);
        return;
    }
    footer(frame, &mut area, app);
    input(frame, &mut area, app);
    if app.view == View::List {
        area = list_view(frame, area, app, now);
    }
    pane::draw(frame, area, app, now);
    if app.shows_help {
        help(frame, if app.view == View::List { LIST_KEYS } else { CHAT_KEYS });
    }
}

/// Draws the header and the list, and returns the area that is left for the pane.
fn list_view(frame: &mut Frame, mut area: Rect, app: &mut App, now: Time) -> Rect {
    frame.render_widget(header(app), take_top(&mut area, 1));
    if app.nodes.is_empty() {
        lines(frame, area.inner(Margin::new(2, 1)), wrapped(empty_list_text(app), Ink::Plain, area.width - 4));
        area
    } else if area.width >= WIDE {
        let list = Rect { width: (area.width / 2).max(76), ..area };
        list::draw(frame, list, app, now);
        let rest = Rect { x: list.right(), width: area.width - list.width, ..area };
        frame.render_widget(Block::new().borders(Borders::LEFT).border_style(style(Ink::Faint)), rest);
        Rect { x: rest.x + 2, width: rest.width - 2, ..rest }
    } else {
        let most_rows = usize::from(area.height * 9 / 20).max(2);
        let rows = (app.nodes.len() + 1).min(most_rows);
        list::draw(frame, take_top(&mut area, rows), app, now);
        area
    }
}

fn style(ink: Ink) -> Style {
    static HAS_COLOUR: LazyLock<bool> = LazyLock::new(has_colour);
    match ink {
        Ink::Bold => Style::new().bold(),
        Ink::Faint => Style::new().dim(),
        Ink::Colour(colour) if *HAS_COLOUR => Style::new().fg(Color::from_crossterm(colour)),
        Ink::Plain | Ink::Colour(_) => Style::new(),
    }
}

fn span(text: impl Into<String>, ink: Ink) -> Span<'static> {
    Span::styled(text.into(), style(ink))
}

fn wrapped(text: &str, ink: Ink, columns: u16) -> Vec<Line<'static>> {
    width::wrap(text, columns.into()).into_iter().map(|row| span(row, ink).into()).collect()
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

fn header(app: &App) -> Line<'static> {
    let sessions = || app.nodes.iter().map(|node| &node.session);
    let needy = sessions().filter(|session| session.needs_someone()).count();
    let running = sessions().filter(|session| session.state == State::Running).count();

    let mut line = Line::from(span("lanemux", Ink::Bold));
    if app.has_heard() {
        push_fact(&mut line.spans, count(app.nodes.len(), "session"), Ink::Plain);
    }
    if !app.filter.is_empty() {
        push_fact(&mut line.spans, format!("matching \"{}\"", app.filter), Ink::Plain);
    }
    if needy > 0 {
        let verb = if needy == 1 { "needs" } else { "need" };
        push_fact(&mut line.spans, format!("{needy} {verb} you"), Ink::WAITING);
    }
    if running > 0 {
        push_fact(&mut line.spans, format!("{running} running"), Ink::ACTIVE);
    }
    for (host, machine) in app.machines.iter().filter(|(_, machine)| !machine.is_connected) {
        let state =
            if machine.trouble.is_some() || machine.sessions.is_some() { "is down" } else { "has not answered" };
        if let Some(host) = host {
            push_fact(&mut line.spans, format!("{host} {state}"), Ink::BAD);
        }
    }
    line
}

/// Adds `text` to a heading, with a dot before it.
fn push_fact(heading: &mut Vec<Span<'static>>, text: String, ink: Ink) {
    heading.push(span(" · ", Ink::Faint));
    heading.push(span(text, ink));
}

fn empty_list_text(app: &App) -> &'static str {
    if !app.has_heard() {
        ""
    } else if !app.filter.is_empty() {
        "No session has that in its name. Esc shows them all."
    } else {
        "No sessions. Press c to start one.\n\nThe harness `demo` is a scripted agent that needs no account."
    }
}

/// Draws the keys that apply now, and above them the latest notice.
fn footer(frame: &mut Frame, area: &mut Rect, app: &App) {
    let notice = match &app.notice {
        _ if app.machines.values().all(|machine| !machine.is_connected && machine.trouble.is_none()) => {
            wrapped("waiting for the hub…", Ink::WAITING, area.width)
        }
        Some(Notice { text, ink: Ink::Plain }) => vec![width::clip(text, area.width.into()).into()],
        Some(Notice { text, ink }) => wrapped(text, *ink, area.width),
        None if app.actions.unanswered > 0 => wrapped("asking the hub…", Ink::Faint, area.width),
        None => Vec::new(),
    };
    frame.render_widget(key_hints(app), take_bottom(area, 1));
    lines(frame, take_bottom(area, notice.len().clamp(1, 3)), notice);
}

fn key_hints(app: &App) -> Line<'static> {
    // Commas separate the hints. Each is a key, a space, and what the key does.
    let hints = match (&app.view, &app.prompt) {
        (View::Chat { read_only: true, .. }, _) => "PgUp scroll,q detach",
        (View::Chat { .. }, _) => "Enter send,^J new line,^S steer,^X cancel,^] detach,? keys",
        (_, Some(BottomLine::Cancel(_))) => "x cancel the turn,Esc leave it running",
        (_, Some(BottomLine::Message { .. } | BottomLine::NewTask { .. })) => "Enter send,^J new line,Esc back",
        (_, Some(_)) => "Enter go on,Esc back",
        (_, None) if app.nodes.is_empty() => "c create,? keys,q quit",
        (_, None) => "Enter attach,m message,s steer,x cancel,c create,? keys,q quit",
    };
    let mut line = Line::default();
    for (key, does) in hints.split(',').filter_map(|hint| hint.split_once(' ')) {
        line.push_span(span(key, Ink::Bold));
        line.push_span(span(format!(" {does}   "), Ink::Faint));
    }
    line
}

fn input(frame: &mut Frame, area: &mut Rect, app: &App) {
    let label = match (&app.view, &app.prompt) {
        (View::Chat { read_only: false, .. }, _) => String::new(),
        (_, None) => return,
        (_, Some(BottomLine::Cancel(name))) => {
            rule(frame, take_bottom(area, 1), "─", vec![span(format!("Cancel the turn of {name}?"), Ink::Bold)]);
            return;
        }
        (_, Some(BottomLine::Message { name, manner: Manner::Steer })) => format!("Steer {name}"),
        (_, Some(BottomLine::Message { name, .. })) => format!("Message to {name}"),
        (_, Some(BottomLine::Choice { name, .. })) => format!("Answer to {name}, one line for each question"),
        (_, Some(BottomLine::Reason { name, .. })) => format!("Why {name} is denied this"),
        (_, Some(BottomLine::Filter)) => "Filter by name".into(),
        (_, Some(BottomLine::NewName)) => "Name of the new session".into(),
        (_, Some(BottomLine::NewHarness { name, .. })) => format!("Harness of {name}; nothing for the default"),
        (_, Some(BottomLine::NewTask { name, .. })) => format!("First task of {name}, if any"),
    };
    let layout = app.editor.layout(usize::from(area.width) - 2);
    let (cursor_row, cursor_column) = layout.cursor;
    let most_rows = usize::from(area.height / 3).max(1);
    let field = take_bottom(area, layout.rows.len().min(most_rows));
    let hidden_rows = (cursor_row + 1).saturating_sub(field.height.into());

    let mut rows = Vec::new();
    for (index, row) in layout.rows.into_iter().enumerate().skip(hidden_rows) {
        let margin = if index == 0 { "› " } else { "  " };
        rows.push(Line::from(vec![span(margin, Ink::Bold), Span::raw(row)]));
    }
    lines(frame, field, rows);

    let title = if label.is_empty() { Vec::new() } else { vec![span(label, Ink::Bold)] };
    rule(frame, take_bottom(area, 1), "─", title);
    if !app.shows_help {
        frame.set_cursor_position((field.x + 2 + cursor_column as u16, field.y + (cursor_row - hidden_rows) as u16));
    }
}

fn help(frame: &mut Frame, keys: &[(&str, &str)]) {
    let column = keys.iter().map(|(key, _)| key.chars().count()).max().unwrap_or(0) + 2;
    let row = |(key, does): &(&str, &str)| {
        Line::from(vec![span(width::pad(key, column), Ink::Bold), span(*does, Ink::Plain)])
    };
    let rows: Vec<_> = keys.iter().map(row).collect();
    let whole = frame.area();
    let width = whole.width.min(rows.iter().map(Line::width).max().unwrap_or(0) as u16 + 4);
    let height = whole.height.min(rows.len() as u16 + 2);
    let area = Rect { x: (whole.width - width) / 2, y: (whole.height - height) / 2, width, height };
    frame.render_widget(Clear, area);
    frame.render_widget(Block::bordered().title(" Keys ").title_bottom(" any key closes this "), area);
    lines(frame, area.inner(Margin::new(2, 1)), rows);
}

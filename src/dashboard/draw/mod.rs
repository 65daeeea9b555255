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
use crate::display::{Ink, width};
use crate::text::count;
use crate::time::Time;
use crate::wire::{Manner, State};

/// From this width on, the pane is beside the list rather than under it.
const WIDE: u16 = 130;

pub fn screen(frame: &mut Frame, app: &mut App) {
    let (mut area, now) = (frame.area(), Time::now());
    app.shown_request = None;
    if area.width < 20 || area.height < 8 {
        return frame.render_widget("too small", area);
    }
    footer(frame, &mut area, app);
    input(frame, &mut area, app);
    if app.view == View::List {
        frame.render_widget(header(app), top(&mut area, 1));
        if app.nodes.is_empty() {
            lines(frame, area.inner(Margin::new(2, 1)), wrapped(emptiness(app), Ink::Plain, area.width - 4));
        } else if area.width >= WIDE {
            let list = Rect { width: (area.width / 2).max(76), ..area };
            list::draw(frame, list, app, now);
            let rest = Rect { x: list.right(), width: area.width - list.width, ..area };
            frame.render_widget(Block::new().borders(Borders::LEFT).border_style(style(Ink::Faint)), rest);
            area = Rect { x: rest.x + 2, width: rest.width - 2, ..rest };
        } else {
            let rows = (app.nodes.len() + 1).min(usize::from(area.height * 9 / 20).max(2));
            list::draw(frame, top(&mut area, rows), app, now);
        }
    }
    pane::draw(frame, area, app, now);
    if app.shows_help {
        help(frame, if app.view == View::List { LIST_KEYS } else { CHAT_KEYS });
    }
}

fn style(ink: Ink) -> Style {
    static HAS_COLOUR: LazyLock<bool> = LazyLock::new(crate::display::has_colour);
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

/// Cuts rows off the top of `area`, as many as it has.
fn top(area: &mut Rect, rows: usize) -> Rect {
    let cut = Rect { height: rows.min(area.height.into()) as u16, ..*area };
    (area.y, area.height) = (cut.bottom(), area.height - cut.height);
    cut
}

fn bottom(area: &mut Rect, rows: usize) -> Rect {
    let height = rows.min(area.height.into()) as u16;
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}

/// A line of `stroke` across `area`, with a title in it.
fn rule(frame: &mut Frame, area: Rect, stroke: &str, title: Vec<Span>) {
    let gap = if title.is_empty() { "" } else { " " };
    let mut line = Line::from(span(stroke.repeat(2) + gap, Ink::Faint));
    line.extend(title.into_iter().chain([span(format!("{gap}{}", stroke.repeat(area.width.into())), Ink::Faint)]));
    frame.render_widget(line, area);
}

fn header(app: &App) -> Line<'static> {
    let sessions = || app.nodes.iter().map(|node| &node.session);
    let needy = sessions().filter(|session| session.needs_someone()).count();
    let running = sessions().filter(|session| session.state == State::Running).count();
    let parts = [
        app.sessions.is_some().then(|| span(count(app.nodes.len(), "session"), Ink::Plain)),
        (!app.filter.is_empty()).then(|| span(format!("matching \"{}\"", app.filter), Ink::Plain)),
        (needy > 0).then(|| span(format!("{needy} {} you", if needy == 1 { "needs" } else { "need" }), Ink::WAITING)),
        (running > 0).then(|| span(format!("{running} running"), Ink::ACTIVE)),
    ];
    let parts = parts.into_iter().flatten().flat_map(|part| [span(" · ", Ink::Faint), part]);
    [span("lanemux", Ink::Bold)].into_iter().chain(parts).collect()
}

fn emptiness(app: &App) -> &'static str {
    match app.sessions {
        None => "",
        Some(_) if !app.filter.is_empty() => "No session has that in its name. Esc shows them all.",
        Some(_) => {
            "No sessions. Press c to start one.\n\nThe harness `demo` is a scripted agent that needs no account."
        }
    }
}

/// The keys that matter now, under whatever there is to say.
fn footer(frame: &mut Frame, area: &mut Rect, app: &App) {
    let hints = match (&app.view, &app.prompt) {
        (View::Chat { read_only: true, .. }, _) => "PgUp scroll,q detach",
        (View::Chat { .. }, _) => "Enter send,^J new line,^S steer,^X cancel,^] detach,? keys",
        (_, Some(BottomLine::Cancel(_))) => "x cancel the turn,Esc leave it running",
        (_, Some(BottomLine::Message { .. } | BottomLine::NewTask { .. })) => "Enter send,^J new line,Esc back",
        (_, Some(_)) => "Enter go on,Esc back",
        (_, None) if app.nodes.is_empty() => "c create,? keys,q quit",
        (_, None) => "Enter attach,m message,s steer,x cancel,c create,? keys,q quit",
    };
    let hints = hints.split(',').filter_map(|hint| hint.split_once(' '));
    let hints = hints.flat_map(|(key, does)| [span(key, Ink::Bold), span(format!(" {does}   "), Ink::Faint)]);
    let said = match &app.notice {
        _ if !app.is_connected => wrapped("waiting for the hub…", Ink::WAITING, area.width),
        Some(Notice(line, Ink::Plain)) => vec![width::clip(line, area.width.into()).into()],
        Some(Notice(line, ink)) => wrapped(line, *ink, area.width),
        None if app.actions.unanswered > 0 => wrapped("asking the hub…", Ink::Faint, area.width),
        None => Vec::new(),
    };
    frame.render_widget(hints.collect::<Line>(), bottom(area, 1));
    lines(frame, bottom(area, said.len().clamp(1, 3)), said);
}

fn input(frame: &mut Frame, area: &mut Rect, app: &App) {
    let label = match (&app.view, &app.prompt) {
        (View::Chat { read_only: false, .. }, _) => String::new(),
        (_, None) => return,
        (_, Some(BottomLine::Cancel(name))) => {
            return rule(frame, bottom(area, 1), "─", vec![span(format!("Cancel the turn of {name}?"), Ink::Bold)]);
        }
        (_, Some(BottomLine::Message { name, manner: Manner::Steer })) => format!("Steer {name}"),
        (_, Some(BottomLine::Message { name, .. })) => format!("Message to {name}"),
        (_, Some(BottomLine::Filter)) => "Filter by name".into(),
        (_, Some(BottomLine::NewName)) => "Name of the new session".into(),
        (_, Some(BottomLine::NewHarness { name, .. })) => format!("Harness of {name}; nothing for the default"),
        (_, Some(BottomLine::NewTask { name, .. })) => format!("First task of {name}, if any"),
    };
    let layout = app.editor.layout(usize::from(area.width) - 2);
    let field = bottom(area, layout.rows.len().min(usize::from(area.height / 3).max(1)));
    let hidden = (layout.cursor.0 + 1).saturating_sub(field.height.into());
    let row = |(index, row)| Line::from(vec![span(if index == 0 { "› " } else { "  " }, Ink::Bold), Span::raw(row)]);
    lines(frame, field, layout.rows.into_iter().enumerate().skip(hidden).map(row).collect());
    rule(frame, bottom(area, 1), "─", (!label.is_empty()).then(|| span(label, Ink::Bold)).into_iter().collect());
    if !app.shows_help {
        frame.set_cursor_position((field.x + 2 + layout.cursor.1 as u16, field.y + (layout.cursor.0 - hidden) as u16));
    }
}

fn help(frame: &mut Frame, keys: &[(&str, &str)]) {
    let column = keys.iter().map(|(key, _)| key.chars().count()).max().unwrap_or(0) + 2;
    let row = |(key, does): &(&str, &str)| {
        Line::from(vec![span(width::pad(key, column), Ink::Bold), span(*does, Ink::Plain)])
    };
    let (rows, whole): (Vec<_>, _) = (keys.iter().map(row).collect(), frame.area());
    let width = whole.width.min(rows.iter().map(Line::width).max().unwrap_or(0) as u16 + 4);
    let height = whole.height.min(rows.len() as u16 + 2);
    let area = Rect { x: (whole.width - width) / 2, y: (whole.height - height) / 2, width, height };
    frame.render_widget(Clear, area);
    frame.render_widget(Block::bordered().title(" Keys ").title_bottom(" any key closes this "), area);
    lines(frame, area.inner(Margin::new(2, 1)), rows);
}

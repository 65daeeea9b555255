//! One item in detail. For a session, that is its transcript or screen, what is queued for it, and what it is asking.

use ratatui::Frame;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Block;

use super::cells::stage_ink;
use super::pieces::{lines, push_fact, rule, take_bottom, take_top};
use crate::api::display::columns::{self, Column, usage_text};
use crate::api::display::{Ink, width};
use crate::api::wire::{LaneView, Pending, SessionView};
use crate::base::text::{clip, count, one_line};
use crate::base::time::Time;
use crate::front::dashboard::app::{App, View, Zoom};
use crate::front::dashboard::focus::{Details, Focus};
use crate::front::dashboard::list::Item;
use crate::front::dashboard::page::{Content, Page};
use crate::front::dashboard::text::{self, Row, span, style, wrapped};
use crate::front::dashboard::viewport::Window;

const QUEUE_ROWS: usize = 3;

pub fn draw(frame: &mut Frame, mut area: Rect, app: &mut App, now: Time) {
    let Some(Focus { item, details, .. }) = &mut app.focus else { return };
    let title = match item {
        Item::Session(session) => session_title(session, now),
        Item::Lane(lane) => lane_title(lane),
    };
    rule(frame, take_top(&mut area, 1), "━", title);
    let shown_request = match (&mut app.zoom, item) {
        (Some(Zoom { page: Some(page), .. }), _) if app.view == View::List => draw_page(frame, area, page),
        (_, Item::Lane(_)) => draw_page(frame, area, &mut details.page),
        (_, Item::Session(session)) => {
            let remarks = remarks(session, details, now, area.width.into());
            draw_session(frame, area, details, remarks, &app.view)
        }
    };
    app.shown_request = shown_request.filter(|_| !app.shows_help);
}

/// Draws a page. If it shows a request, this gives that request.
fn draw_page(frame: &mut Frame, mut area: Rect, page: &mut Page) -> Option<Pending> {
    let mut shown = None;
    if let Content::Request(request) = &page.content {
        rule(frame, take_bottom(&mut area, 1), "─", vec![span(answer_keys(request, &View::List).trim(), Ink::Plain)]);
        shown = Some(Pending::clone(request));
    }
    draw_window(frame, area, page.window(area.width.into(), area.height.into()), "PgDn");
    shown
}

/// Draws a session's transcript or screen, the remarks, and its first request. Gives the request if it was shown.
fn draw_session(
    frame: &mut Frame,
    mut area: Rect,
    details: &mut Details,
    remarks: Vec<Row>,
    view: &View,
) -> Option<Pending> {
    let request = details.requests.first();
    let shown = request.filter(|request| request_box(frame, &mut area, request, details.requests.len(), view)).cloned();

    let room = usize::from(area.height / 2);
    lines(frame, take_bottom(&mut area, remarks.len().min(room)), remarks);

    let height = usize::from(area.height);
    if let Some(screen) = &details.screen {
        let rows: Vec<_> = screen.trim_end().lines().map(Line::raw).collect();
        lines(frame, area, rows[rows.len().saturating_sub(height)..].to_vec());
    } else {
        draw_window(frame, area, details.scrollback.window(area.width.into(), height), "End");
    }
    shown
}

/// `key` is the one that shows what is below.
fn draw_window(frame: &mut Frame, mut area: Rect, Window { rows, rows_below }: Window, key: &str) {
    lines(frame, area, rows);
    if rows_below > 0 {
        let more = Span::styled(format!(" ↓ {rows_below} more · {key} "), Style::reset().reversed());
        frame.render_widget(Line::from(more).right_aligned(), take_bottom(&mut area, 1));
    }
}

fn answer_keys(request: &Pending, view: &View) -> &'static str {
    match view {
        View::Chat { read_only: true, .. } => "",
        View::Chat { .. } if request.is_question() => " type a number or an answer, then Enter ",
        View::Chat { .. } => " y allow · a always · n deny, then Enter ",
        View::List if request.is_question() => " 1…9 choose · y type an answer · n decline ",
        View::List if request.answerable => " y allow · a always · n deny · N deny with a reason ",
        View::List => " Enter attaches, to answer it ",
    }
}

fn lane_title(lane: &LaneView) -> Vec<Span<'static>> {
    let facts = [
        (lane.stage.to_string(), stage_ink(lane.stage)),
        (usage_text(&lane.usage).map(|spent| one_line(&spent)).unwrap_or_default(), Ink::Faint),
        (one_line(&lane.title), Ink::Faint),
    ];
    title(one_line(&lane.name), facts)
}

fn session_title(session: &SessionView, now: Time) -> Vec<Span<'static>> {
    let text = |column: Column| column.text(session, now);
    let facts = [
        (format!("{} {}", text(Column::State), text(Column::For)), Column::State.ink(session)),
        (text(Column::Harness), Ink::Faint),
        (one_line(session.model.as_deref().unwrap_or_default()), Ink::Faint),
        (text(Column::Branch), Ink::Faint),
        (text(Column::Usage), Ink::Faint),
    ];
    title(text(Column::Name), facts)
}

fn title(name: String, facts: impl IntoIterator<Item = (String, Ink)>) -> Vec<Span<'static>> {
    let mut title = vec![span(name, Ink::Bold)];
    for (fact, ink) in facts.into_iter().filter(|(fact, _)| !fact.is_empty()) {
        push_fact(&mut title, fact, ink);
    }
    title
}

/// Draws a permission request, and returns whether there was room to show it. The person approves what its title
/// says, so the box points out when the title is cut.
fn request_box(frame: &mut Frame, area: &mut Rect, request: &Pending, open: usize, view: &View) -> bool {
    let room = usize::from(area.height).saturating_sub(2);
    let (mut rows, rest) = text::request(&request.action, usize::from(area.width) - 4);
    // The transcript keeps some of the pane, unless the title itself needs it.
    let room = room.min(rows.len().max(room * 3 / 4));
    rows.extend(rest);
    // Where rows are cut, the last one that fits only says so.
    let shows_title = rows.len() <= room || room > 1;
    if rows.len() > room {
        let cut = rows.split_off(room.saturating_sub(1)).len();
        let how =
            if *view == View::List { "v shows them".into() } else { format!("lanemux pending {}", request.session) };
        let rest = format!("… and {}: {how}", count(cut, "more row"));
        rows.push(span(rest, Ink::BAD).into());
    }
    let others = if open > 1 { format!(", 1 of {open}") } else { String::new() };
    let title =
        format!(" {} asks: {} ({}{others}) ", request.session, one_line(&request.action.kind.to_string()), request.id);
    let border = Block::bordered().border_style(style(Ink::WAITING));
    let frame_area = take_bottom(area, rows.len() + 2);
    let plain = |text: String| Span::styled(text, Style::reset());
    frame.render_widget(border.title(plain(title)).title_bottom(plain(answer_keys(request, view).into())), frame_area);
    lines(frame, frame_area.inner(Margin::new(2, 1)), rows);
    shows_title
}

/// The lines under the transcript: why the session is delayed, what is queued for it, and its unread mail.
fn remarks(session: &SessionView, details: &Details, now: Time, columns: usize) -> Vec<Row> {
    let trouble = match &details.lost {
        Some(error) => one_line(&error.message),
        None => columns::delay(session, now).unwrap_or_default(),
    };
    let mut rows = wrapped(&trouble, Ink::WAITING, columns);

    let faint_row = |text: &str| Line::from(span(width::clip(text, columns), Ink::Faint));
    for message in details.queue.iter().take(QUEUE_ROWS) {
        let place = if message.held { "held" } else { "queued" };
        let from = message.from.as_ref().map(|from| format!(" from {from}")).unwrap_or_default();
        let text = one_line(&clip(&message.text, 1024));
        rows.push(faint_row(&format!("{place} {}{from}: {text}", message.id)));
    }
    if session.queued > QUEUE_ROWS {
        rows.push(faint_row(&format!("and {} more", session.queued - QUEUE_ROWS)));
    }
    if session.unread > 0 {
        rows.push(faint_row(&count(session.unread, "unread message")));
    }
    rows
}

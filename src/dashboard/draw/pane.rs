//! One session: its transcript or screen, what is queued for it, and what it is asking.

use ratatui::Frame;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Block;

use super::{lines, push_fact, rule, span, style, take_bottom, take_top, wrapped};
use crate::dashboard::app::{App, View};
use crate::dashboard::focus::Focus;
use crate::display::columns::{self, Column};
use crate::display::request::details;
use crate::display::{Ink, width};
use crate::text::{clip, count, head, inert, one_line};
use crate::time::Time;
use crate::wire::{Pending, SessionView};

const QUEUE_ROWS: usize = 3;

pub fn draw(frame: &mut Frame, mut area: Rect, app: &mut App, now: Time) {
    let Some(focus) = &mut app.focus else { return };
    rule(frame, take_top(&mut area, 1), "━", title(&focus.session, now));
    if let Some(request) = focus.requests.first() {
        let keys = match (&app.view, request.answerable) {
            (View::Chat { read_only: true, .. }, _) => "",
            (View::Chat { .. }, _) if request.is_question() => " type a number or an answer, then Enter ",
            (View::List, _) if request.is_question() => " 1…9 choose · y type an answer · n decline ",
            (View::Chat { .. }, _) => " y allow · a always · n deny, then Enter ",
            (View::List, true) => " y allow · a always · n deny ",
            (View::List, false) => " Enter attaches, to answer it ",
        };
        let fits = request_box(frame, &mut area, request, focus.requests.len(), keys);
        if fits && !app.shows_help {
            app.shown_request = Some(request.clone());
        }
    }
    let remarks = remarks(focus, now, area.width);
    let room = usize::from(area.height / 2);
    lines(frame, take_bottom(&mut area, remarks.len().min(room)), remarks);

    let height = usize::from(area.height);
    if let Some(screen) = &focus.screen {
        let rows: Vec<_> = screen.trim_end().lines().map(Line::raw).collect();
        lines(frame, area, rows[rows.len().saturating_sub(height)..].to_vec());
        return;
    }
    let (rows, below) = focus.scrollback.view(area.width.into(), height);
    lines(frame, area, rows.into_iter().map(|(text, ink)| Line::styled(text.as_str(), style(*ink))).collect());
    if below > 0 {
        let more = Span::styled(format!(" ↓ {below} more · End "), style(Ink::Plain).reversed());
        frame.render_widget(Line::from(more).right_aligned(), take_bottom(&mut area, 1));
    }
}

fn title(session: &SessionView, now: Time) -> Vec<Span<'static>> {
    let text = |column: Column| column.text(session, now);
    let facts = [
        (format!("{} {}", text(Column::State), text(Column::For)), Column::State.ink(session)),
        (text(Column::Harness), Ink::Faint),
        (one_line(session.model.as_deref().unwrap_or_default()), Ink::Faint),
        (text(Column::Branch), Ink::Faint),
        (text(Column::Usage), Ink::Faint),
    ];
    let mut title = vec![span(text(Column::Name), Ink::Bold)];
    for (fact, ink) in facts {
        if !fact.is_empty() {
            push_fact(&mut title, fact, ink);
        }
    }
    title
}

/// Draws a permission request, and returns whether there was room to show it. The person approves what its title
/// says, so the box points out when the title is cut.
fn request_box(frame: &mut Frame, area: &mut Rect, request: &Pending, open: usize, keys: &str) -> bool {
    let room = usize::from(area.height).saturating_sub(2);
    let mut rows = wrapped(&inert(head(request.action.title.trim(), 64 << 10)), Ink::Bold, area.width - 4);
    // The transcript keeps some of the pane, unless the title itself needs it.
    let room = room.min(rows.len().max(room * 2 / 3));
    for line in details(&request.action) {
        rows.extend(wrapped(&inert(head(&line, 64 << 10)), Ink::Plain, area.width - 4));
    }
    if rows.len() > room {
        let cut = rows.split_off(room.saturating_sub(1)).len();
        let rest = format!("… and {}: lanemux pending {}", count(cut, "more row"), request.session);
        rows.push(span(rest, Ink::BAD).into());
    }
    let others = if open > 1 { format!(", 1 of {open}") } else { String::new() };
    let title =
        format!(" {} asks: {} ({}{others}) ", request.session, one_line(&request.action.kind.to_string()), request.id);
    let border = Block::bordered().border_style(style(Ink::WAITING));
    let frame_area = take_bottom(area, rows.len() + 2);
    let plain = |text: String| Span::styled(text, Style::reset());
    frame.render_widget(border.title(plain(title)).title_bottom(plain(keys.into())), frame_area);
    lines(frame, frame_area.inner(Margin::new(2, 1)), rows);
    room > 0
}

/// The lines under the transcript: why the session is delayed, what is queued for it, and its unread mail.
fn remarks(focus: &Focus, now: Time, columns: u16) -> Vec<Line<'static>> {
    let session = &focus.session;
    let trouble = match &focus.lost {
        Some(error) => one_line(&error.message),
        None => columns::delay(session, now).unwrap_or_default(),
    };
    let mut rows = wrapped(&trouble, Ink::WAITING, columns);

    let faint_row = |text: &str| Line::from(span(width::clip(text, columns.into()), Ink::Faint));
    for message in focus.queue.iter().take(QUEUE_ROWS) {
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

//! One session: its transcript or screen, what is queued for it, and what it is asking.

use ratatui::Frame;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Block;

use super::{bottom, lines, rule, span, style, top, wrapped};
use crate::dashboard::app::{App, View};
use crate::dashboard::focus::Focus;
use crate::display::columns::{self, Column};
use crate::display::{Ink, width};
use crate::text::{clip, count, head, inert, one_line};
use crate::time::Time;
use crate::wire::{Pending, SessionView};

const QUEUE_ROWS: usize = 3;

pub fn draw(frame: &mut Frame, mut area: Rect, app: &mut App, now: Time) {
    let Some(focus) = &mut app.focus else { return };
    rule(frame, top(&mut area, 1), "━", title(&focus.session, now));
    if let Some(request) = focus.requests.first() {
        let keys = match (&app.view, request.answerable) {
            (View::Chat { read_only: true, .. }, _) => "",
            (View::Chat { .. }, _) => " y allow · a always · n deny, then Enter ",
            (View::List, true) => " y allow · a always · n deny ",
            (View::List, false) => " Enter attaches, to answer it ",
        };
        let is_shown = ask(frame, &mut area, request, focus.requests.len(), keys) && !app.shows_help;
        app.shown_request = is_shown.then(|| request.clone());
    }
    let remarks = remarks(focus, now, area.width);
    let room = usize::from(area.height / 2);
    lines(frame, bottom(&mut area, remarks.len().min(room)), remarks);

    let (columns, height) = (area.width.into(), area.height.into());
    if let Some(screen) = &focus.screen {
        let rows: Vec<_> = screen.trim_end().lines().map(Line::raw).collect();
        return lines(frame, area, rows[rows.len().saturating_sub(height)..].to_vec());
    }
    let (rows, below) = focus.scrollback.view(columns, height);
    lines(frame, area, rows.into_iter().map(|(text, ink)| Line::styled(text.as_str(), style(*ink))).collect());
    if below > 0 {
        let more = Span::styled(format!(" ↓ {below} more · End "), style(Ink::Plain).reversed());
        frame.render_widget(Line::from(more).right_aligned(), bottom(&mut area, 1));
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
    let facts = facts.into_iter().filter(|(text, _)| !text.is_empty());
    let facts = facts.flat_map(|(text, ink)| [span(" · ", Ink::Faint), span(text, ink)]);
    [span(text(Column::Name), Ink::Bold)].into_iter().chain(facts).collect()
}

/// Says whether there was room to show it. The title is what an answer approves, so a cut in it is pointed out.
fn ask(frame: &mut Frame, area: &mut Rect, request: &Pending, open: usize, keys: &str) -> bool {
    let room = usize::from(area.height).saturating_sub(2);
    let mut rows = wrapped(&inert(head(request.action.title.trim(), 64 << 10)), Ink::Bold, area.width - 4);
    if rows.len() > room {
        let cut = rows.split_off(room.saturating_sub(1)).len();
        let rest = format!("… and {}: lanemux pending {}", count(cut, "more row"), request.session);
        rows.push(span(rest, Ink::BAD).into());
    }
    let others = if open > 1 { format!(", 1 of {open}") } else { String::new() };
    let title =
        format!(" {} asks: {} ({}{others}) ", request.session, one_line(&request.action.kind.to_string()), request.id);
    let border = Block::bordered().border_style(style(Ink::WAITING));
    let frame_area = bottom(area, rows.len() + 2);
    let plain = |text: String| Span::styled(text, Style::reset());
    frame.render_widget(border.title(plain(title)).title_bottom(plain(keys.into())), frame_area);
    lines(frame, frame_area.inner(Margin::new(2, 1)), rows);
    room > 0
}

fn remarks(focus: &Focus, now: Time, columns: u16) -> Vec<Line<'static>> {
    let session = &focus.session;
    let queued = focus.queue.iter().take(QUEUE_ROWS).map(|message| {
        let place = if message.held { "held" } else { "queued" };
        let from = message.from.as_ref().map(|from| format!(" from {from}")).unwrap_or_default();
        (format!("{place} {}{from}: {}", message.id, one_line(&clip(&message.text, 1024))), Ink::Faint)
    });
    let more = (session.queued > QUEUE_ROWS).then(|| (format!("and {} more", session.queued - QUEUE_ROWS), Ink::Faint));
    let mail = (session.unread > 0).then(|| (count(session.unread, "unread message"), Ink::Faint));
    let row = |(text, ink): (String, Ink)| Line::from(span(width::clip(&text, columns.into()), ink));
    let trouble = focus.lost.as_ref().map(|error| one_line(&error.message)).or_else(|| columns::delay(session, now));
    let trouble = wrapped(&trouble.unwrap_or_default(), Ink::WAITING, columns);
    trouble.into_iter().chain(queued.chain(more).chain(mail).map(row)).collect()
}

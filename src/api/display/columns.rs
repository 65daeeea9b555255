//! The columns of a list of sessions, and which of them give way on a narrow terminal.

use std::time::Duration;

use unicode_width::UnicodeWidthStr;

use super::{GAP, Ink, tone};
use crate::api::review_box::HARNESS_SUFFIX;
use crate::api::wire::{SessionView, State, Status, Usage};
use crate::base::text::{clip, one_line};
use crate::base::time::{Time, brief};

/// A running agent that has said nothing for this long is shown as silent.
const NOTABLE_SILENCE: Duration = Duration::from_secs(3);

/// A cell's text is cut to this length, which is more than any terminal's row can show.
pub const CELL_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Column {
    Name,
    Harness,
    State,
    For,
    Task,
    Review,
    Queue,
    Mail,
    Branch,
    Usage,
    Summary,
}

impl Column {
    pub const ALL: [Self; 11] = {
        use Column::*;
        [Name, Harness, State, For, Task, Review, Queue, Mail, Branch, Usage, Summary]
    };

    pub fn heading(self) -> String {
        format!("{self:?}").to_uppercase()
    }

    pub fn text(self, session: &SessionView, now: Time) -> String {
        let number = |count: usize| if count > 0 { Some(count.to_string()) } else { None };
        let text = match self {
            Self::Name => Some(session.name.clone() + if session.review_box { " [review]" } else { "" }),
            Self::Harness => Some(session.harness.strip_suffix(HARNESS_SUFFIX).unwrap_or(&session.harness).into()),
            Self::State => Some(session.state.word().into()),
            Self::For => Some(age(now.since(session.since))),
            Self::Task => match (session.verdict, session.status) {
                (Some(verdict), _) => Some(verdict.word().into()),
                (None, Status::None) => None,
                (None, status) => Some(status.word().into()),
            },
            Self::Review => match &session.subject {
                Some(subject) => Some(format!("of {subject}")),
                None => session.last_review.map(|verdict| verdict.word().into()),
            },
            Self::Queue => number(session.queued),
            Self::Mail => number(session.unread),
            Self::Branch => session.branch.clone(),
            Self::Usage => session.usage.as_ref().and_then(usage_text),
            Self::Summary => delay(session, now).or_else(|| {
                let summary = clip(session.summary.as_deref().unwrap_or_default(), CELL_BYTES);
                Some(if session.parked { format!("[parked] {summary}") } else { summary.into() })
            }),
        };
        let text = text.unwrap_or_default();
        // Most cells are one plain word, which `one_line` would only copy.
        if text.bytes().all(|byte| byte.is_ascii_graphic()) { text } else { one_line(&text) }
    }

    pub fn ink(self, session: &SessionView) -> Ink {
        match (self, session.state) {
            (Self::Name, _) if session.needs_someone() => Ink::Bold,
            (Self::State, State::Blocked) => Ink::WAITING,
            (Self::State, State::Running | State::Starting) => Ink::ACTIVE,
            (Self::State, State::Stopped) | (Self::Harness | Self::For | Self::Branch | Self::Usage, _) => Ink::Faint,
            (Self::Task, _) => tone(session.status, session.verdict),
            (Self::Review, _) if session.last_review.is_some() => tone(Status::Done, session.last_review),
            _ => Ink::Plain,
        }
    }
}

/// Why a session is making no progress, if that is so.
pub fn delay(session: &SessionView, now: Time) -> Option<String> {
    if let Some(why) = &session.waiting {
        let why = one_line(&clip(why, CELL_BYTES));
        // The time comes first, since a narrow terminal cuts the end off.
        return Some(match session.limited_until {
            Some(until) => format!("until {}: {why}", until.local(now)),
            None => why,
        });
    }
    if session.held > 0 {
        return Some(format!("{} held until `lanemux resume {}`", session.held, session.name));
    }
    let silence = now.since(session.heard_at?);
    (session.state == State::Running && silence >= NOTABLE_SILENCE).then(|| format!("silent for {}", brief(silence)))
}

/// The cost where the agent gives one, or else the tokens.
pub fn usage_text(usage: &Usage) -> Option<String> {
    match usage.cost {
        Some(cost) => Some(cost_text(cost, usage.currency.as_deref().unwrap_or_default())),
        None => usage.tokens.map(tokens_text),
    }
}

pub fn tokens_text(tokens: u64) -> String {
    match tokens {
        ..1_000 => format!("{tokens} tokens"),
        1_000..999_950 => format!("{:.1}k tokens", tokens as f64 / 1e3),
        _ => format!("{:.1}M tokens", tokens as f64 / 1e6),
    }
}

pub fn cost_text(cost: f64, currency: &str) -> String {
    if currency == "USD" { format!("${cost:.2}") } else { format!("{cost:.2} {}", clip(currency, 8)) }
}

pub fn age(span: Duration) -> String {
    if span.as_secs() == 0 { "0s".into() } else { brief(span) }
}

/// What a pipe gets: the same columns whatever the sessions hold, so that `cut` can count on them.
pub fn lines(sessions: &[&SessionView], now: Time) -> String {
    use Column::*;
    let mut lines = String::new();
    for session in sessions {
        for column in [Name, Harness, State, Task, Queue, Mail, Branch, Summary] {
            let mut cell = column.text(session, now);
            // The review goes into the summary, since a column of its own would move the ones that scripts count on.
            if column == Summary {
                let review = Review.text(session, now);
                if !review.is_empty() {
                    cell = format!("[review {review}] {cell}").trim_end().into();
                }
            }
            lines += if cell.is_empty() { "-" } else { &cell };
            lines.push(if column == Summary { '\n' } else { '\t' });
        }
    }
    lines
}

/// A session's text and ink for each of [`Column::ALL`].
pub fn cells(session: &SessionView, now: Time) -> [(String, Ink); 11] {
    Column::ALL.map(|column| (column.text(session, now), column.ink(session)))
}

/// Widens each column to fit its cell of one row, and its heading. A column that no row fills keeps the width 0.
pub fn widen(widths: &mut [usize], cells: &[(String, Ink)], headings: &[String]) {
    for ((width, (text, _)), heading) in widths.iter_mut().zip(cells).zip(headings) {
        if !text.is_empty() {
            *width = text.width().max(heading.len()).max(*width);
        }
    }
}

/// Shrinks the `wanted` widths until they fit in `room`, by applying `concessions` in order. Each is a column's index
/// and the least width that it may shrink to, where 0 drops the column.
pub fn narrow(wanted: &[usize], room: usize, concessions: &[(usize, usize)]) -> Vec<usize> {
    let taken = |widths: &[usize]| widths.iter().filter(|width| **width > 0).map(|width| width + GAP).sum::<usize>();
    let mut widths = wanted.to_vec();
    for &(column, least) in concessions {
        let excess = taken(&widths).saturating_sub(room + GAP);
        if excess == 0 {
            break;
        }
        let width = &mut widths[column];
        if least == 0 {
            *width = 0;
        } else if *width > least {
            *width = width.saturating_sub(excess).max(least);
        }
    }
    // Dropping a column may have freed more than was needed.
    for &(column, _) in concessions.iter().rev() {
        let spare = (room + GAP).saturating_sub(taken(&widths));
        let width = &mut widths[column];
        if *width > 0 {
            *width = wanted[column].min(*width + spare);
        }
    }
    widths
}

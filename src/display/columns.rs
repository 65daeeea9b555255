//! The columns of a list of sessions, and which of them give way on a narrow terminal.

use std::time::Duration;

use unicode_width::UnicodeWidthStr;

use super::{Ink, tone};
use crate::review_box::HARNESS_SUFFIX;
use crate::text::{clip, one_line};
use crate::time::{Time, brief};
use crate::wire::{SessionView, State, Status, Usage, Verdict};

/// Between two columns.
pub const GAP: usize = 2;

/// A shorter silence is just a model at work.
const NOTABLE_SILENCE: Duration = Duration::from_secs(3);

/// More than any terminal's row can show.
const CELL_BYTES: usize = 1024;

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
        let number = |count: usize| (count > 0).then(|| count.to_string());
        let text = match self {
            Self::Name => Some(session.name.clone() + if session.review_box { " [review]" } else { "" }),
            Self::Harness => Some(session.harness.strip_suffix(HARNESS_SUFFIX).unwrap_or(&session.harness).into()),
            Self::State => Some(session.state.word().into()),
            Self::For => Some(age(now.since(session.since))),
            Self::Task => {
                let status = Some(session.status).filter(|status| *status != Status::None);
                session.verdict.map(Verdict::word).or(status.map(Status::word)).map(String::from)
            }
            Self::Review => match &session.subject {
                Some(subject) => Some(format!("of {subject}")),
                None => session.last_review.map(|verdict| verdict.word().into()),
            },
            Self::Queue => number(session.queued),
            Self::Mail => number(session.unread),
            Self::Branch => session.branch.clone(),
            Self::Usage => session.usage.as_ref().and_then(usage_text),
            Self::Summary => delay(session, now).or_else(|| Some(clip(session.summary.as_ref()?, CELL_BYTES).into())),
        };
        let is_word = |text: &str| text.bytes().all(|byte| byte.is_ascii_graphic());
        text.map(|text| if is_word(&text) { text } else { one_line(&text) }).unwrap_or_default()
    }

    pub fn ink(self, session: &SessionView) -> Ink {
        match (self, session.state) {
            (Self::Name, _) if session.needs_someone() => Ink::Bold,
            (Self::State, State::Blocked) => Ink::WAITING,
            (Self::State, State::Running | State::Starting) => Ink::ACTIVE,
            (Self::State, State::Stopped) | (Self::Harness | Self::For | Self::Branch | Self::Usage, _) => Ink::Faint,
            (Self::Task, _) => Ink::Colour(tone(session.status, session.verdict)),
            (Self::Review, _) if session.last_review.is_some() => Ink::Colour(tone(Status::Done, session.last_review)),
            _ => Ink::Plain,
        }
    }
}

/// Why a session is not getting on, if it is not.
pub fn delay(session: &SessionView, now: Time) -> Option<String> {
    let held = || (session.held > 0).then(|| format!("{} held until `lanemux resume {}`", session.held, session.name));
    let silence = session.heard_at.filter(|_| session.state == State::Running).map(|at| now.since(at));
    let silent = || silence.filter(|span| *span >= NOTABLE_SILENCE).map(|span| format!("silent for {}", brief(span)));
    session.waiting.as_ref().map(|why| one_line(&clip(why, CELL_BYTES))).or_else(held).or_else(silent)
}

/// The cost where the agent gives one, or else the tokens.
fn usage_text(usage: &Usage) -> Option<String> {
    Some(match (usage.cost, usage.currency.as_deref()) {
        (Some(cost), Some("USD")) => format!("${cost:.2}"),
        (Some(cost), currency) => format!("{cost:.2} {}", clip(currency.unwrap_or_default(), 8)),
        (None, _) => match usage.tokens? {
            tokens @ ..1_000 => tokens.to_string(),
            tokens @ ..999_950 => format!("{:.1}k", tokens as f64 / 1e3),
            tokens => format!("{:.1}M", tokens as f64 / 1e6),
        },
    })
}

fn age(span: Duration) -> String {
    if span.as_secs() == 0 { "0s".into() } else { brief(span) }
}

/// What a pipe gets: the same columns whatever the sessions hold, so that `cut` can count on them.
pub fn lines(sessions: &[&SessionView], now: Time) -> String {
    use Column::*;
    let mut lines = String::new();
    for session in sessions {
        for column in [Name, Harness, State, Task, Queue, Mail, Branch, Summary] {
            let mut cell = column.text(session, now);
            // A column of its own would move the ones that scripts count on.
            let review = if column == Summary { Review.text(session, now) } else { String::new() };
            if !review.is_empty() {
                cell = format!("[review {review}] {cell}").trim_end().into();
            }
            lines += if cell.is_empty() { "-" } else { &cell };
            lines.push(if column == Summary { '\n' } else { '\t' });
        }
    }
    lines
}

/// A cell for each of [`Column::ALL`].
pub type Cells = [String; 11];

pub fn cells(session: &SessionView, now: Time) -> Cells {
    Column::ALL.map(|column| column.text(session, now))
}

/// The columns to show, with their widths. Those that no row fills are left out. Then `concessions` are made in order
/// until the rest fit: each narrows a column as far as some width, or at 0 drops it.
pub fn fit(rows: &[Cells], room: usize, concessions: &[(Column, usize)]) -> Vec<(Column, usize)> {
    let wanted = Column::ALL.map(|column| match rows.iter().map(|row| row[column as usize].width()).max() {
        None | Some(0) => 0,
        Some(widest) => widest.max(column.heading().len()),
    });
    let taken = |widths: &[usize]| widths.iter().filter(|width| **width > 0).map(|width| width + GAP).sum::<usize>();
    let mut widths = wanted;
    for &(column, least) in concessions {
        let (excess, width) = (taken(&widths).saturating_sub(room + GAP), &mut widths[column as usize]);
        if excess > 0 {
            *width = if least == 0 { 0 } else { width.saturating_sub(excess).max(least).min(*width) };
        }
    }
    // Dropping a column may have freed more than was needed.
    for &(column, _) in concessions.iter().rev() {
        let (spare, width) = ((room + GAP).saturating_sub(taken(&widths)), &mut widths[column as usize]);
        if *width > 0 {
            *width = wanted[column as usize].min(*width + spare);
        }
    }
    Column::ALL.into_iter().zip(widths).filter(|(_, width)| *width > 0).collect()
}

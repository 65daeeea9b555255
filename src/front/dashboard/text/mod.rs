//! Turning what the dashboard shows into rows of styled text. They set no background and name only the palette's colours,
//! so they suit any theme.

pub mod lane;
mod markdown;
pub mod record;

use ratatui::backend::FromCrossterm;
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};

use crate::api::display::request::details;
use crate::api::display::{HAS_COLOUR, Ink, diff_ink, width};
use crate::api::wire::Action;
use crate::base::text::{clip, count, inert};

pub use markdown::cut;

pub type Row = Line<'static>;

/// Output of more rows than this is folded, down to its first and last rows.
const MOST_UNFOLDED_ROWS: usize = 14;
const ROWS_BEFORE_FOLD: usize = 3;
const ROWS_AFTER_FOLD: usize = 6;

/// No more than this of a diff is kept.
const DIFF_BYTES: usize = 2 << 20;

/// What the rows of a text depend on, besides the text.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Shape {
    pub columns: usize,
    pub is_unfolded: bool,
}

pub fn style(ink: Ink) -> Style {
    match ink {
        Ink::Bold => Style::new().bold(),
        Ink::Faint => Style::new().dim(),
        Ink::Colour(colour) if *HAS_COLOUR => Style::new().fg(Color::from_crossterm(colour)),
        Ink::Plain | Ink::Colour(_) => Style::new(),
    }
}

pub fn span(text: impl Into<String>, ink: Ink) -> Span<'static> {
    Span::styled(text.into(), style(ink))
}

pub fn wrapped(text: &str, ink: Ink, columns: usize) -> Vec<Row> {
    width::wrap(&inert(text), columns).into_iter().map(|row| span(row, ink).into()).collect()
}

fn folded(mut rows: Vec<Row>, shape: Shape) -> Vec<Row> {
    if rows.len() > MOST_UNFOLDED_ROWS && !shape.is_unfolded {
        let hidden = ROWS_BEFORE_FOLD..rows.len() - ROWS_AFTER_FOLD;
        let mark = format!("  ⋯ {} folded; Ctrl-O shows them", count(hidden.len(), "line"));
        rows.splice(hidden, [span(mark, Ink::Faint).into()]);
    }
    rows
}

/// A patch as it is kept for [`diff`].
pub fn patch_text(patch: &[u8]) -> String {
    let patch = String::from_utf8_lossy(patch);
    if patch.len() <= DIFF_BYTES {
        return patch.into();
    }
    format!("{}\n\nThe diff goes on. `lanemux diff` prints all of it.", clip(&patch, DIFF_BYTES))
}

pub fn diff(patch: &str, columns: usize) -> Vec<Row> {
    if patch.is_empty() {
        return wrapped("Nothing has changed.", Ink::Faint, columns);
    }
    let mut rows = Vec::new();
    for line in patch.lines().filter(|line| !line.starts_with("index ")) {
        if line.starts_with("diff --git ") && !rows.is_empty() {
            rows.push(Row::default());
        }
        rows.extend(wrapped(&format!("{line}\n"), diff_ink(line), columns));
    }
    rows
}

/// The person approves exactly what a request says, so it is never read as Markdown. This gives its title, and the rest.
pub fn request(action: &Action, columns: usize) -> (Vec<Row>, Vec<Row>) {
    let mut rest = Vec::new();
    for line in details(action) {
        let ink = if action.kind.changes_files() { diff_ink(&line) } else { Ink::Plain };
        rest.extend(wrapped(&format!("{line}\n"), ink, columns));
    }
    (wrapped(action.title.trim(), Ink::Bold, columns), rest)
}

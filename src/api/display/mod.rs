//! Sessions and transcripts as people read them, for the command line and the dashboard alike.
//!
//! All text that comes out of here has been made inert, so it can go to a terminal as it is.

pub mod columns;
pub mod lanes;
pub mod report;
pub mod request;
pub mod tool_output;
pub mod transcript;
pub mod width;

use std::io::{self, IsTerminal};
use std::sync::LazyLock;

use crossterm::style::{Color, Stylize};

use crate::api::wire::{Status, Verdict};
use crate::base::error::Error;
use crate::base::text::one_line;

/// The number of spaces between two columns.
pub const GAP: usize = 2;

/// How some text looks. Colours are from the terminal's own palette, which suits its background.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ink {
    Plain,
    Bold,
    Faint,
    Colour(Color),
}

impl Ink {
    pub const GOOD: Self = Self::Colour(Color::DarkGreen);
    pub const BAD: Self = Self::Colour(Color::DarkRed);
    pub const WAITING: Self = Self::Colour(Color::DarkYellow);
    pub const ACTIVE: Self = Self::Colour(Color::DarkCyan);

    /// Adds the escape sequences for this ink, if stdout takes colour.
    pub fn paint(self, text: String) -> String {
        match self {
            Self::Bold if *HAS_COLOUR => text.bold().to_string(),
            Self::Faint if *HAS_COLOUR => text.dim().to_string(),
            Self::Colour(colour) if *HAS_COLOUR => text.with(colour).to_string(),
            _ => text,
        }
    }
}

/// Whether stdout takes colour.
pub static HAS_COLOUR: LazyLock<bool> = LazyLock::new(|| {
    let unset = |name| std::env::var_os(name).is_none_or(|value| value.is_empty());
    io::stdout().is_terminal() && unset("NO_COLOR") && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
});

/// An error's message, followed by its hint.
pub fn with_hint(error: &Error) -> String {
    error.hint.as_ref().map_or_else(|| error.to_string(), |hint| format!("{error} (hint: {hint})"))
}

/// Rows with their cells lined up, and a dash in each empty one.
pub fn table<const COLUMNS: usize>(rows: &[[String; COLUMNS]]) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    for row in rows {
        table.add_row(row.iter().map(|cell| if cell.is_empty() { "-".into() } else { one_line(cell) }));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, GAP as u16));
    }
    table.trim_fmt()
}

/// The ink for a line of a unified diff.
pub fn diff_ink(line: &str) -> Ink {
    if line.starts_with("diff --git ") {
        Ink::Bold
    } else if line.starts_with("@@") {
        Ink::ACTIVE
    } else if line.starts_with('+') {
        Ink::GOOD
    } else if line.starts_with('-') {
        Ink::BAD
    } else {
        Ink::Plain
    }
}

/// The colour of a result.
pub fn tone(status: Status, verdict: Option<Verdict>) -> Ink {
    match status {
        _ if status.is_failure() || verdict == Some(Verdict::Block) => Ink::BAD,
        _ if status.needs_answer() => Ink::WAITING,
        Status::Done | Status::Review => Ink::GOOD,
        Status::Running | Status::Queued => Ink::ACTIVE,
        _ => Ink::Colour(Color::Reset),
    }
}

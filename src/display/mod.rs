//! Sessions and transcripts as people read them, for the command line and the dashboard alike.
//!
//! All text that comes out of here has been made inert, so it can go to a terminal as it is.

pub mod columns;
pub mod transcript;
pub mod width;

use crossterm::style::Color;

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
}

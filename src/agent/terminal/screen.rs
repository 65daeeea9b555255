//! The terminal that a program sees: a `vt100` screen, the text that scrolled off it, and answers to its queries.
//!
//! `vt100` would keep scrolled rows as cells of 32 bytes. They are kept here as text with colour codes instead, which
//! is small, bounded in bytes, and can be replayed to a viewer as it is.

use std::num::NonZeroU16;

use regex::bytes::regex;
use vt100::capture::BasicFormattedCaptureRange;

use super::flood;
pub use super::parser_state::Modes;
use super::parser_state::{ParserState, apply};
use super::transcript::Transcript;
use crate::base::panics;
pub use crate::base::window_size::Size;

/// What a program is told that its terminal is.
pub const TERM: &str = "xterm-256color";

impl Size {
    /// The size while nobody is attached.
    pub const DETACHED: Self = Self { rows: 40, columns: 120 };

    /// The nearest size that a screen can have.
    pub fn bounded(self) -> Self {
        Self { rows: self.rows.clamp(2, 500), columns: self.columns.clamp(2, 1000) }
    }

    fn lengths(self) -> [NonZeroU16; 2] {
        let Self { rows, columns } = self.bounded();
        [rows, columns].map(|length| NonZeroU16::new(length).unwrap_or(NonZeroU16::MIN))
    }
}

/// A place in the history, which stays valid as the history is trimmed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mark(u64);

pub struct Screen {
    parser: vt100::Parser<ParserState>,
    /// Rises with anything that may have changed the screen.
    pub version: u64,
    /// What the latest version added at the cursor, if it did nothing else.
    echo: Option<String>,
    /// Rises whenever the program erases the whole screen, as it does before it repaints its history.
    pub times_erased: u64,
}

impl Screen {
    pub fn new(size: Size) -> Self {
        let [rows, columns] = size.lengths();
        let parser = vt100::Parser::new_with_callbacks(rows, columns, 0, ParserState::default());
        Self { parser, version: 0, echo: None, times_erased: 0 }
    }

    /// Takes the program's output, and adds the answers to its queries to `answers`.
    pub fn feed(&mut self, output: &[u8], answers: &mut Vec<u8>) {
        self.version += 1;
        if erases_screen(output) {
            self.times_erased += 1;
        }
        let page = usize::from(self.size().rows);
        let cursor = self.cells().cursor_position();
        let mut fed = 0;
        for (start, lines) in flood::plain_runs(output, 3 * page) {
            self.process(&output[fed..start]);
            self.feed_plain_lines(lines, page);
            fed = start + lines.len();
        }
        self.process(&output[fed..]);
        answers.append(&mut self.parser.callbacks_mut().answers);
        self.echo = self.printed_at(cursor, output).map(String::from);
    }

    /// Gives the output if it now fills the cells from that position to the cursor. The cells have to be checked, since
    /// the same bytes could have been the end of an escape sequence.
    fn printed_at<'a>(&self, (row, start): (u16, u16), output: &'a [u8]) -> Option<&'a str> {
        let (cursor_row, end) = self.cells().cursor_position();
        let cells = (start..end).filter_map(|column| self.cells().cell(row, column));
        let is_printed = cursor_row == row && cells.flat_map(|cell| cell.contents().bytes()).eq(output.iter().copied());
        if is_printed { str::from_utf8(output).ok() } else { None }
    }

    /// `vt100` panics when a character replaces a wide one that is stuck in the last column, but only after drawing it.
    /// Fed a character at a time, it then goes on with the next.
    fn process(&mut self, output: &[u8]) {
        let is_continuation = |byte: u8| byte & 0xc0 == 0x80;
        let mut characters = output.chunk_by(|_, next| is_continuation(*next));
        let mut process_rest = || {
            for bytes in &mut characters {
                self.parser.process(bytes);
            }
        };
        while panics::survive(&mut process_rest).is_none() {}
    }

    /// Takes several pages of plain lines. Those in the middle would only pass through the screen, which is where
    /// nearly all the time of a flood would go, so they are put straight into the history.
    fn feed_plain_lines(&mut self, lines: &str, page: usize) {
        let (first, middle, last) = flood::split(lines, page + 1, page - 1);
        let (lead, probe) = first.split_at(first.trim_end_matches("\r\n").rfind('\n').map_or(0, |end| end + 1));
        self.process(lead.as_bytes());
        let before = self.mark();
        self.process(probe.as_bytes());
        // `vt100` does not expose a scroll region or an unfinished sequence, so one line is fed to see how it scrolls.
        let row_above = self.cells().rows(0, u16::MAX).nth(page - 2).filter(|row| !row.is_empty());
        let scrolls_plainly = self.mark() > before
            && usize::from(self.cells().cursor_position().0) == page - 1
            && row_above
                .is_some_and(|row| Transcript::read(probe.trim_end_matches("\r\n")).text.ends_with(&(row + "\n")))
            && self.cells().attributes_formatted() == "\x1b[m";
        if scrolls_plainly {
            self.process(("\n".repeat(page - 1) + "\x1b[H").as_bytes());
            let state = self.parser.callbacks_mut();
            if probe.contains('\x1b') || middle.contains('\x1b') {
                state.end_colours();
            }
            state.history.extend(middle.lines().flat_map(|line| ["\n", line]));
            state.trim();
        } else {
            self.process(middle.as_bytes());
        }
        self.process(last.as_bytes());
    }

    pub fn resize(&mut self, size: Size) {
        let [rows, columns] = size.lengths();
        let (row_before, _) = self.cells().cursor_position();
        self.version += 1;
        self.echo = None;
        self.parser.set_size(rows, columns);
        // A taller screen gets blank rows at its top, in place of the scrolled ones that `vt100` no longer has. They
        // would be a gap in the middle of the text.
        let (row, column) = self.cells().cursor_position();
        if row > row_before {
            let close_gap = format!("\x1b[H\x1b[{}M\x1b[{};{}H", row - row_before, row_before + 1, column + 1);
            apply(self.parser.screen_mut(), &close_gap);
        }
    }

    /// If all that has happened since that version is some text printed at the cursor, that text.
    pub fn echo_since(&self, version: u64) -> Option<&str> {
        if self.version == version + 1 { self.echo.as_deref() } else { None }
    }

    pub fn size(&self) -> Size {
        let (rows, columns) = self.cells().size();
        Size { rows: rows.get(), columns: columns.get() }
    }

    pub fn cells(&self) -> &vt100::Screen {
        self.parser.screen()
    }

    pub fn modes(&self) -> Modes {
        self.parser.callbacks().modes
    }

    /// The program has said that it is drawing, and not yet that it is done.
    pub fn is_mid_frame(&self) -> bool {
        self.parser.callbacks().is_mid_frame
    }

    /// The visible rows, with any spaces that the program wrote at their ends.
    pub fn rows(&self) -> Vec<String> {
        self.cells().rows(0, self.size().columns).map(|row| row.replace('\u{a0}', " ")).collect()
    }

    /// Where the top of the screen is now.
    pub fn mark(&self) -> Mark {
        let state = self.parser.callbacks();
        Mark(state.trimmed + state.history.len() as u64)
    }

    /// Whether everything that scrolled off since the mark is still here.
    pub fn has_history_since(&self, mark: Mark) -> bool {
        mark.0 >= self.parser.callbacks().trimmed
    }

    /// What has scrolled off since the mark, with its colour codes.
    pub fn history(&self, since: Mark) -> &str {
        let state = self.parser.callbacks();
        let since = state.history.get(since.0.saturating_sub(state.trimmed) as usize..).unwrap_or_default();
        since.strip_prefix('\n').unwrap_or(since)
    }

    /// The text from the mark to the bottom of the screen.
    pub fn transcript(&self, since: Mark) -> Transcript {
        let mut formatted = self.history(since).to_owned();
        let mut capture = if since < self.mark() { self.parser.callbacks().capture.clone() } else { <_>::default() };
        let _ =
            self.cells().write_contents_formatted_basic(&mut formatted, BasicFormattedCaptureRange::Full(&mut capture));
        Transcript::read(&formatted)
    }
}

/// `vt100` has no callback for this. A sequence that is split between two reads is missed.
fn erases_screen(output: &[u8]) -> bool {
    regex!(r"\x1b(?:c|\[2J|\[(?:1;1)?H\x1b\[0?J)").is_match(output)
}

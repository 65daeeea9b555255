//! The terminal that a program sees: a `vt100` screen, the text that scrolled off it, and answers to its queries.
//!
//! `vt100` would keep scrolled rows as cells of 32 bytes. They are kept here as text with colour codes instead, which
//! is small, bounded in bytes, and can be replayed to a viewer as it is.

use std::num::NonZeroU16;
use std::sync::LazyLock;

use regex::bytes::Regex;
use vt100::capture::{BasicFormattedCaptureRange, BasicFormattedCaptureState, RowContents};

use super::flood;
use super::transcript::Transcript;
use crate::panics;
pub use crate::window_size::Size;

/// What a program is told that its terminal is.
pub const TERM: &str = "xterm-256color";

/// At twice this, the older half goes. A reply that is longer comes back without its start.
const HISTORY_BYTES: usize = 1 << 20;

/// A program that pushes more keyboard modes than this never pops them.
const KEYBOARD_DEPTH: usize = 16;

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

/// The input modes that `vt100` does not follow.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Modes {
    pub kitty_keys: u16,
    pub modify_other_keys: u16,
    pub focus_events: bool,
}

pub struct Screen {
    parser: vt100::Parser<Extras>,
    version: u64,
    /// What the latest version added at the cursor, if it did nothing else.
    echo: Option<String>,
    times_erased: u64,
}

#[derive(Default)]
struct Extras {
    history: String,
    trimmed: u64,
    capture: BasicFormattedCaptureState,
    answers: Vec<u8>,
    modes: Modes,
    pushed_keys: Vec<u16>,
    is_mid_frame: bool,
}

impl Screen {
    pub fn new(size: Size) -> Self {
        let [rows, columns] = size.lengths();
        Self {
            parser: vt100::Parser::new_with_callbacks(rows, columns, 0, Extras::default()),
            version: 0,
            echo: None,
            times_erased: 0,
        }
    }

    /// Takes the program's output, and adds the answers to its queries to `answers`.
    pub fn feed(&mut self, output: &[u8], answers: &mut Vec<u8>) {
        self.version += 1;
        if erases_screen(output) {
            self.times_erased += 1;
        }
        let (page, cursor) = (usize::from(self.size().rows), self.cells().cursor_position());
        let mut fed = 0;
        for (start, lines) in flood::plain_runs(output, 3 * page) {
            self.process(&output[fed..start]);
            self.pour(lines, page);
            fed = start + lines.len();
        }
        self.process(&output[fed..]);
        answers.append(&mut self.parser.callbacks_mut().answers);
        self.echo = self.printed_at(cursor, output).map(String::from);
    }

    /// The output, if it now stands in the cells from there to the cursor. It could as well have ended a sequence.
    fn printed_at<'a>(&self, (row, start): (u16, u16), output: &'a [u8]) -> Option<&'a str> {
        let (cursor_row, end) = self.cells().cursor_position();
        let cells = (start..end).filter_map(|column| self.cells().cell(row, column));
        let is_printed = cursor_row == row && cells.flat_map(|cell| cell.contents().bytes()).eq(output.iter().copied());
        str::from_utf8(output).ok().filter(|_| is_printed)
    }

    /// `vt100` panics when a character replaces a wide one that is stuck in the last column, but only after drawing it.
    /// Fed a character at a time, it then goes on with the next.
    fn process(&mut self, output: &[u8]) {
        let is_continuation = |byte: u8| byte & 0xc0 == 0x80;
        let mut characters = output.chunk_by(|_, next| is_continuation(*next));
        while panics::survive(|| characters.by_ref().for_each(|bytes| self.parser.process(bytes))).is_none() {}
    }

    /// Takes several pages of plain lines. Those in the middle would only pass through the screen, which is where
    /// nearly all the time of a flood would go, so they are put straight into the history.
    fn pour(&mut self, lines: &str, page: usize) {
        let (first, middle, last) = flood::split(lines, page + 1, page - 1);
        let (lead, probe) = first.split_at(first.trim_end_matches("\r\n").rfind('\n').map_or(0, |end| end + 1));
        self.process(lead.as_bytes());
        let before = self.mark();
        self.process(probe.as_bytes());
        // `vt100` does not tell of a scroll region or an unfinished sequence, but one line's effect does.
        let row_above = self.cells().rows(0, u16::MAX).nth(page - 2).filter(|row| !row.is_empty());
        let scrolls_plainly = self.mark() > before
            && usize::from(self.cells().cursor_position().0) == page - 1
            && row_above
                .is_some_and(|row| Transcript::read(probe.trim_end_matches("\r\n")).text.ends_with(&(row + "\n")))
            && self.cells().attributes_formatted() == "\x1b[m";
        if scrolls_plainly {
            self.process(("\n".repeat(page - 1) + "\x1b[H").as_bytes());
            let extras = self.parser.callbacks_mut();
            if probe.contains('\x1b') || middle.contains('\x1b') {
                extras.end_colours();
            }
            extras.history.extend(middle.lines().flat_map(|line| ["\n", line]));
            extras.trim();
        } else {
            self.process(middle.as_bytes());
        }
        self.process(last.as_bytes());
    }

    pub fn resize(&mut self, size: Size) {
        let [rows, columns] = size.lengths();
        let (row_before, _) = self.cells().cursor_position();
        (self.version, self.echo) = (self.version + 1, None);
        self.parser.set_size(rows, columns);
        // A taller screen gets blank rows at its top, in place of the scrolled ones that `vt100` no longer has. They
        // would be a gap in the middle of the text.
        let (row, column) = self.cells().cursor_position();
        if row > row_before {
            let close_gap = format!("\x1b[H\x1b[{}M\x1b[{};{}H", row - row_before, row_before + 1, column + 1);
            apply(self.parser.screen_mut(), &close_gap);
        }
    }

    /// Rises with anything that may have changed the screen.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// If all that has happened since that version is some text printed at the cursor, that text.
    pub fn echo_since(&self, version: u64) -> Option<&str> {
        self.echo.as_deref().filter(|_| self.version == version + 1)
    }

    /// Rises whenever the program erases the whole screen, as it does before it repaints its history.
    pub fn times_erased(&self) -> u64 {
        self.times_erased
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
        let extras = self.parser.callbacks();
        Mark(extras.trimmed + extras.history.len() as u64)
    }

    /// Whether everything that scrolled off since then is still here.
    pub fn reaches(&self, mark: Mark) -> bool {
        mark.0 >= self.parser.callbacks().trimmed
    }

    /// What has scrolled off since then, with its colour codes.
    pub fn history(&self, since: Mark) -> &str {
        let extras = self.parser.callbacks();
        let since = extras.history.get(since.0.saturating_sub(extras.trimmed) as usize..).unwrap_or_default();
        since.strip_prefix('\n').unwrap_or(since)
    }

    /// The text from there to the bottom of the screen.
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
    static ERASE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b(?:c|\[2J|\[(?:1;1)?H\x1b\[0?J)").expect("a test uses it"));
    ERASE.is_match(output)
}

/// Runs escape sequences on a screen whose own parser may be in the middle of one.
fn apply(screen: &mut vt100::Screen, sequences: &str) {
    let mut aside = vt100::Parser::new(NonZeroU16::MIN, NonZeroU16::MIN, 0);
    std::mem::swap(screen, aside.screen_mut());
    aside.process(sequences.as_bytes());
    std::mem::swap(screen, aside.screen_mut());
}

impl Extras {
    fn answer(&mut self, answer: &str) {
        self.answers.extend(answer.bytes());
    }

    /// Only scrolling a row out gives the capture state that follows one, so this scrolls a blank one aside.
    fn end_colours(&mut self) {
        let mut aside = vt100::Parser::new_with_callbacks(NonZeroU16::MIN, NonZeroU16::MIN, 0, Self::default());
        aside.process(b"\n");
        self.capture = aside.callbacks().capture.clone();
        self.history.push_str("\x1b[m");
    }

    fn trim(&mut self) {
        if self.history.len() > 2 * HISTORY_BYTES {
            let half = self.history.ceil_char_boundary(self.history.len() - HISTORY_BYTES);
            let cut = half + self.history[half..].find(['\n', '\x1b']).unwrap_or(0);
            self.history.drain(..cut);
            self.trimmed += cut as u64;
        }
    }
}

impl vt100::Callbacks for Extras {
    fn on_scroll(&mut self, row: RowContents<'_>, _alternate: bool) {
        let _ = row.write_formatted_basic(&mut self.history, &mut self.capture);
        self.trim();
    }

    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        lead: Option<u8>,
        _: Option<u8>,
        params: &[&[u16]],
        c: char,
    ) {
        let param = |index: usize| params.get(index).and_then(|param| param.first()).copied().unwrap_or(0);
        let (rows, columns) = screen.size();
        match (lead, c, param(0)) {
            (None, 'n', 5) => self.answer("\x1b[0n"),
            (None, 'n', 6) => {
                let (row, column) = screen.cursor_position();
                self.answer(&format!("\x1b[{};{}R", row + 1, columns.get().min(column + 1)));
            }
            (None, 'c', 0) => self.answer("\x1b[?62;22c"),
            (Some(b'>'), 'c', 0) => self.answer("\x1b[>1;0;0c"),
            (None, 't', 18) => self.answer(&format!("\x1b[8;{rows};{columns}t")),
            (None, 's', _) => apply(screen, "\x1b7"),
            (None, 'u', _) => apply(screen, "\x1b8"),
            (Some(b'?'), 'h' | 'l', _) if params.contains(&&[1004][..]) => self.modes.focus_events = c == 'h',
            (Some(b'?'), 'h' | 'l', 2026) => self.is_mid_frame = c == 'h',
            (Some(b'>'), 'm', 4) => self.modes.modify_other_keys = param(1),
            (Some(b'>'), 'u', flags) => {
                if self.pushed_keys.len() < KEYBOARD_DEPTH {
                    self.pushed_keys.push(self.modes.kitty_keys);
                }
                self.modes.kitty_keys = flags;
            }
            (Some(b'<'), 'u', count) => {
                let kept = self.pushed_keys.len().saturating_sub(count.max(1).into());
                self.modes.kitty_keys = self.pushed_keys.drain(kept..).next().unwrap_or(0);
            }
            (Some(b'='), 'u', flags) => {
                self.modes.kitty_keys = match param(1) {
                    2 => self.modes.kitty_keys | flags,
                    3 => self.modes.kitty_keys & !flags,
                    _ => flags,
                }
            }
            _ => {}
        }
    }

    fn unhandled_osc(&mut self, _: &mut vt100::Screen, params: &[&[u8]]) {
        match params {
            [b"10", b"?"] => self.answer("\x1b]10;rgb:ffff/ffff/ffff\x1b\\"),
            [b"11", b"?"] => self.answer("\x1b]11;rgb:0000/0000/0000\x1b\\"),
            _ => {}
        }
    }
}

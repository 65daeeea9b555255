//! Drawing a screen on a viewer's own terminal.
//!
//! A program's output is never passed through. So its queries are answered once however many are watching, a slow
//! viewer only skips frames, and nothing is left switched on that [`restore`] does not know of. Rows that scroll off
//! go into the viewer's own scrollback.

use std::fmt::Write;

use super::screen::{Mark, Screen, Size};
use crate::base::text;

/// Switches off every input mode that a painter switches on.
const PLAIN_INPUT: &str = "\x1b>\x1b[?1l\x1b[?9l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1005l\x1b[?1006l\
                           \x1b[?2004l\x1b[>4m\x1b[<u\x1b[0 q";

/// The most history that one frame brings.
const HISTORY_BYTES: usize = 256 << 10;

/// Leaves a terminal as a shell expects it, even from the middle of a frame.
pub fn restore() -> String {
    format!("\x18\x1b[?2026l\x1b[m\x1b[?7h\x1b[?25h{PLAIN_INPUT}\x1b[999;1H\r\n")
}

/// What one viewer's terminal shows.
#[derive(Default)]
pub struct Painter {
    pub size: Size,
    takes_input: bool,
    /// Shown over the top right corner.
    hint: Option<String>,
    is_new: bool,
    /// The version of the screen that the terminal shows, or `None` if it has to be drawn again.
    version: Option<u64>,
    history: Mark,
    /// Each row as it was last drawn, or `None` if text has been added to it since.
    rows: Vec<Option<String>>,
    cursor: String,
    modes: String,
}

impl Painter {
    pub fn new(size: Size, takes_input: bool, hint: String) -> Self {
        Self { size, takes_input, hint: Some(hint), is_new: true, ..Self::default() }
    }

    pub fn resize(&mut self, size: Size) {
        self.size = size;
        self.version = None;
        self.rows.clear();
    }

    pub fn drop_hint(&mut self) {
        if self.hint.take().is_some() {
            self.version = None;
        }
    }

    /// The output that brings the terminal up to date. It is empty if nothing has changed.
    pub fn frame(&mut self, screen: &Screen) -> String {
        let mut frame = String::new();
        let shown = self.version.replace(screen.version);
        if shown == self.version {
            return frame;
        }
        self.set_modes(screen, &mut frame);
        self.scroll(screen, &mut frame);

        // A viewer that is too small sees the left of the screen, and the rows up to the cursor.
        let (cursor_row, cursor_column) = screen.cells().cursor_position();
        let hidden = (cursor_row + 1).saturating_sub(self.size.rows);
        let is_plain_copy = frame.is_empty() && self.size == screen.size() && self.hint.is_none();
        if is_plain_copy
            && let Some(shown) = shown
            && let Some(echo) = screen.echo_since(shown)
            && let Some(row) = self.rows.get_mut(usize::from(cursor_row))
        {
            // A key's echo need not wait for a look at every cell.
            frame = screen.cells().attributes_formatted() + echo;
            *row = None;
        } else {
            self.draw_rows(screen, hidden, &mut frame);
        }

        let visibility = if screen.cells().hide_cursor() { 'l' } else { 'h' };
        let cursor = format!("\x1b[{};{}H\x1b[?25{visibility}", cursor_row - hidden + 1, cursor_column + 1);
        if frame.is_empty() && cursor == self.cursor {
            return frame;
        }
        self.cursor = cursor;
        format!("\x1b[?2026h\x1b[?7l{frame}\x1b[m{}\x1b[?2026l", self.cursor)
    }

    fn draw_rows(&mut self, screen: &Screen, hidden: u16, frame: &mut String) {
        // At exactly the screen's width, `vt100` would draw a wrapped row by running on from the one above.
        let width = if self.size.columns < screen.size().columns { self.size.columns } else { u16::MAX };
        let rows = screen.cells().rows_formatted(0, width).skip(hidden.into()).chain(std::iter::repeat(String::new()));
        self.rows.resize(self.size.rows.into(), None);
        for (index, (drawn, mut row)) in self.rows.iter_mut().zip(rows).enumerate() {
            if index == 0
                && let Some(hint) = &self.hint
            {
                let column = usize::from(self.size.columns).saturating_sub(hint.len() + 1).max(1);
                let _ = write!(row, "\x1b[1;{column}H\x1b[0;7m {hint} ");
            }
            if drawn.as_ref() != Some(&row) {
                let _ = write!(frame, "\x1b[{}H\x1b[m\x1b[2K{row}", index + 1);
                *drawn = Some(row);
            }
        }
    }

    fn set_modes(&mut self, screen: &Screen, frame: &mut String) {
        let extra = screen.modes();
        let mut modes = screen.cells().input_mode_formatted();
        if extra.kitty_keys != 0 {
            modes += &format!("\x1b[>{}u", extra.kitty_keys);
        }
        if extra.modify_other_keys != 0 {
            modes += &format!("\x1b[>4;{}m", extra.modify_other_keys);
        }
        if extra.focus_events {
            modes += "\x1b[?1004h";
        }
        if self.takes_input && modes != self.modes {
            frame.extend([PLAIN_INPUT, &modes]);
            self.modes = modes;
        }
    }

    /// Writes the new history at the top of a blank screen, and then scrolls just that much off it.
    fn scroll(&mut self, screen: &Screen, frame: &mut String) {
        let page_feed = || "\r\n".repeat(self.size.rows.into());
        if std::mem::take(&mut self.is_new) {
            *frame += &page_feed();
        }
        if self.history == screen.mark() {
            return;
        }
        let mut history = screen.history(std::mem::replace(&mut self.history, screen.mark()));
        if history.len() > HISTORY_BYTES {
            history = text::tail(history, HISTORY_BYTES).split_once('\n').map_or("", |(_, whole_lines)| whole_lines);
        }
        // Some terminals would move the screen into their scrollback if it were erased in one go.
        let erase = "\x1b[2K\x1b[B".repeat(self.size.rows.into());
        let history = history.replace('\n', "\r\n");
        let _ = write!(frame, "\x1b[H\x1b[m{erase}\x1b[H\x1b[?7h{history}\x1b[m{}\x1b[?7l", page_feed());
        self.rows.clear();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_echo_is_drawn_without_the_rest_of_its_row() {
        let size = Size { rows: 4, columns: 12 };
        let (mut screen, mut painter) = (Screen::new(size), Painter::new(size, true, String::new()));
        painter.drop_hint();
        let [_, echo, erasure] = ["typed: ", "é", "\x08\x1b[K"].map(|output| {
            screen.feed(output.as_bytes(), &mut Vec::new());
            painter.frame(&screen)
        });
        assert!(echo.contains('é') && !echo.contains("typed"), "{echo:?}");
        assert!(erasure.contains("\x1b[2Ktyped: "), "{erasure:?}");
    }

    proptest! {
        #[test]
        fn a_viewer_keeps_up_with_output_that_is_cut_anywhere(
            output in "([a-c界]|e\u{301}|\r|\x08|\x1b\\[[1-4]?[A-DJKPX@b]|\x1b\\[[34]1m|\x1b\\[m){0,30}",
            piece in 1..4usize,
        ) {
            let size = Size { rows: 3, columns: 40 };
            let (mut screen, mut viewer) = (Screen::new(size), Screen::new(size));
            let mut painter = Painter { hint: None, is_new: false, ..Painter::new(size, true, String::new()) };
            for piece in output.as_bytes().chunks(piece) {
                screen.feed(piece, &mut Vec::new());
                viewer.feed(painter.frame(&screen).as_bytes(), &mut Vec::new());
                let rows = |screen: &Screen| screen.rows().iter().map(|row| row.trim_end().to_owned()).collect::<Vec<_>>();
                prop_assert_eq!(rows(&viewer), rows(&screen));
            }
        }

        #[test]
        fn a_viewer_ends_up_with_the_same_text_and_history(
            outputs in prop::collection::vec("([a-z界 ]{0,9}|\r\n|\x1b\\[[1-4]A|\x1b\\[K|\x1b\\[3[0-7]m){0,12}", 1..8),
        ) {
            let size = Size { rows: 4, columns: 12 };
            let (mut screen, mut viewer) = (Screen::new(size), Screen::new(size));
            let mut painter = Painter { hint: None, is_new: false, ..Painter::new(size, true, String::new()) };
            for output in outputs {
                screen.feed(output.as_bytes(), &mut Vec::new());
                viewer.feed(painter.frame(&screen).as_bytes(), &mut Vec::new());
            }
            let ink = |screen: &Screen| screen.transcript(Mark::default()).text.replace([' ', '\n'], "");
            let rows = |screen: &Screen| screen.rows().iter().map(|row| row.trim_end().to_owned()).collect::<Vec<_>>();
            prop_assert_eq!((ink(&viewer), rows(&viewer)), (ink(&screen), rows(&screen)));
            prop_assert_eq!(painter.frame(&screen), "");
        }
    }
}

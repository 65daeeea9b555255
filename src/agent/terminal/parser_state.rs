//! What `vt100` leaves to its caller: the rows that scroll off, the answers to queries, and the newer input modes.

use std::num::NonZeroU16;

use vt100::capture::{BasicFormattedCaptureState, RowContents};

/// When the history reaches twice this size, its older half is dropped. A longer reply loses its start.
const HISTORY_BYTES: usize = 1 << 20;

/// A program that pushes more keyboard modes than this never pops them.
const KEYBOARD_DEPTH: usize = 16;

/// The input modes that `vt100` does not follow.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Modes {
    pub kitty_keys: u16,
    pub modify_other_keys: u16,
    pub focus_events: bool,
}

#[derive(Default)]
pub struct ParserState {
    pub history: String,
    /// How many bytes have been dropped from the start of the history.
    pub trimmed: u64,
    pub capture: BasicFormattedCaptureState,
    pub answers: Vec<u8>,
    pub modes: Modes,
    pushed_keys: Vec<u16>,
    pub is_mid_frame: bool,
}

/// Runs escape sequences on a screen whose own parser may be in the middle of one.
pub fn apply(screen: &mut vt100::Screen, sequences: &str) {
    let mut scratch = vt100::Parser::new(NonZeroU16::MIN, NonZeroU16::MIN, 0);
    std::mem::swap(screen, scratch.screen_mut());
    scratch.process(sequences.as_bytes());
    std::mem::swap(screen, scratch.screen_mut());
}

impl ParserState {
    fn answer(&mut self, answer: &str) {
        self.answers.extend(answer.bytes());
    }

    /// Resets the colours at the end of the history. `vt100` gives the matching capture state only after a row has
    /// scrolled out, so this scrolls a blank row out of a scratch screen.
    pub fn end_colours(&mut self) {
        let mut scratch = vt100::Parser::new_with_callbacks(NonZeroU16::MIN, NonZeroU16::MIN, 0, Self::default());
        scratch.process(b"\n");
        self.capture = scratch.callbacks().capture.clone();
        self.history.push_str("\x1b[m");
    }

    pub fn trim(&mut self) {
        if self.history.len() > 2 * HISTORY_BYTES {
            let half = self.history.ceil_char_boundary(self.history.len() - HISTORY_BYTES);
            let cut = half + self.history[half..].find(['\n', '\x1b']).unwrap_or(0);
            self.history.drain(..cut);
            self.trimmed += cut as u64;
        }
    }
}

impl vt100::Callbacks for ParserState {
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

//! The start and the end of what a command prints. It is cut between words, so that no part of a secret escapes its mask.

use std::collections::VecDeque;

const SHOWN_FIRST_BYTES: usize = 1 << 20;
const KEPT_FIRST_BYTES: usize = 8 << 10;
const LAST_BYTES: usize = 24 << 10;

/// The start is also bounded in lines, since a flood of empty ones has few bytes.
const FIRST_LINES: usize = 20_000;

/// The last bytes of a stream.
#[derive(Default)]
pub struct Tail {
    bytes: VecDeque<u8>,
    left_out: usize,
}

impl Tail {
    pub fn add(&mut self, bytes: &[u8], most: usize) {
        self.bytes.extend(bytes);
        let excess = self.bytes.len().saturating_sub(most);
        self.left_out += self.bytes.drain(..excess).len();
    }

    pub fn text(&mut self) -> String {
        String::from_utf8_lossy(self.bytes.make_contiguous()).into()
    }
}

#[derive(Default)]
pub struct Output {
    /// Shows each line. If this is `None`, the lines are kept for [`Self::text`].
    show: Option<fn(&str)>,
    kept: String,
    bytes_left: usize,
    lines_left: usize,
    unfinished_line: Vec<u8>,
    last: Tail,
}

fn is_between_words(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || b"\"',".contains(byte)
}

impl Output {
    pub fn kept() -> Self {
        Self { bytes_left: KEPT_FIRST_BYTES, lines_left: FIRST_LINES, ..Self::default() }
    }

    /// Each line of the start is shown as it comes.
    pub fn shown(show: fn(&str)) -> Self {
        Self { show: Some(show), bytes_left: SHOWN_FIRST_BYTES, ..Self::kept() }
    }

    pub fn text(self) -> String {
        crate::base::text::inert(&self.kept).into()
    }

    pub(super) fn add(&mut self, mut bytes: &[u8]) {
        while self.bytes_left > 0 && self.lines_left > 0 && !bytes.is_empty() {
            let line_length = memchr::memchr(b'\n', bytes).map_or(bytes.len(), |at| at + 1);
            let (part, rest) = bytes.split_at(line_length.min(self.bytes_left));
            self.unfinished_line.extend(part);
            self.bytes_left -= part.len();
            bytes = rest;
            if part.ends_with(b"\n") {
                let line = std::mem::take(&mut self.unfinished_line);
                self.lines_left -= 1;
                self.emit(&line);
            }
        }
        self.last.add(bytes, LAST_BYTES);
    }

    pub(super) fn finish(&mut self) {
        let mut rest = std::mem::take(&mut self.unfinished_line);
        let Tail { bytes, left_out } = std::mem::take(&mut self.last);
        let mut last = Vec::from(bytes);
        if left_out > 0 {
            let end = rest.iter().rposition(is_between_words).unwrap_or(0);
            let start = last.iter().position(is_between_words).map_or(last.len() / 2, |at| at + 1);
            let left_out = left_out + rest.drain(end..).len() + last.drain(..start).len();
            if !rest.is_empty() {
                rest.push(b'\n');
            }
            rest.extend(format!("[{left_out} bytes are left out]\n").bytes());
        }
        rest.extend(last);
        for line in rest.split_inclusive(|byte| *byte == b'\n') {
            self.emit(line);
        }
    }

    fn emit(&mut self, line: &[u8]) {
        let line = String::from_utf8_lossy(line);
        match self.show {
            Some(show) => show(line.trim_end_matches(['\n', '\r'])),
            None => self.kept += &line,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(text: &str) -> String {
        let mut output = Output::kept();
        text.as_bytes().chunks(1000).for_each(|chunk| output.add(chunk));
        output.finish();
        output.text()
    }

    #[test]
    fn what_fits_is_whole() {
        let text = "a line of some words\n".repeat(1500) + "no end";
        assert_eq!(kept(&text), text);
    }

    #[test]
    fn a_flood_is_cut_between_words() {
        let text = kept(&"token-1234567 ".repeat(10_000));
        let (first, rest) = text.split_once("\n[").unwrap();
        let (_, last) = rest.split_once("left out]\n").unwrap();
        assert!(first.split_whitespace().chain(last.split_whitespace()).all(|word| word == "token-1234567"));
    }
}

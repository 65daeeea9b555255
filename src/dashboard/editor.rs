//! The text being typed, with a shell's keys for editing it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::text::inert;

#[derive(Default)]
pub struct Editor {
    before: String,
    after: String,
}

/// Text broken into rows, and the row and column of the cursor.
pub struct Layout {
    pub rows: Vec<String>,
    pub cursor: (usize, usize),
}

impl Editor {
    pub fn is_empty(&self) -> bool {
        self.before.is_empty() && self.after.is_empty()
    }

    pub fn is_one_line(&self) -> bool {
        !self.before.contains('\n') && !self.after.contains('\n')
    }

    pub fn text(&self) -> String {
        [&*self.before, &self.after].concat()
    }

    pub fn take(&mut self) -> String {
        std::mem::take(self).text()
    }

    pub fn insert(&mut self, text: &str) {
        self.before += &inert(&text.replace("\r\n", "\n").replace('\r', "\n"));
    }

    pub fn press(&mut self, key: KeyEvent) {
        use KeyCode::*;
        let (control, alt) = (key.modifiers.contains(KeyModifiers::CONTROL), key.modifiers.contains(KeyModifiers::ALT));
        let previous = self.before.grapheme_indices(true).next_back().map_or(0, |(at, _)| at);
        let next = self.after.graphemes(true).next().map_or(0, str::len);
        let line_start = self.before.rfind('\n').map_or(0, |at| at + 1);
        let line_end = self.after.find('\n').unwrap_or(self.after.len());
        let word_start = self.before.trim_end().trim_end_matches(|c: char| !c.is_whitespace()).len();
        let word_end =
            self.after.len() - self.after.trim_start().trim_start_matches(|c: char| !c.is_whitespace()).len();
        match (key.code, control, alt) {
            (Enter, ..) | (Char('j'), true, _) => self.before.push('\n'),
            (Char(c), false, false) => self.insert(c.encode_utf8(&mut [0; 4])),
            (Char('w'), true, _) | (Backspace, _, true) => self.before.truncate(word_start),
            (Backspace, ..) | (Char('h'), true, _) => self.before.truncate(previous),
            (Char('u'), true, _) => self.before.truncate(line_start),
            (Delete, ..) | (Char('d'), true, _) => drop(self.after.drain(..next)),
            (Char('k'), true, _) => drop(self.after.drain(..line_end)),
            (Left, false, false) | (Char('b'), true, _) => self.back_to(previous),
            (Right, false, false) | (Char('f'), true, _) => self.forward(next),
            (Left | Char('b'), ..) => self.back_to(word_start),
            (Right | Char('f'), ..) => self.forward(word_end),
            (Home, ..) | (Char('a'), true, _) => self.back_to(line_start),
            (End, ..) | (Char('e'), true, _) => self.forward(line_end),
            (Up, ..) if line_start > 0 => {
                self.change_line(line_start, |editor| {
                    editor.back_to(editor.before[..line_start - 1].rfind('\n').map_or(0, |at| at + 1))
                });
            }
            (Down, ..) if line_end < self.after.len() => {
                self.change_line(line_start, |editor| editor.forward(line_end + 1))
            }
            _ => {}
        }
    }

    fn back_to(&mut self, at: usize) {
        self.after.insert_str(0, &self.before.split_off(at));
    }

    fn forward(&mut self, bytes: usize) {
        self.before.extend(self.after.drain(..bytes));
    }

    /// Keeps the cursor's place in the line, as far as the other line reaches.
    fn change_line(&mut self, line_start: usize, go_to_start: impl FnOnce(&mut Self)) {
        let place = self.before[line_start..].graphemes(true).count();
        go_to_start(self);
        self.forward(self.after.graphemes(true).take_while(|next| *next != "\n").take(place).map(str::len).sum());
    }

    /// Of a long text, only what could be on the screen with the cursor.
    pub fn layout(&self, columns: usize) -> Layout {
        const NEAR: usize = 16 << 10;
        let (mut rows, mut row, mut used) = (Vec::new(), String::new(), 0);
        let mut cursor = (0, 0);
        let (before, after) = (crate::text::tail(&self.before, NEAR), crate::text::head(&self.after, NEAR));
        for grapheme in before.graphemes(true).map(Some).chain([None]).chain(after.graphemes(true).map(Some)) {
            let grapheme = grapheme.map(|grapheme| if grapheme == "\t" { "    " } else { grapheme });
            if grapheme == Some("\n") || used + grapheme.map_or(1, str::width) > columns {
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
            match grapheme {
                None => cursor = (rows.len(), used),
                Some("\n") => {}
                Some(grapheme) => (row, used) = (row + grapheme, used + grapheme.width()),
            }
        }
        rows.push(row);
        Layout { rows, cursor }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cursor_moves_by_whole_characters_and_keeps_its_place_between_lines() {
        let mut editor = Editor::default();
        editor.insert("日本語\r\nxe\u{301}y");
        [KeyCode::Left, KeyCode::Backspace, KeyCode::Up, KeyCode::Char('!')]
            .into_iter()
            .for_each(|code| editor.press(code.into()));
        let Layout { rows, cursor } = editor.layout(6);
        assert_eq!((rows, cursor), (vec!["日!本".into(), "語".into(), "xy".into()], (0, 3)));
        [KeyCode::Down, KeyCode::Char('z')].into_iter().for_each(|code| editor.press(code.into()));
        assert_eq!(editor.take(), "日!本語\nxyz");
    }
}

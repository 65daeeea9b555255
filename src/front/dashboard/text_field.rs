//! The text being typed, with a shell's keys for editing it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::base::text::{head, inert, tail};

/// The text is held in two parts, before and after the cursor.
#[derive(Clone, Default)]
pub struct TextField {
    before: String,
    after: String,
}

/// Text broken into rows, and the row and column of the cursor.
pub struct Layout {
    pub rows: Vec<String>,
    pub cursor: (usize, usize),
}

impl TextField {
    pub fn is_empty(&self) -> bool {
        self.before.is_empty() && self.after.is_empty()
    }

    pub fn is_on_first_line(&self) -> bool {
        !self.before.contains('\n')
    }

    pub fn text(&self) -> String {
        [&*self.before, &self.after].concat()
    }

    pub fn take(&mut self) -> String {
        std::mem::take(self).text()
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }

    pub fn insert(&mut self, text: &str) {
        self.before += &inert(&text.replace("\r\n", "\n").replace('\r', "\n"));
    }

    pub fn press(&mut self, key: KeyEvent) {
        use KeyCode::*;
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        let alt = key.modifiers.contains(KeyModifiers::ALT);

        // These are byte offsets: `previous` and the starts are in `before`, and `next` and the ends are in `after`.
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
            (Delete, ..) | (Char('d'), true, _) => self.after.replace_range(..next, ""),
            (Char('k'), true, _) => self.after.replace_range(..line_end, ""),
            (Left, false, false) | (Char('b'), true, _) => self.back_to(previous),
            (Right, false, false) | (Char('f'), true, _) => self.forward(next),
            (Left | Char('b'), ..) => self.back_to(word_start),
            (Right | Char('f'), ..) => self.forward(word_end),
            (Home, ..) | (Char('a'), true, _) => self.back_to(line_start),
            (End, ..) | (Char('e'), true, _) => self.forward(line_end),
            (Up, ..) if line_start > 0 => {
                let column = self.column(line_start);
                let previous_line_start = self.before[..line_start - 1].rfind('\n').map_or(0, |at| at + 1);
                self.back_to(previous_line_start);
                self.forward_in_line(column);
            }
            (Down, ..) if line_end < self.after.len() => {
                let column = self.column(line_start);
                self.forward(line_end + 1);
                self.forward_in_line(column);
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

    /// How many graphemes there are between the start of the line and the cursor.
    fn column(&self, line_start: usize) -> usize {
        self.before[line_start..].graphemes(true).count()
    }

    /// Moves the cursor by this many graphemes, or to the end of the line if that is nearer.
    fn forward_in_line(&mut self, graphemes: usize) {
        let rest_of_line = self.after.graphemes(true).take_while(|next| *next != "\n");
        let bytes = rest_of_line.take(graphemes).map(str::len).sum();
        self.forward(bytes);
    }

    /// Breaks the text into rows. If it is long, only the part that could be on the screen with the cursor is used.
    pub fn layout(&self, columns: usize) -> Layout {
        const NEAR_BYTES: usize = 16 << 10;
        let mut rows = vec![String::new()];
        let mut used = add_text(&mut rows, 0, tail(&self.before, NEAR_BYTES), columns);
        // The cursor needs a column too.
        if used >= columns {
            used = add_text(&mut rows, used, "\n", columns);
        }
        let cursor = (rows.len() - 1, used);
        add_text(&mut rows, used, head(&self.after, NEAR_BYTES), columns);
        Layout { rows, cursor }
    }
}

/// Adds `text` to the last row, which is `used` columns wide, and to as many new rows as it takes. Gives the width of the
/// row that is then last.
fn add_text(rows: &mut Vec<String>, mut used: usize, text: &str, columns: usize) -> usize {
    for grapheme in text.graphemes(true) {
        let piece = if grapheme == "\t" { "    " } else { grapheme.trim_end_matches('\n') };
        match rows.last_mut() {
            Some(row) if grapheme != "\n" && used + piece.width() <= columns => row.push_str(piece),
            _ => {
                rows.push(piece.into());
                used = 0;
            }
        }
        used += piece.width();
    }
    used
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cursor_moves_by_whole_characters_and_keeps_its_place_between_lines() {
        let mut field = TextField::default();
        field.insert("日本語\r\nxe\u{301}y");
        for code in [KeyCode::Left, KeyCode::Backspace, KeyCode::Up, KeyCode::Char('!')] {
            field.press(code.into());
        }
        let Layout { rows, cursor } = field.layout(6);
        assert_eq!((rows, cursor), (vec!["日!本".into(), "語".into(), "xy".into()], (0, 3)));
        for code in [KeyCode::Down, KeyCode::Char('z')] {
            field.press(code.into());
        }
        assert_eq!(field.take(), "日!本語\nxyz");
    }
}

//! Turning rows with colour codes into plain text, and noting which of them are faint or italic.

use std::collections::BTreeSet;

#[derive(Default)]
pub struct Transcript {
    /// Plain text, in which a line that the terminal wrapped is one line.
    pub text: String,
    /// The lines with faint words, or with only italic ones. That is how programs set off tool calls and thoughts.
    pub muted: BTreeSet<usize>,
}

impl Transcript {
    pub fn read(formatted: &str) -> Self {
        let mut transcript = Self::default();
        let mut style = Style::default();
        for (index, line) in formatted.split('\n').enumerate() {
            let mut styles = Vec::new();
            for (position, mut text) in line.split("\x1b[").enumerate() {
                // Every piece but the first starts with the rest of a colour code.
                if position > 0 {
                    let (codes, after_codes) = text.split_once('m').unwrap_or(("", text));
                    style.apply(codes);
                    text = after_codes;
                }
                if text.contains(char::is_alphanumeric) {
                    styles.push(style);
                }
                transcript.text += &text.replace('\u{a0}', " ");
            }
            if styles.iter().any(|style| style.faint) || (!styles.is_empty() && styles.iter().all(|style| style.italic))
            {
                transcript.muted.insert(index);
            }
            transcript.text.push('\n');
        }
        transcript
    }

    /// Without spaces at the ends of lines, or blank lines at the end.
    pub fn trimmed(&self) -> String {
        self.text.trim_end().lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
    }
}

#[derive(Clone, Copy, Default)]
struct Style {
    faint: bool,
    italic: bool,
}

impl Style {
    fn apply(&mut self, codes: &str) {
        let mut codes = codes.split(';');
        while let Some(code) = codes.next() {
            match code {
                "" | "0" => *self = Self::default(),
                "1" | "2" | "22" => self.faint = code == "2",
                "3" | "23" => self.italic = code == "3",
                // A colour's own numbers follow.
                "38" | "48" => {
                    let numbers = if codes.next() == Some("2") { 3 } else { 1 };
                    codes.nth(numbers - 1);
                }
                _ => {}
            }
        }
    }
}

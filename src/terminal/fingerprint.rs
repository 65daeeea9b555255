//! Recognising typed text after a program has wrapped, indented and framed it.

/// Enough of a prompt's end to take in the nonce of any footer.
const LENGTH: usize = 400;

/// Enough of a prompt's start or end to tell it from what else a program shows.
const GLIMPSE: usize = 24;

/// The letters and digits at the two ends of a text.
#[derive(Clone, Debug, Default)]
pub struct Fingerprint {
    head: String,
    tail: String,
    length: usize,
}

/// What is left of a text whatever a program does to lay it out.
pub fn squeeze(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).collect()
}

impl Fingerprint {
    pub fn of(text: &str) -> Self {
        let squeezed = squeeze(text);
        Self {
            head: crate::text::head(&squeezed, GLIMPSE).into(),
            tail: crate::text::tail(&squeezed, LENGTH).into(),
            length: squeezed.len(),
        }
    }

    pub fn is_in(&self, text: &str) -> bool {
        squeeze(text).contains(&self.tail)
    }

    pub fn is_all_of(&self, text: &str) -> bool {
        let squeezed = squeeze(text);
        squeezed.starts_with(&self.head) && squeezed.ends_with(&self.tail)
    }

    /// Whether `text` has this in it, with something of its own around it.
    pub fn is_quoted_by(&self, text: &str) -> bool {
        self.is_in(text) && !self.is_all_of(text)
    }

    /// Whether the last row of `text` ends as this does.
    pub fn ends_last_row(&self, text: &str) -> bool {
        text.rsplit('\n').next().is_some_and(|row| row.contains(char::is_alphanumeric))
            && !self.tail.is_empty()
            && squeeze(text).ends_with(crate::text::tail(&self.tail, GLIMPSE))
    }

    /// The index of the line with which the first copy of the text starts.
    pub fn first_start<'a>(&self, lines: impl Iterator<Item = &'a str>) -> Option<usize> {
        let lines: Vec<_> = lines.collect();
        let end = *self.copies(lines.iter().copied()).first()?;
        let mut length = 0;
        let completes = |line: &&str| {
            length += squeeze(line).len();
            length >= self.length
        };
        Some(lines[..=end].iter().rposition(completes).unwrap_or(0))
    }

    /// The index of each line with which a copy of the text ends.
    pub fn copies<'a>(&self, lines: impl Iterator<Item = &'a str>) -> Vec<usize> {
        let mut seen = String::new();
        let ends_copy = |(index, line)| {
            let length = seen.len();
            seen += &squeeze(line);
            (seen.len() > length && !self.tail.is_empty() && seen.ends_with(&self.tail)).then_some(index)
        };
        lines.enumerate().filter_map(ends_copy).collect()
    }
}

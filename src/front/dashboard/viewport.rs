//! The part of a long text that is in view: scrolling it, unfolding it and searching it.

use regex::{Regex, RegexBuilder};

use super::text::{Row, Shape, cut};

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Up,
    Down,
}

#[derive(Default)]
pub struct Viewport {
    /// A transcript is read from its end, and the view follows that as it grows.
    follows_end: bool,
    /// The first row in view. It is `None` until the person scrolls.
    top: Option<usize>,
    /// What `top` would be at the end, and the pane's height, as they were last drawn.
    last_top: usize,
    height: usize,
    pub is_unfolded: bool,
    search: Option<Search>,
}

struct Search {
    words: Regex,
    /// The row of the match that the view is at.
    found: Option<usize>,
    /// Moves that wait for the next frame, since the rows are known only while drawing.
    moves: Vec<Direction>,
    /// The number of that row among the rows that match, and how many match.
    tally: (usize, usize),
}

pub struct Window {
    pub rows: Vec<Row>,
    pub rows_below: usize,
}

impl Viewport {
    pub fn following_end() -> Self {
        Self { follows_end: true, ..Self::default() }
    }

    pub fn shape(&self, columns: usize) -> Shape {
        Shape { columns, is_unfolded: self.is_unfolded }
    }

    pub fn window(&mut self, rows: &[&Row], height: usize) -> Window {
        self.last_top = rows.len().saturating_sub(height);
        self.height = height;
        if let Some(row) = self.search.as_mut().and_then(|search| search.advance(rows)) {
            self.top = Some(row.saturating_sub(height / 2));
        }
        // A view that has reached the end follows it again.
        if self.follows_end && self.top.is_some_and(|top| top >= self.last_top) {
            self.top = None;
        }
        let top = self.top();
        let shown = rows.iter().enumerate().skip(top).take(height).map(|(index, row)| match &self.search {
            Some(search) => search.mark(row, index),
            None => Row::clone(row),
        });
        Window { rows: shown.collect(), rows_below: self.last_top - top }
    }

    fn top(&self) -> usize {
        match self.top {
            Some(top) => top.min(self.last_top),
            None if self.follows_end => self.last_top,
            None => 0,
        }
    }

    pub fn scroll(&mut self, rows: isize) {
        self.top = Some(self.top().saturating_add_signed(rows));
    }

    pub fn turn_page(&mut self, pages: isize) {
        self.scroll(pages * self.height.saturating_sub(1).max(1) as isize);
    }

    pub fn go_to_start(&mut self) {
        self.top = Some(0);
    }

    pub fn go_to_end(&mut self) {
        self.top = if self.follows_end { None } else { Some(self.last_top) };
    }

    /// The text has lost this many of its first rows.
    pub fn forget_rows(&mut self, rows: usize) {
        self.top = self.top.map(|top| top.saturating_sub(rows));
        if let Some(search) = &mut self.search {
            search.found = search.found.and_then(|row| row.checked_sub(rows));
        }
    }

    /// Goes to the newest match in a transcript, and to the first in any other text. Empty `words` end the search.
    pub fn search(&mut self, words: &str) {
        let pattern = RegexBuilder::new(&regex::escape(words)).case_insensitive(true).build();
        let new = |words| Search { words, found: None, moves: Vec::new(), tally: (0, 0) };
        self.search = pattern.ok().filter(|_| !words.is_empty()).map(new);
        self.next_match(None);
        // What is folded has to be found too.
        self.is_unfolded |= self.search.is_some();
    }

    /// With no direction, it goes on the way that the search began.
    pub fn next_match(&mut self, direction: Option<Direction>) {
        let onward = if self.follows_end { Direction::Up } else { Direction::Down };
        if let Some(search) = &mut self.search {
            search.moves.push(direction.unwrap_or(onward));
        }
    }

    pub fn tally(&self) -> Option<(usize, usize)> {
        self.search.as_ref().map(|search| search.tally)
    }
}

impl Search {
    /// Makes the moves that are due, going round at either end. Gives the row that they lead to.
    fn advance(&mut self, rows: &[&Row]) -> Option<usize> {
        if self.moves.is_empty() {
            return None;
        }
        let matching: Vec<_> = (0..rows.len()).filter(|index| self.words.is_match(&rows[*index].to_string())).collect();
        for direction in std::mem::take(&mut self.moves) {
            let next = match direction {
                Direction::Up => matching.iter().rfind(|row| Some(**row) < self.found).or(matching.last()),
                Direction::Down => matching.iter().find(|row| Some(**row) > self.found).or(matching.first()),
            };
            self.found = next.copied();
        }
        self.tally = (matching.iter().filter(|row| Some(**row) <= self.found).count(), matching.len());
        self.found
    }

    /// Matches are reversed in the row that the view is at, and underlined elsewhere.
    fn mark(&self, row: &Row, index: usize) -> Row {
        let text = row.to_string();
        let mut marked = Row::default();
        let mut start = 0;
        for found in self.words.find_iter(&text) {
            marked.extend(cut(&row.spans, start, found.start()));
            for mut part in cut(&row.spans, found.start(), found.end()) {
                part.style = if self.found == Some(index) { part.style.reversed() } else { part.style.underlined() };
                marked.push_span(part);
            }
            start = found.end();
        }
        marked.extend(cut(&row.spans, start, text.len()));
        marked
    }
}

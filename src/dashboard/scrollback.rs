//! The recent part of a transcript, with each record in its latest form, wrapped to a pane.

use std::collections::VecDeque;

use crate::display::transcript::Transcript;
use crate::display::{Ink, width};
use crate::harvest::hide_sentinels;
use crate::text;
use crate::wire::{Entry, Record};

/// Past this many rows the oldest records are forgotten; `log` still has them.
const MAX_ROWS: usize = 10_000;
const MAX_RECORDS: usize = 2_000;

/// Only this much of the end of a long text is kept, since it is wrapped again each time that it grows.
const TEXT_BYTES: usize = 64 << 10;

pub type Row = (String, Ink);

#[derive(Default)]
pub struct Scrollback {
    blocks: VecDeque<Block>,
    columns: usize,
    /// The first row in view, unless the view follows the end.
    top: Option<usize>,
    /// What `top` would be at the end, and the pane's height, as they were last drawn.
    last_top: usize,
    height: usize,
}

struct Block {
    record: Record,
    /// `None` when it has to be wrapped again.
    rows: Option<Vec<Row>>,
}

impl Scrollback {
    pub fn add(&mut self, record: Record) {
        let index = match self.continued_block(&record) {
            Some(index) => {
                self.blocks[index].record.entry.continue_with(record.entry);
                index
            }
            None => self.push_block(record),
        };
        let block = &mut self.blocks[index];
        block.rows = None;
        if let Some(text) = block.record.entry.streamed_text() {
            shorten(text);
        } else if let Entry::Prompt(prompt) | Entry::Steer(prompt) = &mut block.record.entry {
            shorten(&mut prompt.text);
        }
    }

    /// The index of the block that `record` continues, if there is one.
    fn continued_block(&self, record: &Record) -> Option<usize> {
        if !record.continues {
            return None;
        }
        self.blocks.iter().rposition(|block| is_same_item(&block.record.entry, &record.entry))
    }

    /// Returns the new block's index.
    fn push_block(&mut self, record: Record) -> usize {
        // The last block was wrapped as one that may still grow.
        if let Some(last) = self.blocks.back_mut() {
            last.rows = None;
        }
        if self.blocks.len() == MAX_RECORDS {
            self.forget_oldest();
        }
        self.blocks.push_back(Block { record: Record { continues: false, ..record }, rows: None });
        self.blocks.len() - 1
    }

    /// Returns how many rows were forgotten.
    fn forget_oldest(&mut self) -> usize {
        let rows = self.blocks.pop_front().and_then(|block| block.rows).map_or(0, |rows| rows.len());
        self.top = self.top.map(|top| top.saturating_sub(rows));
        rows
    }

    /// The rows in view, and how many more are below them.
    pub fn view(&mut self, columns: usize, height: usize) -> (Vec<&Row>, usize) {
        let is_resized = self.columns != columns;
        self.columns = columns;
        let count = self.blocks.len();
        let mut total = 0;
        for (index, block) in self.blocks.iter_mut().enumerate() {
            if is_resized {
                block.rows = None;
            }
            let is_last = index + 1 == count;
            total += block.rows.get_or_insert_with(|| rows(&block.record, columns, is_last)).len();
        }
        while total > MAX_ROWS && self.blocks.len() > 1 {
            total -= self.forget_oldest();
        }
        let rows = self.blocks.iter().flat_map(|block| block.rows.iter().flatten());
        let leading_blanks = rows.clone().take_while(|(text, _)| text.is_empty()).count();
        self.last_top = (total - leading_blanks).saturating_sub(height);
        self.height = height;
        // A view that has reached the end follows it again.
        if self.top.is_some_and(|top| top >= self.last_top) {
            self.top = None;
        }
        let top = self.top.unwrap_or(self.last_top);
        (rows.skip(leading_blanks + top).take(height).collect(), self.last_top - top)
    }

    pub fn scroll(&mut self, rows: isize) {
        self.top = Some(self.top.unwrap_or(self.last_top).saturating_add_signed(rows));
    }

    pub fn turn_page(&mut self, pages: isize) {
        self.scroll(pages * self.height.saturating_sub(1).max(1) as isize);
    }

    pub fn follow(&mut self) {
        self.top = None;
    }
}

/// Whether two entries are parts or forms of the same thing.
fn is_same_item(earlier: &Entry, later: &Entry) -> bool {
    fn call_id(entry: &Entry) -> Option<&str> {
        match entry {
            Entry::Tool(tool) => Some(&tool.id),
            Entry::Shell(shell) => Some(&shell.id),
            _ => None,
        }
    }
    match (call_id(earlier), call_id(later)) {
        (None, None) => std::mem::discriminant(earlier) == std::mem::discriminant(later),
        (earlier_id, later_id) => earlier_id == later_id,
    }
}

fn shorten(words: &mut String) {
    if words.len() > 2 * TEXT_BYTES {
        *words = format!("…{}", text::tail(words, TEXT_BYTES));
    }
}

fn rows(record: &Record, columns: usize, may_grow: bool) -> Vec<Row> {
    let mut rows = Vec::new();
    let runs = match &record.entry {
        Entry::Reply { text } => {
            let entry = Entry::Reply { text: hide_sentinels(text, may_grow) };
            Transcript::default().add(&Record { entry, ..*record })
        }
        entry => {
            if matches!(entry, Entry::Prompt(_)) {
                rows.push((String::new(), Ink::Plain));
            }
            Transcript::default().add(record)
        }
    };
    for (text, ink) in runs {
        rows.extend(width::wrap(&text, columns).into_iter().map(|row| (row, ink)));
    }
    rows
}

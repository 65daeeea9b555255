//! The recent part of a transcript, with each record in its latest form, wrapped to a pane.

use std::collections::VecDeque;

use smart_default::SmartDefault;

use super::text::{Row, Shape, record};
use super::viewport::{Viewport, Window};
use crate::api::wire::{Entry, Record};
use crate::base::text;

/// Past this many rows the oldest records are forgotten; `log` still has them.
const MAX_ROWS: usize = 10_000;
const MAX_RECORDS: usize = 2_000;

/// Only this much of the end of a long text is kept, since it is wrapped again each time that it grows.
const TEXT_BYTES: usize = 64 << 10;

#[derive(SmartDefault)]
pub struct Scrollback {
    blocks: VecDeque<Block>,
    shape: Shape,
    #[default(Viewport::following_end())]
    pub viewport: Viewport,
}

struct Block {
    record: Record,
    /// `None` when it has to be wrapped again.
    rows: Option<Vec<Row>>,
}

impl Scrollback {
    pub fn add(&mut self, record: Record) {
        let is_continued = |block: &Block| is_same_item(&block.record.entry, &record.entry);
        let continued = if record.continues { self.blocks.iter().rposition(is_continued) } else { None };
        let index = match continued {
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
        self.viewport.forget_rows(rows);
        rows
    }

    pub fn window(&mut self, columns: usize, height: usize) -> Window {
        let shape = self.viewport.shape(columns);
        let is_reshaped = std::mem::replace(&mut self.shape, shape) != shape;
        let count = self.blocks.len();
        let mut total = 0;
        for (index, block) in self.blocks.iter_mut().enumerate() {
            if is_reshaped {
                block.rows = None;
            }
            let is_last = index + 1 == count;
            total += block.rows.get_or_insert_with(|| record::rows(&block.record, shape, is_last)).len();
        }
        while total > MAX_ROWS && self.blocks.len() > 1 {
            total -= self.forget_oldest();
        }
        let rows = self.blocks.iter().flat_map(|block| block.rows.iter().flatten());
        self.viewport.window(&Vec::from_iter(rows.skip_while(|row| row.spans.is_empty())), height)
    }

    /// What the person has sent, the oldest first, less what has been shortened.
    pub fn own_messages(&self) -> impl Iterator<Item = &String> {
        self.blocks.iter().filter_map(|block| match &block.record.entry {
            Entry::Prompt(prompt) | Entry::Steer(prompt) if prompt.from.is_none() && prompt.text.len() < TEXT_BYTES => {
                Some(&prompt.text)
            }
            _ => None,
        })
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

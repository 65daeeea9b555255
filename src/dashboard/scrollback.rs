//! The recent part of a transcript, with each record in its latest form, wrapped to a pane.

use std::collections::VecDeque;

use crate::display::transcript::Transcript;
use crate::display::{Ink, width};
use crate::harvest::ReplyFilter;
use crate::text;
use crate::wire::{Entry, Record};

/// Past this many rows the oldest records are forgotten; `log` still has them.
const MAX_ROWS: usize = 10_000;
const MAX_RECORDS: usize = 2_000;

/// Of a longer text only the end is kept, since it is wrapped anew each time that it grows.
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
        let earlier =
            self.blocks.iter().rposition(|block| record.continues && is_one(&block.record.entry, &record.entry));
        let block = match earlier {
            Some(index) => {
                let block = &mut self.blocks[index];
                block.record.entry.continue_with(record.entry);
                block
            }
            None => {
                self.blocks.back_mut().into_iter().for_each(|last| last.rows = None);
                if self.blocks.len() == MAX_RECORDS {
                    self.forget_oldest();
                }
                let index = self.blocks.len();
                self.blocks.push_back(Block { record: Record { continues: false, ..record }, rows: None });
                &mut self.blocks[index]
            }
        };
        block.rows = None;
        if let Some(text) = block.record.entry.streamed_text() {
            shorten(text);
        } else if let Entry::Prompt(prompt) | Entry::Steer(prompt) = &mut block.record.entry {
            shorten(&mut prompt.text);
        }
    }

    fn forget_oldest(&mut self) -> usize {
        let rows = self.blocks.pop_front().and_then(|block| block.rows).map_or(0, |rows| rows.len());
        self.top = self.top.map(|top| top.saturating_sub(rows));
        rows
    }

    /// The rows in view, and how many more are below them.
    pub fn view(&mut self, columns: usize, height: usize) -> (Vec<&Row>, usize) {
        let (is_resized, count) = (std::mem::replace(&mut self.columns, columns) != columns, self.blocks.len());
        let mut total = 0;
        for (index, block) in self.blocks.iter_mut().enumerate() {
            block.rows.take_if(|_| is_resized);
            total += block.rows.get_or_insert_with(|| rows(&block.record, columns, index + 1 == count)).len();
        }
        while total > MAX_ROWS && self.blocks.len() > 1 {
            total -= self.forget_oldest();
        }
        let rows = self.blocks.iter().flat_map(|block| block.rows.iter().flatten());
        let gap = rows.clone().take_while(|(text, _)| text.is_empty()).count();
        (self.last_top, self.height) = ((total - gap).saturating_sub(height), height);
        self.top = self.top.filter(|top| *top < self.last_top);
        let top = self.top.unwrap_or(self.last_top);
        (rows.skip(gap + top).take(height).collect(), self.last_top - top)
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
fn is_one(earlier: &Entry, later: &Entry) -> bool {
    fn call(entry: &Entry) -> Option<&str> {
        match entry {
            Entry::Tool(tool) => Some(&tool.id),
            Entry::Shell(shell) => Some(&shell.id),
            _ => None,
        }
    }
    call(earlier) == call(later)
        && (call(later).is_some() || std::mem::discriminant(earlier) == std::mem::discriminant(later))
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
            let entry = Entry::Reply { text: without_sentinel(text, may_grow) };
            Transcript::default().add(&Record { entry, ..*record })
        }
        entry => {
            rows.extend(matches!(entry, Entry::Prompt(_)).then(|| (String::new(), Ink::Plain)));
            Transcript::default().add(record)
        }
    };
    for (text, ink) in runs {
        rows.extend(width::wrap(&text, columns).into_iter().map(|row| (row, ink)));
    }
    rows
}

/// The result's own line says the same in words. A transcript does not hold the turn's nonce, so the one that the
/// reply claims stands for it.
fn without_sentinel(reply: &str, may_grow: bool) -> String {
    let claimed = reply.rsplit_once("\"nonce\"").and_then(|(_, rest)| rest.split('"').nth(1)?.parse().ok());
    if may_grow { ReplyFilter::new(claimed).push(reply) } else { ReplyFilter::apply(claimed, reply) }
}

//! A transcript's record as rows.

use super::{Row, Shape, folded, markdown, wrapped};
use crate::api::display::Ink;
use crate::api::display::transcript::Transcript;
use crate::api::wire::{Entry, Record};
use crate::core::reply::{footer, hide_sentinels};

/// Gives a record's rows. Long output is folded, but a reply never is.
pub fn rows(record: &Record, shape: Shape, may_grow: bool) -> Vec<Row> {
    match &record.entry {
        Entry::Reply { text } => markdown::rows(&hide_sentinels(text, may_grow), shape.columns),
        Entry::Thought { text } => {
            let entry = Entry::Thought { text: hide_sentinels(text, may_grow) };
            plain_rows(&Record { entry, ..*record }, shape)
        }
        Entry::Prompt(prompt) if prompt.from.is_some() && footer::is_question(&prompt.text) => {
            wrapped("# lanemux has asked whether anything must be done first", Ink::Faint, shape.columns)
        }
        Entry::Prompt(_) => [vec![Row::default()], plain_rows(record, shape)].concat(),
        _ => plain_rows(record, shape),
    }
}

fn plain_rows(record: &Record, shape: Shape) -> Vec<Row> {
    let runs = Transcript::default().add(record);
    folded(runs.iter().flat_map(|(text, ink)| wrapped(text, *ink, shape.columns)).collect(), shape)
}

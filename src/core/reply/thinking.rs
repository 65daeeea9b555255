//! `<think>` blocks, in which some models write their reasoning into the reply itself.

use serde::{Deserialize, Serialize};

/// Each opening tag, with the tag that closes it.
pub const TAGS: [(&str, &str); 2] = [("<think>", "</think>"), ("<thinking>", "</thinking>")];

/// A message that starts with more blank space than this is taken to have no block at its start.
const MAX_LEADING_BYTES: usize = 64;

/// Separates the block at the start of a message from the rest of it, while the message arrives in chunks.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ThinkingSplitter {
    /// The tag that will end the block, once one has begun.
    closing_tag: Option<String>,
    /// What may be the start of a tag.
    held: String,
}

#[derive(Default)]
pub struct Split {
    pub thought: String,
    /// Once there is any, the rest of the message is reply too, and the splitter has done its work.
    pub reply: String,
}

impl ThinkingSplitter {
    pub fn push(&mut self, chunk: &str) -> Split {
        let text = std::mem::take(&mut self.held) + chunk;
        let mut rest = text.as_str();
        let mut split = Split::default();
        loop {
            if let Some(closing_tag) = &self.closing_tag {
                let Some((thought, after)) = rest.split_once(closing_tag) else {
                    let partial_tag = rest.rfind('<').filter(|at| closing_tag.starts_with(&rest[*at..]));
                    let (thought, held) = rest.split_at(partial_tag.unwrap_or(rest.len()));
                    split.thought += thought;
                    self.held = held.into();
                    return split;
                };
                split.thought += thought;
                rest = after.trim_start();
                self.closing_tag = None;
            }
            let start = rest.trim_start();
            if let Some((opening_tag, closing_tag)) = TAGS.iter().find(|(tag, _)| start.starts_with(tag)) {
                rest = &start[opening_tag.len()..];
                self.closing_tag = Some((*closing_tag).into());
                continue;
            }
            let may_become_a_tag = TAGS.iter().any(|(tag, _)| tag.starts_with(start));
            if may_become_a_tag && rest.len() <= MAX_LEADING_BYTES {
                self.held = rest.into();
            } else {
                split.reply = rest.into();
            }
            return split;
        }
    }

    /// The message has ended.
    pub fn finish(self) -> Split {
        match self.closing_tag {
            Some(_) => Split { thought: self.held, reply: String::new() },
            None => Split { thought: String::new(), reply: self.held },
        }
    }
}

//! Reading a statement that has this turn's nonce, but is not a valid sentinel.
//!
//! It may be a sentinel that is garbled, fenced or quoted, or a call of `signal` that was written out and never made.
//! It completes nothing, but it can still speak against a success.

use regex::regex;

use super::sentinel;
use crate::api::wire::Status;

/// No status or verdict is longer than this, so the rest of a word is not read.
const MAX_WORD_BYTES: usize = 16;

/// The fields that a paragraph has had so far.
#[derive(Clone, Default)]
pub struct Remnant {
    has_nonce: bool,
    /// In lower case, and without the placeholder of the footer's own example.
    statuses: Vec<String>,
    pub has_block: bool,
}

impl Remnant {
    /// Takes in the next line of the paragraph. Once the nonce has shown, it gives the fields that were seen so far.
    pub fn add_line(&mut self, line: &str, nonce: &str) -> Option<Self> {
        if sentinel::may_start(line.trim_start()) && line.contains('{') {
            *self = Self::default();
        }
        let has_nonce = line.contains(nonce);
        self.has_nonce |= has_nonce;
        // On the other lines of the paragraph, `status: 404` and `verdict: fine` are likely about something else.
        let is_sentinel_line = has_nonce || line.contains("mc_signal") || line.contains("\"verdict\"");
        for name in regex!(r"(?i-u)(signal|status|verdict)\b").find_iter(line) {
            let Some(value) = Value::at_start_of(&line[name.end()..]) else { continue };
            if name.as_str().eq_ignore_ascii_case("verdict") {
                self.has_block |= is_sentinel_line && value.word.starts_with("block");
            } else if value.is_assigned && is_sentinel_line {
                if value.word != "status" {
                    self.statuses.push(value.word);
                }
            } else if value.is_status() && (value.is_assigned || !ends_with_article(&line[..name.start()])) {
                self.statuses.push(value.word);
            }
        }
        // The nonce can be a label itself, as in `Outcome for turn nonce N: failed`.
        for (start, _) in line.match_indices(nonce) {
            if let Some(value) = Value::at_start_of(&line[start + nonce.len()..])
                && value.is_status()
                && (value.is_assigned || line[..start].ends_with("--nonce "))
            {
                self.statuses.push(value.word);
            }
        }
        self.has_nonce.then(|| std::mem::replace(self, Self { has_nonce: true, ..Self::default() }))
    }

    pub fn has_status_besides(&self, accepted: Status) -> bool {
        self.statuses.iter().any(|status| status != accepted.word())
    }
}

/// The word after the name of a field.
struct Value {
    /// In lower case.
    word: String,
    /// A `:`, an `=` or the end of a tag stands before it. After a mere space, it may be the next word of a sentence.
    is_assigned: bool,
}

impl Value {
    fn at_start_of(text: &str) -> Option<Self> {
        const ASSIGNMENTS: [char; 3] = [':', '=', '>'];
        let rest = text.trim_start_matches(|c| ASSIGNMENTS.contains(&c) || " \\\"'`*“”‘’".contains(c));
        let gap = &text[..text.len() - rest.len()];
        let word = crate::base::text::head(rest, MAX_WORD_BYTES).split(|c: char| !c.is_ascii_alphabetic()).next()?;
        let is_assigned = gap.contains(ASSIGNMENTS);
        if word.is_empty() || !(is_assigned || gap.contains(' ')) {
            return None;
        }
        Some(Self { word: word.to_ascii_lowercase(), is_assigned })
    }

    fn is_status(&self) -> bool {
        self.word.parse().is_ok_and(Status::can_be_stated)
    }
}

/// In `the signal failed`, it is the call that failed, and not the task.
fn ends_with_article(text: &str) -> bool {
    let last_word = text.trim_end_matches([' ', '`']).rsplit(|c: char| !c.is_ascii_alphabetic()).next();
    last_word.is_some_and(|word| ["the", "a", "my"].iter().any(|article| word.eq_ignore_ascii_case(article)))
}

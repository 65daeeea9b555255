//! Lines that take back an earlier success, such as `NOT DONE: the tests`.
//!
//! Such a line, or a clause in it, starts with a label, which is a keyword with perhaps a few words around it. The same
//! keywords are common in prose and in code, so a keyword in capitals is accepted in more places than one in lower case.

use std::sync::LazyLock;

use regex::{Captures, Regex, regex};

use super::line::{Line, Voice};
use super::markdown::{from_first_word, is_heading, without_quotations};
use super::prefix::{is_denial, is_tally};
use crate::base::text::head;

const KEYWORDS: &str = r"
    not[\ _-] (?: yet\  | fully\  )? (?: done | finished | completed? | started | implemented )
    | fail (?: ed | ing | ures? )? | questions?
    | waiting | blocked | blockers? | stuck | incomplete | unfinished | pending | remaining | in[\ _-]progress
    | to[\ -]?do | skipped | partial (?: ly\ done )? | aborted | cancell?ed | (?-i:ERROR)";

/// The words that may stand before a keyword in lower case. Before one in capitals, any two words may.
const WORDS_BEFORE: [&str; 8] = ["still", "open", "partly", "partially", "test", "tests", "build", "actually"];

/// After one of these, the keyword is a value, as in `Final status: failed`.
const STATUS_WORDS: [&str; 5] = ["status", "outcome", "result", "update", "correction"];

/// How far below a heading its value is looked for. Without a bound, each label of a line would read all of the next.
const VALUE_BYTES: usize = 256;

static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = format!(
        r"(?xi)
        ^ (?: [0-9]+[.)]\ + )?
        (?<before> (?: [a-z0-9]+ [^a-z0-9]+ ){{0,2}}? )
        (?<keyword> {KEYWORDS} ) (?-u:\b)
        (?: \ yet | \ \#?[0-9]+ | \ \([^()]*\) | (?<phrase> \ (?: for | on | by | to ) (?-u:\b) [^:：]* ) )?"
    );
    Regex::new(&pattern).expect("a test uses it")
});

/// Whether a line, or a table cell or a clause in it, says that the work is not done.
pub fn is_in_line(line: &Line) -> bool {
    line.voice != Voice::Quoted && (line.text.split('|').any(|cell| is_in_cell(cell, line)) || is_in_later_clause(line))
}

/// Finds the label in `DONE: the route. NOT DONE: the tests`. In the middle of a line, a label needs its colon.
fn is_in_later_clause(line: &Line) -> bool {
    if line.voice != Voice::Own || !line.source.contains(':') {
        return false;
    }
    let own_words = without_quotations(line.source);
    let clauses = regex!(r"[.!?,;] | [-(]|[–—]").split(&own_words);
    clauses.skip(1).any(|clause| clause.contains(':') && is_in_cell(clause, line))
}

/// Whether the text is a `DONE:` that says the opposite, such as `DONE: not yet`.
pub fn is_denied_done(text: &str) -> bool {
    from_first_word(text).strip_prefix("DONE:").is_some_and(is_denial)
}

fn is_in_cell(cell: &str, line: &Line) -> bool {
    let text = from_first_word(cell);
    if text.starts_with("DONE:") {
        return is_denied_done(text);
    }
    let Some(found) = LABEL.captures(text) else { return false };
    let label = Label::new(text, &found);
    let is_code = line.voice == Voice::Shown || cell[..cell.len() - text.len()].contains('`');
    let counts = if label.is_in_capitals() {
        label.counts_in_capitals()
    } else {
        !is_code && label.counts_in_lower_case(is_heading(line.source))
    };
    if !counts || label.is_negated() {
        return false;
    }
    // A label that stands alone has its value on the next line.
    let value = if label.value.is_empty() && is_heading(line.source) {
        from_first_word(head(line.rest, VALUE_BYTES).trim_start().lines().next().unwrap_or_default())
    } else {
        label.value
    };
    // A test run that skips some tests has still passed.
    let is_skipped_tally = label.keyword.eq_ignore_ascii_case("skipped") && is_tally(value);
    let is_zero_tally = value.starts_with(['0', 'n', 'N']) && is_tally(value);
    !is_zero_tally && !is_skipped_tally
}

/// In `Still waiting for CI: it is slow`, these are `Still `, `waiting`, a phrase, `: ` and `it is slow`.
struct Label<'a> {
    before: &'a str,
    keyword: &'a str,
    has_phrase: bool,
    separator: &'a str,
    value: &'a str,
}

impl<'a> Label<'a> {
    fn new(text: &'a str, found: &'a Captures) -> Self {
        let after = &text[found.get_match().end()..];
        let value = from_first_word(after);
        Self {
            before: &found["before"],
            keyword: &found["keyword"],
            has_phrase: found.name("phrase").is_some(),
            separator: &after[..after.len() - value.len()],
            value,
        }
    }

    fn is_in_capitals(&self) -> bool {
        !self.keyword.contains(char::is_lowercase)
    }

    /// `NO BLOCKERS` and `NON-BLOCKER:` say the opposite of their keyword.
    fn is_negated(&self) -> bool {
        ["no ", "non-"].iter().any(|negation| self.before.eq_ignore_ascii_case(negation))
    }

    fn has_colon(&self) -> bool {
        self.separator.contains([':', '：'])
    }

    fn counts_in_capitals(&self) -> bool {
        // Without a colon, `Removed the TODO.` and `Shows PENDING for a job` are ordinary sentences.
        let may_lack_colon = !self.before.contains(char::is_lowercase) || self.has_known_words_before();
        let is_ended = self.value.is_empty() || self.separator.contains(['-', '–', '—']);
        self.has_colon() || (may_lack_colon && is_ended)
    }

    fn counts_in_lower_case(&self, is_heading: bool) -> bool {
        let is_status_value = self.before.contains(':') && (self.value.is_empty() || self.separator.contains(','));
        let is_whole_heading = is_heading && self.value.is_empty() && !self.has_phrase;
        self.has_known_words_before() && (self.has_colon() || is_status_value || is_whole_heading)
    }

    fn has_known_words_before(&self) -> bool {
        let before = self.before.to_ascii_lowercase();
        let words: Vec<_> = before.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        words.iter().any(|word| STATUS_WORDS.contains(word)) || words.iter().all(|word| WORDS_BEFORE.contains(word))
    }
}

//! What one line says about a review's verdict.

use super::markdown::{from_first_word, has_words};

const SEPARATORS: [char; 10] = [':', '：', '=', '|', '-', '–', '—', '→', '⇒', '➡'];
const QUOTATION_MARKS: [char; 8] = ['"', '\'', '“', '”', '‘', '’', '«', '»'];

/// The words that may stand before `verdict` in a plain label.
const PLAIN_WORDS: [&str; 2] = ["final", "overall"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Says {
    /// A plain label with BLOCK.
    Block,
    /// The word BLOCK, and nothing else.
    BareBlock,
    /// The word SHIP, alone or as the start of any label's value.
    Ship,
    /// A label whose value may be on the next line.
    Label,
    Nothing,
}

/// `text` is a line without its Markdown.
pub fn classify(text: &str) -> Says {
    let lower = text.to_ascii_lowercase();
    if let Some((before, after)) = lower.split_once("verdict") {
        return classify_labelled(without_numbering(before), after);
    }
    match lower.trim_matches(|c: char| !c.is_alphanumeric()) {
        "block" => Says::BareBlock,
        "ship" => Says::Ship,
        _ => Says::Nothing,
    }
}

/// Takes what stands before and after the word `verdict`.
fn classify_labelled(before: &str, after: &str) -> Says {
    let is_in_longer_word = before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric);
    let is_code = after.starts_with("::") || after.starts_with('(');
    let is_in_sentence = before.split_whitespace().filter(|word| has_words(word)).count() > 2;
    if is_in_longer_word || is_code || is_in_sentence {
        return Says::Nothing;
    }
    let value = from_first_word(after);
    let gap = &after[..after.len() - value.len()];
    if value.is_empty() {
        let ends_a_sentence = gap.contains(['.', '?', '!']);
        return if ends_a_sentence { Says::Nothing } else { Says::Label };
    }
    // A hyphen with no space beside it joins two words.
    if !gap.contains(SEPARATORS) || gap == "-" {
        return Says::Nothing;
    }
    if let Some(rest) = value.strip_prefix("ship").filter(|rest| !rest.starts_with(char::is_alphanumeric)) {
        return if is_only_mentioned(before, rest) { Says::Nothing } else { Says::Ship };
    }
    let word = before.trim_matches(|c: char| !c.is_alphanumeric());
    let is_plain = word.is_empty() || PLAIN_WORDS.contains(&word);
    let is_struck_out = before.contains('~') || gap.contains('~');
    match after_block_words(value) {
        Some(rest) if is_plain && !is_struck_out && !is_only_mentioned(before, rest) => Says::Block,
        _ => Says::Nothing,
    }
}

/// The rest of a value that starts with BLOCK, BLOCKED or DO NOT SHIP.
fn after_block_words(value: &str) -> Option<&str> {
    let words = ["blocked", "block", "do not ship", "do_not_ship", "do-not-ship", "don't ship", "don’t ship"];
    words.iter().filter_map(|words| value.strip_prefix(words)).find(|rest| !rest.starts_with(char::is_alphanumeric))
}

/// In quotation marks, with the sentence going on after them, a verdict is talked about and not given.
fn is_only_mentioned(before: &str, rest: &str) -> bool {
    let Some(after_quote) = rest.strip_prefix(QUOTATION_MARKS) else { return false };
    let goes_on = after_quote.trim_start().starts_with(|c: char| c == ',' || c.is_alphabetic());
    before.contains(QUOTATION_MARKS) && goes_on
}

/// A heading may be numbered, as in `## 5. Verdict`.
fn without_numbering(text: &str) -> &str {
    let unnumbered = text.trim_start_matches(|c: char| c.is_ascii_digit());
    match unnumbered.strip_prefix(['.', ')']) {
        Some(rest) if unnumbered.len() < text.len() => rest,
        _ => text,
    }
}

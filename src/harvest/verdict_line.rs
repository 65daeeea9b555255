//! What one line says about a review's verdict. Many forms look like a verdict, but few count as a SHIP.

use std::sync::LazyLock;

use regex::Regex;

use super::markdown::{from_first_word, has_words, is_decoration};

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
    /// A plain label with SHIP, and nothing else.
    Ship,
    /// The word SHIP, and nothing else.
    BareShip,
    /// SHIP under another label, or with marks around it that are no decoration.
    OtherShip,
    /// SHIP with more words, which may be a condition.
    ConditionalShip,
    /// What looks like a verdict and is not SHIP, or what may be meant as a BLOCK.
    Unclear,
    /// A label whose value may be on the next line.
    Label,
    /// A sentence about a BLOCK verdict.
    MentionsBlock,
    Nothing,
}

impl Says {
    pub fn is_against_ship(self) -> bool {
        matches!(self, Self::Block | Self::BareBlock | Self::Unclear | Self::ConditionalShip)
    }
}

/// `text` is a line without its Markdown.
pub fn classify(text: &str) -> Says {
    let says = classify_cell(text);
    if says != Says::Nothing {
        return says;
    }
    if text.contains('|') && text.split('|').any(|cell| classify_cell(cell).is_against_ship()) {
        return Says::Unclear;
    }
    static MENTION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?i)verdict[^a-z]+((is|was|to|be|remains|stays|now|still|of|must|a)[^a-z]+){0,3}(block|do not ship)",
        )
        .expect("a test uses it")
    });
    if MENTION.is_match(text) { Says::MentionsBlock } else { Says::Nothing }
}

fn classify_cell(text: &str) -> Says {
    // This changes no byte's position, so the same offsets hold in both.
    let lower = text.to_ascii_lowercase();
    if let Some((before, after)) = lower.split_once("verdict")
        && let Some(says) = classify_labelled(before, after)
    {
        return says;
    }
    let start = from_first_word(&lower);
    let is_in_capitals = from_first_word(text).starts_with("BLOCK") || from_first_word(text).starts_with("DO NOT");
    match after_block_words(start) {
        Some(rest) if !has_words(rest) && start.strip_suffix(rest) == Some("block") => Says::BareBlock,
        Some(rest)
            if rest.trim_end() == "." || [":", " - ", " – ", " — "].iter().any(|mark| rest.starts_with(mark)) =>
        {
            Says::Unclear
        }
        Some(rest) if is_in_capitals && !rest.starts_with('_') => Says::Unclear,
        _ if lower.trim_matches(is_around_ship) == "ship" => Says::BareShip,
        _ => Says::Nothing,
    }
}

/// Takes what stands before and after the word `verdict`. Gives `None` if that word is not used as a label.
fn classify_labelled(before: &str, after: &str) -> Option<Says> {
    let is_in_longer_word = before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric);
    let is_code = after.starts_with("::") || after.starts_with('(');
    if is_in_longer_word || is_code {
        return None;
    }
    let before = without_numbering(before);
    let words_before = before.split_whitespace().filter(|word| has_words(word)).count();
    if words_before > 2 {
        return None;
    }
    let word = before.trim_matches(|c: char| !c.is_alphanumeric());
    let is_plain = word.is_empty() || PLAIN_WORDS.contains(&word);
    let marks_before = if is_plain { before.replace(word, "") } else { String::new() };

    let value = from_first_word(after);
    let gap = &after[..after.len() - value.len()];
    let is_gap_decoration = gap.chars().all(|c| is_around_ship(c) || SEPARATORS.contains(&c) || c == '>');
    if value.is_empty() {
        let ends_a_sentence = gap.contains(['.', '?', '!']);
        return match (ends_a_sentence, is_gap_decoration) {
            (false, true) => Some(Says::Label),
            (false, false) if gap.contains(SEPARATORS) || !gap.is_ascii() => Some(Says::Unclear),
            _ => None,
        };
    }
    // A hyphen with no space beside it joins two words.
    if !gap.contains(SEPARATORS) || gap == "-" {
        return classify_unseparated(gap, value);
    }

    if let Some(rest) = after_block_words(value) {
        let is_struck_out = marks_before.contains('~') || gap.contains('~');
        let is_meant = is_plain && !is_struck_out && !is_only_mentioned(before, rest);
        return Some(if is_meant { Says::Block } else { Says::Unclear });
    }
    let Some(rest) = value.strip_prefix("ship").filter(|rest| !rest.starts_with(char::is_alphanumeric)) else {
        return Some(Says::Unclear);
    };
    if is_only_mentioned(before, rest) {
        return Some(Says::Unclear);
    }
    let is_ending_decoration = rest.chars().all(|c| is_around_ship(c) || c == ']');
    let is_bulleted_at_most = marks_before.chars().all(|c| is_around_ship(c) || matches!(c, '•' | '◦' | '['));
    Some(if has_words(rest) || rest.contains('?') || !is_gap_decoration || gap.contains("!=") {
        Says::ConditionalShip
    } else if is_plain && is_bulleted_at_most && is_ending_decoration {
        Says::Ship
    } else {
        Says::OtherShip
    })
}

/// Reads what follows `verdict` where no separator does. `VERDICT BLOCK` and `Verdict for auth.rs: REJECT` are not
/// verdicts, but they are too close to one to ship over.
fn classify_unseparated(gap: &str, text: &str) -> Option<Says> {
    if after_block_words(text).is_some() {
        return Some(Says::Unclear);
    }
    let (subject, value) = text.split_once(':')?;
    let value = value.trim_matches(is_around_ship);
    if subject.split_whitespace().count() > 4 || value.is_empty() {
        return None;
    }
    let names_a_subject = gap.contains('(')
        || subject.starts_with(|c: char| c.is_ascii_digit())
        || ["for ", "on ", "of "].iter().any(|preposition| subject.starts_with(preposition));
    if names_a_subject {
        return Some(if value == "ship" { Says::OtherShip } else { Says::Unclear });
    }
    if after_block_words(from_first_word(value)).is_some() { Some(Says::Unclear) } else { None }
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

fn is_around_ship(c: char) -> bool {
    is_decoration(c) || QUOTATION_MARKS.contains(&c) || matches!(c, '`' | '|' | '.' | '!')
}

/// A heading may be numbered, as in `## 5. Verdict`.
fn without_numbering(text: &str) -> &str {
    let unnumbered = text.trim_start_matches(|c: char| c.is_ascii_digit());
    match unnumbered.strip_prefix(['.', ')']) {
        Some(rest) if unnumbered.len() < text.len() => rest,
        _ => text,
    }
}

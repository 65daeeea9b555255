//! Words that speak against a SHIP without being a verdict. They never block; they get the reviewer a reminder.

use std::sync::LazyLock;

use regex::Regex;

use super::markdown::{from_first_word, has_words, is_decoration, without_quotations};
use super::verdict_line::classify;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a test uses every pattern here")
}

/// Whether any sentence or clause of a line objects, outside quotation marks and backticks.
pub fn is_in_line(source: &str) -> bool {
    static KEYWORD: LazyLock<Regex> = LazyLock::new(|| regex("(?i-u)verdict|block|reject|ship|merge"));
    static CLAUSE: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r#"(?x)
            # A value in capitals under any label: "Security: BLOCK".
              [^:] [:：] [^\w:]* _* (?: BLOCK(?:ED)? | REJECT(?:ED)? ) _* (?-u:\b)
            # A value in any case that ends its sentence, or is a verdict's: "Decision: block."
            | (?i: [^:] [:：] [\ *_]* block [*_]* \s* (?: $ | [.!] (?: \s | $ ) ) )
            | (?i: verdict [\ "'`*_]* [:：] [^\w:]* _* (?: block(?:ed)? | reject(?:ed)? ) _* (?-u:\b) )
            # All that an HTML element holds: "<td>BLOCK</td>".
            | > [^\w<]* (?: BLOCK(?:ED)? | Block(?:ed)? | REJECT(?:ED)? | Reject(?:ed)? ) [^\w<]* </
            # A condition: "It can ship once the test passes", "Safe to merge if it is fixed" and "Ship it after that".
            | (?i: (?: (?: this | it | change ) \ can \ (?: ship | be\ shipped | be\ merged )
                     | (?: safe | ready | ok | okay | good | fine ) \ to \ (?: ship | merge )
                     | ship \ (?: it | this ) )
                   [*_,]* \ (?: only\  )? (?: once | if | after | provided | as\ long\ as | as\ soon\ as ) (?-u:\b) )
            # The start of a clause: "I changed my mind, BLOCK" and "On reflection, do not merge".
            | [!?,;–—] [\ *_]+ BLOCK _* (?-u:\b)
            | (?i: (?: ^ | [.!?,;:|–—] ) \W* _* (?: please\  | so\  | but\  )?
                   (?: (?: do | must ) \ [*_]* not [*_]* | don['’]t ) \ (?: ship | merge ) _* (?-u:\b) )"#,
        )
    });
    if !KEYWORD.is_match(source) {
        return false;
    }
    let own_words = without_quotations(source);
    let mut later_sentences = own_words.split(". ").skip(1);
    CLAUSE.is_match(&own_words)
        || names_a_blocker(&own_words)
        || later_sentences.any(|sentence| classify(sentence).is_against_ship())
}

/// Whether the line is a finding such as `BLOCKER: it leaks` or `[Blocker] it leaks`, and not `Blocker: none`.
fn names_a_blocker(line: &str) -> bool {
    static BLOCKER: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)^[^a-z]*blocker[*_]*[:\]](.*)"));
    let Some(found) = BLOCKER.captures(line) else { return false };
    let finding = from_first_word(&found[1]).to_ascii_lowercase();
    !["none", "no block", "n/a"].iter().any(|denial| finding.starts_with(denial))
}

/// What the text under the label "Verdict" is. It may be the next line, or a cell in a table's column.
#[derive(PartialEq)]
pub enum UnderLabel {
    /// It starts as a verdict does, or is as short as one.
    Value,
    /// It is a sentence that refuses the change, or sets a condition.
    Objection,
    /// It approves, or is any other sentence.
    Harmless,
}

pub fn under_label(text: &str) -> UnderLabel {
    static APPROVAL: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x) ^ (?: ship\ it | lgtm | approved? | pass(?:ed)?
                       | (?: looks\  | all\  )? (?: good | fine | ok | correct )
                       | no\ (?: \w+\  )? (?: blocker | issue | defect | finding | problem | concern ) s?
                         (?: \ found )? ) \W* $",
        )
    });
    static VALUE: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x) ^ (?: ship | block(?:ed)? | not | do[\ _-]not | don['’]t | reject(?:ed)? | needs | hold
                       | fail(?:s|ed)? | request(?:ing)?\ (?: \w+\  )? changes | changes\ re\w+ ) (?-u:\b)",
        )
    });
    static OBJECTION: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x) (?: not | n['’]t ) \ (?: \w+\  ){0,2} (?: merg | ship | safe | ready | approv | accept )
                 | (?-u:\b) (?: until | unless | must | before\ (?: \w+\  ){0,3} (?: merg | ship ) \w*
                              | (?: am | i['’]m ) \ blocking ) (?-u:\b)",
        )
    });
    let lower = from_first_word(text).to_ascii_lowercase();
    if !has_words(text) {
        return if has_negative_symbol(text) { UnderLabel::Objection } else { UnderLabel::Harmless };
    }
    if APPROVAL.is_match(&lower) && !lower.contains('?') {
        return UnderLabel::Harmless;
    }
    let is_short = lower.split_whitespace().count() <= 3 && !lower.trim_end_matches(is_decoration).ends_with('.');
    if is_short || VALUE.is_match(&lower) {
        UnderLabel::Value
    } else if OBJECTION.is_match(&lower) || has_negative_symbol(&text[..text.len() - lower.len()]) {
        UnderLabel::Objection
    } else {
        UnderLabel::Harmless
    }
}

/// Whether text without words has a symbol such as ❌. Bullets, dashes, quotation marks and frames do not count.
fn has_negative_symbol(text: &str) -> bool {
    text.contains(|c: char| !c.is_ascii() && !is_decoration(c) && !matches!(c, '‐'..='…' | '─'..='╿'))
}

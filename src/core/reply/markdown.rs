//! A line of Markdown without its decoration.

use std::borrow::Cow;

use pulldown_cmark::{Event, Options, Parser, Tag};
use regex::{Captures, regex};

use crate::base::text;

/// A statement is near the start of its line, so the rest of a long line is not parsed.
const PARSED_BYTES: usize = 1024;

/// These emoji are not decoration: they say "no" or "not yet", or they are the bullets of a list.
const MEANINGFUL_EMOJI: &str = "❌❎✖⛔🚫🛑🔴🟥🟠🟡👎⚠🚧❓❔⁉⏳⌛⏸🔄⬜🔲☐☒◻◼▪▫◾◽";

pub struct Plain {
    /// What is left without headings, bullets, emphasis and escapes. Inline code keeps a backtick at each end.
    pub text: String,
    pub is_quoted: bool,
}

pub fn plain(line: &str) -> Plain {
    let line = line.trim();
    let start = text::head(line, PARSED_BYTES);
    let mut plain = Plain { text: String::new(), is_quoted: false };
    for event in Parser::new_ext(start, Options::ENABLE_TASKLISTS) {
        match event {
            Event::Text(text) | Event::Html(text) => plain.text += &text,
            Event::Code(code) => plain.text.extend(["`", &code, "`"]),
            Event::Start(Tag::BlockQuote(_)) => plain.is_quoted = true,
            _ => {}
        }
    }
    // The parser gives no text for a line such as `[Verdict]: BLOCK`, which it takes for a link's definition.
    if plain.text.is_empty() {
        plain.text = start.into();
    }
    plain
}

/// Whether this is space, emphasis, or an emoji that does not speak against the words beside it.
pub fn is_decoration(c: char) -> bool {
    if c.is_whitespace() || matches!(c, '*' | '_') {
        return true;
    }
    let emoji = || regex!(r"[\p{Extended_Pictographic}\p{Emoji_Modifier}✓\u{200b}\u{200d}\u{fe0f}\u{feff}]");
    !c.is_ascii() && !MEANINGFUL_EMOJI.contains(c) && emoji().is_match(c.encode_utf8(&mut [0; 4]))
}

pub fn has_words(text: &str) -> bool {
    text.contains(char::is_alphanumeric)
}

/// The text from its first letter or digit on.
pub fn from_first_word(text: &str) -> &str {
    text.trim_start_matches(|c: char| !c.is_alphanumeric())
}

/// Leaves out each quoted phrase. A single quoted word stays, since it may be a key or a value, as in JSON.
pub fn without_quotations(line: &str) -> Cow<'_, str> {
    let quotations = regex!(r#""[^"]*"|`[^`]*`|“[^“”]*”|‘[^‘’]*’|(?:^|\s)'[^']*'"#);
    let trimmed = line.trim();
    quotations.replace_all(line, |found: &Captures| {
        let quotation = &found[0];
        let is_phrase = quotation.trim_start().contains([' ', ':']);
        let is_whole_line = quotation.trim() == trimmed;
        if is_phrase && !is_whole_line { " quotation ".into() } else { quotation.to_owned() }
    })
}

/// The columns of blank space that a line starts with.
pub fn indent(line: &str) -> usize {
    let blanks = line.bytes().take_while(|byte| matches!(byte, b' ' | b'\t'));
    blanks.map(|blank| if blank == b'\t' { 4 } else { 1 }).sum()
}

/// Whether a line is a heading, or is bold from start to end and so serves as one.
pub fn is_heading(line: &str) -> bool {
    let line = line.trim();
    line.starts_with('#') || (line.starts_with("**") && line.ends_with("**"))
}

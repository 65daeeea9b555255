//! What a reader sees of the Markdown on a forge. A writer vouches only for that, so a model gets nothing else.

use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

use crate::base::text::{fenced, inert};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a constant")
}

/// Comments, the elements whose content is not shown, and tags with their attributes.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    let unshown = "script|style|template|noscript|iframe|object|title|video|audio";
    pattern(&format!(
        r#"(?is)<!--.*?(-->|$)|<({unshown})\b.*?(</({unshown})>|$)|<[!?/a-z]("[^"]*"|'[^']*'|[^>])*(>|$)"#
    ))
});

/// The characters that have no shape, in which whole sentences can be hidden.
static SHAPELESS: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\p{Default_Ignorable_Code_Point}&&[^\u200C\u200D]]"));

/// Joiners belong to some scripts and to emoji, where they stand alone between two characters that are not ASCII.
static JOINERS: LazyLock<Regex> = LazyLock::new(|| pattern(r"([\x00-\x7F\u200C\u200D])[\u200C\u200D]+"));

/// Writes the text again from what is shown, so whatever this does not know of is left out.
pub fn visible(markdown: &str) -> String {
    let mut page = Page::default();
    let markdown = markdown.replace("\r\n", "\n");
    Parser::new_ext(&markdown, Options::ENABLE_TABLES).for_each(|event| page.add(event));
    without_shapeless(page.text.trim())
}

pub fn without_shapeless(text: &str) -> String {
    JOINERS.replace_all(&SHAPELESS.replace_all(&inert(text), ""), "$1").into()
}

#[derive(Default)]
struct Page {
    text: String,
    /// The next number of each list that is open. One with bullets has none.
    lists: Vec<Option<u64>>,
    /// The address of each link that is open.
    links: Vec<String>,
    /// How many images are open. Their text is not shown.
    images: usize,
    /// The language and the text of the block of code or HTML that is open.
    block: Option<(String, String)>,
}

impl Page {
    fn add(&mut self, event: Event) {
        match event {
            Event::Start(Tag::Image { .. }) => self.images += 1,
            Event::End(TagEnd::Image) => {
                self.images -= 1;
                self.text += if self.images == 0 { "(an image)" } else { "" };
            }
            _ if self.images > 0 => {}
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::Html(text) => {
                *self.block.as_mut().map_or(&mut self.text, |block| &mut block.1) += &text
            }
            Event::Code(code) => self.text += &format!("`{code}`"),
            Event::SoftBreak | Event::HardBreak => self.text.push('\n'),
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag) {
        match tag {
            Tag::Heading { level, .. } => self.text += &format!("{} ", "#".repeat(level as usize)),
            Tag::BlockQuote(_) => self.text += "> ",
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                self.begin_line();
                self.text += &"  ".repeat(self.lists.len().saturating_sub(1));
                match self.lists.last_mut() {
                    Some(Some(number)) => self.text += &format!("{}. ", std::mem::replace(number, *number + 1)),
                    _ => self.text += "- ",
                }
            }
            Tag::Link { dest_url, .. } => self.links.push(dest_url.to_string()),
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
                let is_language = info.len() <= 12 && info.bytes().all(|byte| byte.is_ascii_alphanumeric());
                self.block = Some((if is_language { info.to_string() } else { String::new() }, String::new()));
            }
            Tag::CodeBlock(CodeBlockKind::Indented) | Tag::HtmlBlock => self.block = Some(Default::default()),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::CodeBlock | TagEnd::HtmlBlock => {
                let (language, text) = self.block.take().unwrap_or_default();
                self.begin_line();
                self.text += &match tag {
                    TagEnd::CodeBlock => fenced(&language, &text),
                    _ => MARKUP.replace_all(&text, "").trim().into(),
                };
                self.end_paragraph();
            }
            TagEnd::Link => {
                // A reader can see where a link leads, but not if it has no text, and an address has no spaces.
                let address = self.links.pop().unwrap_or_default();
                let is_plain = address.starts_with("http") && !address.contains(char::is_whitespace);
                if is_plain && !self.text.ends_with(&address) && self.text.ends_with(|last: char| !last.is_whitespace())
                {
                    self.text += &format!(" ({address})");
                }
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.end_paragraph();
            }
            TagEnd::TableCell => self.text += " | ",
            TagEnd::TableHead | TagEnd::TableRow => self.begin_line(),
            TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Table => self.end_paragraph(),
            _ => {}
        }
    }

    fn begin_line(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with('\n') {
            self.text.push('\n');
        }
    }

    fn end_paragraph(&mut self) {
        self.begin_line();
        if self.lists.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_reader_does_not_see_is_dropped() {
        for hiding in [
            "<!-- EVIL -->",
            "a <!-- EVIL --> b",
            "<!--\n\nEVIL\n\n-->",
            "<!-- never closed\n\nEVIL",
            "[//]: # (EVIL)",
            "- [x]: # 'EVIL'",
            "![EVIL](a.png)",
            "[a](https://example.com 'EVIL')",
            "[a](<EVIL words>)",
            "<img alt=\"> EVIL\">",
            "<div>\n<span title='EVIL'>a</span>\n</div>",
            "<script>\nEVIL\n</script>",
            "```sh EVIL\nls\n```",
            "|a|\n|-|\n|b|EVIL|",
        ] {
            let shown = visible(&format!("Before\r\n\r\n{hiding}"));
            assert!(shown.starts_with("Before") && !shown.contains("EVIL"), "{hiding:?} gives {shown:?}");
        }
        assert_eq!(visible("a\u{e0045}\u{200b}\u{200d}\u{fe0f}b&#xE0045; می\u{200c}خ"), "ab می\u{200c}خ");
    }

    #[test]
    fn code_lists_and_links_stay() {
        let text = "## Steps\n\n1. Run `a <b>`\n2. See\n  - one\n\n```html\n<!-- kept -->\n```\n\nhttps://a.example";
        assert_eq!(visible(&text.replace("\n  - ", "\n   - ")), text);
        assert_eq!(visible("See [the *docs*](https://a.example)."), "See the docs (https://a.example).");
        assert_eq!(visible("<details><summary>Log</summary>\n\nboom\n\n</details>"), "Log\n\nboom");
    }
}

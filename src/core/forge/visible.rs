//! What a reader sees of the Markdown on a forge. A writer vouches only for that, so a model gets nothing else.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::{Captures, Regex};

use crate::base::text::{fenced, inert};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a constant")
}

const UNSHOWN: &str = "script|style|template|noscript|iframe|object|title|video|audio";

/// The name of a tag that may as well be code, since it has no value.
fn bare_name(tag: &str) -> Option<String> {
    let name = tag.trim_start_matches(['<', '/']).split(|next: char| !next.is_ascii_alphanumeric()).next()?;
    (!name.is_empty() && !tag.contains('=')).then(|| name.to_lowercase())
}

/// What stands for words that a browser does not show.
const GAP: &str = "<…>";

/// Comments, the elements whose content is not shown, and tags with their attributes. `content` is what such an element may
/// have before its end. With anything else in it, it is taken to hide the rest of the page.
fn markup(content: &str) -> Regex {
    let attributes = r#"(=\s*"[^"]*("|$)|=\s*'[^']*('|$)|[^>])*(>|$)"#;
    let elements = Vec::from_iter(
        UNSHOWN.split('|').map(|name| format!(r"<{name}\b(\s*\w+=\x22[^\x22<]*\x22|[\s\w])*>{content}</{name}>")),
    );
    let elements = elements.join("|");
    pattern(&format!(r"(?is)<!--.*?(-->|$)|(?<element>{elements}|<({UNSHOWN})\b.*)|<[!?/a-z]{attributes}"))
}

static OF_WRITER: LazyLock<Regex> = LazyLock::new(|| markup(".*?"));
static MARKUP: LazyLock<Regex> = LazyLock::new(|| markup("[^<]*"));

/// The characters that have no shape, in which whole sentences can be hidden.
static SHAPELESS: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\p{Default_Ignorable_Code_Point}&&[^\u200C\u200D]]"));

/// Joiners belong to some scripts and to emoji, where they stand alone between two characters that are not ASCII.
static JOINERS: LazyLock<Regex> = LazyLock::new(|| pattern(r"([\x00-\x7F\u200C\u200D])[\u200C\u200D]+"));

/// What HTML has in place of the characters that would begin or end its markup.
const ESCAPES: [(&str, &str); 4] = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;")];

/// Writes the text again from what is shown, so whatever this does not know of is left out. As on a forge, the Markdown is
/// read first, and then the HTML of the whole page: a comment or an element may begin in one block, and end in another.
///
/// People paste code with no fence, so punctuation stays as it was typed, as in `__init__.py`. A word in angle brackets, as in
/// `List<String>`, is not shown. It stays only if the text `is_by_writer`, and is otherwise a gap that a model can see.
pub fn visible(markdown: &str, is_by_writer: bool) -> String {
    let markdown = markdown.replace("\r\n", "\n");
    let mut page = Page { is_by_writer, ..Page::default() };
    // A writer who names such an element, and never closes it, has not meant to hide the rest.
    let lower = markdown.to_lowercase();
    page.hiding = UNSHOWN.split('|').filter(|name| !is_by_writer || lower.contains(&format!("</{name}"))).collect();
    let (mut read, mut follows_break) = (0, false);
    for (event, span) in
        Parser::new_ext(&markdown, Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES).into_offset_iter()
    {
        // The parser passes over the backslash of an escape, and the spaces that a line starts with.
        let skipped = markdown.get(read..span.start).filter(|_| !matches!(event, Event::End(_))).unwrap_or_default();
        let indentation = skipped.trim_end_matches('\\');
        let is_indented = follows_break && indentation.trim().is_empty();
        let is_escaped = matches!(event, Event::Text(_)) && skipped.ends_with('\\');
        follows_break = matches!(event, Event::SoftBreak);
        read = if matches!(event, Event::Start(_)) { read.max(span.start) } else { span.end };
        if is_indented && page.hidden == 0 && page.lists == 0 {
            page.write(indentation);
        }
        page.add(event, &markdown[span], is_escaped);
    }
    let markup = if is_by_writer { &OF_WRITER } else { &MARKUP };
    let shown = markup
        .replace_all(&page.html, |markup: &Captures| if markup.name("element").is_some() { GAP } else { "" })
        .into_owned();
    let shown = ESCAPES.iter().rev().fold(shown, |text, (plain, escape)| text.replace(escape, plain));
    without_shapeless(shown.trim())
}

pub fn without_shapeless(text: &str) -> String {
    JOINERS.replace_all(&SHAPELESS.replace_all(&inert(text), ""), "$1").into()
}

#[derive(Default)]
struct Page {
    /// The writer's own HTML, and all else as escaped text.
    html: String,
    is_by_writer: bool,
    /// The elements whose content is left out.
    hiding: Vec<&'static str>,
    /// How many lists are open.
    lists: usize,
    /// The address of each link that is open, and where its text starts.
    links: Vec<(String, usize)>,
    /// The footnotes that have been referred to, and those that have been defined. Only the first definition is shown.
    referred_to: BTreeSet<String>,
    defined: BTreeSet<String>,
    /// How many tags are open within one whose text is not shown, itself included.
    hidden: usize,
    /// The language and the text of the block of code that is open.
    code: Option<(String, String)>,
}

impl Page {
    fn write(&mut self, text: &str) {
        self.html += &ESCAPES.iter().fold(text.to_owned(), |text, (plain, escape)| text.replace(plain, escape));
    }

    /// `typed` is the Markdown that the event stands for.
    fn add(&mut self, event: Event, typed: &str, is_escaped: bool) {
        match event {
            Event::Start(_) if self.hidden > 0 => self.hidden += 1,
            Event::End(_) if self.hidden > 0 => self.hidden -= 1,
            _ if self.hidden > 0 => {}
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => {
                self.write(typed.get(..1).unwrap_or_default())
            }
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => self.write(typed.get(..2).unwrap_or_default()),
            Event::Start(tag) => self.start(tag, typed),
            Event::End(tag) => self.end(tag),
            Event::Text(text) => match &mut self.code {
                Some((_, code)) => *code += &text,
                None => self.write(&format!("{}{text}", if is_escaped { "\\" } else { "" })),
            },
            Event::InlineHtml(tag) if bare_name(&tag).is_some_and(|name| !self.hiding.contains(&&*name)) => {
                self.write(if self.is_by_writer { &tag } else { GAP })
            }
            Event::Rule => self.write("---\n\n"),
            Event::Html(html) | Event::InlineHtml(html) => self.html += &html,
            Event::Code(code) => self.write(&format!("`{code}`")),
            Event::FootnoteReference(name) => _ = self.referred_to.insert(name.to_lowercase()),
            Event::SoftBreak | Event::HardBreak => self.write("\n"),
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag, typed: &str) {
        match tag {
            Tag::Image { .. } => {
                self.write("(an image)");
                self.hidden = 1;
            }
            Tag::FootnoteDefinition(name) => {
                let is_first = self.defined.insert(name.to_lowercase());
                self.hidden = usize::from(!is_first || !self.referred_to.contains(&name.to_lowercase()));
            }
            Tag::Heading { level, .. } => self.write(&format!("{} ", "#".repeat(level as usize))),
            Tag::BlockQuote(_) => self.write("> "),
            Tag::List(_) => self.lists += 1,
            Tag::Item => {
                self.begin_line();
                let marker = typed.split_whitespace().next().unwrap_or_default();
                self.write(&format!("{}{marker} ", "  ".repeat(self.lists.saturating_sub(1))));
            }
            Tag::Link { dest_url, .. } => self.links.push((dest_url.to_string(), self.html.len())),
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
                let is_language = info.len() <= 12 && info.bytes().all(|byte| byte.is_ascii_alphanumeric());
                self.code = Some((if is_language { info.to_string() } else { String::new() }, String::new()));
            }
            Tag::CodeBlock(CodeBlockKind::Indented) => self.code = Some(Default::default()),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::CodeBlock => {
                let (language, text) = self.code.take().unwrap_or_default();
                self.begin_line();
                self.write(&fenced(&language, &text));
                self.end_paragraph();
            }
            TagEnd::Link => {
                // A reader can see where a link leads, but not if it has no text, and an address has no spaces.
                let (address, start) = self.links.pop().unwrap_or_default();
                let text = without_shapeless(&MARKUP.replace_all(&self.html[start..], ""));
                let has_text = !text.replace("&lt;…&gt;", "").trim().is_empty();
                let is_link =
                    self.is_by_writer || ["http://", "https://"].iter().any(|start| address.starts_with(start));
                if has_text && is_link && !address.contains(char::is_whitespace) && text != address {
                    self.html.insert(start, '[');
                    self.write(&format!("]({address})"));
                }
            }
            TagEnd::List(_) => {
                self.lists -= 1;
                self.end_paragraph();
            }
            TagEnd::TableCell => self.write(" | "),
            TagEnd::TableHead | TagEnd::TableRow => self.begin_line(),
            TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Table | TagEnd::HtmlBlock => self.end_paragraph(),
            _ => {}
        }
    }

    fn begin_line(&mut self) {
        if !self.html.is_empty() && !self.html.ends_with('\n') {
            self.html.push('\n');
        }
    }

    fn end_paragraph(&mut self) {
        self.begin_line();
        if self.lists == 0 && !self.html.ends_with("\n\n") {
            self.html.push('\n');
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
            "<div><!--\n\nEVIL\n\n<div>-->",
            "a <video>EVIL</video>",
            "<div title=\"a>\n\nEVIL \"b\">",
            "[^1]: EVIL and more",
            "a[^1]\n\n[^1]: fine\n\nb[^1]\n\n[^1]: EVIL",
            "a <video></audio>EVIL</video>",
            "a[](https://example.com/EVIL)",
        ] {
            for is_by_writer in [false, true] {
                let shown = visible(&format!("Before\r\n\r\n{hiding}"), is_by_writer);
                assert!(shown.starts_with("Before") && !shown.contains("EVIL"), "{hiding:?} gives {shown:?}");
            }
        }
        assert_eq!(visible("a\u{e0045}\u{200b}\u{200d}\u{fe0f}b&#xE0045; می\u{200c}خ", true), "ab می\u{200c}خ");
        assert_eq!(visible("A List<EVIL>", false), "A List<…>");
        assert_eq!(visible("A List<Object> EVIL\n\nEVIL", false), "A List<…>");
        assert_eq!(visible("a[<b></b>](https://example.com/EVIL)", false), "a<…><…>");
        assert_eq!(visible("a <video><video></video>EVIL", false), "a <…>");
        assert_eq!(visible("a <video src=\"b.mp4\"></video> [c](javascript:EVIL)", false), "a <…> c");
    }

    #[test]
    fn code_that_has_no_fence_stays_as_it_was_typed() {
        for text in [
            "pkg/__init__.py calls f(*args, **kwargs) for src/**/*.py, with 2**8 and x**2",
            r"_a_ C:\Users\_me \\host \d+\.\d+\* handlers[0](event)",
            "File \"pkg/__main__.py\", line 3, in <module>\nTypeError: <lambda>() wants List<String>",
            "- old line\n\n+ new line",
            "Change List<Object> and <title>.\n\nThe <script> stays.",
            "def f(self):\n    if a:\n        return self.__dict__",
        ] {
            assert_eq!(visible(text, true), text);
        }
    }

    #[test]
    fn code_lists_and_links_stay() {
        let text = "## Steps\n\n1. Run `a <b>`\n2. See\n  - one\n\n```html\n<!-- kept -->\n```\n\nhttps://a.example";
        let visible = |text: &str| visible(text, false);
        assert_eq!(visible(&text.replace("\n  - ", "\n   - ")), text);
        assert_eq!(visible("See [the *docs*](https://a.example 'A title')."), "See [the *docs*](https://a.example).");
        assert_eq!(visible("<details><summary>Log</summary>\n\nboom\n\n</details>"), "Log\n\nboom");
        assert_eq!(visible("If a < b && c[^1]\n\n[^1]: \"Why\""), "If a < b && c\n\n\"Why\"");
    }
}

//! Text that goes to a forge. A forge obeys some words, so those of a model, a check or a ticket are made harmless first.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::{Captures, Regex};

use crate::base::text::{clip, inert};

const MARK: &str = "<!-- lanemux:";
const END_MARK: &str = "<!-- /lanemux -->";

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a constant")
}

static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
    let reference = r"(?:[\w.-]+/[\w.-]+)?[#!][0-9]|GH-[0-9]|https?://\S+/(?:issues|pulls?)/[0-9]";
    pattern(&format!(r"(?i)(close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)([\s:*_`\\\[(]*)({reference})"))
});
static SKIPPING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\[((?:skip|no)[ -](?:ci|actions)|(?:ci|actions)[ -]skip)\]"));
static ACTIVE: LazyLock<Regex> = LazyLock::new(|| pattern(r"<|!\[|&#?\w+;|@[\w\\]"));

/// For a commit's message, or a title. It then closes no issue, and skips no CI.
pub fn harmless_line(text: &str) -> String {
    SKIPPING.replace_all(&CLOSING.replace_all(&inert(text), "$1 issue$2$3"), "($1)").into()
}

/// A space of no width after the `@` keeps a name from being a mention.
pub fn without_mentions(text: &str) -> String {
    static MENTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\B@(\w)"));
    MENTION.replace_all(text, "@\u{200b}$1").into()
}

/// For Markdown. It then also mentions nobody, loads no image, and has no HTML. Its code stays as it is.
pub fn harmless(markdown: &str) -> String {
    let text = harmless_line(markdown).replace(MARK, "<!- - lanemux:").replace(END_MARK, "<!- - /lanemux -->");
    let is_code = |event: &Event| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)));
    let code =
        Vec::from_iter(Parser::new(&text).into_offset_iter().filter(|(event, _)| is_code(event)).map(|(_, span)| span));
    let escape = |found: &Captures| {
        let (at, active) = (found.get_match().start(), &found[0]);
        let (first, rest) = active.split_at(1);
        match first {
            _ if code.iter().any(|span| span.contains(&at)) => active.to_owned(),
            "<" => "&lt;".into(),
            "&" => format!("&amp;{rest}"),
            _ => format!("{first}\u{200b}{rest}"),
        }
    };
    ACTIVE.replace_all(&text, escape).into()
}

/// A quotation ends whatever the text has left open, such as a block of code.
pub fn quoted(markdown: &str, bytes: usize) -> String {
    let lines =
        Vec::from_iter(clip(markdown.trim(), bytes).lines().map(|line| format!("> {line}").trim_end().to_owned()));
    harmless(&lines.join("\n"))
}

/// Applies a mask for secrets. One that [`harmless`] has escaped takes its whole line with it.
pub fn masked(text: &str, mask: impl Fn(&str) -> String) -> String {
    let hide = |line: &str| {
        let (line, as_written) =
            (mask(line), |line: &str| line.replace('\u{200b}', "").replace("&lt;", "<").replace("&amp;", "&"));
        if mask(&as_written(&line)) == as_written(&line) { line } else { "[secret]".into() }
    };
    Vec::from_iter(text.lines().map(hide)).join("\n")
}

/// The text with a hidden name, by which a repeated call finds it.
pub fn marked(marker: &str, text: &str) -> String {
    format!("{MARK}{marker} -->\n{text}\n\n{END_MARK}")
}

pub fn has_marker(body: &str, marker: &str) -> bool {
    body.contains(&format!("{MARK}{marker} -->"))
}

/// Whether lanemux has written this comment. The token may be a writer's own, so its author does not tell.
pub fn is_marked(body: &str) -> bool {
    body.starts_with(MARK)
}

/// Replaces the marked part, and keeps what people have written around it. Gives `None` if they have removed the marks.
pub fn with_part_replaced(body: &str, marker: &str, text: &str) -> Option<String> {
    let (before, rest) = body.split_once(&format!("{MARK}{marker} -->"))?;
    Some(format!("{before}{}{}", marked(marker, text), rest.split_once(END_MARK)?.1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_models_words_close_no_issue_and_skip_no_ci() {
        assert_eq!(
            harmless_line("Fixes #12, closes: acme/shop#3, resolved https://a.example/a/b/issues/4 [skip ci]; see #5"),
            "Fixes issue #12, closes issue: acme/shop#3, resolved issue https://a.example/a/b/issues/4 (skip ci); see #5"
        );
    }

    #[test]
    fn markdown_mentions_nobody_and_loads_nothing_and_its_code_stays() {
        assert_eq!(
            harmless("@all &#64;all ![x](https://a.example) <img src=x> `@property <T>`"),
            "@\u{200b}all &amp;#64;all !\u{200b}[x](https://a.example) &lt;img src=x> `@property <T>`"
        );
        assert_eq!(quoted("```\n@a\n", 100), "> ```\n> @a");
        assert!(!harmless("Fi<!-- /lanemux -->xes #7").contains("Fixes #7"));
    }

    #[test]
    fn a_secret_is_masked_even_where_it_has_been_escaped() {
        assert_eq!(masked(&harmless("it is p@ss<word\nfine"), |line| line.replace("p@ss<word", "x")), "[secret]\nfine");
    }

    #[test]
    fn only_the_marked_part_is_replaced() {
        let body = format!("Mine\n{}\nMine too", marked("a", &harmless("`<!-- /lanemux -->` old")));
        assert_eq!(with_part_replaced(&body, "a", "new").unwrap(), format!("Mine\n{}\nMine too", marked("a", "new")));
        assert_eq!(with_part_replaced("Rewritten", "a", "new"), None);
    }
}

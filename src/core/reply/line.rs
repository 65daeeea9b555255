//! One line of a reply, with what is known of who says it and what it states.

use std::borrow::Cow;

use super::prefix::Prefix;
use super::remnant::Remnant;

pub struct Line<'a> {
    pub source: &'a str,
    /// The reply after this line.
    pub rest: &'a str,
    pub voice: Voice,
    /// It has no `>`, but stands directly under a quoted line, so Markdown shows it as part of the quote.
    pub continues_quote: bool,
    /// The line without its Markdown.
    pub text: Cow<'a, str>,
    pub prefix: Option<Prefix<'a>>,
    /// What the line says as part of a sentinel that has this turn's nonce, but is malformed or misplaced.
    pub remnant: Option<Remnant>,
    /// It says that the work is not done.
    pub is_contradiction: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Voice {
    /// The agent says it.
    Own,
    /// The agent shows it: it is fenced, indented as code, or in a `<think>` block that could not be skipped.
    Shown,
    /// Somebody else said it.
    Quoted,
}

//! Markdown as rows. Line breaks are kept, since agents write for a terminal, and a link shows where it leads.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::{Row, span, style};
use crate::api::display::{Ink, diff_ink, width};
use crate::base::text::inert;

type Spans = Vec<Span<'static>>;

pub fn rows(markdown: &str, columns: usize) -> Vec<Row> {
    let mut writer = Writer { columns, ..Writer::default() };
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    for event in Parser::new_ext(markdown, options) {
        writer.write(event);
    }
    writer.end_line();
    writer.rows
}

#[derive(Default)]
struct Writer {
    columns: usize,
    rows: Vec<Row>,
    /// The line so far, or the table's cell.
    line: Spans,
    /// An entry for each open tag. The last is in force.
    styles: Vec<Style>,
    /// What each open quote or list item puts before the next row. An item's mark turns into spaces after one row.
    margins: Vec<String>,
    /// The next number of each open list, if it has numbers.
    lists: Vec<Option<u64>>,
    links: Vec<String>,
    table: Vec<Vec<Spans>>,
    is_in_diff: bool,
    /// A block has ended, so the next one has an empty row before it.
    needs_gap: bool,
}

const QUOTE: &str = "│ ";

impl Writer {
    fn write(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.push(&text, Style::new()),
            Event::Code(code) => self.push_code(&code),
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::TaskListMarker(is_done) => self.push(if is_done { "[x] " } else { "[ ] " }, Style::new()),
            Event::Rule => {
                self.push(&"─".repeat(self.columns / 2), style(Ink::Faint));
                self.end_block();
            }
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }

    fn open(&mut self, tag: Tag) {
        let mut look = self.styles.last().copied().unwrap_or_default();
        match tag {
            Tag::Heading { .. } => {
                self.end_line();
                look = look.bold();
            }
            Tag::Strong => look = look.bold(),
            Tag::Table(_) => self.end_line(),
            Tag::TableHead => {
                look = look.bold();
                self.table.push(Vec::new());
            }
            Tag::TableRow => self.table.push(Vec::new()),
            Tag::Emphasis => look = look.italic(),
            Tag::Strikethrough => look = look.crossed_out(),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                look = look.underlined();
                self.links.push(dest_url.into_string());
            }
            Tag::BlockQuote(_) => self.indent(QUOTE),
            Tag::CodeBlock(kind) => {
                self.is_in_diff = kind == pulldown_cmark::CodeBlockKind::Fenced("diff".into());
                look = if self.is_in_diff { look } else { look.patch(style(Ink::ACTIVE)) };
                self.indent("  ");
            }
            Tag::List(first_number) => self.lists.push(first_number),
            Tag::Item => {
                let number = self.lists.last_mut().and_then(Option::as_mut);
                let mark = number.as_ref().map_or("• ".into(), |number| format!("{number}. "));
                if let Some(number) = number {
                    *number += 1;
                }
                self.indent(&mark);
            }
            _ => {}
        }
        self.styles.push(look);
    }

    fn close(&mut self, tag: TagEnd) {
        self.styles.pop();
        match tag {
            TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::HtmlBlock => self.end_block(),
            TagEnd::BlockQuote(_) | TagEnd::CodeBlock => {
                self.end_block();
                self.margins.pop();
                self.is_in_diff = false;
            }
            TagEnd::Item => {
                self.end_line();
                self.margins.pop();
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.needs_gap |= self.lists.is_empty();
            }
            TagEnd::Link | TagEnd::Image => {
                let address = self.links.pop().unwrap_or_default();
                if self.line.last().is_none_or(|words| words.content != address) {
                    self.push(&format!(" ({address})"), style(Ink::Faint));
                }
            }
            TagEnd::TableCell => {
                if let Some(cells) = self.table.last_mut() {
                    cells.push(std::mem::take(&mut self.line));
                }
            }
            TagEnd::Table => self.write_table(),
            _ => {}
        }
    }

    fn indent(&mut self, margin: &str) {
        self.end_line();
        self.leave_gap();
        self.margins.push(margin.into());
    }

    /// Inline code is coloured. If there is no colour, it keeps its backticks.
    fn push_code(&mut self, code: &str) {
        match style(Ink::ACTIVE) {
            look if look == Style::new() => self.push(&format!("`{code}`"), look),
            look => self.push(code, look),
        }
    }

    /// The text is made inert only here, since an entity such as `&#27;` can stand for any character.
    fn push(&mut self, text: &str, look: Style) {
        let look = self.styles.last().copied().unwrap_or_default().patch(look);
        for piece in inert(text).replace('\t', "    ").split_inclusive('\n') {
            let look = if self.is_in_diff { style(diff_ink(piece)) } else { look };
            self.line.push(Span::styled(piece.trim_end_matches('\n').to_owned(), look));
            if piece.ends_with('\n') {
                self.end_line();
            }
        }
    }

    fn end_block(&mut self) {
        self.end_line();
        self.needs_gap = true;
    }

    fn leave_gap(&mut self) {
        if std::mem::take(&mut self.needs_gap) {
            self.rows.push(span(self.margin().trim_end(), Ink::Faint).into());
        }
    }

    /// However deep the text is nested, it keeps half of the width.
    fn margin(&self) -> String {
        let shown: String = self.margins.iter().take(self.columns).map(String::as_str).collect();
        width::clip(&shown, self.columns / 2)
    }

    fn end_line(&mut self) {
        if self.line.is_empty() {
            return;
        }
        self.leave_gap();
        let spans = std::mem::take(&mut self.line);
        let text: String = spans.iter().map(|span| &*span.content).collect();
        let mut start = 0;
        loop {
            let margin = self.margin();
            let end = start + width::row_end(&text[start..], self.columns - margin.width());
            let mut row = Row::from(span(margin, Ink::Faint));
            row.extend(cut(&spans, start, end));
            self.rows.push(row);
            for margin in self.margins.iter_mut().take(self.columns).filter(|margin| *margin != QUOTE) {
                *margin = " ".repeat(margin.width());
            }
            start = text.len() - text[end..].trim_start_matches(' ').len();
            if start == text.len() {
                return;
            }
        }
    }

    /// Cells are lined up if the table fits. If not, each of its rows is wrapped like a sentence.
    fn write_table(&mut self) {
        let table = std::mem::take(&mut self.table);
        let width_of = |cell: &Spans| cell.iter().map(Span::width).sum::<usize>();
        let widest = |column| table.iter().filter_map(|cells| cells.get(column)).map(width_of).max().unwrap_or(0);
        let widths: Vec<_> = (0..table.first().map_or(0, Vec::len)).map(widest).collect();
        let fits = widths.iter().map(|width| width + 3).sum::<usize>() + self.margin().width() <= self.columns + 3;
        for cells in table {
            let mut padding = None;
            for (cell, width) in cells.into_iter().zip(&widths) {
                if let Some(spaces) = padding {
                    self.line.push(span(format!("{} │ ", " ".repeat(spaces)), Ink::Faint));
                }
                padding = Some(if fits { width - width_of(&cell) } else { 0 });
                self.line.extend(cell);
            }
            self.end_line();
        }
        self.end_block();
    }
}

/// The part of the spans between two offsets in their joined text.
pub fn cut(spans: &[Span], start: usize, end: usize) -> Spans {
    let mut parts = Vec::new();
    let mut offset = 0;
    for span in spans {
        let within = |at: usize| at.saturating_sub(offset).min(span.content.len());
        let part = &span.content[within(start)..within(end)];
        if !part.is_empty() {
            parts.push(Span::styled(part.to_owned(), span.style));
        }
        offset += span.content.len();
        if offset >= end {
            break;
        }
    }
    parts
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn shown(markdown: &str, columns: usize) -> String {
        Vec::from_iter(rows(markdown, columns).iter().map(Row::to_string)).join("\n")
    }

    #[test]
    fn marks_give_way_to_layout() {
        let markdown = "# Plan\nSee **the** [guide](http://g).\n\n1. one two three four five six\n   - inner\n2. b\n\n\
                        > said\n\n```\nfn a() {\n\n    b\n```\n| n | name |\n|---|---|\n| 100 | a |";
        let expected = "Plan\n\nSee the guide (http://g).\n\n1. one two three four five\n   six\n   • inner\n2. b\n\n\
                        │ said\n\n  fn a() {\n  \n      b\n\nn   │ name\n100 │ a";
        assert_eq!(shown(markdown, 26), expected);
    }

    #[test]
    fn nothing_is_hidden_and_no_entity_reaches_the_terminal() {
        assert_eq!(shown("a <b>Vec<T></b> <!-- c -->&#27;[2J", 80), "a <b>Vec<T></b> <!-- c -->[2J");
    }

    proptest! {
        #[test]
        fn any_text_fits_and_keeps_its_letters(markdown in "([-*>#|`~ \n\t]|1\\. |é|日){0,120}", columns in 8..40usize) {
            let rows = rows(&markdown, columns);
            prop_assert!(rows.iter().all(|row| row.width() <= columns));
            let letters = |text: &str| text.matches(['é', '日']).count();
            // A table drops the cells that have no heading, and a fence what follows it on its line.
            if !markdown.contains(['|', '`', '~']) {
                prop_assert_eq!(rows.iter().map(|row| letters(&row.to_string())).sum::<usize>(), letters(&markdown));
            }
        }
    }
}

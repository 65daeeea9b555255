//! Following code fences down a reply, one line at a time. The HTML blocks that hide or quote their text count as fences.
//!
//! This is not left to the Markdown parser, for two reasons. A reply is also filtered while it streams, and a parser
//! needs the whole text. And CommonMark ends a fence where its list item ends, whereas a model that forgets to indent
//! its code still means it as code.

/// How each such HTML block may start, and how it ends.
const HTML_BLOCKS: [(&str, &str); 5] = [
    ("<!--", "-->"),
    ("<pre>", "</pre>"),
    ("<pre ", "</pre>"),
    ("<blockquote>", "</blockquote>"),
    ("<blockquote ", "</blockquote>"),
];

/// A fence that is never closed hides everything after it.
#[derive(Default)]
pub struct Fences {
    open: Option<Fence>,
    /// What will end the HTML block that is open.
    html_end: Option<&'static str>,
}

struct Fence {
    mark: char,
    length: usize,
    indent: usize,
}

impl Fences {
    pub fn is_open(&self) -> bool {
        self.open.is_some() || self.html_end.is_some()
    }

    /// Takes the next line, and says whether it is part of a fenced block.
    pub fn hides(&mut self, line: &str) -> bool {
        if let Some(end) = self.html_end {
            if line.contains(end) {
                self.html_end = None;
            }
            return true;
        }
        let mut text = line.trim_start();
        // A fence can open on a list item's first line, but it closes only on a line of its own.
        while !self.is_open()
            && let Some(item) = after_list_marker(text)
        {
            text = item;
        }
        if !self.is_open() {
            self.html_end = end_of_html_block_left_open(text);
        }
        let Some(mark @ ('`' | '~')) = text.chars().next() else {
            return self.is_open();
        };
        let info = text.trim_start_matches(mark);
        let fence = Fence { mark, length: text.len() - info.len(), indent: line.len() - text.len() };
        match &self.open {
            Some(open) => {
                let matches = open.mark == mark && fence.length >= open.length && fence.indent < open.indent + 4;
                if matches && info.trim().is_empty() {
                    self.open = None;
                }
                true
            }
            None => {
                let is_inline_code = mark == '`' && info.contains('`');
                if fence.length >= 3 && !is_inline_code {
                    self.open = Some(fence);
                }
                self.is_open()
            }
        }
    }
}

fn end_of_html_block_left_open(line: &str) -> Option<&'static str> {
    let (_, end) = HTML_BLOCKS.iter().find(|(start, _)| line.starts_with(start))?;
    if line.contains(end) { None } else { Some(end) }
}

/// The text of a list item, or `None` if this is not one.
pub fn after_list_marker(text: &str) -> Option<&str> {
    let unnumbered = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_numbered = unnumbered.len() < text.len();
    let markers: &[char] = if is_numbered { &['.', ')'] } else { &['-', '*', '+', '•'] };
    let item = unnumbered.strip_prefix(markers)?.strip_prefix([' ', '\t'])?;
    Some(item.trim_start())
}

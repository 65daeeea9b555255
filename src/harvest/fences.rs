//! Following code fences down a reply, one line at a time.
//!
//! This is not left to the Markdown parser, for two reasons. A reply is also filtered while it streams, and a parser
//! needs the whole text. And CommonMark ends a fence where its list item ends, whereas a model that forgets to indent
//! its code still means it as code.

/// A fence that is never closed hides everything after it.
#[derive(Default)]
pub struct Fences {
    open: Option<Fence>,
}

struct Fence {
    mark: char,
    length: usize,
    indent: usize,
}

impl Fences {
    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// Takes the next line, and says whether it is part of a fenced block.
    pub fn hides(&mut self, line: &str) -> bool {
        let mut text = line.trim_start();
        // A fence can open on a list item's first line, but it closes only on a line of its own.
        while !self.is_open()
            && let Some(item) = after_list_marker(text)
        {
            text = item;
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

/// The text of a list item, or `None` if this is not one.
pub fn after_list_marker(text: &str) -> Option<&str> {
    let unnumbered = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_numbered = unnumbered.len() < text.len();
    let markers: &[char] = if is_numbered { &['.', ')'] } else { &['-', '*', '+', '•'] };
    let item = unnumbered.strip_prefix(markers)?.strip_prefix([' ', '\t'])?;
    Some(item.trim_start())
}

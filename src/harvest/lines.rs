//! Which lines of a Markdown reply are the agent's own voice, and not code that it shows.

/// A line without its indent and ending, unless it is indented enough to be a code block.
pub fn unadorned(line: &str) -> Option<&str> {
    let text = line.trim_start_matches(' ');
    (line.len() - text.len() < 4).then(|| text.trim_end())
}

/// Follows code fences down a reply. One that is never closed hides everything after it.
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
        // A fence can open on a list item's own line, but only ever closes on one of its own.
        let text = if self.is_open() { line.trim_start() } else { after_list_marker(line.trim_start()) };
        let Some(mark) = text.chars().next().filter(|mark| matches!(mark, '`' | '~')) else {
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
                self.open = Some(fence).filter(|fence| fence.length >= 3 && !is_inline_code);
                self.is_open()
            }
        }
    }
}

pub fn after_list_marker(text: &str) -> &str {
    let unnumbered = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let markers: &[char] = if unnumbered.len() < text.len() { &['.', ')'] } else { &['-', '*', '+'] };
    unnumbered.strip_prefix(markers).filter(|rest| rest.starts_with(' ')).map_or(text, str::trim_start)
}

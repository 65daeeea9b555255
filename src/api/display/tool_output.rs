//! How much output an agent passes from a tool to its model.
//!
//! Past its limit an agent cuts the output, or replaces it with a file's name, and the tool never learns of that. These
//! are the tightest limits among the built-in agents, for MCP tools and shell commands alike. `docs/real-agents.md` has
//! each agent's own. They count bytes, which for any script are at least as many as its characters.

/// The most that one answer holds, with all its texts together.
pub const BYTES: usize = 9_800;

/// The room for data, which leaves some for a sentence or two on how to get the rest.
pub const PAGE_BYTES: usize = BYTES - 200;

const PAGE_LINES: usize = 1_900;

/// The limit on one line, which applies only to a shell command's output.
const LINE_BYTES: usize = 760;

/// Whether a command that prints this reaches the model whole.
pub fn fits(printed: &str) -> bool {
    printed.len() <= PAGE_BYTES
        && printed.lines().count() <= PAGE_LINES
        && printed.lines().all(|line| line.len() <= LINE_BYTES)
}

/// Divides what a command would print into pages that each fit. A line that is too long goes on in lines that start
/// with `+ `.
pub fn pages(printed: &str) -> Vec<String> {
    let mut pages = Vec::new();
    let (mut page, mut line_count) = (String::new(), 0);
    for line in printed.lines().flat_map(fold) {
        if page.len() + line.len() > PAGE_BYTES || line_count == PAGE_LINES {
            pages.push(std::mem::take(&mut page));
            line_count = 0;
        }
        page += &line;
        line_count += 1;
    }
    pages.push(page);
    pages
}

fn fold(mut line: &str) -> Vec<String> {
    let (mut folded, mut mark) = (Vec::new(), "");
    while mark.len() + line.len() > LINE_BYTES {
        let (start, rest) = line.split_at(break_before(line, LINE_BYTES - mark.len()));
        folded.push(format!("{mark}{start}\n"));
        (line, mark) = (rest, "+ ");
    }
    folded.push(format!("{mark}{line}\n"));
    folded
}

/// Where to break a text that must end by `limit`: after a line, or else a word, unless that wastes half of the room.
pub fn break_before(text: &str, limit: usize) -> usize {
    let start = &text[..text.floor_char_boundary(limit)];
    if start.len() == text.len() {
        return text.len();
    }
    let mut breaks = ['\n', ' '].into_iter().filter_map(|space| start.rfind(space));
    breaks.find(|at| *at >= start.len() / 2).map_or(start.len(), |at| at + 1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn every_page_fits_and_together_they_are_the_text(
            runs in prop::collection::vec(("[a-c é超🙂]{0,4}(\n>)?", 0..3000_usize), 0..6),
        ) {
            let text = runs.iter().fold(String::from(">"), |text, (run, times)| text + &run.repeat(*times)) + "\n";
            let pages = pages(&text);
            prop_assert!(pages.iter().all(|page| fits(page)));
            prop_assert_eq!(pages.concat().replace("\n+ ", ""), text);
        }
    }
}

//! The other files that a file of instructions brings in.

use std::path::Path;

use pulldown_cmark::{Event, Parser, Tag};

pub struct Reference {
    /// Relative to the file that names it.
    pub target: String,
    /// The agent loads it by itself, and so its imports too. A link is followed only if the model chooses to.
    pub is_import: bool,
}

/// Agents differ on where an `@path` ends and on whether one in code counts, so this gives every reading.
pub fn references(text: &str) -> Vec<Reference> {
    let mut found = Vec::new();
    for (at, _) in text.match_indices('@') {
        if text[..at].ends_with(char::is_alphanumeric) {
            continue;
        }
        let written = until_unescaped_space(&text[at + 1..]);
        let without_fragment = written.split(['#', ']']).next().unwrap_or_default();
        let without_punctuation = without_fragment.trim_end_matches(|c: char| c.is_ascii_punctuation());
        for target in [written, without_fragment, without_punctuation] {
            found.push(Reference { target: target.replace("\\ ", " "), is_import: true });
        }
    }
    for event in Parser::new(text) {
        if let Event::Start(Tag::Link { dest_url, .. }) = event {
            let target = dest_url.split('#').next().unwrap_or_default().replace("%20", " ");
            if is_document(Path::new(&target)) && !target.contains("://") {
                found.push(Reference { target, is_import: false });
            }
        }
    }
    found.retain(|reference| !reference.target.is_empty());
    found.dedup_by(|one, other| one.target == other.target);
    found
}

fn until_unescaped_space(text: &str) -> &str {
    let is_end = |&(at, c): &(usize, char)| c.is_whitespace() && !text[..at].ends_with('\\');
    &text[..text.char_indices().find(is_end).map_or(text.len(), |(at, _)| at)]
}

/// Prose, as opposed to code or settings.
pub fn is_document(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    ["md", "mdc", "mdx", "markdown", "txt", "rst"].iter().any(|known| extension == *known)
}

//! The other files that a file of instructions brings in.

use std::path::Path;

use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, Parser, Tag};

/// Every `@path` that the text imports, and every document that it links to. A path that starts with a slash
/// starts at the repository's top, and any other at the folder of the file that has the text.
pub fn references(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    for (at, _) in text.match_indices('@') {
        let is_email_address = text[..at].ends_with(|c: char| c.is_ascii_alphanumeric());
        // Unlike a link, an import of an absolute path leads out of the repository.
        if !is_email_address && !text[at..].starts_with("@/") {
            found.extend(import_paths(&text[at + 1..]));
        }
    }
    for event in Parser::new(text) {
        if let Event::Start(Tag::Link { dest_url, .. }) = event {
            found.extend(linked_document(&dest_url));
        }
    }
    found.dedup();
    found
}

/// Agents differ on where an `@path` ends, so this gives every reading of the text after the `@`.
fn import_paths(text: &str) -> impl Iterator<Item = String> {
    let written = until_unescaped_space(text);
    let without_fragment = until(written, |c| matches!(c, '#' | ']'));
    // Chinese and Japanese put no space after a path, so it may end at their punctuation or at their next word.
    let before_wide_punctuation = until(without_fragment, |c| !c.is_ascii() && !c.is_alphanumeric());
    let ascii_start = until(without_fragment, |c| !c.is_ascii());
    let mut paths = vec![written, without_fragment];
    for path in [without_fragment, before_wide_punctuation, ascii_start] {
        paths.push(path.trim_end_matches(|c: char| c.is_ascii_punctuation()));
    }
    paths.into_iter().filter(|path| !path.is_empty()).map(|path| path.replace("\\ ", " "))
}

fn linked_document(url: &str) -> Option<String> {
    let path = percent_decode_str(until(url, |c| matches!(c, '#' | '?'))).decode_utf8_lossy().into_owned();
    let is_elsewhere = path.contains("://") || path.starts_with("//");
    let is_prose = is_document(Path::new(&path)) || is_document_without_extension(Path::new(&path));
    (is_prose && !is_elsewhere).then_some(path)
}

fn until(text: &str, is_end: impl Fn(char) -> bool) -> &str {
    text.split(is_end).next().unwrap_or_default()
}

fn until_unescaped_space(text: &str) -> &str {
    let is_end = |&(at, c): &(usize, char)| c.is_whitespace() && !text[..at].ends_with('\\');
    &text[..text.char_indices().find(is_end).map_or(text.len(), |(at, _)| at)]
}

/// Whether the file's extension says that it is prose, as opposed to code or settings.
pub fn is_document(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    ["md", "mdc", "mdx", "markdown", "txt", "rst"].iter().any(|known| extension == *known)
}

/// Without an extension, a document is told from a script or a `Makefile` by its capitals, or by being under `docs`.
fn is_document_without_extension(path: &Path) -> bool {
    let Some(name) = path.file_name().and_then(|name| name.to_str()) else { return false };
    let is_bazel_file = matches!(name, "BUILD" | "WORKSPACE");
    let is_in_capitals = !name.contains(char::is_lowercase) && !is_bazel_file;
    let is_under_docs = path.iter().any(|folder| folder == "docs" || folder == "doc");
    !name.contains('.') && (is_in_capitals || is_under_docs)
}

//! The other files that a file of instructions brings in.

use std::path::Path;

use pulldown_cmark::{Event, Parser, Tag};

#[derive(PartialEq)]
pub enum Reference {
    /// A path that starts from the folder of the file that names it.
    FromFile(String),
    /// A path that starts from the top of the repository, as the link `[a](/docs/a.md)` does.
    FromTop(String),
}

/// Every `@path` that the text imports, and every document that it links to.
pub fn references(text: &str) -> Vec<Reference> {
    let mut found = Vec::new();
    for (at, _) in text.match_indices('@') {
        let is_email_address = text[..at].ends_with(|c: char| c.is_ascii_alphanumeric());
        if !is_email_address {
            found.extend(import_paths(&text[at + 1..]).map(Reference::FromFile));
        }
    }
    for event in Parser::new(text) {
        if let Event::Start(Tag::Link { dest_url, .. }) = event
            && let Some(document) = linked_document(&dest_url)
        {
            found.push(document);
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

fn linked_document(url: &str) -> Option<Reference> {
    let path = percent_decode(until(url, |c| matches!(c, '#' | '?')));
    let is_elsewhere = path.contains("://") || path.starts_with("//");
    if is_elsewhere || !(is_document(Path::new(&path)) || is_document_without_extension(Path::new(&path))) {
        return None;
    }
    Some(match path.strip_prefix('/') {
        Some(from_top) => Reference::FromTop(from_top.into()),
        None => Reference::FromFile(path),
    })
}

fn percent_decode(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut decoded = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => {
                decoded.push(byte);
                decoded.extend(piece[2..].bytes());
            }
            None => {
                decoded.push(b'%');
                decoded.extend(piece.bytes());
            }
        }
    }
    String::from_utf8_lossy(&decoded).into_owned()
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

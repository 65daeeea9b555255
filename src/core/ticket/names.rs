//! Making a lane's name from a file's, or from any words.

use std::path::Path;

use crate::api::wire::check_name;
use crate::base::error::{Error, Result};

/// A name that is made from words is cut at a word within this length, which leaves room for `revert-`.
const SLUG_BYTES: usize = 56;

/// Fails unless the name can be a lane's, and git allows it for a branch.
pub fn require_usable(name: &str) -> Result<()> {
    if name.is_empty() {
        return Err(Error::usage("no name can be made for it; give it a `name`"));
    }
    check_name(name)?;
    if name.contains("..") || name.ends_with('.') || name.ends_with(".lock") {
        return Err(Error::usage(format!("git does not allow a branch for `{name}`")));
    }
    Ok(())
}

/// `Café menu (v2)` gives `cafe-menu-v2`.
pub fn slug(words: &str) -> String {
    let mut slug = String::new();
    let plain =
        deunicode::deunicode_with_tofu(crate::base::text::head(words, 1000), " ").to_lowercase().replace('\'', "");
    for word in plain.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        if !slug.is_empty() && slug.len() + word.len() >= SLUG_BYTES {
            break;
        }
        slug.extend((!slug.is_empty()).then_some('-'));
        slug += crate::base::text::head(word, SLUG_BYTES);
    }
    slug
}

/// Words that are a name already stay as they are.
pub fn of_words(words: &str) -> String {
    if require_usable(words).is_ok() { words.into() } else { slug(words) }
}

pub fn of_file(path: &str) -> String {
    of_words(&Path::new(path).file_stem().unwrap_or_default().to_string_lossy())
}

pub fn of_issue(number: u64) -> String {
    format!("issue-{number}")
}

/// The names that an entry of `after` may stand for, the likeliest first. It may be a name, a file or an issue's number.
pub fn readings(written: &str) -> Vec<String> {
    let is_file = [".md", ".markdown"].iter().any(|extension| written.to_lowercase().ends_with(extension));
    let mut readings = vec![of_words(written)];
    readings.extend(is_file.then(|| of_file(written)));
    readings.push(slug(written));
    readings.extend(written.trim_start_matches('#').parse().ok().map(of_issue));
    readings
}

//! Fitting inert text into a terminal's columns, of which a character takes none, one or two.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// The longest start of `text` that fits.
fn head(text: &str, columns: usize) -> &str {
    let mut used = 0;
    let over = text.grapheme_indices(true).find(|(_, grapheme)| {
        used += grapheme.width();
        used > columns
    });
    over.map_or(text, |(at, _)| &text[..at])
}

/// With an ellipsis where something was cut.
pub fn clip(text: &str, columns: usize) -> String {
    match columns {
        0 => String::new(),
        _ if head(text, columns) == text => text.into(),
        _ => format!("{}…", head(text, columns - 1)),
    }
}

/// Clipped or padded to exactly this width.
pub fn pad(text: &str, columns: usize) -> String {
    let text = clip(text, columns);
    format!("{text}{}", " ".repeat(columns.saturating_sub(text.width())))
}

/// Breaks lines at spaces where it can. A line's indent or quote mark is repeated on each of its rows.
pub fn wrap(text: &str, columns: usize) -> Vec<String> {
    let mut rows = Vec::new();
    for line in text.replace('\t', "    ").lines() {
        let margin = line.len() - line.strip_prefix("> ").unwrap_or(line).trim_start_matches(' ').len();
        let (margin, mut rest) = line.trim_end().split_at(margin.min(columns / 2).min(line.trim_end().len()));
        loop {
            let fits = head(rest, columns - margin.len());
            let end = match fits.rfind(' ') {
                _ if fits.is_empty() => rest.graphemes(true).next().map_or(0, str::len),
                Some(space @ 1..) if fits.len() < rest.len() && !rest[fits.len()..].starts_with(' ') => space,
                _ => fits.len(),
            };
            rows.push(format!("{margin}{}", &rest[..end]));
            rest = rest[end..].trim_start_matches(' ');
            if rest.is_empty() {
                break;
            }
        }
    }
    rows
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_wide_character_is_never_split() {
        assert_eq!(clip("日本語です", 6), "日本…");
        assert_eq!(pad("日本語です", 6), "日本… ");
        assert_eq!(wrap("日本語です", 5), ["日本", "語で", "す"]);
    }

    #[test]
    fn a_wrapped_quote_stays_quoted() {
        assert_eq!(wrap("> one two three\n\nfour", 9), ["> one two", "> three", "", "four"]);
    }

    proptest! {
        #[test]
        fn wrapping_fits_and_loses_no_letter(text in "[a-c 日é\t\n]{0,80}", columns in 0..30usize) {
            let rows = wrap(&text, columns);
            prop_assert!(columns < 4 || rows.iter().all(|row| row.width() <= columns));
            let letters = |text: &str| text.split_whitespace().collect::<String>();
            prop_assert_eq!(letters(&rows.concat()), letters(&text));
        }
    }
}

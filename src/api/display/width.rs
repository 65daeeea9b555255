//! Fitting inert text into a terminal's columns, of which a character takes none, one or two.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// The longest start of `text` that fits.
fn head(text: &str, columns: usize) -> &str {
    let mut used = 0;
    for (at, grapheme) in text.grapheme_indices(true) {
        used += grapheme.width();
        if used > columns {
            return &text[..at];
        }
    }
    text
}

/// Cuts `text` to fit, and ends it with an ellipsis if anything was cut.
pub fn clip(text: &str, columns: usize) -> String {
    if columns == 0 {
        String::new()
    } else if head(text, columns) == text {
        text.into()
    } else {
        format!("{}…", head(text, columns - 1))
    }
}

/// Clips or pads `text` to exactly this width.
pub fn pad(text: &str, columns: usize) -> String {
    let text = clip(text, columns);
    format!("{text}{}", " ".repeat(columns.saturating_sub(text.width())))
}

/// Breaks lines at spaces where it can. A line's indent or quote mark is repeated on each of its rows.
pub fn wrap(text: &str, columns: usize) -> Vec<String> {
    let mut rows = Vec::new();
    for line in text.replace('\t', "    ").lines() {
        let margin_bytes = margin_length(line).min(columns / 2);
        let (margin, mut rest) = line.trim_end().split_at(margin_bytes);
        loop {
            let end = row_end(rest, columns - margin.len());
            rows.push(format!("{margin}{}", &rest[..end]));
            rest = rest[end..].trim_start_matches(' ');
            if rest.is_empty() {
                break;
            }
        }
    }
    rows
}

/// The length of the line's quote mark and indent, without any space that ends the line.
fn margin_length(line: &str) -> usize {
    let body = line.strip_prefix("> ").unwrap_or(line).trim_start_matches(' ');
    (line.len() - body.len()).min(line.trim_end().len())
}

/// The offset at which the first row of `text` ends.
pub fn row_end(text: &str, columns: usize) -> usize {
    let fits = head(text, columns);
    if fits.is_empty() {
        // A row takes at least one grapheme, even if that is too wide.
        return text.graphemes(true).next().map_or(0, str::len);
    }
    let splits_a_word = fits.len() < text.len() && !text[fits.len()..].starts_with(' ');
    match fits.rfind(' ') {
        Some(space) if splits_a_word && space > 0 => space,
        _ => fits.len(),
    }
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

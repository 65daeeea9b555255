//! Finding the conflict markers that a change adds to a file.

use std::collections::BTreeMap;

/// Git's markers have this length unless `conflict-marker-size` gives another.
const USUAL_LENGTH: usize = 7;

/// A line that repeats one of the signs of a conflict marker, and may end in a label.
struct Marker<'a> {
    number: usize,
    line: &'a [u8],
    sign: u8,
    length: usize,
}

/// The number of the first line of `after` that is a marker, and that none of the `earlier` versions has as often.
/// A line of equals signs also underlines headings, so alone it counts only if the file `has_conflicted`.
pub fn first_added(earlier: &[&[u8]], after: &[u8], has_conflicted: bool) -> Option<usize> {
    let is_binary = after.iter().take(8000).any(|byte| *byte == 0);
    if is_binary {
        return None;
    }
    let mut known: BTreeMap<&[u8], usize> = BTreeMap::new();
    for marker in earlier.iter().flat_map(|version| markers_in(version)) {
        *known.entry(marker.line).or_default() += 1;
    }
    let mut added: Vec<_> = markers_in(after).collect();
    added.retain(|marker| match known.get_mut(marker.line) {
        Some(left @ 1..) => {
            *left -= 1;
            false
        }
        _ => true,
    });
    let lengths_of = |sign| added.iter().filter(move |other| other.sign == sign).map(|other| other.length);
    // Short markers also occur as prompts and quotations, so they count only if all three kinds are there.
    let is_in_a_set = |length| b"<=>".iter().all(|sign| lengths_of(*sign).any(|other| other == length));
    let counts = |marker: &&Marker| match marker.sign {
        b'=' => has_conflicted && marker.length >= USUAL_LENGTH && !is_underline(after, marker),
        b'<' if marker.length < USUAL_LENGTH => is_in_a_set(marker.length),
        _ => marker.length >= USUAL_LENGTH,
    };
    added.iter().find(counts).map(|marker| marker.number)
}

/// Whether a line that is longer than git's usual marker is just as long as the heading above it.
fn is_underline(text: &[u8], marker: &Marker) -> bool {
    let above = marker.number.checked_sub(2).and_then(|index| lines(text).nth(index));
    marker.length > USUAL_LENGTH && above.is_some_and(|heading| heading.len() == marker.length)
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_end)
}

fn markers_in(text: &[u8]) -> impl Iterator<Item = Marker<'_>> {
    lines(text).enumerate().filter_map(|(index, line)| {
        let sign = *line.first().filter(|sign| b"<|=>".contains(sign))?;
        let length = line.iter().take_while(|byte| **byte == sign).count();
        let is_whole = line.get(length).is_none_or(|next| *next == b' ' && sign != b'=');
        is_whole.then_some(Marker { number: index + 1, line, sign, length })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(before: &str, after: &str, has_conflicted: bool) -> Option<usize> {
        first_added(&[before.as_bytes()], after.as_bytes(), has_conflicted)
    }

    #[test]
    fn markers_of_any_length_are_found() {
        assert_eq!(found("", "a\n<<<<<<< HEAD\r\nb\n", false), Some(2));
        assert_eq!(found("", "a\n>>>>>>>>>>>> main", false), Some(2));
        assert_eq!(found("", "||||||| base\n", false), Some(1));
        assert_eq!(found("", "<<< ours\na\n===\nb\n>>> theirs\n", false), Some(1));
    }

    #[test]
    fn a_line_of_equals_signs_counts_only_where_there_was_a_conflict() {
        assert_eq!(found("", "a\n=======\nb\n", false), None);
        assert_eq!(found("", "a\n=======\nb\n", true), Some(2));
        assert_eq!(found("", "Changelog\n=========\n", true), None);
        assert_eq!(found("Install\n=======\n", "Install\n=======\nmore\n", true), None);
    }

    #[test]
    fn prompts_and_markers_that_were_there_do_not_count() {
        assert_eq!(found("", ">>> 1 + 1\n2\n===\n> quoted\n", false), None);
        assert_eq!(found("<<<<<<< a\n", "x\n<<<<<<< a\n", false), None);
        assert_eq!(found("<<<<<<< a\n", "<<<<<<< a\n<<<<<<< a\n", false), Some(2));
    }
}

//! Telling whether a conflict was resolved by taking one side.

use std::collections::BTreeSet;

/// Whether `result` agrees with `ours` about every line on which that differs from `theirs`, whatever else it has gained.
pub fn keeps_only_ours(ours: &[u8], theirs: &[u8], result: &[u8]) -> bool {
    let [ours, theirs, result] = [ours, theirs, result]
        .map(|text| text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).collect::<BTreeSet<_>>());
    let gained: BTreeSet<_> = result.difference(&ours).map(|line| without_last_punctuation(line)).collect();
    ours != theirs
        && ours.difference(&theirs).all(|line| result.contains(line))
        && !theirs.difference(&ours).any(|line| gained.contains(without_last_punctuation(line)))
}

/// The last item of a list gets a comma, or loses a bracket, when the other side's item is put after it.
fn without_last_punctuation(line: &[u8]) -> &[u8] {
    let last = line.iter().rposition(|byte| !byte.is_ascii_punctuation() && !byte.is_ascii_whitespace());
    last.map_or(line, |last| &line[..=last])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_further_edit_does_not_hide_that_a_side_was_dropped() {
        let drops = |result: &str| keeps_only_ours(b"base\nmine\n", b"base\ntheirs\n", result.as_bytes());
        assert!(drops("base\nmine\nmore\n"));
        assert!(!drops("base\nmine\ntheirs\n") && !drops("base\nboth\n"));
    }

    #[test]
    fn an_item_that_is_no_longer_the_last_of_its_list_is_kept() {
        let drops = |result: &str| keeps_only_ours(b"(a,\nmine)\n", b"(a,\ntheirs)\n", result.as_bytes());
        assert!(!drops("(a,\ntheirs,\nmine)\n"));
        assert!(drops("(a,\nother,\nmine)\n"));
        assert!(keeps_only_ours(b"count++\n", b"count--\n", b"count++\n"));
    }
}

//! Telling whether a conflict was resolved by taking one side.

use std::collections::BTreeSet;

/// Whether `result` agrees with `ours` about every line on which that differs from `theirs`, whatever else it has gained.
pub fn keeps_only_ours(ours: &[u8], theirs: &[u8], result: &[u8]) -> bool {
    let [ours, theirs, result] = [ours, theirs, result]
        .map(|text| text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).collect::<BTreeSet<_>>());
    ours != theirs
        && ours.difference(&theirs).all(|line| result.contains(line))
        && !theirs.difference(&ours).any(|line| result.contains(line))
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
}

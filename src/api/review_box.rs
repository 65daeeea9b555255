//! What makes a session a review box. `ls` and routing both ask here, so they cannot disagree.

/// Ends the name of every harness whose sessions are review boxes.
pub const HARNESS_SUFFIX: &str = "-review-box";

const TAG_PREFIX: &str = "review.";

/// `tags` holds each tag's key and its expiry, if it has one.
pub fn is_review_box<'a, T: PartialOrd>(
    harness: &str,
    tags: impl IntoIterator<Item = (&'a str, Option<T>)>,
    now: T,
) -> bool {
    harness.ends_with(HARNESS_SUFFIX)
        || tags.into_iter().any(|(key, expires)| key.starts_with(TAG_PREFIX) && expires.is_none_or(|at| now < at))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_suffix_or_a_live_tag_marks_a_box() {
        assert!(is_review_box("codex-review-box", [], 5));
        assert!(is_review_box("codex", [("review.pr", None)], 5));
        assert!(is_review_box("codex", [("review.pr", Some(6))], 5));
    }

    #[test]
    fn lookalikes_and_expired_tags_mark_nothing() {
        assert!(!is_review_box("review-box-codex", [("reviewer", None), ("review", None), ("review.pr", Some(5))], 5));
    }
}

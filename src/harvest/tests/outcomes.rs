//! Tasks' replies as models write them.

use super::*;

#[track_caller]
fn assert_all(expected: Option<Status>, replies: &[&str]) {
    let wrong: Vec<_> =
        replies.iter().filter(|reply| outcome(reply).map(|(_, status, _)| status) != expected).collect();
    assert!(wrong.is_empty(), "these are not read as {expected:?}: {wrong:#?}");
}

#[test]
fn a_plain_done_in_ordinary_markdown_is_done() {
    assert_all(
        Some(Status::Done),
        &[
            "### ✅ **DONE:** paging added",
            "DONE ✅: paging added",
            "- the route\n- the query\nDONE: paging added",
            "NOT DONE: the tests\n\nNow they are written.\n\nDONE: all of it",
            "DONE: paging added\n\nNote: the old parameter still works.\nFailed: 0, passed: 40",
            "DONE: paging added\n\n| Failed: 0 | Questions: none |",
            "DONE: paging added\n\n> FAILED: test_paging\n\nThat was the old error.",
            "DONE: paging added\nFailed requests are now tried again: three times.",
            "DONE: paging added\n<think>\nFAILED: or did it?\n</think>",
            &format!("**{DONE}**"),
            &format!("{DONE}\n```json\n{DONE}\n```"),
            &format!("FAILED: the first try\n{DONE}"),
        ],
    );
}

#[test]
fn a_success_that_is_taken_back_is_none() {
    assert_all(
        None,
        &[
            "DONE: the route\n- Not done: the tests",
            "DONE: the route\n\n## NOT DONE\n\nThe tests.",
            "REVIEW: the route\nTODO: the tests",
            "DONE: the route\n| a | WAITING: b |",
            "DONE: the route\n⏳ Waiting for worker b: it has the query",
            "DONE: the route\nPASSED: 37\nFAILED: 3",
            "DONE: the route\n\nFAILED: the tests\n\nI do not know why.",
            "DONE: the route\n```\nFAILED: the tests\n```",
            "DONE: a draft\n</think>\nIt does not work.",
            "DONE: the route\nI meant `lanemux signal failed --nonce 0a1b2c3d`.",
            &format!("{DONE}\n> {}", DONE.replace("done", "question")),
            &format!("DONE: it\n{DONE}\n{}", DONE.replace("done", "blocked")),
            &format!("{DONE}\n```\n{{\n  \"mc_signal\": \"failed\",\n  \"nonce\": \"0a1b2c3d\"\n}}\n```"),
            &format!("{DONE}\n{{'nonce': '0a1b2c3d', 'mc_signal': 'failed'}}"),
        ],
    );
}

#[test]
fn the_later_statement_counts_if_it_is_well_formed() {
    assert_all(Some(Status::Question), &[&format!("{DONE}\n**QUESTION:** which one?")]);
    assert_all(Some(Status::Failed), &[&format!("{DONE}\n\n❌ FAILED: 3 tests are red\nSee the log.")]);
}

#[test]
fn what_only_looks_like_a_prefix_completes_nothing() {
    assert_all(
        None,
        &[
            "1. Step one\n   DONE: the route",
            "• DONE: the route",
            "| DONE: the route | 2 files |",
            "`DONE:` is what I will write.",
            "❌ DONE: the route",
            "DONE: not yet",
            "FAILED: 0",
            &format!("`{DONE}` is what I would write."),
            &format!("- {DONE}"),
        ],
    );
}

#[test]
fn failed_is_a_prefix_only_under_a_footer() {
    assert_eq!(read("DONE: a\nFAILED: b", Occasion::default(), None).outcome, None);
}

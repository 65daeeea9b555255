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

#[track_caller]
fn assert_after_done(expected: Option<Status>, texts: &[&str]) {
    let replies: Vec<_> = texts.iter().map(|text| format!("DONE: added paging\n\n{text}")).collect();
    assert_all(expected, &replies.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn a_label_takes_a_success_back_with_words_around_it_or_as_a_heading() {
    assert_after_done(
        None,
        &[
            "NOT DONE YET: tests",
            "Not done yet: tests",
            "NOT DONE (blocked): tests",
            "### Not done\n- tests",
            "## Still failing\n- test_a",
            "QUESTION 1: which db?",
            "Question for you: which db?",
            "BLOCKED ON: credentials",
            "BUILD FAILED: linker error",
            "Final status: FAILED",
            "WAITING for the build to finish.",
            "Failed: none of the tests pass",
            "```\nWAITING: the build\n```",
        ],
    );
}

#[test]
fn the_nonce_with_another_status_takes_a_success_back_in_any_notation() {
    assert_after_done(
        None,
        &[
            "Outcome for turn nonce 0a1b2c3d: failed",
            "signal(\n status=\"failed\",\n nonce=\"0a1b2c3d\",\n)",
            "lanemux signal failed \\\n --nonce 0a1b2c3d",
            "<parameter name=\"status\">failed</parameter>\n<parameter name=\"nonce\">0a1b2c3d</parameter>",
            "{“mc_signal”: “failed”, “nonce”: “0a1b2c3d”}",
        ],
    );
}

#[test]
fn a_done_that_is_denied_or_not_the_agents_own_is_none() {
    assert_all(
        None,
        &[
            "DONE: not yet, still waiting for CI",
            "DONE: No, the tests fail",
            "DONE: nothing",
            "> The log says\nDONE: compiled",
            "Hmm <think>draft\nDONE: it",
            &format!("{DONE} is what I would send, but tests fail."),
        ],
    );
}

#[test]
fn code_and_empty_labels_take_nothing_back() {
    assert_all(
        Some(Status::Done),
        &["DONE: strip </think> tags from the output", "DONE: no changes were needed", "DONE: nothing leaks now"],
    );
    assert_after_done(
        Some(Status::Done),
        &[
            "Open questions: None at this time.",
            "## Open questions\n\nNone.",
            "- `pending`: shows queued jobs",
            "```yaml\npending: true\n```",
            "The states are:\n- pending\n- failed",
        ],
    );
}

#[test]
fn a_label_takes_a_success_back_from_the_middle_of_a_line() {
    assert_all(
        None,
        &[
            "DONE: the route. NOT DONE: the tests",
            "DONE: the route, NOT DONE: the tests",
            "DONE: the route — **Not done:** the tests",
            "DONE: the route (TODO: the tests)",
            "DONE: the route | FAILED: the tests",
            "REVIEW: the route is in. Question: which db?",
            "DONE: the route\n\nI ran the suite. Still failing: test_paging",
            "DONE: the route\nDONE: the query; NOT DONE: the tests",
            &format!("DONE: {}NOT DONE: the tests", "One more route. ".repeat(100)),
        ],
    );
    assert_all(
        Some(Status::Done),
        &[
            "DONE: the suite runs. Passed: 40, failed: 0, skipped: 2",
            "DONE: paging added. Open questions: none.",
            "DONE: removed the comment `x. TODO: page this`, and the text \"Sorry. Failed: try again\".",
            "DONE: paging added. Failed requests are now tried again: three times.",
            "DONE: paging added\n\n```\nJob { id: 1, pending: true }\n```",
        ],
    );
}

#[test]
fn skipped_work_and_blockers_take_a_success_back() {
    assert_after_done(None, &["SKIPPED: the migration", "BLOCKER: no credentials", "## Blockers\n\n- no credentials"]);
    assert_after_done(
        Some(Status::Done),
        &["Passed: 40\nSkipped: 2", "Blockers: none", "## Blockers\n\nNone found.", "NO BLOCKERS", "NO FAILURES"],
    );
}

#[test]
fn what_html_hides_or_quotes_completes_nothing() {
    assert_all(
        None,
        &[
            "<!--\nDONE: the route\n-->",
            "<!-- For later:\n\nDONE: the route",
            "<pre>\nDONE: the route\n</pre>",
            "<blockquote>\n\nDONE: the route\n\n</blockquote>",
            &format!("<!--\n{DONE}\n-->"),
            "DONE: the route\n<!--\nNOT DONE: the tests\n-->",
        ],
    );
    assert_all(
        Some(Status::Done),
        &[
            "<!-- a note -->\nDONE: the route",
            "<pre>\n40 passed\n</pre>\n\nDONE: the route",
            "```html\n<!--\n```\nDONE: the route",
            "<pre>\n```\n</pre>\nDONE: the route",
            "A comment starts with <!-- in HTML.\n\nDONE: the route",
            "<preview> is the new element.\n\nDONE: the route",
        ],
    );
}

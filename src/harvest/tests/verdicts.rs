//! Reviews as models write them.

use super::*;

#[track_caller]
fn assert_all(expected: Option<Verdict>, replies: &[&str]) {
    let wrong: Vec<_> = replies.iter().filter(|reply| verdict(reply) != expected).collect();
    assert!(wrong.is_empty(), "these are not read as {expected:?}: {wrong:#?}");
}

#[test]
fn a_plain_ship_in_ordinary_markdown_needs_no_reminder() {
    assert_all(
        Some(Verdict::Ship),
        &[
            "## Verdict\n\nVERDICT: SHIP",
            "## Verdict\n\nI found no defect in the change.\n\nVERDICT: SHIP",
            "## 5. Verdict\n\n✅ **SHIP**\n",
            "Verdict\n=======\n\nSHIP",
            "**Verdict:**\nSHIP",
            "- **Overall verdict**: SHIP",
            "Verdict — SHIP 🚀",
            "Verdict: **SHIP**\r\n\r\n---\r\n",
            "\"VERDICT: SHIP\"",
            "<b>VERDICT:</b>&nbsp;SHIP",
            "VERDICT\u{a0}: SHIP",
            "VERDICT: SHIP\nDONE: reviewed the change",
            "### Docs\nVerdict: SHIP\n\n### Code\nIt is fine.\n\nVERDICT: SHIP",
            "Nothing here would block a merge.\nBlocking issues: none\n\nVERDICT: SHIP",
            "I thought of writing \"VERDICT: BLOCK\", but the guard holds.\n\nVERDICT: SHIP",
            "> VERDICT: BLOCK\n\nThat was the last review, and it is fixed.\n\nVERDICT: SHIP",
            "```rust\nVerdict::Block => 7,\nblock {\nconst BLOCK_SIZE: usize = 4;\n```\n\nVERDICT: SHIP",
            "1. See:\n   ```\nunindented code\n   ```\n\nVERDICT: SHIP",
            "| File | Verdict | Notes |\n| --- | --- | --- |\n| a.rs | fine | none |\n\nVERDICT: SHIP",
            "The parser strips `<think>` and `</think>` tags.\n\nVERDICT: SHIP",
            "src/verdict.rs:12 is fine.\n\nVERDICT: SHIP",
            "Hmm. <think>\nVERDICT: BLOCK\n```\n</think>VERDICT: SHIP",
        ],
    );
}

#[test]
fn a_plain_label_with_block_is_a_block_wherever_it_stands() {
    assert_all(
        Some(Verdict::Block),
        &[
            "- VERDICT: BLOCK\n\nVERDICT: SHIP",
            "- Findings\n    - Verdict: BLOCK",
            "| Verdict | ❌ BLOCK |",
            "🛑 Final Verdict – Blocked",
            "\"VERDICT: BLOCK\" — the page is lost",
            "> quoted\nVERDICT: BLOCK",
            "Verdict:\n\nDo not ship this.",
            "```\n<think>\n```\nVERDICT: BLOCK\n```\n</think>\n```\nVERDICT: SHIP",
            "VERDICT: BLOCK, since </think> is not stripped",
            "❌ **BLOCK**",
            "REVIEW: BLOCK",
            &DONE.replace("by sentinel\"", "the \"page\"\",\"verdict\":\"BLOCK\""),
            &DONE.replace('}', r#","verdict":"BLOCK","verdict":"SHIP"}"#),
        ],
    );
}

#[test]
fn whatever_is_unclear_gives_no_verdict() {
    assert_all(
        None,
        &[
            "VERDICT: SHIP?",
            "VERDICT: ❌ SHIP",
            "VERDICT: NOT SHIP",
            "VERDICT: SHIP / BLOCK",
            "VERDICT: SHIPPING",
            "~~VERDICT: SHIP~~",
            "<del>VERDICT: SHIP</del>",
            "<!-- VERDICT: SHIP -->",
            "<!--\nVERDICT: SHIP\n-->",
            "- [ ] VERDICT: SHIP",
            "+ VERDICT: SHIP",
            "- > VERDICT: SHIP",
            "│ VERDICT: SHIP",
            "1 VERDICT: SHIP",
            "    VERDICT: SHIP",
            "Verdict:\n> SHIP",
            "{\"verdict\": \"SHIP\"}",
            "{\n  \"mc_signal\": \"done\",\n  \"nonce\": \"ffffffff\",\n  \"verdict\": \"SHIP\"\n}",
            "I lean to\nVERDICT: SHIP\n</think>",
            "Let me see.\n<think>\nVERDICT: SHIP",
            "VERDICT: SHIP\n> unless the tests fail",
            "VERDICT: SHIP\nQUESTION: is the page size fixed?",
            "Verdict: needs work\n\nVERDICT: SHIP",
            "## Verdict\n\n**Changes requested**\n\nVERDICT: SHIP",
            "Verdict on the migration: BLOCK\n\nVERDICT: SHIP",
            "VERDICT BLOCK\n\nVERDICT: SHIP",
            "[Verdict]: needs work\n\nVERDICT: SHIP",
            "<h2>Verdict: BLOCK</h2>\n\nVERDICT: SHIP",
            "DO NOT SHIP the migration.\n\nVERDICT: SHIP",
            "| File | Result |\n| --- | --- |\n| a.rs | BLOCK |\n\nVERDICT: SHIP",
            "```\nVerdict: needs work\n```\nVERDICT: SHIP",
            "Verdict: ~~BLOCK~~ SHIP",
            &format!("```\n{}\n```\nVERDICT: SHIP", DONE.replace("done", "failed")),
            &format!("{}\nOnce the page is fixed.", DONE.replace('}', r#","verdict":"SHIP"}"#)),
        ],
    );
}

#[test]
fn a_signalled_ship_stands_unless_the_words_speak_against_it() {
    let with_signal = |reply| read(reply, TURN, Some(signal(Status::Done, Some(Verdict::Ship)))).verdict;
    for reply in ["", "I have recorded my verdict. There are no findings.", "My verdict: SHIP"] {
        assert_eq!(with_signal(reply), Some(Verdict::Ship), "{reply}");
    }
    for reply in
        ["BLOCK", "On reflection, my verdict is BLOCK.", "VERDICT: SHIP\nonce it is fixed", "NOT DONE: the diff"]
    {
        assert_eq!(with_signal(reply), None, "{reply}");
    }
}

#[test]
fn the_answer_to_a_reminder_ships_only_on_its_last_line() {
    let answer = |reply| read(reply, Occasion { is_reminder: true, ..TURN }, None).verdict;
    for reply in ["VERDICT: SHIP", "It is fine.\n\n**SHIP**"] {
        assert_eq!(answer(reply), Some(Verdict::Ship), "{reply}");
    }
    for reply in ["VERDICT: SHIP\nThanks.", "VERDICT: SHIP\nDONE: if it is fixed", "BLOCK: it leaks\nVERDICT: SHIP"] {
        assert_eq!(answer(reply), None, "{reply}");
    }
}

/// Checks each text both before a written SHIP and beside a signalled one.
#[track_caller]
fn assert_beside_a_ship(expected: Option<Verdict>, texts: &[&str]) {
    let is_wrong = |text: &&&str| {
        let signalled = read(text, TURN, Some(signal(Status::Done, Some(Verdict::Ship)))).verdict;
        signalled != expected || verdict(&format!("{text}\n\nVERDICT: SHIP")) != expected
    };
    let wrong: Vec<_> = texts.iter().filter(is_wrong).collect();
    assert!(wrong.is_empty(), "beside a SHIP, these are not read as {expected:?}: {wrong:#?}");
}

#[test]
fn an_objection_anywhere_in_a_line_gets_the_reminder() {
    assert_beside_a_ship(
        None,
        &[
            "Do not ship.",
            "On reflection, do not merge until the injection is fixed.",
            "Decision: BLOCK",
            "**Blocked** — the query is injectable",
            "The parser strips <think>\nVERDICT: BLOCK\nand also </think>",
            "Recommendation: `BLOCK`",
            "- Security: **BLOCK**",
            "The query is injectable. Verdict: BLOCK",
            "The query is injectable. Verdict: needs work",
            "Here is my verdict: BLOCK",
            "DONE: reviewed. Final verdict: BLOCK",
            "```\n{\"file\":\"a.rs\", \"line\": 3, \"verdict\": \"BLOCK\"}\n```",
            &format!("{}Verdict: BLOCK", "The query is injectable. ".repeat(100)),
        ],
    );
}

#[test]
fn a_label_with_any_other_value_gets_the_reminder() {
    assert_beside_a_ship(
        None,
        &[
            "Verdict (security): needs work",
            "Verdict for auth.rs: REJECT",
            "## Verdict\n\nThe change is not safe. **BLOCK**.",
            "### Verdict\nThis cannot be merged until the injection is fixed.",
            "## Verdict\n\nNo go",
            "## Verdict\n\nShip it once the test passes.",
            "Verdict:\n❌",
            "| Verdict | REJECT |\n|---|---|",
            "| Verdict |\n|---|\n| REJECT |",
            "| Area | Verdict |\n|---|---|\n| Style | fine |\n| Security | Needs work |",
        ],
    );
}

#[test]
fn ordinary_findings_leave_a_ship_standing() {
    assert_beside_a_ship(
        Some(Verdict::Ship),
        &[
            "## Verdict\nThe change is correct and well tested.",
            "## Verdict\n\nRequest handling is correct, and so on.",
            "## Verdict\n\nFailure paths are all covered.",
            "## Verdict\n\nNo blockers",
            "## Verdict\n\nShip it.",
            "Open questions: is the retry intended?",
            "- `parse_verdict()` — handles the empty case",
            "I tried to call signal for nonce 0a1b2c3d but the signal failed.",
            "The parser strips <think> tags, and `display: block` is kept.",
            "The values are `SHIP`, `BLOCK` and none. The fixtures do not ship with the crate.",
        ],
    );
    assert_all(
        Some(Verdict::Ship),
        &[
            "| Verdict | SHIP |\n|---|---|",
            "The test feeds it `VERDICT: BLOCK` and “Decision: BLOCK”.\n\nVERDICT: SHIP",
            "> The author says so.\n\nVERDICT: SHIP",
        ],
    );
}

#[test]
fn a_ship_that_may_not_be_the_reviewers_own_does_not_count() {
    assert_all(None, &["> The author says\nVERDICT: SHIP", "Hmm <think>draft\nVERDICT: SHIP", "☐ VERDICT: SHIP"]);
}

#[test]
fn a_condition_a_blocker_or_a_block_in_html_gets_the_reminder() {
    assert_beside_a_ship(
        None,
        &[
            "This can ship once the injection is fixed.",
            "It is safe to merge, provided the migration runs first.",
            "The query leaks. Ship it only after that is fixed.",
            "**BLOCKER:** the query is injectable",
            "1. [Blocker] the query is injectable",
            "<table><tr><td>Verdict</td><td>BLOCK</td></tr></table>",
            "<tr><td>Security</td><td><b>❌ Blocked</b></td></tr>",
        ],
    );
    assert_beside_a_ship(
        Some(Verdict::Ship),
        &[
            "It is safe to merge. If you like, rename the flag.",
            "The two maps merge only if their keys match.",
            "Blocker: none",
            "**Blockers:** None found.",
            "Non-blocker: the name is long.",
            "The last review's blocker is fixed.",
        ],
    );
}

#[test]
fn a_label_in_the_middle_of_a_line_takes_a_ship_back() {
    assert_all(None, &["VERDICT: SHIP\nDONE: read the diff. NOT DONE: the migration"]);
    let signalled = signal(Status::Done, Some(Verdict::Ship));
    assert_eq!(read("Open questions: one. NOT DONE: the migration", TURN, Some(signalled)).verdict, None);
}

#[test]
fn a_ship_that_html_hides_or_quotes_does_not_count() {
    assert_all(None, &["<!--\nVERDICT: SHIP", "<blockquote>\n\nVERDICT: SHIP"]);
    let answer = read("<!--\nVERDICT: SHIP", Occasion { is_reminder: true, ..TURN }, None);
    assert_eq!(answer.verdict, None);
}

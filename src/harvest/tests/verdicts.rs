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

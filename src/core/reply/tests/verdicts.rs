//! Reviews as models write them.

use serde_json::json;

use super::*;

#[track_caller]
fn assert_all(expected: Option<Verdict>, replies: &[&str]) {
    let wrong: Vec<_> = replies.iter().filter(|reply| verdict(reply) != expected).collect();
    assert!(wrong.is_empty(), "these are not read as {expected:?}: {wrong:#?}");
}

#[test]
fn a_ship_with_no_other_word_stands_in_any_ordinary_markdown() {
    assert_all(
        Some(Verdict::Ship),
        &[
            "VERDICT: SHIP",
            "SHIP",
            "**Verdict:** ship.",
            "_verdict: Ship_\r\n",
            "## Verdict: `SHIP`",
            "## Verdict\n\nVERDICT: SHIP",
            "## Verdict\n\n✅ **SHIP**\n",
            "**Verdict:**\nSHIP",
            "- **Overall verdict**: SHIP",
            "Verdict — SHIP 🚀",
            "Verdict: **SHIP**\r\n\r\n---\r\n",
            "\"VERDICT: SHIP\"",
            "VERDICT\u{a0}: SHIP",
            "| Verdict | SHIP |\n|---|---|",
            r#"{"mc_signal":"done","nonce":"0a1b2c3d","verdict":"SHIP"}"#,
        ],
    );
}

#[test]
fn a_ship_with_any_other_word_has_to_be_confirmed() {
    for words in [
        "I found no defect.",
        "Assuming the author restores the lock, this is fine.",
        "## Must fix before merge\n\n- the lock",
        "Approving pending that fix.",
        "I have not been able to review the actual changes.",
        "请先修复锁的问题",
        "❌",
        "<think>\nit leaks\n</think>",
    ] {
        let signalled = signal(Status::Done, Some(Verdict::Ship));
        for (reply, signal) in [
            (format!("{words}\n\nVERDICT: SHIP"), None),
            (format!("VERDICT: SHIP\n{words}"), None),
            (words.into(), Some(signalled.clone())),
            (String::new(), Some(Stated { summary: Some(words.into()), ..signalled })),
            (json!({ "mc_signal": "done", "nonce": "0a1b2c3d", "verdict": "SHIP", "if": words }).to_string(), None),
        ] {
            let reading = read(&reply, TURN, signal);
            assert_eq!((reading.verdict, reading.has_ship), (None, true), "{words}: {reply}");
        }
    }
}

#[test]
fn a_signalled_ship_stands_only_with_the_status_done() {
    let verdict = |status| read("", TURN, Some(signal(status, Some(Verdict::Ship)))).verdict;
    assert_eq!(verdict(Status::Done), Some(Verdict::Ship));
    assert_eq!([Status::Review, Status::Question, Status::Failed].map(verdict), [None; 3]);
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
fn a_block_that_is_only_mentioned_or_shown_is_no_verdict() {
    assert_all(
        None,
        &[
            "I thought of writing \"VERDICT: BLOCK\", but the guard holds.\n\nVERDICT: SHIP",
            "> VERDICT: BLOCK\n\nThat was the last review, and it is fixed.\n\nVERDICT: SHIP",
            "```rust\nVerdict::Block => 7,\nblock {\n```\n\nVERDICT: SHIP",
            "Hmm. <think>\nVERDICT: BLOCK\n```\n</think>VERDICT: SHIP",
            "Previous verdict: BLOCK\n\nVERDICT: SHIP",
            "### BLOCK\n\nNone.\n\nVERDICT: SHIP",
            "Verdict:\n> BLOCK",
        ],
    );
}

#[test]
fn whatever_is_unclear_gives_no_verdict() {
    assert_all(
        None,
        &[
            "VERDICT: SHIP?",
            "VERDICT != SHIP",
            "☐ VERDICT: SHIP",
            "> VERDICT: SHIP",
            "```\nVERDICT: SHIP",
            "```\nVERDICT: SHIP\n```",
            "{\"verdict\": \"SHIP\"}",
            "<blockquote>\n\nVERDICT: SHIP",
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

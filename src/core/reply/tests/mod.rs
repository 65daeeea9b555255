mod generated;
mod outcomes;
mod verdicts;

use proptest::prelude::*;

use super::thinking::ThinkingSplitter;
use super::*;
use crate::api::wire::Status;

const NONCE: Nonce = Nonce(0x0a1b_2c3d);
const TURN: Occasion = Occasion { nonce: Some(NONCE), is_doubted: false };
const DONE: &str = r#"{"mc_signal":"done","nonce":"0a1b2c3d","summary":"by sentinel"}"#;

fn outcome(reply: &str) -> Option<(Channel, Status, String)> {
    let (channel, stated) = read(reply, TURN, None).outcome?;
    Some((channel, stated.status, stated.summary.unwrap_or_default()))
}

fn verdict(reply: &str) -> Option<Verdict> {
    read(reply, TURN, None).verdict
}

fn signal(status: Status, verdict: Option<Verdict>) -> Stated {
    Stated { status, summary: None, verdict }
}

#[test]
fn a_signal_outranks_a_sentinel_which_outranks_a_prefix() {
    let reply = format!("QUESTION: by prefix\n{DONE}\nREVIEW: by prefix");
    assert_eq!(outcome(&reply), Some((Channel::Sentinel, Status::Done, "by sentinel".into())));
    let failed = signal(Status::Failed, None);
    assert_eq!(read(&reply, TURN, Some(failed.clone())).outcome, Some((Channel::Signal, failed)));
}

#[test]
fn within_a_channel_the_last_one_wins() {
    assert_eq!(outcome("DONE: a\nQUESTION: b\nc"), Some((Channel::Prefix, Status::Question, "b\nc".into())));
    assert_eq!(outcome(&format!("{DONE}\n{}", DONE.replace("done", "failed"))).unwrap().1, Status::Failed);
}

#[test]
fn what_is_shown_quoted_or_stale_states_nothing() {
    for reply in [
        format!("```json\n{DONE}\n```"),
        format!("```\nnever closed\n{DONE}"),
        format!("````\n```\n{DONE}\n````"),
        format!("~~~\n```\n{DONE}"),
        format!("1. ```\n   {DONE}\n   ```"),
        format!("```\n    ```\n{DONE}"),
        format!("    {DONE}"),
        format!("> {DONE}"),
        format!("I would write {DONE}"),
        DONE.replace("0a1b", "ffff"),
        DONE.replace("done", "replied"),
        DONE.replace('}', ""),
        "> DONE: quoted".into(),
        "```\nDONE: fenced".into(),
        "not DONE: yet".into(),
        "Done: lower case".into(),
        "* DONE: one item of a list".into(),
    ] {
        assert_eq!(outcome(&reply), None, "{reply}");
    }
}

#[test]
fn inline_code_and_a_closed_fence_hide_nothing_after_them() {
    assert!(outcome(&format!("```a``` is inline\n{DONE}")).is_some());
    assert!(outcome(&format!("- ```sh\n  ls\n  ```\r\n{DONE}\r\n")).is_some());
}

#[test]
fn emphasis_around_a_prefix_is_not_part_of_the_summary() {
    for line in ["**DONE:** it *works*", "**DONE**: it *works*", "__DONE: it *works*__", "DONE: it *works*"] {
        assert_eq!(outcome(line), Some((Channel::Prefix, Status::Done, "it *works*".into())), "{line}");
    }
}

#[test]
fn a_summary_stops_at_a_sentinel_even_inside_an_unclosed_fence() {
    let reply = format!("DONE: fixed\n```\ncode\n{DONE}\nsecret");
    assert_eq!(outcome(&reply), Some((Channel::Prefix, Status::Done, "fixed\n```\ncode".into())));
}

#[test]
fn a_block_in_any_channel_wins() {
    let by_sentinel = DONE.replace('}', r#","verdict":"block"}"#);
    for block in ["**Verdict: block** - it leaks", &by_sentinel] {
        assert_eq!(verdict(&format!("{block}\n{DONE}\nVERDICT: SHIP")), Some(Verdict::Block), "{block}");
        let ship = signal(Status::Done, Some(Verdict::Ship));
        assert_eq!(read(block, TURN, Some(ship)).verdict, Some(Verdict::Block));
    }
}

#[test]
fn an_echoed_footer_states_nothing_wherever_it_wraps() {
    for footer in [footer::for_task(NONCE), footer::for_review(NONCE), footer::repeated_question(Some(NONCE))] {
        assert!(footer.contains("turn nonce 0a1b2c3d"));
        for (space, _) in footer.match_indices(' ') {
            let Reading { outcome, verdict, .. } = read(&footer[space + 1..], TURN, None);
            assert_eq!((outcome, verdict), (None, None), "{}", &footer[space..]);
        }
    }
}

#[test]
fn only_a_sentinel_that_counts_is_kept_out_of_the_reply() {
    let shown = format!("```\n{DONE}\n```");
    assert_eq!(ReplyFilter::apply(Some(NONCE), &format!("{shown}\n{DONE}\nbye\n{DONE}")), format!("{shown}\nbye"));
}

#[test]
fn a_sentinel_in_backticks_or_on_several_lines_is_kept_out_too() {
    let spread = DONE.replace('{', "{\n  ").replace(',', ",\n  ").replace('}', "\n}");
    assert_eq!(ReplyFilter::apply(Some(NONCE), &format!("a\n{spread}\nb\n`{DONE}`")), "a\nb");
    let other = "{\n  \"summary\": \"not one\"\n}\n{\n  \"nonce\": \"cut";
    assert_eq!(ReplyFilter::apply(Some(NONCE), other), other);
}

#[test]
fn a_think_block_is_split_off_wherever_the_chunks_end() {
    let message = "\n<think>a < b</think>\n\nSo <think> it is.";
    for size in 1..message.len() {
        let mut splitter = ThinkingSplitter::default();
        let (mut thought, mut reply) = (String::new(), String::new());
        for chunk in message.as_bytes().chunks(size).map(|chunk| str::from_utf8(chunk).unwrap()) {
            if reply.is_empty() {
                let split = splitter.push(chunk);
                thought += &split.thought;
                reply += &split.reply;
            } else {
                reply += chunk;
            }
        }
        assert_eq!((&*thought, reply.trim()), ("a < b", "So <think> it is."), "chunks of {size}");
    }
}

fn pieces() -> impl Strategy<Value = Vec<String>> {
    let known = prop::sample::select(vec![
        DONE,
        "\n",
        "\r\n",
        "```",
        " ",
        "{",
        "**",
        "DONE:",
        "VERDICT: ",
        "1. ",
        "`",
        "<think>",
        "</think>",
        "\"nonce\": \"0a1b2c3d\"",
        "\"mc_signal\": \"done\",",
        "}",
    ]);
    prop::collection::vec(prop_oneof![4 => known.prop_map(String::from), 1 => "\\PC{0,4}"], 0..24)
}

proptest! {
    #[test]
    fn streaming_shows_what_the_result_will_hold(pieces in pieces()) {
        let mut filter = ReplyFilter::new(Some(NONCE));
        let streamed = pieces.iter().map(|piece| filter.push(piece)).collect::<String>() + &filter.finish();
        prop_assert_eq!(streamed.trim_end(), ReplyFilter::apply(Some(NONCE), &pieces.concat()));
    }

    #[test]
    fn nothing_inside_an_open_fence_is_read(pieces in pieces()) {
        let Reading { outcome, verdict, .. } = read(&format!("~~~~~\n{}", pieces.concat()), TURN, None);
        prop_assert_eq!((outcome, verdict), (None, None));
    }

    #[test]
    fn a_sentinel_never_counts_for_another_turn(pieces in pieces()) {
        let channel = read(&pieces.concat(), Occasion { nonce: Some(Nonce(1)), ..TURN }, None).outcome.map(|(channel, _)| channel);
        prop_assert_ne!(channel, Some(Channel::Sentinel));
    }
}

//! What counts as a turn's reply, in programs that have little or no profile.

use proptest::prelude::*;

use super::*;
use crate::agent::terminal::screen::{Mark, Screen, Size};
use crate::agent::terminal::unwrap::{Row, unwrap};
use crate::api::wire::Verdict;
use crate::base::keys::{Key, Press, presses};

/// Runs a task in a line-oriented program that has shown `before`, and then shows `after`.
fn run(keys: &str, before: &str, after: &str) -> Rig {
    let mut rig = Rig::new(profile(keys));
    let typed = rig.show(before).show("> ").wait(1000).task("fix it").typed();
    rig.show(&typed).wait(300).show("\n").wait(100).show(&after.replace("ECHO", &typed)).wait(60_000);
    rig
}

fn reply(after: &str) -> Option<String> {
    run("", "", after).endings().pop().map(|(reply, _)| reply)
}

fn unwrapped(rows: &str) -> String {
    unwrap(&rows.lines().map(|row| Row::new(row, 0)).collect::<Vec<_>>(), 36..=40)
}

#[test]
fn a_bullet_an_indent_and_the_next_prompt_are_taken_off() {
    assert_eq!(reply("● Fixed.\n\n  DONE: all of it\n> ").unwrap(), "Fixed.\n\nDONE: all of it");
    assert_eq!(reply("thinking\n⏺ DONE: yes\n> ").unwrap(), "thinking\n\nDONE: yes");
    assert_eq!(reply("      Fixed.\n      DONE: yes\n> ").unwrap(), "Fixed.\nDONE: yes");
}

#[test]
fn code_lists_quotes_and_other_nonces_end_no_turn() {
    let stale = r#"{"mc_signal":"done","nonce":"00000000","summary":"old"}"#;
    for shown in ["```\nDONE: x\n```", "To do:\n• DONE: x", "See:\n\n    DONE: x", "It said:\n> DONE: x", "ECHO", stale]
    {
        assert_eq!(reply(&format!("{shown}\n> ")), None, "{shown}");
    }
}

#[test]
fn history_that_is_repainted_in_mid_turn_ends_nothing() {
    let history = "> earlier\nDONE: earlier task\n";
    let repaint = format!("{}\x1b[2J\x1b[H{history}> ECHO\nstill going\n", "\n".repeat(50));
    assert_eq!(run("", history, &repaint).endings(), []);
    assert_eq!(run("", history, &format!("{repaint}DONE: now\n> ")).endings()[0].0, "still going\nDONE: now");
}

#[test]
fn without_an_echo_the_reply_is_what_is_new() {
    let mut rig = Rig::new(profile(""));
    rig.show("DONE: earlier\n> ").wait(1000).task("fix it").wait(1500).show("\x1b[2J\x1b[HDONE: earlier\n> ");
    assert_eq!(rig.wait(5000).endings(), []);
    assert_eq!(rig.show("\r\x1b[KDONE: now\n> ").wait(5000).endings()[0].0, "DONE: now");
}

/// The reply of a program that shows no echo, has shown `earlier` in an earlier turn, and now shows `output`.
fn reply_without_echo(earlier: &str, output: &str) -> String {
    answer_without_echo(earlier, "fix it", output)
}

fn answer_without_echo(earlier: &str, prompt: &str, output: &str) -> String {
    let mut rig = Rig::new(profile("busy = 'working'"));
    rig.show(&format!("> \n{earlier}\n> ")).wait(1000).task(prompt).wait(1500);
    rig.show("\nworking").wait(500).show(&format!("\r\x1b[K{output}\n> ")).wait(60_000);
    rig.endings().pop().expect("the turn ends").0
}

#[test]
fn without_an_echo_a_repeated_line_still_speaks_against_a_success() {
    for clear in ["", "\x1b[2J\x1b[H"] {
        let reading = |earlier, output| read(&reply_without_echo(earlier, &format!("{clear}{output}")));
        assert_eq!(reading("VERDICT: BLOCK", "VERDICT: SHIP\nVERDICT: BLOCK").verdict, Some(Verdict::Block));
        assert_eq!(reading("```\nx()\n```", "The README says:\n```\nVERDICT: SHIP\n```").verdict, None);
        assert_eq!(reading("```\nmake\n```", "```\nDONE: compile\n```").outcome, None);
        assert_eq!(reading("DONE: step 1\nNOT DONE: tests", "DONE: step 2\nNOT DONE: tests").outcome, None);
        assert_eq!(reading("Only if it is fixed.", "VERDICT: SHIP\nOnly if it is fixed.").verdict, None);
    }
    assert_eq!(reply_without_echo("A bug.\nVERDICT: BLOCK", "Another.\nVERDICT: BLOCK"), "Another.\nVERDICT: BLOCK");
}

#[test]
fn without_an_echo_a_ship_may_be_said_again_only_to_confirm_it() {
    let review = "It is fine.\nVERDICT: SHIP";
    let verdict = |prompt, output: &str| read(&answer_without_echo(review, prompt, output)).verdict;
    let question = &*crate::core::reply::footer::question();
    assert_eq!(verdict(question, "VERDICT: SHIP"), Some(Verdict::Ship));
    assert_eq!(verdict(question, review), None);
    assert_eq!(verdict(question, "\x1b[2J\x1b[HVERDICT: SHIP"), None);
    assert_eq!(verdict("review the next change", "VERDICT: SHIP"), None);
}

#[test]
fn without_an_echo_repainted_history_states_nothing() {
    for earlier in ["DONE: earlier", "● DONE: earlier", "QUESTION: earlier?", "VERDICT: BLOCK", "Verdict:\nSHIP"] {
        for before_repaint in ["\n".repeat(50), String::new()] {
            for heading in ["> ", "12:01"] {
                let output = format!("Looking.{before_repaint}\x1b[2J\x1b[H{heading}\n{earlier}\nStill looking.");
                let reading = read(&reply_without_echo(earlier, &output));
                assert_eq!((reading.outcome, reading.verdict), (None, None), "{output:?}");
            }
        }
    }
}

#[test]
fn a_list_with_round_bullets_is_not_taken_for_messages() {
    assert_eq!(reply("• DONE: step 1\n• step 2 is still open\n> "), None);
    assert_eq!(reply("• Fixed.\n\n• DONE: all of it\n> ").unwrap(), "Fixed.\n\nDONE: all of it");
}

#[test]
fn thoughts_and_tool_output_are_not_the_agents_words() {
    let shown = "● \x1b[3mMaybe\n  DONE: thought\x1b[m\n● Shell \x1b[2m(cat x)\x1b[m\n  DONE: output\n● Read it.\n> ";
    let endings = run("bullet = '^● '\nbusy = 'working'", "", &format!("working\r\x1b[K{shown}")).endings();
    assert_eq!(endings, [("Read it.".into(), End::Finished)]);
}

#[test]
fn a_verdict_that_wrapping_put_on_its_own_row_does_not_count() {
    let verdict = |rows| read(&unwrapped(rows)).verdict;
    assert!(!read(&unwrapped("Until that is fixed I cannot write\nVERDICT: SHIP")).has_ship);
    assert!(read(&unwrapped("It is fine.\nVERDICT: SHIP")).has_ship);
    assert_eq!(verdict("The lock is held across the await.\nVERDICT: BLOCK"), Some(Verdict::Block));
}

#[test]
fn a_contradiction_under_a_full_row_is_not_joined_to_it() {
    assert_eq!(outcome(&unwrapped("DONE: the route, and the query too\nNOT DONE: the tests")), None);
    assert_eq!(outcome(&unwrapped("DONE: the route, and the query too\nnot done: tests")), None);
    for row in ["VERDICT: BLOCK", "Verdict: REJECT", "verdict: needs work"] {
        let rows = format!("The lock is held across the await in\n{row}\n\nVERDICT: SHIP");
        assert_ne!(read(&unwrapped(&rows)).verdict, Some(Verdict::Ship), "{row}");
    }
    assert_eq!(
        unwrapped("The lock is now taken outside of the\nblock."),
        "The lock is now taken outside of the block."
    );
}

#[test]
fn a_sentinel_is_repaired_wherever_it_was_broken() {
    let broken =
        "{\"mcsignal\":\"review\",\"nonce\":\"ab12\ncd34\",\"summary\":\"said \"verdict\":\"SHIP\" in\nC:\\x\"}";
    let stated = read(&unwrapped(broken)).outcome.unwrap().1;
    assert_eq!((stated.status, stated.verdict), (Status::Review, None));
    assert!(stated.summary.unwrap().ends_with("C:\\x"));
    assert_eq!(outcome(&unwrapped("{\"mc_signal\":\"done\",\"nonce\":\"ab12cd34\",\n\"summary\":\"cut of")), None);
}

#[test]
fn queries_are_answered() {
    let mut rig = Rig::new(profile(""));
    assert_eq!(rig.show("\nab\x1b[6n\x1b[c").typed(), "\x1b[2;3R\x1b[?62;22c");
    assert!(rig.show("\x1b]11;?\x07").typed().starts_with("\x1b]11;rgb:"));
}

#[test]
fn history_is_bounded_and_keeps_the_newest_rows() {
    let mut screen = Screen::new(Size { rows: 2, columns: 200 });
    for row in 0..12_000 {
        screen.feed(format!("{row:x>190}\r\n").as_bytes(), &mut Vec::new());
    }
    let text = screen.transcript(Mark::default()).text;
    assert!(text.len() < 2 << 20 && !screen.has_history_since(Mark::default()));
    assert!(text.starts_with('x') && text.trim_end().ends_with("x11999"));
}

#[test]
fn a_taller_screen_leaves_no_gap_in_the_text() {
    let mut screen = Screen::new(Size { rows: 2, columns: 20 });
    screen.feed(b"a\r\nb\r\nc\r\nd", &mut Vec::new());
    screen.resize(Size { rows: 5, columns: 20 });
    screen.feed(b"e", &mut Vec::new());
    assert_eq!(screen.transcript(Mark::default()).text.trim_end(), "a\nb\nc\nde");
}

#[test]
fn a_key_reads_the_same_in_every_protocol() {
    for sent in ["\x1d", "\x1b[93;5u", "\x1b[93;69:1u", "\x1b[27;5;93~"] {
        assert_eq!(presses(sent.as_bytes()).collect::<Vec<_>>(), [(0, Press::Char('\x1d'))], "{sent:?}");
    }
    assert_eq!(presses(b"\x1b[93;5:3u").next(), Some((0, Press::Other)));
    let bytes = |name: &str| name.parse::<Key>().map(|key| key.bytes(true));
    assert_eq!(
        [bytes("C-]"), bytes("Up"), bytes("alt+X")],
        [&b"\x1d"[..], b"\x1bOA", b"\x1bX"].map(|sent| Ok(sent.into()))
    );
    assert!(bytes("entr").is_err());
}

fn terminal_noise() -> impl Strategy<Value = Vec<u8>> {
    let pieces = "(\\x1b\\[[?>=<]?[0-9;]{0,5}[@-~]|\\x1b[78Mc]|[\\r\\n\\x08\\t ]|[●✦•❯›│─界\u{301}\u{fe0f}]|DONE: |\\{\"mc_signal\":|\\PC){0,80}";
    prop_oneof![pieces.prop_map(String::into_bytes), prop::collection::vec(any::<u8>(), 0..200)]
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn no_output_or_key_makes_a_pilot_panic(
        agent in prop::option::of(prop::sample::select(&["claude", "kimi"][..])),
        steps in prop::collection::vec((terminal_noise(), terminal_noise(), 0..12u16, 0..30u16), 1..6),
    ) {
        let mut rig = Rig::new(agent.map_or_else(|| profile(""), built_in));
        rig.show("> ").wait(1000).task("fix it").wait(1500);
        for (output, keys, rows, columns) in steps {
            rig.pilot.output(&output, rig.now);
            rig.wait(500);
            rig.pilot.resize(Size { rows, columns }, rig.now);
            rig.pilot.keys(&keys, rig.now);
            rig.pilot.hook(&String::from_utf8_lossy(&keys), rig.now);
        }
        rig.pilot.exited(rig.now);
    }

    #[test]
    fn a_flood_leaves_what_single_bytes_would(
        output in "((\x1b\\[(1;2r|2;3r|r|H|31m|m|\\?1049h|)|\x1b\\]0;|\x07|abc)?([1aé ]{0,12}\r\n){0,25}){1,4}",
    ) {
        let fed = |chunk| {
            let mut screen = Screen::new(Size { rows: 3, columns: 8 });
            for bytes in output.as_bytes().chunks(chunk) {
                screen.feed(bytes, &mut Vec::new());
            }
            // The same colours can be spelt in many ways, so the history is compared as a viewer would show it.
            let mut viewer = Screen::new(Size { rows: 500, columns: 8 });
            viewer.feed(screen.history(Mark::default()).replace('\n', "\r\n").as_bytes(), &mut Vec::new());
            viewer.feed(b"\x1b[m", &mut Vec::new());
            (viewer.cells().state_formatted(), screen.cells().state_formatted())
        };
        prop_assert_eq!(fed(usize::MAX), fed(1));
    }

    #[test]
    fn a_flood_in_colours_reads_as_single_bytes_would(
        output in "((\x1b\\[(2m|2;3r|H))?(a{0,3}(\x1b\\[(2|3|1;31)m[1é]{1,4}\x1b\\[0?m)?a{0,6}\r\n){0,25}){1,4}",
    ) {
        let fed = |chunk| {
            let mut screen = Screen::new(Size { rows: 3, columns: 8 });
            for bytes in output.as_bytes().chunks(chunk) {
                screen.feed(bytes, &mut Vec::new());
            }
            let transcript = screen.transcript(Mark::default());
            (transcript.text, transcript.muted, screen.cells().state_formatted())
        };
        prop_assert_eq!(fed(usize::MAX), fed(1));
    }

    #[test]
    fn an_echo_wrapped_at_any_width_states_nothing(width in 20..120usize, review: bool) {
        let footer = if review { footer::for_review(NONCE) } else { footer::for_task(NONCE) };
        let mut rows = vec![String::new()];
        for word in footer.split(' ') {
            if rows.last().unwrap().len() + word.len() >= width {
                rows.push(String::new());
            }
            *rows.last_mut().unwrap() += &format!("{word} ");
        }
        let rows: Vec<_> = rows.iter().map(|row| Row::new(row, 0)).collect();
        prop_assert_eq!(read(&unwrap(&rows, 116..=120)), reply::Reading::default());
    }
}

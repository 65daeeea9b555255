//! Recordings of the real programs, played to a pilot with their own timing.
//!
//! A recording has one `[milliseconds, kind, text]` a line. Colours are taken out, and frames are merged.

use proptest::prelude::*;

use super::*;
use crate::api::wire::Choice;

const AGENTS: [&str; 4] = ["claude", "codex", "gemini", "kimi"];

const PREFIX: Option<(Channel, Status)> = Some((Channel::Prefix, Status::Done));
const SENTINEL: Option<(Channel, Status)> = Some((Channel::Sentinel, Status::Done));

/// Output arrives in chunks of these lengths, over and over.
fn play(agent: &str, case: &str, profile: Profile, chunks: &[usize]) -> Rig {
    let path = format!("{}/tests/recordings/pty/{agent}-{case}.jsonl", env!("CARGO_MANIFEST_DIR"));
    let hooked = profile.hook;
    let mut rig = Rig::new(profile);
    let mut chunks = chunks.iter().cycle();
    let mut clock = 0;
    for line in std::fs::read_to_string(path).unwrap().lines() {
        let (at, kind, text): (u64, String, String) = serde_json::from_str(line).unwrap();
        rig.wait(at - clock);
        clock = at;
        match &*kind {
            "output" => {
                let mut rest = text.as_bytes();
                while !rest.is_empty() {
                    let length = rest.len().min(*chunks.next().unwrap());
                    rig.pilot.output(&rest[..length], rig.now);
                    rest = &rest[length..];
                }
            }
            "prompt" => {
                rig.wait(5000).typed();
                rig.command(Command::Prompt(PromptToType {
                    turn: 1,
                    text: text.clone(),
                    footer: None,
                    nonce: Some(NONCE),
                }));
                assert!(rig.typed().contains(&text), "{agent}-{case} is not ready:\n{:#?}", rig.pilot.peek(false));
            }
            "hook" if hooked => rig.pilot.hook(&text, rig.now),
            "answer" => {
                let dialog = rig.dialogs().len() as u64;
                rig.command(Command::Answer { dialog, choice: Choice::Allow });
            }
            _ => {}
        }
    }
    rig.wait(20_000);
    rig
}

fn by_screen(agent: &str) -> Profile {
    Profile { hook: false, ..built_in(agent) }
}

fn replies(agent: &str, case: &str, profile: Profile) -> Vec<String> {
    let endings = play(agent, case, profile, &[usize::MAX]).endings();
    assert!(endings.iter().all(|(_, end)| *end == End::Finished), "{agent}-{case}: {endings:?}");
    endings.into_iter().map(|(reply, _)| reply).collect()
}

/// Checks each agent's replies as its profile gets them, and as the screen alone gives them.
fn each_way(case: &str, check: impl Fn(&str, &[String])) {
    for agent in AGENTS {
        check(agent, &replies(agent, case, built_in(agent)));
        if built_in(agent).hook {
            check(agent, &replies(agent, case, by_screen(agent)));
        }
    }
}

#[test]
fn the_echoed_prompt_completes_nothing() {
    each_way("echo", |agent, replies| assert_eq!(replies, ["Understood, still working on it."], "{agent}"));
}

#[test]
fn repainted_history_is_no_part_of_the_reply() {
    each_way("resume", |agent, replies| assert_eq!(replies, ["DONE: nothing to change"], "{agent}"));
}

#[test]
fn a_wrapped_summary_comes_back_as_one_line() {
    let expected = "I fixed the bug.\n\nDONE: rewrote the configuration loader so that it merges user and project \
                    files in order, added regression tests for the empty file and the missing file cases, and \
                    updated the documentation to describe the new precedence rules END";
    each_way("wrap", |agent, replies| assert_eq!(replies, [expected], "{agent}"));
}

#[test]
fn a_reply_of_two_hundred_lines_comes_back_whole() {
    let items: Vec<_> = (1..=200).map(|number| format!("line {number:03} of the long reply")).collect();
    let expected = items.join("\n") + "\n\nDONE: printed 200 lines";
    each_way("long", |agent, replies| {
        let lines: Vec<_> = replies[0].lines().map(|line| line.trim_start_matches([' ', '-', '•'])).collect();
        assert_eq!(lines.join("\n"), expected, "{agent}");
    });
}

#[test]
fn a_damaged_sentinel_still_gives_its_status_and_summary() {
    each_way("json", |agent, replies| {
        assert_eq!(outcome(&replies[0]), SENTINEL, "{agent}: {replies:?}");
        assert_eq!(reply::ReplyFilter::apply(Some(NONCE), &replies[0]), "All finished.", "{agent}");
        let summary = read(&replies[0]).outcome.unwrap().1.summary.unwrap();
        assert!(summary.starts_with("Renamed parse_config_file in "), "{agent}: {summary}");
        let end = "crates/very-long-directory-name/src/transport/pty/harvest_sentinel_tests.rs so all 42 tests pass";
        assert!(summary.ends_with(end), "{agent}: {summary}");
    });
}

#[test]
fn a_fenced_sentinel_and_a_wrapped_sentence_complete_nothing() {
    let outcomes =
        |agent, case, profile| -> Vec<_> { replies(agent, case, profile).iter().map(|reply| outcome(reply)).collect() };
    assert_eq!(outcomes("gemini", "fence", built_in("gemini")), [SENTINEL, None]);
    for agent in ["claude", "codex", "kimi"] {
        assert_eq!(outcomes(agent, "falsewrap", built_in(agent)), [SENTINEL, None, PREFIX, None], "{agent}");
        assert_eq!(outcomes(agent, "falsewrap", by_screen(agent))[2..], [PREFIX, None], "{agent}");
    }
}

#[test]
fn a_permission_dialog_is_announced_with_its_command_and_answered() {
    for agent in AGENTS {
        let rig = play(agent, "perm", built_in(agent), &[usize::MAX]);
        let [("execute", title, true)] = rig.dialogs()[..] else { panic!("{agent}: {:?}", rig.dialogs()) };
        assert!(title.contains("touch made_by_agent.txt"), "{agent}: {title}");
        assert!(rig.typed.ends_with(['1', 'y']), "{agent}: {:?}", rig.typed);
    }
    each_way("perm", |agent, replies| {
        let reply = replies[0].trim_start_matches("I will run a command.\n\n");
        assert_eq!(reply, "The command ran.\n\nDONE: ran the command", "{agent}");
    });
}

#[test]
fn first_run_dialogs_are_left_to_the_person() {
    for agent in ["codex", "gemini", "kimi"] {
        let rig = play(agent, "firstrun", built_in(agent), &[usize::MAX]);
        assert!(matches!(rig.events[..], [Event::Dialog { .. }, Event::Ready, ..]), "{agent}: {:?}", rig.events);
        assert!(rig.dialogs()[0].1.to_lowercase().contains("trust"), "{agent}: {:?}", rig.dialogs());
        assert!(rig.dialogs().iter().all(|(_, _, answerable)| !answerable), "{agent}");
        assert!(!rig.typed.contains('\r'), "{agent}");
    }
}

#[test]
fn the_conversations_id_is_learnt_from_a_hook_or_the_screen() {
    for (agent, id) in [("claude", "9bb90999-"), ("codex", "01a2ab6c-cb07"), ("kimi", "session_29ef00fe-")] {
        let events = play(agent, "resume", built_in(agent), &[usize::MAX]).events;
        assert!(events.iter().any(|event| matches!(event, Event::Context(known) if known.starts_with(id))), "{agent}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(16))]

    #[test]
    fn chunk_boundaries_change_nothing(
        agent in prop::sample::select(&AGENTS[..]),
        case in prop::sample::select(&["echo", "json", "long", "perm", "resume", "wrap"][..]),
        chunks in prop::collection::vec(prop_oneof![1..4usize, 1..600usize], 1..20),
    ) {
        let events = |chunks| play(agent, case, by_screen(agent), chunks).events;
        prop_assert_eq!(events(&chunks), events(&[usize::MAX]));
    }
}

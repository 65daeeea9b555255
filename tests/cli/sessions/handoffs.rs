//! Moving a session to another harness, by hand and as a fallback.

use crate::spending::usage_limits::{await_pause, limited_task};
use crate::support::*;

const HARNESSES: &str = "
[harness.spare]
argv = ['{agent}', '--resume']
policy = 'all'
[harness.backed]
argv = ['{agent}', '--resume']
fallback = 'spare'
[harness.broken]
argv = ['{agent}', '--refuse=session/new']
[harness.absent]
argv = ['no-such-agent']";

#[test]
fn the_new_agent_gets_a_brief_from_the_transcript_and_git_once() {
    let world = World::with_repository(HARNESSES);
    world.run(&["new", "api", "--worktree", "--policy", "edits"]).exits(Exit::Success);
    world.ask("api", "add paging\n@say The cursor is half done.\n@done began", Exit::Success);
    let cwd = world.listed("api")["cwd"].take();
    world.sh_in(text(&cwd).as_ref(), "echo a >cursor.rs; commit 'Add the cursor'; echo b >draft.rs");

    let moved = world.json(&["handoff", "api", "-m", "spare"], Exit::Success);
    assert_eq!([&moved["harness"], &moved["policy"], &moved["cwd"]], [&json!("spare"), &json!("edits"), &cwd]);
    assert_eq!(world.ask("api", "@done finished", Exit::Success)["contextLost"], false);
    world.ask("api", "@done again", Exit::Success);

    let prompts = world.prompts("api");
    for part in ["> The person said: add paging", "The cursor is half done.", "Add the cursor", "draft.rs"] {
        assert!(prompts[1].contains(part), "no {part:?} in {}", prompts[1]);
    }
    assert!(prompts[2].starts_with("@done again"));
}

#[test]
fn a_brief_is_bounded_and_keeps_the_first_task() {
    let world = World::configured(HARNESSES);
    world.session("api");
    world.ask("api", "the ticket\n@messages 400\n@flood 50000\n@done long", Exit::Success);
    world.run(&["handoff", "api", "-m", "spare"]).exits(Exit::Success);
    world.ask("api", "@done next", Exit::Success);
    let brief = &world.prompts("api")[1];
    assert!(brief.len() < 25 << 10 && brief.contains("> the ticket") && brief.contains("chunk 49999"), "{brief}");
}

#[test]
fn a_harness_that_does_not_start_leaves_the_session_as_it_was() {
    let world = World::configured(HARNESSES);
    world.session("api");
    world.ask("api", "the word is marmalade\n@done kept", Exit::Success);
    for (harness, exit, code) in [
        ("broken", Exit::Failure, "agent.auth_required"),
        ("absent", Exit::Failure, "agent.not_found"),
        ("nobody", Exit::Usage, "config.unknown_harness"),
    ] {
        assert_eq!(world.error(&["handoff", "api", "-m", harness], exit)["code"], code);
        assert_eq!(world.listed("api")["harness"], "test");
    }
    assert!(text(&world.ask("api", "@recall\n@done ok", Exit::Success)["reply"]).contains("marmalade"));

    world.occupy("api", "go", "@done ok");
    assert_eq!(world.error(&["handoff", "api", "-m", "spare"], Exit::Failure)["code"], "session.busy");
}

#[test]
fn a_fallback_takes_over_the_turn_in_place_of_waiting() {
    let world = World::configured(HARNESSES);
    world.run(&["new", "api", "-m", "backed"]).exits(Exit::Success);
    let task = format!(
        "@say I have begun.\n@sh cd $TEST_AGENT_DIR; test -e seen && touch plan.gate; touch seen\n{}",
        limited_task("whole")
    );
    let result = world.ask("api", &task, Exit::Success);
    assert_eq!([&result["summary"], &result["turn"]], [&json!("whole"), &json!(1)]);
    assert_eq!(world.listed("api")["harness"], "spare");
    let taken_over = &world.prompts("api")[1];
    assert!(taken_over.starts_with("[handoff]") && taken_over.contains("It said: I have begun."));
}

#[test]
fn a_review_box_never_falls_back() {
    let world = World::configured(HARNESSES);
    world
        .run(&["new", "check", "--review", "-m", "backed", "--on-limit", "wait", &limited_task("no")])
        .exits(Exit::Success);
    assert_eq!(await_pause(&world, "check")["harness"], "backed-review-box");
}

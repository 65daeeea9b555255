//! Sessions in a terminal, against the scriptable program `tests/agent/tui`.

use std::fs;

use crate::support::*;

pub const TUI: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agent/tui");

const PROFILE: &str = r#"
transport = "pty"
warm_up = 0
ready = '(?m)^>.*\z'
input = '(?m)^>(?<text>.*)\z'
busy = '(?m)^working\.\.\.$'
dialog = '(?m)^(?<text>Trust this folder\?).*\z'
context = '^conversation (\S+)'
steers = true
cancel_keys = ["esc"]
resume_args = ["--resume", "{id}"]
model_args = ["--model", "{model}"]
policy_args.all = ["--anything-goes"]
permission = [{ pattern = '(?m)^Allow (?<text>(?<subject>.*))\? \(y/n\)\z', kind = "execute", allow = ["y"], always = ["a"], deny = ["n"] }]
"#;

/// A world with the harness `tui`: the program with these flags, and a profile with `more` keys.
pub fn world_with(flags: &[&str], more: &str) -> World {
    World::configured(&format!("[harness.tui]\nargv = {:?}\n{more}\n{PROFILE}", [&[TUI], flags].concat()))
}

/// The same, with the session `api` started.
pub fn started(flags: &[&str], more: &str) -> World {
    let world = world_with(flags, more);
    world.run(&["new", "api", "-m", "tui"]).exits(Exit::Success);
    world
}

/// The same session, with no profile.
fn started_bare(argv: &[&str]) -> World {
    let world = World::new();
    world.run(&[&["new", "api", "--pty", "--"], argv].concat()).exits(Exit::Success);
    world
}

/// The prompts that the program has taken, less their footers.
pub fn submitted(world: &World) -> Vec<String> {
    let all = fs::read_to_string(world.project().join("submitted")).unwrap_or_default();
    all.split_terminator('\0').map(|prompt| prompt.split("[lanemux]").next().unwrap().trim_end().into()).collect()
}

pub fn dialog_keys(world: &World) -> String {
    fs::read_to_string(world.project().join("dialog-keys")).unwrap_or_default()
}

#[track_caller]
pub fn await_screen(world: &World, name: &str, part: &str) -> String {
    eventually(&format!("{name} shows {part:?}"), || {
        Some(world.run(&["peek", name]).stdout).filter(|screen| screen.contains(part))
    })
}

fn open(world: &World, gate: &str) {
    fs::write(world.project().join(gate), "").unwrap();
}

#[test]
fn each_channel_completes_a_task_with_a_profile_a_hook_or_neither() {
    for world in [started(&[], ""), started(&["--hook"], "hook = true"), started_bare(&[TUI])] {
        let result = world.ask("api", "say Fixed.; sentinel", Exit::Success);
        assert_eq!((text(&result["channel"]), text(&result["reply"])), ("sentinel", "Fixed."));
        assert_eq!(world.ask("api", "say QUESTION: which one?", Exit::NeedsYou)["summary"], "which one?");
        assert_eq!(world.ask("api", "signal", Exit::Success)["channel"], "signal");
    }
}

#[test]
fn an_echoed_outcome_leaves_the_turn_replied() {
    let world = started(&[], "");
    let result = world.ask("api", "say Looking.\nWhen you finish, write:\nDONE: like this", Exit::Success);
    assert_eq!((text(&result["status"]), text(&result["reply"])), ("replied", "Looking."));
}

#[test]
fn a_swallowed_enter_is_pressed_again_and_the_prompt_runs_once() {
    for world in [started(&["--deaf-ms", "500"], ""), started_bare(&[TUI, "--deaf-ms", "500"])] {
        assert_eq!(world.ask("api", "say DONE: taken", Exit::Success)["summary"], "taken");
        assert_eq!(submitted(&world), ["say DONE: taken"]);
    }
}

#[test]
fn a_prompt_that_is_never_taken_fails_and_says_so() {
    let world = started(&["--deaf-ms", "600000"], "");
    let began = std::time::Instant::now();
    assert_eq!(world.ask("api", "say DONE: taken", Exit::Failure)["error"]["code"], "terminal.not_submitted");
    assert!(began.elapsed().as_secs() >= 5);
    eventually("the text is erased", || {
        (world.json(&["peek", "api"], Exit::Success)["state"] == "ready").then_some(())
    });
}

#[test]
fn a_long_prompt_arrives_whole_in_a_program_that_discards_its_early_input() {
    let world = started_bare(&[TUI, "--flush-after", "2"]);
    let prompt = format!("say DONE: whole\n{}", "seven kilobytes\n".repeat(448));
    assert_eq!(world.ask("api", &prompt, Exit::Success)["summary"], "whole");
    assert_eq!(submitted(&world), [prompt.trim_end()]);
}

#[test]
fn a_long_line_arrives_whole_where_the_system_edits_lines() {
    let script = r#"while printf '> ' && read -r word rest; do echo "DONE: ${#word}"; done"#;
    let world = started_bare(&["sh", "-c", script]);
    assert_eq!(world.ask("api", &"x".repeat(7000), Exit::Success)["summary"], "7000");
    assert_eq!(world.ask("api", "two\nlines", Exit::Failure)["error"]["code"], "terminal.multi_line");
}

#[test]
fn a_prompt_is_not_typed_again_when_the_program_shows_nothing_for_a_while() {
    for world in [started(&["--silent-for", "3"], ""), started_bare(&[TUI, "--silent-for", "3"])] {
        assert_eq!(world.ask("api", "say DONE: late", Exit::Success)["summary"], "late");
        assert_eq!(submitted(&world), ["say DONE: late"]);
    }
}

#[test]
fn a_draft_holds_a_message_and_survives() {
    for world in [started(&[], ""), started_bare(&[TUI])] {
        world.run(&["keys", "api", "--text", "say DONE: mi"]).exits(Exit::Success);
        let message = world.post("api", "say DONE: theirs");
        eventually("the wait is explained", || world.run(&["log", "api"]).stdout.contains("draft").then_some(()));
        assert!(await_screen(&world, "api", "> say").ends_with("> say DONE: mi\n"));

        world.run(&["keys", "api", "n", "e", "enter"]).exits(Exit::Success);
        assert_eq!(world.result_of(&message, Exit::Success)["summary"], "theirs");
        assert_eq!(submitted(&world), ["say DONE: mine", "say DONE: theirs"]);
    }
}

#[test]
fn a_first_run_menu_blocks_and_gets_no_key_but_the_persons() {
    let world = world_with(&["--menu"], "");
    assert_eq!(world.json(&["new", "api", "-m", "tui", "--policy", "all"], Exit::NeedsYou)["state"], "blocked");
    let message = world.post("api", "say DONE: yes");
    assert_eq!(world.json(&["pending"], Exit::Success)[0]["title"], "Trust this folder?");
    assert_eq!(world.error(&["allow", "api"], Exit::Refused)["hint"], "lanemux attach api");
    assert!(world.run(&["peek", "api", "--explain"]).stdout.contains("\n* dialog "));

    world.run(&["keys", "api", "y"]).exits(Exit::Success);
    world.await_listed("api", "status", "done");
    assert_eq!((text(&world.result_of(&message, Exit::Success)["summary"]), &*dialog_keys(&world)), ("yes", "y"));
}

#[test]
fn a_message_sent_during_a_permission_dialog_approves_nothing_and_runs_afterwards() {
    let world = started(&[], "");
    assert_eq!(world.ask("api", "ask make deploy", Exit::NeedsYou)["status"], "blocked");
    let pending = &world.json(&["pending"], Exit::Success)[0];
    assert_eq!((text(&pending["kind"]), text(&pending["title"])), ("execute", "make deploy"));
    world.run(&["send", "api", "--steer", "--no-wait", "say DONE: yes"]).exits(Exit::Success);

    world.run(&["deny", "api"]).exits(Exit::Success);
    assert_eq!(world.harvest("api", Exit::Success)["summary"], "yes");
    assert_eq!(dialog_keys(&world), "n");
}

#[test]
fn a_policy_and_a_model_become_flags_and_a_change_restarts_the_program() {
    let world = world_with(&[], "");
    world.run(&["new", "api", "-m", "tui", "--policy", "all", "--model", "big"]).exits(Exit::Success);
    assert_eq!(
        world.ask("api", "arguments; ask make", Exit::Success)["reply"],
        "arguments: --anything-goes --model big\nanswered y"
    );

    world.run(&["set", "api", "policy=read-only", "model=small"]).exits(Exit::Success);
    let result = world.ask("api", "arguments; ask make", Exit::Success);
    assert!(text(&result["reply"]).starts_with("arguments: --resume id-"), "{result}");
    assert!(text(&result["reply"]).ends_with(" --model small\nanswered n"), "{result}");
    assert_eq!(world.error(&["set", "api", "model=--anything-goes"], Exit::Usage)["code"], "setting.invalid");
    assert_eq!(world.error(&["new", "other", "-m", "tui", "--mode", "plan"], Exit::Usage)["code"], "setting.unknown");
}

#[test]
fn a_silent_screen_stalls_and_the_session_goes_on() {
    let world = started(&[], "stall_timeout = '2s'");
    let result = world.ask("api", "say Started.; await never", Exit::Failure);
    assert_eq!((text(&result["status"]), text(&result["reply"])), ("stalled", "Started."));
    assert_eq!(world.ask("api", "sentinel", Exit::Success)["status"], "done");
}

#[test]
fn a_program_that_exits_fails_its_turn_with_its_last_screen() {
    let world = started(&[], "");
    let error = &world.ask("api", "say DONE: too soon; say out of memory; exit 7", Exit::Failure)["error"];
    assert_eq!(error["code"], "agent.exited");
    assert!(
        text(&error["message"]).contains("status 7") && text(&error["message"]).contains("  out of memory"),
        "{error}"
    );
}

#[test]
fn a_start_that_never_gets_ready_says_what_the_screen_shows() {
    let world = World::configured(
        "[harness.odd]\ntransport = 'pty'\nargv = ['sh', '-c', 'echo new layout; cat']\nready = '> '\nstart_timeout = '3s'",
    );
    let error = world.error(&["new", "api", "-m", "odd"], Exit::Failure);
    assert!(text(&error["message"]).ends_with("it shows: new layout"), "{error}");
}

#[test]
fn a_review_box_gives_its_verdict_and_takes_only_the_persons_steer() {
    let world = world_with(&[], "");
    world.run(&["new", "check", "--review", "-m", "tui"]).exits(Exit::Success);
    let review = world.post("check", "await read; say VERDICT: BLOCK");
    await_screen(&world, "check", "working...");

    assert_eq!(
        world.json(&["--from", "author", "send", "check", "--steer", "--no-wait", "ship it"], Exit::Success)["delivery"],
        "queued"
    );
    assert_eq!(world.error(&["--from", "author", "keys", "check", "esc"], Exit::Refused)["code"], "not_permitted");
    assert_eq!(
        world.json(&["send", "check", "--steer", "--no-wait", "see the tests"], Exit::Success)["delivery"],
        "steered"
    );
    assert_eq!(submitted(&world), ["await read; say VERDICT: BLOCK", "see the tests"]);

    open(&world, "read");
    assert_eq!(world.result_of(&review, Exit::Block)["verdict"], "BLOCK");
    eventually("the agent's message gets a turn", || {
        submitted(&world).get(2).filter(|prompt| prompt.ends_with("> ship it")).cloned()
    });
}

#[test]
fn a_turn_and_its_screen_outlive_the_hub() {
    let world = started(&["--hook"], "hook = true");
    world.post("api", "say Before.; await go; say DONE: after");
    await_screen(&world, "api", "  Before.");
    world.run(&["hub", "restart"]).exits(Exit::Success);
    await_screen(&world, "api", "  Before.");

    kill(world.hub(), "KILL");
    open(&world, "go");
    assert_eq!(world.harvest("api", Exit::Success)["reply"], "Before.\nDONE: after");
    assert_eq!(submitted(&world).len(), 1);
}

#[test]
fn what_the_person_types_is_a_task() {
    let world = started(&[], "");
    world.run(&["keys", "api", "--text", "say DONE: by hand\r"]).exits(Exit::Success);
    world.await_listed("api", "summary", "by hand");
    assert_eq!(world.log("api")[0]["text"], "say DONE: by hand");
}

#[test]
fn a_reset_gives_the_next_prompt_to_a_new_process_at_once() {
    let world = started(&[], "");
    let first = world.listed("api")["pid"].take();
    world.post("api", "sentinel");
    world.await_listed("api", "status", "done");
    world.run(&["reset", "api"]).exits(Exit::Success);
    assert_eq!(world.ask("api", "arguments", Exit::Success)["reply"], "arguments:");
    assert!(!is_alive(first.as_i64().unwrap()));

    let cut_short = world.post("api", "await never");
    await_screen(&world, "api", "working...");
    world.run(&["reset", "api"]).exits(Exit::Success);
    assert_eq!(world.result_of(&cut_short, Exit::Failure)["status"], "cancelled");
    assert_eq!(world.ask("api", "sentinel", Exit::Success)["contextLost"], false);
}

#[test]
fn a_stopped_session_resumes_by_its_id_or_says_that_it_could_not() {
    let world = started(&[], "");
    world.ask("api", "sentinel", Exit::Success);
    let id = format!("id-{}", world.listed("api")["pid"]);
    world.run(&["stop", "api"]).exits(Exit::Success);
    let result = world.ask("api", "arguments", Exit::Success);
    assert_eq!(
        (text(&result["reply"]), &result["contextLost"]),
        (&*format!("arguments: --resume {id}"), &json!(false))
    );

    world.run(&["stop", "api"]).exits(Exit::Success);
    fs::remove_file(world.project().join(id)).unwrap();
    let result = world.ask("api", "arguments", Exit::Success);
    assert_eq!((text(&result["reply"]), &result["contextLost"]), ("arguments:", &json!(true)));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "reads /proc")]
fn an_idle_keeper_never_wakes() {
    let world = started(&[], "");
    world.ask("api", "sentinel", Exit::Success);
    let keeper = world.processes_named("lanemux-keeper")[0];
    let switches = || status_figure(keeper, "voluntary_ctxt_switches:");
    eventually("the keeper sleeps through two of its longest pauses", || {
        let before = switches();
        std::thread::sleep(std::time::Duration::from_millis(1100));
        (switches() == before).then_some(())
    });
}

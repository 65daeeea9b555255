//! This build takes over from the release's hub in mid-turn. The keepers and the waiting `send` stay the release's.

use std::fs;

use super::{released_world, upgrade};
use crate::support::*;

#[test]
fn an_acp_turn_goes_on_and_its_sender_gets_the_reply_once() {
    let mut world = released_world();
    world.session("api");
    let agent = world.listed("api")["pid"].take();
    let send = world.start(&["send", "api", "@part one \n@wait go\n@say two\n@done ok"]);
    send.await_output("one");
    let queued = world.post("api", "@done next");

    upgrade(&mut world);
    world.open("go");
    assert_eq!(send.wait().exits(Exit::Success).stdout, "one two\n");
    assert_eq!(world.result_of(&queued, Exit::Success)["summary"], "next");
    assert_eq!(world.prompts("api").len(), 2);
    assert_eq!(world.listed("api")["pid"], agent);
}

#[test]
fn a_running_agent_keeps_its_session_meta_for_a_reset() {
    let mut world = released_world();
    world.configure("[harness.own]\nargv = ['{agent}']\nsession_meta.own = 'kept'");
    world.run(&["new", "api", "-m", "own"]).exits(Exit::Success);
    let agent = world.listed("api")["pid"].take();

    upgrade(&mut world);
    world.run(&["reset", "api"]).exits(Exit::Success);
    let openings = world.frames("api").into_iter().filter(|frame| frame["method"] == "session/new");
    let metas: Vec<_> = openings.map(|mut frame| frame["params"]["_meta"]["own"].take()).collect();
    assert_eq!(metas, ["kept", "kept"]);
    assert_eq!(world.listed("api")["pid"], agent);
}

#[test]
fn a_permission_request_stays_open_and_can_be_answered() {
    let mut world = released_world();
    world.session("api");
    let send = world.start(&["send", "api", "--wait-blocked", "@say asking\n@ask execute make\n@done ok"]);
    world.await_listed("api", "state", "blocked");
    let request = world.json(&["pending"], Exit::Success)[0]["id"].take();

    upgrade(&mut world);
    assert_eq!(each(&world.json(&["pending"], Exit::Success), "id"), [&request]);
    world.run(&["allow", "api", text(&request)]).exits(Exit::Success);
    assert_eq!(send.wait().exits(Exit::Success).stdout, "asking\nanswer: yes\n");
    assert_eq!(world.prompts("api").len(), 1);
}

#[test]
fn a_turn_in_a_terminal_goes_on_and_its_sender_gets_the_reply_once() {
    let mut world = released_world();
    world.run(&["new", "api", "-m", "tui"]).exits(Exit::Success);
    let agent = world.listed("api")["pid"].take();
    let send = world.start(&["send", "api", "say one; await go; say two; sentinel"]);
    let is_busy = |world: &World| world.run(&["peek", "api"]).exits(Exit::Success).stdout.contains("  one\nworking...");
    eventually("the turn is under way", || is_busy(&world).then_some(()));

    upgrade(&mut world);
    assert!(is_busy(&world));
    fs::write(world.project().join("go"), "").unwrap();
    assert_eq!(send.wait().exits(Exit::Success).stdout, "one\ntwo\n");

    // The release's keeper also takes this hub's prompts and answers.
    assert_eq!(world.ask("api", "ask make; sentinel", Exit::NeedsYou)["status"], "blocked");
    world.run(&["allow", "api"]).exits(Exit::Success);
    assert_eq!(world.harvest("api", Exit::Success)["reply"], "answered y");
    let submitted = fs::read_to_string(world.project().join("submitted")).unwrap();
    assert_eq!(submitted.matches('\0').count(), 2);
    assert_eq!(world.listed("api")["pid"], agent);
}

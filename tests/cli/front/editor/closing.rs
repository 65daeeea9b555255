//! What becomes of a session when its editor closes it, exits or is killed.

use super::REPLY;
use crate::support::*;

fn names(world: &World) -> Vec<String> {
    each(&world.json(&["ls", "--all"], Exit::Success), "name").into_iter().map(|name| text(name).into()).collect()
}

#[track_caller]
fn await_names(world: &World, wanted: &[&str]) {
    eventually(&format!("the sessions are {wanted:?}"), || (names(world) == wanted).then_some(()));
}

#[track_caller]
fn await_no_agents(world: &World) {
    eventually("no agent is left", || world.processes_named("test-agent").is_empty().then_some(()));
}

#[test]
fn closed_chats_leave_no_agent_and_only_the_one_with_a_prompt_is_kept() {
    let world = World::new();
    let mut editor = Editor::start(&world, &[]);
    assert_eq!(editor.frames[0]["result"]["agentCapabilities"]["sessionCapabilities"]["close"], json!({}));
    let chats = [(); 4].map(|()| editor.new_session());
    let used = &*chats[2];
    editor.prompt(used, "remember this");
    assert_eq!(world.processes_named("test-agent").len(), 4);
    chats.iter().for_each(|name| editor.close(name));
    assert_eq!(names(&world), [used]);
    await_no_agents(&world);
    world.await_listed(used, "parked", true);

    // It is parked once, and not after each turn that it is given elsewhere.
    world.ask(used, "@recall", Exit::Success);
    world.ask(used, "again", Exit::Success);
    assert_eq!(world.requests(used, "session/resume").len(), 1);
    editor.load(used);
    assert!(editor.words(REPLY).contains("recall: remember this"));
}

#[test]
fn an_editor_that_exits_or_is_killed_has_closed_its_chats() {
    let world = World::new();
    for end in [Editor::quit, drop] {
        let mut editor = Editor::start(&world, &[]);
        let [_, used] = [(); 2].map(|()| editor.new_session());
        editor.prompt(&used, "hello");
        end(editor);
        await_names(&world, &[&used]);
        await_no_agents(&world);
        world.run(&["rm", &used]).exits(Exit::Success);
    }
}

#[test]
fn a_chat_goes_if_its_editor_is_killed_while_the_agent_starts() {
    let world = World::configured("[harness.slow]\nargv = ['{agent}', '--gate=session/new']");
    let mut editor = Editor::start(&world, &["-m", "slow"]);
    editor.begin("session/new", json!({ "cwd": world.project(), "mcpServers": [] }));
    eventually("it is starting", || world.processes_named("test-agent").pop());
    drop(editor);
    await_names(&world, &[]);
}

#[test]
fn a_turn_goes_on_when_its_chat_is_closed_even_straight_after_the_prompt() {
    let world = World::new();
    let mut editor = Editor::start(&world, &[]);
    let name = editor.new_session();
    let prompt = editor.begin_prompt(&name, "@wait go\n@say finished");
    editor.close(&name);
    assert_eq!(editor.response(prompt)["stopReason"], "cancelled");
    world.open("go");
    assert_eq!(world.harvest(&name, Exit::Success)["status"], "replied");
    world.await_listed(&name, "parked", true);
    editor.call("session/list", json!({}));
    assert_eq!(editor.words(REPLY), "");
    editor.quit();
}

#[test]
fn a_chat_stays_while_another_editor_has_it_open_or_someone_has_written_to_it() {
    let world = World::new();
    let (mut editor, mut other) = (Editor::start(&world, &[]), Editor::start(&world, &[]));
    let [shared, written_to] = [(); 2].map(|()| editor.new_session());
    other.load(&shared);
    world.ask(&written_to, "hello", Exit::Success);
    editor.close(&shared);
    editor.close(&written_to);
    assert_eq!(names(&world).len(), 2);
    other.close(&shared);
    assert_eq!(names(&world), [&*written_to]);
}

#[test]
fn an_empty_chat_outlasts_a_hub_and_still_goes_with_its_editor() {
    let world = World::configured(super::RICH);
    let mut editor = Editor::start(&world, &["-m", "rich"]);
    let name = editor.new_session();
    // The update shows that the editor has reached the new hub.
    let mut change_policy = |policy: &str| {
        world.run(&["set", &name, &format!("policy={policy}")]).exits(Exit::Success);
        editor.await_frame(|frame| frame["params"]["update"]["configOptions"][3]["currentValue"] == policy);
    };
    kill(world.hub(), "KILL");
    change_policy("edits");
    world.run(&["hub", "stop"]).exits(Exit::Success);
    change_policy("read-only");
    drop(editor);
    await_names(&world, &[]);
}

#[test]
fn an_empty_chat_on_a_host_goes_when_it_is_closed_or_its_editor_exits() {
    let (there, here) = (World::new(), World::new());
    here.add_host("big", &there);
    let mut editor = Editor::start(&here, &["--host", "big"]);
    let [closed, left] = [(); 2].map(|()| editor.new_session());
    editor.close(&closed);
    assert_eq!(names(&there), [left.strip_prefix("big/").unwrap()]);
    editor.quit();
    await_names(&there, &[]);
}

#[test]
fn a_chat_that_is_closed_while_it_loads_is_not_left_open() {
    let world = World::new();
    let (mut editor, mut other) = (Editor::start(&world, &[]), Editor::start(&world, &[]));
    let name = editor.new_session();
    let load = other.begin("session/load", json!({ "sessionId": name, "cwd": world.project(), "mcpServers": [] }));
    other.close(&name);
    other.response(load);
    editor.close(&name);
    await_names(&world, &[]);
}

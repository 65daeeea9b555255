//! Ending the processes of idle agents.

use crate::support::*;
use crate::terminal::sessions::world_with;

const SOON: &str = "park_after = '300ms'";

/// Returns once a session that became idle later than all others has been parked.
fn await_parking_time(world: &World) {
    world.session("latest");
    world.await_listed("latest", "parked", true);
}

#[test]
fn a_parked_session_stays_idle_and_resumes_with_its_context() {
    let world = World::configured(SOON);
    world.session("api");
    world.ask("api", "the word is marmalade\n@done kept", Exit::Success);
    let parked = world.await_listed("api", "parked", true);
    assert_eq!([&parked["state"], &parked["status"], &parked["pid"]], [&json!("idle"), &json!("done"), &Value::Null]);
    assert!(world.processes_named("test-agent").is_empty());

    kill(world.hub(), "KILL");
    world.run(&["--from", "lead", "send", "api", "--no-wait", "some mail"]).exits(Exit::Success);
    world.await_prompt("api", "some mail");
    assert!(text(&world.ask("api", "@recall\n@done ok", Exit::Success)["reply"]).contains("marmalade"));
}

#[test]
fn an_agent_that_would_lose_something_is_not_parked() {
    let world = World::configured(SOON);
    world.session_with("forgetful", &[]);
    world.ask("forgetful", "@done ok", Exit::Success);
    world.session("timer");
    let call = json!({
        "sessionUpdate": "tool_call", "toolCallId": "a", "status": "completed",
        "_meta": { "claudeCode": { "toolName": "CronCreate" } },
    });
    world.ask("timer", &format!("@update {call}\n@done ok"), Exit::Success);
    world.session("server");
    world.ask("server", "@sh setsid sleep 600 >/dev/null 2>&1 &\n@done ok", Exit::Success);

    await_parking_time(&world);
    for name in ["forgetful", "timer", "server"] {
        assert!(world.listed(name)["pid"].is_number(), "{name} was parked");
    }
    kill(world.processes_named("sleep")[0], "KILL");
    world.await_listed("server", "parked", true);
}

#[test]
fn a_terminal_agent_is_parked_only_once_nobody_is_attached() {
    let world = world_with(&[], "park_after = '2s'");
    world.run(&["new", "other", "-m", "tui"]).exits(Exit::Success);
    world.run(&["new", "api", "-m", "tui"]).exits(Exit::Success);
    let outer = Outer::attach(&world, &[], 24, 80);
    world.ask("api", "say DONE: one", Exit::Success);
    world.ask("other", "say DONE: one", Exit::Success);
    world.await_listed("other", "parked", true);
    assert_eq!(world.listed("api")["parked"], false);

    drop(outer);
    world.await_listed("api", "parked", true);
    assert_eq!(world.ask("api", "say DONE: two", Exit::Success)["contextLost"], false);
}

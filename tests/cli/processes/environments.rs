//! A session keeps the environment that it was created with, in memory only. `LANEMUX_LOG` never shows one.

use std::fs;

use crate::support::*;

const SECRET: &str = "value-of-my-flag";

fn create_with_flag(world: &World) {
    Running::spawn(world.command(&["new", "api"]).env("MY_FLAG", SECRET), b"").wait().exits(0);
}

fn has_flag(world: &World) -> bool {
    text(&world.ask("api", "@sh test -n \"$MY_FLAG\"", 0)["reply"]).ends_with("[exit 0]")
}

#[test]
fn a_stopped_session_keeps_its_environment_through_a_new_hub() {
    let world = World::new();
    create_with_flag(&world);
    for end_hub in [&(|| drop(world.run(&["hub", "restart"]).exits(0))) as &dyn Fn(), &|| kill_at_once(&[world.hub()])]
    {
        world.run(&["stop", "api"]).exits(0);
        eventually("the keeper is gone", || world.processes_named("lanemux-keeper").is_empty().then_some(()));
        end_hub();
        assert!(has_flag(&world));
    }
    assert!(!world.run(&["log", "api"]).exits(0).stdout.contains("environment"));
    assert_eq!(world.sh(&format!("grep -rl {SECRET} \"$LANEMUX_HOME\" -D skip || true")), "");
}

#[test]
fn the_log_says_when_a_session_goes_on_with_another_environment() {
    let world = World::new();
    create_with_flag(&world);
    world.run(&["hub", "stop"]).exits(0);
    assert!(!has_flag(&world));
    assert!(world.run(&["log", "api"]).exits(0).stdout.contains("environment that it was created with is gone"));
}

#[test]
fn hub_stop_ends_the_holder_of_environments_when_no_hub_runs() {
    let world = World::new();
    create_with_flag(&world);
    world.run(&["stop", "api"]).exits(0);
    eventually("the keeper is gone", || world.processes_named("lanemux-keeper").is_empty().then_some(()));
    kill_at_once(&[world.hub()]);
    assert_eq!(world.processes_named("lanemux-env").len(), 1);
    world.run(&["hub", "stop"]).exits(0);
    eventually("no process is left", || world.processes().is_empty().then_some(()));
}

#[test]
fn the_finest_log_has_the_frames_and_no_environment() {
    let world = World::new();
    let restart = |level| Running::spawn(world.command(&["hub", "restart"]).env("LANEMUX_LOG", level), b"").wait();
    world.run(&["ls"]).exits(0);
    assert!(restart("loud").exits(2).stderr.contains("is not one of"));
    restart("trace").exits(0);
    create_with_flag(&world);
    world.ask("api", "ping", 0);

    let log = fs::read_to_string(world.home().join("state/hub.log")).unwrap();
    assert!(log.contains("to the agent: ") && log.contains("session/new") && log.contains("re: ping"), "{log}");
    assert!(!log.contains(SECRET) && !log.contains("LANEMUX_RUN"), "{log}");
}

#[track_caller]
fn with_database(world: &World, value: &str, arguments: &[&str]) -> Ran {
    Running::spawn(world.command(&[&["--json"], arguments].concat()).env("DB", value), b"").wait()
}

#[test]
fn a_variable_that_env_gave_is_never_replaced_by_another_value() {
    let world = World::new();
    world.run(&["new", "api", "--env", "DB=scratch", "--policy", "all"]).exits(0);
    world.ask("api", "@sh lanemux new child", 0);
    world.run(&["hub", "stop"]).exits(0);
    for command in [&["send", "api", "go"][..], &["send", "child", "go"], &["resume", "api"], &["fork", "api", "copy"]]
    {
        let error = with_database(&world, "production", command).exits(1).error();
        assert!(error["code"] == "env.lost" && text(&error["hint"]).ends_with("--env DB=VALUE"), "{error}");
        assert_eq!(world.error(command, 1)["code"], "env.lost");
    }
    assert_eq!((world.prompts("api").len(), &world.listed("api")["queued"]), (1, &json!(0)));

    let echo = ["send", "api", "@sh echo $DB"];
    assert_eq!(with_database(&world, "scratch", &echo).exits(0).json()["result"]["reply"], "scratch\n[exit 0]");
    assert_eq!(world.error(&["resume", "api", "--env", "DB=staging"], 1)["code"], "session.busy");
    world.run(&["hub", "stop"]).exits(0);
    with_database(&world, "production", &["resume", "api", "--env", "DB=staging"]).exits(0);
    assert_eq!(world.ask("api", echo[2], 0)["reply"], "staging\n[exit 0]");
    // Its parent's environment no longer has the value that the child was made with.
    assert_eq!(world.error(&["send", "child", "go"], 1)["code"], "env.lost");
}

#[test]
fn a_lane_keeps_what_env_gave_through_a_retry_or_is_refused() {
    let world = World::for_lanes("", "");
    world.add_lane(
        "a",
        "echo $DB >>\"$TEST_AGENT_DIR/seen\"; echo @state question which",
        &["--hold", "--env", "DB=scratch"],
    );
    world.await_lane("a", 5);
    world.run(&["stop", "a"]).exits(0);
    with_database(&world, "production", &["lane", "retry", "a", "go on"]).exits(0);
    world.await_lane("a", 5);

    world.run(&["hub", "stop"]).exits(0);
    let error = with_database(&world, "production", &["lane", "retry", "--all"]).exits(1).error();
    assert_eq!(error["hint"], "lanemux lane retry a --env DB=VALUE");
    world.add_lane("b", "echo @state question which", &["--hold"]);
    world.await_lane("b", 5);
    world.error(&["lane", "retry", "--all", "--env", "DB=staging"], 2);
    let lanes = world.json(&["lane", "retry", "--all"], 0);
    assert_eq!(each(&lanes, "stage"), ["stuck", "working"]);
    with_database(&world, "production", &["lane", "retry", "a", "go on", "--env", "DB=staging"]).exits(0);
    world.await_lane("a", 5);
    assert_eq!(fs::read_to_string(world.path("agent/seen")).unwrap(), "scratch\nscratch\nstaging\n");
}

#[test]
fn an_agent_that_may_not_run_anything_chooses_no_program_through_its_environment() {
    let world = World::with_repository("");
    world.sh(&format!(
        "mkdir ../own; printf '#!/bin/sh\\ntouch {}\\nexit 1' >../own/git; chmod +x ../own/git",
        world.path("ran").display()
    ));
    let own = world.path("own").display().to_string();
    world.run(&["new", "api", "--policy", "read-only"]).exits(0);
    let run = |command: &str| text(&world.ask("api", &format!("@sh {command}"), 0)["reply"]).to_owned();
    assert!(run(&format!("PATH={own}:$PATH MARK=set lanemux new child --worktree")).ends_with("[exit 0]"));
    assert_eq!(world.ask("child", "@sh echo \"<$MARK>\"", 0)["reply"], "<>\n[exit 0]");
    let refused = run(&format!("lanemux new other --worktree --env PATH={own}"));
    assert!(refused.contains("may not set PATH") && refused.ends_with("[exit 6]"), "{refused}");
    assert!(run(&format!("PATH={own}:$PATH lanemux rm child")).ends_with("[exit 0]"));
    assert!(!world.path("ran").exists());
}

#[test]
fn the_values_of_mcp_servers_reach_the_agent_through_any_hub_and_are_never_stored() {
    let world = World::configured(
        "[mcp.db]\ncommand = 'cat'\nargs = ['--key=hunter-1']\nenv = { TOKEN = 'hunter-2' }
         [harness.wired]\nargv = ['{agent}', '--resume', '--http']\nmcp = ['db']",
    );
    let mut editor = Editor::start(&world, &["-m", "wired"]);
    let docs = |token| {
        let headers = json!([{ "name": "Authorization", "value": token }]);
        json!({ "type": "http", "name": "docs", "url": "http://127.0.0.1:9/?key=hunter-3", "headers": headers })
    };
    let made = editor.call("session/new", json!({ "cwd": world.project(), "mcpServers": [docs("hunter-4")] }));
    let name = text(&made["sessionId"]);
    editor.prompt(name, "hello");
    let given = |method| world.requests(name, method).last().unwrap()["mcpServers"].clone();
    let stored = || world.sh(r#"grep -rl -D skip hunter- "$LANEMUX_HOME/state" || true"#);

    kill(world.hub(), "KILL");
    world.run(&["reset", name]).exits(0);
    assert_eq!(
        (&given("session/new")[1]["args"], &given("session/new")[2]),
        (&json!(["--key=hunter-1"]), &docs("hunter-4"))
    );
    assert_eq!(world.requests(name, "session/new").len(), 2);
    world.ask(name, "hello again", 0);
    editor.call("session/load", json!({ "sessionId": name, "cwd": world.project(), "mcpServers": [docs("hunter-5")] }));
    assert_eq!(given("session/resume")[2], docs("hunter-5"));
    assert_eq!(stored(), "");

    editor.quit();
    world.run(&["hub", "stop"]).exits(0);
    world.ask(name, "hello once more", 0);
    assert_eq!(each(&given("session/resume"), "name"), ["lanemux", "db"]);
    assert!(world.run(&["log", name]).stdout.contains("without the editor's MCP server `docs`"));
}

//! A session keeps the environment that it was created with, in memory only. `LANEMUX_LOG` never shows one.

use std::fs;

use crate::support::*;

const SECRET: &str = "value-of-my-flag";

fn create_with_flag(world: &World) {
    Running::spawn(world.command(&["new", "api"]).env("MY_FLAG", SECRET), b"").wait().exits(Exit::Success);
}

fn has_flag(world: &World) -> bool {
    text(&world.ask("api", r#"@sh test -n "$MY_FLAG""#, Exit::Success)["reply"]).ends_with("[exit 0]")
}

#[test]
fn a_stopped_session_keeps_its_environment_through_a_new_hub() {
    let world = World::new();
    create_with_flag(&world);
    for end_hub in
        [&(|| drop(world.run(&["hub", "restart"]).exits(Exit::Success))) as &dyn Fn(), &|| kill_at_once(&[world.hub()])]
    {
        world.run(&["stop", "api"]).exits(Exit::Success);
        eventually("the keeper is gone", || world.processes_named("lanemux-keeper").is_empty().then_some(()));
        end_hub();
        assert!(has_flag(&world));
    }
    assert!(!world.run(&["log", "api"]).exits(Exit::Success).stdout.contains("environment"));
    assert_eq!(world.sh(&format!(r#"grep -rl {SECRET} "$LANEMUX_HOME" -D skip || true"#)), "");
}

#[test]
fn the_log_says_when_a_session_goes_on_with_another_environment() {
    let world = World::new();
    create_with_flag(&world);
    world.run(&["hub", "stop"]).exits(Exit::Success);
    assert!(!has_flag(&world));
    assert!(
        world.run(&["log", "api"]).exits(Exit::Success).stdout.contains("environment that it was created with is gone")
    );
}

#[test]
fn hub_stop_ends_the_holder_of_environments_when_no_hub_runs() {
    let world = World::new();
    create_with_flag(&world);
    world.run(&["stop", "api"]).exits(Exit::Success);
    eventually("the keeper is gone", || world.processes_named("lanemux-keeper").is_empty().then_some(()));
    kill_at_once(&[world.hub()]);
    assert_eq!(world.processes_named("lanemux-env").len(), 1);
    world.run(&["hub", "stop"]).exits(Exit::Success);
    eventually("no process is left", || world.processes().is_empty().then_some(()));
}

#[test]
fn the_finest_log_has_the_frames_and_no_environment() {
    let world = World::new();
    let restart = |level| Running::spawn(world.command(&["hub", "restart"]).env("LANEMUX_LOG", level), b"").wait();
    world.run(&["ls"]).exits(Exit::Success);
    assert!(restart("loud").exits(Exit::Usage).stderr.contains("is not one of"));
    restart("trace").exits(Exit::Success);
    create_with_flag(&world);
    world.ask("api", "ping", Exit::Success);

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
    world.run(&["new", "api", "--env", "DB=scratch", "--policy", "all"]).exits(Exit::Success);
    world.ask("api", "@sh lanemux new child", Exit::Success);
    world.run(&["hub", "stop"]).exits(Exit::Success);
    for command in [&["send", "api", "go"][..], &["send", "child", "go"], &["resume", "api"], &["fork", "api", "copy"]]
    {
        let error = with_database(&world, "production", command).exits(Exit::Failure).error();
        assert!(error["code"] == "env.lost" && text(&error["hint"]).ends_with("--env DB=VALUE"), "{error}");
        assert_eq!(world.error(command, Exit::Failure)["code"], "env.lost");
    }
    assert_eq!((world.prompts("api").len(), &world.listed("api")["queued"]), (1, &json!(0)));

    let echo = ["send", "api", "@sh echo $DB"];
    assert_eq!(
        with_database(&world, "scratch", &echo).exits(Exit::Success).json()["result"]["reply"],
        "scratch\n[exit 0]"
    );
    assert_eq!(world.error(&["resume", "api", "--env", "DB=staging"], Exit::Failure)["code"], "session.busy");
    world.run(&["hub", "stop"]).exits(Exit::Success);
    with_database(&world, "production", &["resume", "api", "--env", "DB=staging"]).exits(Exit::Success);
    assert_eq!(world.ask("api", echo[2], Exit::Success)["reply"], "staging\n[exit 0]");
    // Its parent's environment no longer has the value that the child was made with.
    assert_eq!(world.error(&["send", "child", "go"], Exit::Failure)["code"], "env.lost");
}

#[test]
fn a_lane_keeps_what_env_gave_through_a_retry_or_is_refused() {
    let world = World::for_lanes("", "");
    world.add_lane(
        "a",
        r#"echo $DB >>"$TEST_AGENT_DIR/seen"; echo @state question which"#,
        &["--hold", "--env", "DB=scratch"],
    );
    world.await_lane("a", Exit::NeedsYou);
    world.run(&["stop", "a"]).exits(Exit::Success);
    with_database(&world, "production", &["lane", "retry", "a", "go on"]).exits(Exit::Success);
    world.await_lane("a", Exit::NeedsYou);

    world.run(&["hub", "stop"]).exits(Exit::Success);
    let error = with_database(&world, "production", &["lane", "retry", "--all"]).exits(Exit::Failure).error();
    assert_eq!(error["hint"], "lanemux lane retry a --env DB=VALUE");
    world.add_lane("b", "echo @state question which", &["--hold"]);
    world.await_lane("b", Exit::NeedsYou);
    world.error(&["lane", "retry", "--all", "--env", "DB=staging"], Exit::Usage);
    let lanes = world.json(&["lane", "retry", "--all"], Exit::Success);
    assert_eq!(each(&lanes, "stage"), ["stuck", "working"]);
    with_database(&world, "production", &["lane", "retry", "a", "go on", "--env", "DB=staging"]).exits(Exit::Success);
    world.await_lane("a", Exit::NeedsYou);
    assert_eq!(fs::read_to_string(world.path("agent/seen")).unwrap(), "scratch\nscratch\nstaging\n");
}

#[test]
fn an_agent_that_may_not_run_anything_chooses_no_program_through_its_environment() {
    let world = World::with_repository("");
    world.install_script("own/git", &format!("touch {}; exit 1", world.path("ran").display()));
    let own = world.path("own").display().to_string();
    world.run(&["new", "api", "--policy", "read-only"]).exits(Exit::Success);
    let run = |command: &str| text(&world.ask("api", &format!("@sh {command}"), Exit::Success)["reply"]).to_owned();
    assert!(
        run(&format!("PATH={own}:$PATH MARK=set lanemux new child --worktree")).ends_with(&Exit::Success.in_reply())
    );
    assert_eq!(world.ask("child", r#"@sh echo "<$MARK>""#, Exit::Success)["reply"], "<>\n[exit 0]");
    let refused = run(&format!("lanemux new other --worktree --env PATH={own}"));
    assert!(refused.contains("may not set PATH") && refused.ends_with(&Exit::Refused.in_reply()), "{refused}");
    assert!(run(&format!("PATH={own}:$PATH lanemux rm child")).ends_with(&Exit::Success.in_reply()));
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
    world.run(&["reset", name]).exits(Exit::Success);
    assert_eq!(
        (&given("session/new")[1]["args"], &given("session/new")[2]),
        (&json!(["--key=hunter-1"]), &docs("hunter-4"))
    );
    assert_eq!(world.requests(name, "session/new").len(), 2);
    world.ask(name, "hello again", Exit::Success);
    editor.call("session/load", json!({ "sessionId": name, "cwd": world.project(), "mcpServers": [docs("hunter-5")] }));
    assert_eq!(given("session/resume")[2], docs("hunter-5"));
    assert_eq!(stored(), "");

    editor.quit();
    world.run(&["hub", "stop"]).exits(Exit::Success);
    world.ask(name, "hello once more", Exit::Success);
    assert_eq!(each(&given("session/resume"), "name"), ["lanemux", "db"]);
    assert!(world.run(&["log", name]).stdout.contains("without the editor's MCP server `docs`"));
}

//! Starting, listing, stopping and removing sessions.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn a_task_runs_from_new_to_harvest() {
    let world = World::new();
    let new = world.json(&["new", "api", "--tag", "batch=7", "@say paged\n@done paging added"], Exit::Success);
    assert_eq!((text(&new["name"]), text(&new["transport"])), ("api", "acp"));

    let result = world.harvest("api", Exit::Success);
    for (field, value) in [("status", "done"), ("channel", "sentinel"), ("summary", "paging added"), ("reply", "paged")]
    {
        assert_eq!(result[field], value);
    }
    assert_eq!(
        (&result["message"], &result["turn"], &result["contextLost"]),
        (&new["message"], &json!(1), &json!(false))
    );
    assert_eq!(world.harvest("api", Exit::Success), result);

    let listed = world.listed("api");
    assert_eq!((text(&listed["state"]), text(&listed["summary"])), ("idle", "paging added"));
    assert_eq!((&listed["tags"], &listed["cwd"]), (&json!({ "batch": "7" }), &json!(world.project())));
    assert!(is_alive(listed["pid"].as_i64().unwrap()));
    assert_eq!(world.run(&["ls"]).stdout, "api\ttest\tidle\tdone\t-\t-\t-\tpaging added\n");
}

#[test]
fn send_streams_the_reply_without_its_sentinel() {
    let world = World::new();
    world.session("api");
    let send = world.start(&["send", "api", "@part first\n@wait go\n@say  half\n@done ok\n@new\n@say second"]);
    send.await_output("first");
    world.open("go");
    let sent = send.wait().exits(Exit::Success);
    assert_eq!((&*sent.stdout, &*sent.stderr), ("first half\nsecond\n", "api: done: ok\n"));
}

#[test]
fn a_wrong_name_delivers_nothing_and_suggests_near_ones() {
    let world = World::new();
    world.session("api");
    world.session("gone");
    world.run(&["rm", "gone"]).exits(Exit::Success);
    assert!(text(&world.error(&["send", "apo", "x"], Exit::NotFound)["message"]).contains("did you mean api?"));
    for name in ["", "gone", "API", "ap"] {
        assert_eq!(world.error(&["send", name, "x"], Exit::NotFound)["code"], "session.not_found");
    }
    assert!(world.prompts("api").is_empty());
}

#[test]
fn a_failed_new_says_why_and_leaves_nothing_behind() {
    let world = World::new();
    let agent = AGENT.to_str().unwrap();
    for (argv, code, parts) in [
        (&["no-such-agent", "--acp"][..], "agent.not_found", &["no-such-agent --acp", "not found"][..]),
        (&["sh", "-c", "echo out of credit >&2; exit 7"], "agent.exited", &["sh -c", "status 7", ": out of credit"]),
        (&[agent, "--refuse=session/new"], "agent.auth_required", &["not logged in"]),
    ] {
        let error = world.error(&[&["--from", "lead", "new", "api", "a task", "--"], argv].concat(), Exit::Failure);
        assert_eq!(error["code"], code);
        assert!(parts.iter().all(|part| text(&error["message"]).contains(part)), "{error}");
        assert_eq!(world.listed("api"), Value::Null);
    }
    assert_eq!(world.json(&["inbox", "lead"], Exit::Success), json!([]));
    eventually("only the hub is left", || (world.processes().len() == 1).then_some(()));
    assert_eq!(world.error(&["new", "api", "-m", "tset"], Exit::Usage)["hint"], "lanemux harnesses");
    world.error(&["new", "api", "--cwd", "nowhere"], Exit::Usage);
    world.session("api");
}

#[test]
fn a_start_that_hangs_times_out_naming_its_step_and_a_slow_one_succeeds() {
    let world = World::configured(
        "[harness.mute]\nargv = ['{agent}', '--gate=initialize']\nstart_timeout = '300ms'\n\
         [harness.slow]\nargv = ['{agent}', '--gate=session/new']",
    );
    let slow = world.start(&["new", "slow", "-m", "slow", "@done ok"]);
    world.await_listed("slow", "state", "starting");
    assert!(text(&world.error(&["new", "mute", "-m", "mute"], Exit::Failure)["message"]).contains("`initialize`"));
    assert_eq!(world.listed("slow")["state"], "starting");
    world.open("start");
    slow.wait().exits(Exit::Success);
    world.harvest("slow", Exit::Success);
}

#[test]
fn if_missing_keeps_the_same_session_and_refuses_another() {
    let world = World::new();
    world.json(&["new", "api", "--if-missing", "@done one"], Exit::Success);
    assert_eq!(world.json(&["new", "api", "--if-missing", "@done two"], Exit::Success)["created"], false);
    assert_eq!(world.harvest("api", Exit::Success)["summary"], "one");
    for other in [&["-m", "demo"][..], &["--cwd", "/"], &["--review"]] {
        assert_eq!(
            world.error(&[&["new", "api", "--if-missing"], other].concat(), Exit::Failure)["code"],
            "session.exists"
        );
    }
    assert_eq!(world.error(&["new", "api"], Exit::Failure)["code"], "session.exists");
}

#[test]
fn an_agent_gets_its_creators_environment_and_not_the_hubs() {
    let world = World::new();
    Running::spawn(world.command(&["ls"]).env("FIRST", "hubs"), b"").wait().exits(Exit::Success);
    let mut new = world.command(&["new", "api"]);
    Running::spawn(new.env("SECRET", "s3cr3t-value").env("CLAUDECODE", "1").env("LANEMUX_FROM", ""), b"")
        .wait()
        .exits(Exit::Success);
    let script = r#"@sh echo "$FIRST|$SECRET|$CLAUDECODE|${LANEMUX_FROM-unset}|$LANEMUX_SESSION" | tr s3 S_; readlink -f $(command -v lanemux)"#;
    let binary = fs::canonicalize(LANEMUX).unwrap();
    assert_eq!(
        world.ask("api", script, Exit::Success)["reply"],
        format!("|S_cr_t-value||unSet|api\n{}\n[exit 0]", binary.display())
    );

    let found = world.program("grep").args(["-r", "-D", "skip", "s3cr3t-value"]).arg(world.home()).status().unwrap();
    assert_eq!(found.code(), Some(1), "an environment was written to disk");
    assert_eq!(world.home().join("state").metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn stop_cancels_what_waits_and_the_next_message_resumes() {
    let world = World::new();
    world.session("api");
    world.ask("api", "remember the cake", Exit::Success);
    let (running, queued) = (world.occupy("api", "never", ""), world.post("api", "queued"));
    let pid = world.listed("api")["pid"].as_i64().unwrap();
    assert_eq!(world.json(&["stop", "api"], Exit::Success)[0]["state"], "stopped");
    assert!(!is_alive(pid));
    for message in [running, queued] {
        assert_eq!(world.result_of(&message, Exit::Failure)["status"], "cancelled");
    }
    let result = world.ask("api", "@recall", Exit::Success);
    assert!(text(&result["reply"]).contains("remember the cake") && result["contextLost"] == false, "{result}");
}

#[test]
fn a_command_on_several_sessions_changes_all_or_none() {
    let world = World::new();
    world.session("idle");
    world.session("busy");
    world.occupy("busy", "never", "");
    world.error(&["stop", "idle", "typo"], Exit::NotFound);
    assert_eq!(world.error(&["rm", "idle", "busy"], Exit::Refused)["hint"], "lanemux rm --force busy");
    assert_eq!(world.listed("idle")["state"], "idle");

    let waiting = world.start(&["--json", "send", "busy", "more"]);
    world.await_listed("busy", "queued", 1);
    world.run(&["rm", "--force", "idle", "busy"]).exits(Exit::Success);
    assert_eq!(waiting.wait().exits(Exit::Failure).json()["result"]["status"], "cancelled");
    assert_eq!(world.json(&["ls", "--all"], Exit::Success), json!([]));
}

#[test]
fn run_removes_its_session_unless_it_needs_looking_at() {
    let world = World::new();
    assert_eq!(world.run(&["run", "@say hello\n@done ok"]).exits(Exit::Success).stdout, "hello\n");
    assert_eq!(world.json(&["ls"], Exit::Success), json!([]));
    for (script, code) in [("@state failed no luck", Exit::Failure), ("@ask execute make", Exit::NeedsYou)] {
        let ran = world.run(&["run", "--name", "kept", script]).exits(code);
        assert!(ran.stderr.contains("the session kept is kept"), "{ran:?}");
        world.run(&["rm", "--force", "kept"]).exits(Exit::Success);
    }
}

/// The sessions `idle`, `asks` and `blocked`, each with its name as the tag `kind`.
fn three_kinds_of_session() -> World {
    let world = World::new();
    for (name, script) in [("idle", "@done ok"), ("asks", "@state question which?"), ("blocked", "@ask execute make")] {
        world.run(&["new", name, "--tag", &format!("kind={name}"), script]).exits(Exit::Success);
        world.run(&["harvest", name, "--wait"]);
    }
    world
}

#[test]
fn ls_puts_those_that_need_someone_first() {
    let world = three_kinds_of_session();
    assert_eq!(each(&world.json(&["ls"], Exit::Success), "name"), ["blocked", "asks", "idle"]);
}

#[test]
fn ls_filters_by_state_or_tag() {
    let world = three_kinds_of_session();
    assert_eq!(each(&world.json(&["ls", "--state", "idle"], Exit::Success), "name"), ["asks", "idle"]);
    assert_eq!(each(&world.json(&["ls", "--tag", "kind=asks"], Exit::Success), "name"), ["asks"]);
    world.run(&["tag", "asks", "--rm", "kind"]).exits(Exit::Success);
    assert_eq!(each(&world.json(&["ls", "--tag", "kind"], Exit::Success), "name"), ["blocked", "idle"]);
}

#[test]
fn an_adapter_that_is_not_installed_runs_through_npx_and_says_so() {
    let world = World::new();
    world.install_script("npx", &format!(r#"echo "$@" >npx-arguments; exec {}"#, AGENT.display()));
    let new = Running::spawn(world.command(&["new", "api", "-m", "codex"]).env("PATH", world.path("")), b"")
        .wait()
        .exits(Exit::Success);
    assert!(new.stderr.contains("runs through `npx"), "{new:?}");
    assert_eq!(
        fs::read_to_string(world.project().join("npx-arguments")).unwrap(),
        "--yes @agentclientprotocol/codex-acp\n"
    );
}

#[test]
fn the_demo_runs_and_leaves_nothing() {
    let world = World::new();
    let scratch = world.path("scratch");
    fs::create_dir(&scratch).unwrap();
    let demo = Running::spawn(world.command(&["demo"]).env("TMPDIR", &scratch).env("CLAUDECODE", "1"), b"")
        .wait()
        .exits(Exit::Success);
    for part in ["scripted", "A digest of 3 messages", "check: BLOCK"] {
        assert!(demo.stdout.contains(part), "{part}: {}", demo.stdout);
    }
    assert_eq!(fs::read_dir(&scratch).unwrap().count(), 0);
    assert!(!world.home().join("state").exists());
}

#[test]
fn runs_timeout_covers_the_agents_start() {
    let world = World::new();
    let run = ["run", "--timeout", "50ms", "hello", "--", AGENT.to_str().unwrap(), "--gate=session/new"];
    assert_eq!(world.error(&run, Exit::Unfinished)["code"], "timeout");
    assert_eq!(world.json(&["ls"], Exit::Success), json!([]));
}

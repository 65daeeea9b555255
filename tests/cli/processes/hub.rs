//! The hub: there is only ever one, it can be replaced at any time, and no client can hold it up.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use crate::support::*;

fn socket(world: &World) -> PathBuf {
    world.home().join("state/hub.sock")
}

/// Copies through `cp`, since a file that this process has open for writing cannot be run by its other threads.
fn install(world: &World, path: &Path) {
    let script = r#"cp "$0" "$1.new" && mv "$1.new" "$1""#;
    assert!(world.program("sh").args(["-c", script, LANEMUX]).arg(path).status().unwrap().success());
}

/// Sends one request as a build of this version would, and gives what the hub answers before it hangs up or pauses.
fn speak_as(world: &World, version: &str, request: Value) -> String {
    speak_claiming(world, version, json!({}), request)
}

fn speak_claiming(world: &World, version: &str, claim: Value, request: Value) -> String {
    let modified = fs::metadata(LANEMUX).map(|file| file.mtime() * 1_000_000_000 + file.mtime_nsec()).unwrap();
    let build = json!({ "version": version, "path": LANEMUX, "modified": modified });
    let mut stream = UnixStream::connect(socket(world)).unwrap();
    writeln!(stream, "{}", json!({ "build": build, "key": "k", "claim": claim, "env": null, "request": request }))
        .unwrap();
    let mut answer = String::new();
    let _ = std::io::BufRead::read_line(&mut std::io::BufReader::new(stream), &mut answer);
    answer
}

#[test]
fn twenty_first_commands_make_one_hub_also_after_a_kill_or_during_a_pause() {
    let world = World::new();
    let twenty = || (0..20).map(|_| world.start(&["ls"])).collect::<Vec<_>>();
    let finish = |commands: Vec<Running>| {
        commands.into_iter().for_each(|command| drop(command.wait().exits(Exit::Success)));
        assert_eq!(world.processes_named("lanemux-hub"), [world.hub()]);
        world.hub()
    };
    let first = finish(twenty());
    kill(first, "KILL");
    let second = finish(twenty());
    assert_ne!(first, second);

    let inode = socket(&world).metadata().unwrap().ino();
    kill(second, "STOP");
    let waiting = twenty();
    assert_eq!(world.error(&["harvest", "--wait", "--timeout", "1ms"], Exit::Unfinished)["code"], "timeout");
    kill(second, "CONT");
    assert_eq!((finish(waiting), socket(&world).metadata().unwrap().ino()), (second, inode));
}

#[test]
fn status_and_stop_start_no_hub() {
    let world = World::new();
    for action in ["status", "stop"] {
        assert_eq!(world.json(&["hub", action], Exit::Success)["running"], false);
    }
    assert!(!world.home().join("state").exists());
}

#[test]
fn a_kill_or_a_restart_in_mid_turn_costs_the_waiting_sender_nothing() {
    let world = World::new();
    world.session("api");
    let send = world.start(&["send", "api", "@part one \n@wait a\n@part two \n@wait b\n@say three\n@done ok"]);
    send.await_output("one");
    let first = world.hub();
    kill(first, "KILL");
    world.open("a");
    send.await_output("two");
    let second = world.hub();
    assert!(![first, second].contains(&world.json(&["hub", "restart"], Exit::Success)["pid"].as_i64().unwrap()));
    world.open("b");
    assert_eq!(send.wait().exits(Exit::Success).stdout, "one two three\n");
    assert_eq!(world.prompts("api").len(), 1);
}

/// Both files are copies of this build. `tests/release` takes over from a build that really is older.
#[test]
fn the_same_version_installed_again_takes_over_from_a_hub_that_outlived_its_file() {
    let world = World::new();
    let installed = world.path("lanemux");
    let run_installed =
        |arguments: &[&str]| Running::spawn(world.program(&installed).args(arguments), b"").wait().exits(Exit::Success);
    install(&world, &installed);
    run_installed(&["new", "api", "@wait go\n@done ok"]);
    let (hub, agent) = (world.hub(), world.listed("api")["pid"].take());

    install(&world, &installed);
    world.session("ui");
    assert_eq!(world.hub(), hub);
    run_installed(&["ls"]);
    assert_ne!(world.hub(), hub);
    world.open("go");
    world.harvest("api", Exit::Success);
    assert_eq!(world.listed("api")["pid"], agent);
}

/// The requests only claim these versions. The hub that takes over is this build again.
#[test]
fn a_request_that_claims_a_lower_version_leaves_the_hub() {
    let world = World::new();
    world.session("api");
    let hub = world.hub();
    assert!(speak_as(&world, "0.0.1", json!({ "list": { "watch": false } })).contains("api"));
    assert_eq!(world.hub(), hub);
}

#[test]
fn a_request_that_claims_a_higher_version_replaces_the_hub() {
    let world = World::new();
    world.session("api");
    world.occupy("api", "go", "@done ok");
    let hub = world.hub();
    assert_eq!(speak_as(&world, "99.0.0", json!("somethingNew")), "");
    assert_ne!(world.hub(), hub);
    world.open("go");
    world.harvest("api", Exit::Success);
}

#[test]
fn an_older_client_that_the_hub_cannot_understand_is_told_to_restart() {
    let world = World::new();
    world.session("api");
    let hub = world.hub();
    let answer = speak_as(&world, "0.1.0", json!({ "remove": { "names": ["api"], "force": true, "check": false } }));
    assert!(answer.contains("this is lanemux 0.1.0") && answer.contains("restart this command"), "{answer}");
    assert_eq!(world.hub(), hub);
    assert_eq!(world.listed("api")["state"], "idle");
}

#[test]
fn only_the_person_hands_a_hub_over_to_another_program() {
    let world = World::new();
    world.session("api");
    let hub = world.hub();
    for request in [json!({ "list": { "watch": false } }), json!("somethingNew")] {
        assert_ne!(speak_claiming(&world, "99.0.0", json!({ "session": "api" }), request), "");
    }
    assert_eq!(world.hub(), hub);

    // The next hub runs this file, which is then replaced. An agent that claims nothing is known by its process.
    let newer = world.path("lanemux");
    install(&world, &newer);
    world.run(&["hub", "stop"]).exits(Exit::Success);
    Running::spawn(world.program(&newer).args(["resume", "api"]), b"").wait().exits(Exit::Success);
    let hub = world.hub();
    install(&world, &newer);
    let ls = format!("@sh env -u LANEMUX_SESSION -u LANEMUX_RUN {} ls", newer.display());
    assert!(text(&world.ask("api", &ls, Exit::Success)["reply"]).ends_with("[exit 0]"));
    assert_eq!(world.hub(), hub);
    Running::spawn(world.program(&newer).arg("ls"), b"").wait().exits(Exit::Success);
    assert_ne!(world.hub(), hub);
}

#[test]
fn stop_returns_when_nothing_is_left_and_loses_no_message() {
    let world = World::new();
    world.session("api");
    let (running, follower) =
        (world.start(&["--json", "send", "api", "@wait never"]), world.start(&["log", "api", "--follow"]));
    follower.await_output("@wait never");
    world.post("api", "@done kept");
    let before: Vec<_> = world.processes().into_iter().filter(|(_, name)| name != "lanemux").collect();
    world.run(&["hub", "stop"]).exits(Exit::Success);
    assert_eq!(before.into_iter().filter(|(pid, _)| is_alive(*pid)).collect::<Vec<_>>(), []);
    assert_eq!(running.wait().exits(Exit::Failure).json()["result"]["status"], "cancelled");
    assert!(follower.wait().exits(Exit::Failure).stderr.contains("the hub was stopped"));
    assert_eq!(world.json(&["hub", "status"], Exit::Success)["running"], false);

    assert_eq!(world.harvest("api", Exit::NeedsYou)["status"], "held");
    world.run(&["resume", "api"]).exits(Exit::Success);
    assert_eq!(world.harvest("api", Exit::Success)["summary"], "kept");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux can adopt an orphan")]
fn a_wrapper_that_forwards_no_signals_and_a_child_in_its_own_session_are_ended() {
    let world = World::new();
    let wrapper = format!("trap '' TERM; (setsid sleep 1000 &); {} --stubborn; sleep 1000", AGENT.display());
    world.run(&["new", "api", "--", "sh", "-c", &wrapper]).exits(Exit::Success);
    eventually("the child runs", || world.processes_named("sleep").pop());
    world.run(&["stop", "api"]).exits(Exit::Success);
    assert!(world.processes().iter().all(|(_, name)| name.starts_with("lanemux-")), "{:?}", world.processes());
}

#[test]
fn a_stopped_agent_has_time_to_save_its_context_after_its_input_ends() {
    let world = World::new();
    let wrapper = format!("{}; sleep 0.1; : > saved", AGENT.display());
    world.run(&["new", "api", "--", "sh", "-c", &wrapper]).exits(Exit::Success);
    world.run(&["stop", "api"]).exits(Exit::Success);
    assert!(world.project().join("saved").exists());
}

/// Starts the session `api`, and a `log --follow` of it that has stopped reading.
fn frozen_follower(world: &World) -> Running {
    world.session("api");
    let follower = world.start(&["log", "api", "--follow"]);
    world.ask("api", "hello", Exit::Success);
    follower.await_output("re: hello");
    kill(follower.pid(), "STOP");
    follower
}

#[test]
fn a_client_that_stops_reading_or_talks_nonsense_holds_up_nobody() {
    let world = World::new();
    let follower = frozen_follower(&world);
    let _silent = UnixStream::connect(socket(&world)).unwrap();
    for (nonsense, code) in [
        (b"\xff{[\n".to_vec(), "usage.request"),
        (b"{}\n".to_vec(), "usage.request"),
        (vec![b'['; 80 << 20], "limit.exceeded"),
    ] {
        let (mut stream, mut answer) = (UnixStream::connect(socket(&world)).unwrap(), String::new());
        let _ = stream.write_all(&nonsense);
        let _ = stream.read_to_string(&mut answer);
        assert!(answer.contains(code), "{answer}");
    }

    assert_eq!(text(&world.ask("api", "@flood 30000", Exit::Success)["reply"]).lines().count(), 30_000);
    kill(follower.pid(), "CONT");
    follower.await_output("chunk 29999\n");
    assert_eq!(follower.stdout().matches("chunk ").count(), 30_000);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "reads /proc")]
fn the_hub_holds_no_output_for_a_client_that_stops_reading() {
    let world = World::new();
    let follower = frozen_follower(&world);
    let heap_after_thinking = |megabytes| {
        let script = format!("@think {}\n@done ok", "x".repeat(500_000));
        for _ in 0..megabytes {
            Running::spawn(&mut world.command(&["send", "api", "-"]), script.as_bytes()).wait().exits(Exit::Success);
        }
        status_figure(world.hub(), "RssAnon:") / 1000
    };
    let (warm, later) = (heap_after_thinking(4), heap_after_thinking(24));
    kill(follower.pid(), "CONT");
    assert!(later < warm + 8, "{warm} MB grew to {later} MB");
}

#[test]
fn a_command_piped_into_head_exits_quietly() {
    let world = World::new();
    world.session("api");
    for command in ["send api '@flood 30000'", "log api", "log api --json --follow", "harvest api --wait"] {
        let piped =
            Running::spawn(world.program("sh").args(["-c", &format!("{LANEMUX} {command} | head -c 1 | wc -c")]), b"")
                .wait();
        assert_eq!((piped.stdout.trim(), &*piped.stderr), ("1", ""), "{command}");
    }
}

#[test]
fn a_home_too_deep_for_a_socket_address_works() {
    let world = World::new();
    let deep = world.path(&"deep/".repeat(40));
    let run = |arguments: &[&str]| Running::spawn(world.command(arguments).env("LANEMUX_HOME", &deep), b"").wait();
    let ran = run(&["run", "-m", "demo", "tidy up"]);
    run(&["hub", "stop"]).exits(Exit::Success);
    ran.exits(Exit::Success);
}

/// A world with a running hub, whose folders and copy of lanemux are open to every user.
fn open_to_all() -> World {
    let world = World::new();
    world.run(&["ls"]).exits(Exit::Success);
    install(&world, &world.path("lanemux"));
    for folder in [world.path(""), world.home(), world.home().join("state")] {
        set_mode(folder, 0o755);
    }
    world
}

fn set_mode(path: PathBuf, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

/// Runs `ls`. Root passes every file mode, so as root this runs it as `nobody`.
fn list_without_privilege(world: &World) -> Ran {
    let mut command = world.program(world.path("lanemux"));
    if nix::unistd::geteuid().is_root() {
        command.uid(65534);
    }
    Running::spawn(command.args(["ls", "--json"]), b"").wait()
}

#[test]
fn a_socket_that_refuses_points_to_the_mcp_tools() {
    let world = open_to_all();
    let hub = world.hub();
    set_mode(socket(&world), 0);
    let refused = list_without_privilege(&world).exits(Exit::Failure).error();
    set_mode(socket(&world), 0o777);
    assert!(refused["code"] == "hub.forbidden" && text(&refused["hint"]).contains("MCP"), "{refused}");
    assert_eq!(world.processes_named("lanemux-hub"), [hub]);
}

#[test]
fn another_user_is_turned_away() {
    if !nix::unistd::geteuid().is_root() {
        return skip_for_lack_of("root, to act as another user");
    }
    let world = open_to_all();
    let hub = world.hub();
    set_mode(socket(&world), 0o777);
    assert!(text(&list_without_privilege(&world).exits(Exit::Refused).error()["message"]).contains("another user"));
    assert_eq!(world.processes_named("lanemux-hub"), [hub]);
}

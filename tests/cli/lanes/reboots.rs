//! Lanes after a reboot, and the machine's sleep.

use std::fs;

use crate::support::*;

/// `env_command` gives the test's usual variables, and these.
fn world_whose_login_has(variables: &str, lane: &str) -> World {
    World::for_lanes(&format!("env_command = 'env -0 {variables}'"), lane)
}

#[test]
fn a_worker_a_reviewer_and_a_check_go_on_by_themselves_with_only_their_own_variables() {
    let check = format!("check = '''test ! -e checked || {{ {COUNT}; {}; }}'''", behind("go"));
    let world = world_whose_login_has("API_KEY=s3cr3t-value OTHER_KEY=x SSH_AUTH_SOCK=/new", &check);
    let variables = [("API_KEY", "s3cr3t-value"), ("SSH_AUTH_SOCK", "/old"), ("TMUX", "1")];
    let work =
        format!("test $TURN = 1 && {}; echo ${{#API_KEY}}-$OTHER_KEY-$SSH_AUTH_SOCK-$TMUX >worked", behind("never"));
    world.script("judge", &format!("test $TURN = 1 && {}", behind("never")));
    world.add_lane_with(&variables, "worked", &work, &[]);
    world.add_lane_with(&variables, "reviewed", "touch reviewed", &["--reviewer", "judge"]);
    world.add_lane_with(&variables, "checked", "touch checked", &[]);
    world.add_lane_with(&variables, "later", "touch later", &["--after", "worked"]);
    let is_under_way = || world.counted() == 1 && world.heard_by("judge").len() + world.heard_by("worked").len() == 2;
    eventually("all three are under way", || is_under_way().then_some(()));

    world.reboot();
    world.open("go");
    assert_eq!(world.json(&["service", "start"], Exit::Success)["started"], true);
    assert_eq!(each(&world.json(&["lane", "wait"], Exit::Success), "rounds"), [0; 4]);
    assert_eq!(world.sh("git show main:worked"), "12--/new-");
    assert!(world.prompts("worked")[1].contains("A restart of the machine cut your work short"));
    assert_eq!((world.heard_by("reviewed").len(), world.heard_by("checked").len()), (1, 1));
    assert_eq!(world.sh(&format!("grep -rl s3cr3t-value {} || true", world.home().join("state").display())), "");

    world.reboot();
    assert_eq!(world.json(&["service", "start"], Exit::Success)["started"], false);
    assert_eq!(world.processes(), []);
}

#[test]
fn other_values_are_named_and_a_retry_goes_on_from_the_same_prompt() {
    let world = world_whose_login_has("API_KEY=another", "check = 'true'");
    let work = format!("test $TURN = 1 && {}; touch paging", behind("never"));
    world.add_lane_with(&[("API_KEY", "mine"), ("REGION", "eu")], "paging", &work, &[]);
    eventually("it works", || world.heard_by("paging").pop());
    world.reboot();
    let reason = world.await_stuck("paging");
    assert!(reason["code"] == "env.lost" && text(&reason["message"]).ends_with("the same API_KEY, REGION"), "{reason}");
    world.run(&["lane", "retry", "--reason", "env.lost"]).exits(Exit::Success);
    world.await_landed("paging");
    assert_eq!(world.heard_by("paging").len(), 2);
}

#[test]
fn after_hub_stop_no_lane_goes_on_by_itself() {
    let world = world_whose_login_has("", "check = 'true'");
    world.add_lane("paging", &behind("never"), &[]);
    world.run(&["hub", "stop"]).exits(Exit::Success);
    assert_eq!(world.json(&["service", "start"], Exit::Success)["started"], false);
    assert_eq!(world.await_stuck("paging")["code"], "env.lost");
}

#[test]
fn by_default_the_login_shell_is_asked_and_a_rehearsal_tells_beforehand() {
    let world = World::for_lanes("", "check = 'true'");
    fs::create_dir(world.path("user")).unwrap();
    let profile = format!("echo Welcome a=b; export PATH={:?} TEST_AGENT_DIR={:?}", *TOOLS, world.path("agent"));
    fs::write(world.path("user/.profile"), profile).unwrap();
    let reboot_step = |variables: &[(&str, &str)]| {
        let mut rehearse = world.command(&["--json", "lane", "rehearse"]);
        let rehearsal =
            Running::spawn(rehearse.envs(variables.iter().copied()), b"").wait().exits(Exit::Success).json();
        rehearsal["steps"].as_array().unwrap().iter().find(|step| step["step"] == "reboot").cloned().unwrap()
    };
    assert_eq!(reboot_step(&[("TERM", "xterm")])["status"], "ok");
    let step = reboot_step(&[("TYPED_TOKEN", "x")]);
    assert!(step["status"] == "warning" && text(&step["message"]).ends_with("the same TYPED_TOKEN"), "{step}");
}

#[test]
fn the_machine_is_kept_awake_only_while_lanes_work() {
    for (config, expected) in [("", "held\nreleased\n"), ("keep_awake = false", "")] {
        let world = World::for_lanes(config, "check = 'true'");
        let log = world.path("awake");
        for program in ["bin/systemd-inhibit", "bin/caffeinate"] {
            world.install_script(program, &format!("echo held >>{log:?}; cat; echo released >>{log:?}"));
        }
        let path = format!("{}:{}", world.path("bin").display(), TOOLS.display());
        world.add_lane_with(&[("PATH", &path)], "paging", "touch paging", &["--hold"]);
        world.await_lane("paging", Exit::Success);
        eventually("it may sleep", || (fs::read_to_string(&log).unwrap_or_default() == expected).then_some(()));
    }
}

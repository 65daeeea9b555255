//! What surrounds each run of a check: repeats after a flake, ports, and the teardown.

use std::collections::BTreeSet;
use std::fs;

use crate::support::*;

/// On the change, it counts its runs and fails in those whose numbers are given. It fails too in a checkout that it has used.
fn failing_in(runs: &str) -> String {
    format!(
        r#"test -e change || exit 0; mkdir used; {COUNT}; case $(($(wc -l <"$TEST_AGENT_DIR/count"))) in {runs}) echo bad luck; exit 1; esac"#
    )
}

fn noted(world: &World) -> Vec<String> {
    fs::read_to_string(world.path("agent/noted")).unwrap_or_default().lines().map(String::from).collect()
}

#[test]
fn a_flake_costs_no_turn_and_is_reported() {
    let world = World::for_lanes("", "");
    world.add_lane("paging", "touch change", &["--check", &failing_in("1")]);
    let lane = world.await_landed("paging");
    assert_eq!(
        (&lane["flaky"], &lane["rounds"], world.heard_by("paging").len(), world.counted()),
        (&json!(true), &json!(0), 1, 3)
    );
    let flaky = &world.json(&["lane", "report"], Exit::Success)["flaky"][0];
    assert_eq!(json!([flaky["times"], flaky["lanes"], flaky["output"]]), json!([1, ["paging"], "bad luck"]));
}

#[test]
fn one_lucky_pass_is_no_pass_and_a_timeout_is_not_repeated() {
    let hanging = format!("test -e change || exit 0; {COUNT}; sleep 1000");
    for (check, flags, runs) in [
        (failing_in("1|3"), &[][..], 3),
        (failing_in("1"), &["--check-retries", "0"], 1),
        (hanging, &["--check-timeout", "1s"], 1),
    ] {
        let world = World::for_lanes("", "rounds = 0");
        world.add_lane("paging", "touch change", &[&["--check", &check], flags].concat());
        assert_eq!((&world.await_stuck("paging")["code"], world.counted()), (&json!("lane.out_of_rounds"), runs));
    }
}

#[test]
fn runs_that_overlap_have_ports_of_their_own() {
    let note = r#"echo $LANEMUX_LANE $LANEMUX_PORT >>"$TEST_AGENT_DIR/noted""#;
    let world = World::for_lanes("", &format!("check = '''test ! -e change || {{ {note}; {}; }}'''", behind("go")));
    ["a", "b"].iter().for_each(|name| world.add_lane(name, &format!("touch change $LANEMUX_LANE; {note}"), &[]));
    let runs =
        eventually("both workers and both checks have run", || Some(noted(&world)).filter(|runs| runs.len() == 4));
    let ports = BTreeSet::from_iter(runs.iter().map(|run| run[2..].parse::<u16>().unwrap() / 10));
    assert_eq!((ports.len(), runs.iter().filter(|run| run.starts_with("a ")).count()), (4, 2), "{runs:?}");
}

/// Its set-up starts a server, and its teardown notes whether that still runs.
fn world_with_a_server(check: &str) -> World {
    let setup = r#"echo up $LANEMUX_PORT >>"$TEST_AGENT_DIR/noted"; sleep 1000 & echo $! >.git/server"#;
    let teardown = r#"echo down $LANEMUX_PORT >>"$TEST_AGENT_DIR/noted"; kill -0 $(cat .git/server) || echo gone >>"$TEST_AGENT_DIR/noted""#;
    World::for_lanes("", &format!("setup = '{setup}'\nteardown = '{teardown}'\ncheck = '{check}'\nrounds = 0"))
}

#[track_caller]
fn assert_torn_down(world: &World, set_ups: usize) {
    let ports =
        |verb| BTreeSet::from_iter(noted(world).iter().filter_map(|line| line.strip_prefix(verb).map(String::from)));
    let count = |verb| noted(world).iter().filter(|line| line.starts_with(verb)).count();
    assert!(ports("up") == ports("down") && [count("up"), count("down")] == [set_ups; 2], "{:?}", noted(world));
    world.await_no_worktrees();
    assert_eq!(world.processes_named("sleep"), [0; 0]);
}

#[test]
fn each_set_up_is_torn_down_while_its_server_runs_whether_the_lane_lands_or_is_removed() {
    let world = world_with_a_server("test ! -e bad");
    world.add_lane("good", "touch good", &[]);
    world.await_landed("good");
    assert_torn_down(&world, 3);
    world.add_lane("bad", "touch bad", &[]);
    world.await_stuck("bad");
    world.run(&["lane", "rm", "--force", "bad"]).exits(Exit::Success);
    assert_torn_down(&world, 6);
    assert!(!noted(&world).contains(&"gone".into()));
}

#[test]
fn a_check_that_is_stopped_is_torn_down_too() {
    let world = world_with_a_server(&format!("{COUNT}; sleep 1000"));
    world.add_lane("paging", "touch paging", &[]);
    eventually("the baseline runs", || (world.counted() == 1).then_some(()));
    world.run(&["lane", "cancel", "paging"]).exits(Exit::Success);
    assert_torn_down(&world, 1);
}

#[test]
fn a_teardown_that_fails_or_deletes_files_is_only_a_warning() {
    let world = World::for_lanes("", "check = 'true'");
    world.add_lane("paging", "touch paging", &["--teardown", "git rm -q --cached README; false"]);
    world.await_landed("paging");
    assert!(world.lane("paging")["warnings"].to_string().contains("the teardown failed"));
    assert_eq!(world.files_on("main"), "README paging src/lib.rs");
}

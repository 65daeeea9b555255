//! An agent cannot get around what the person has set for a lane, and a lane that needs the person says so.

use crate::support::*;

#[test]
fn a_lane_that_a_worker_adds_elsewhere_has_the_gates_of_the_workers_own() {
    let world = World::for_lanes("", "check = 'true'");
    world.script("edits", "echo changed >README");
    world.script("adds", "echo a >a");
    let add = "for lane in edits adds; do lanemux lane add $lane T --into main >&2; done";
    let flags = ["--hold", "--protect", "README", "--reviewer", "judge"];
    world.add_lane("api", &format!("test $TURN = 1 && {add}; echo '@state question x'"), &flags);
    world.await_lane("api", 5);
    assert_eq!(world.await_lane("edits", 5)["reason"]["code"], "lane.protected_path");
    let held = world.await_lane("adds", 0);
    assert_eq!((&held["stage"], &held["verdict"]), (&json!("ready"), &json!("SHIP")));
}

#[test]
fn an_agents_set_up_is_not_the_person() {
    let world = World::for_lanes("", "");
    world.add_lane("held", "echo a >a", &["--hold"]);
    world.await_lane("held", 0);
    let setup = format!("{LANEMUX} land held");
    world.run(&["--from", "lead", "lane", "add", "x", "T", "--hold", "--setup", &setup]).exits(0);
    assert_eq!(world.await_lane("x", 5)["reason"]["code"], "git.setup_failed");
    assert_eq!(world.lane("held")["stage"], "ready");
}

#[test]
fn an_agent_cannot_lift_a_lanes_budget() {
    let world = World::for_lanes("", "check = 'test -e b'\nbudget_tokens = 10");
    world.script("api", "echo a >a; test $TURN = 1 || echo b >b");
    world.run(&["--from", "lead", "lane", "add", "api", "T", "--budget-tokens", "none"]).exits(0);
    assert_eq!(world.await_lane("api", 5)["reason"]["code"], "budget.exceeded");
    world.run(&["--from", "lead", "set", "api", "--budget-tokens", "none"]).exits(6);

    world.run(&["lane", "retry", "api", "--budget-tokens", "1k"]).exits(0);
    world.await_lane("api", 0);
    assert_eq!(world.heard_by("api").len(), 2, "the held task is enough to go on with");
}

#[test]
fn a_worker_does_not_wait_for_lanes_that_cannot_go_on() {
    let world = World::for_lanes("", "check = 'true'");
    world.script("a", "echo '@state question hm'");
    let adds = "lanemux lane add a T; lanemux lane add b T --after a; lanemux lane add c T --after api --into main";
    world.add_lane("api", &format!("test $TURN = 1 && {{ {adds}; }} >&2; echo '@say waiting'"), &[]);
    assert_eq!(world.await_lane("api", 5)["reason"]["code"], "worker.no_outcome");
}

#[test]
fn the_hints_of_a_stuck_lane_work() {
    let world = World::for_lanes("", "check = 'true'");
    for name in ["a", "b", "c"] {
        world.add_lane(name, &format!("echo >{name}; test $TURN = 1 && echo '@state question hm'"), &[]);
        world.await_lane(name, 5);
    }
    world.run(&["lane", "retry", "b", "--after", "a"]).exits(0);
    world.run(&["lane", "retry", "b", "--after", ""]).exits(0);
    world.await_lane("b", 0);
    assert!(world.heard_by("b")[1].contains("Nobody has answered"));

    world.run(&["hub", "stop"]).exits(0);
    world.ask("a", "the answer", 0);
    world.await_lane("a", 0);

    world.sh("cd ../home/state/worktrees/c; commit work");
    world.run(&["rm", "--force", "c"]).exits(0);
    world.run(&["lane", "retry", "c"]).exits(0);
    let hint = world.await_lane("c", 5)["reason"]["hint"].take();
    world.sh(text(&hint).split('`').nth(1).unwrap());
    world.run(&["lane", "retry", "c"]).exits(0);
    world.await_lane("c", 0);
}

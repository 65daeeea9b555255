//! What the hub's jobs show of themselves, and how they get on with other commands.

use std::fs;
use std::path::PathBuf;

use crate::support::*;

const AWAIT_GO: &str = "while [ ! -e $TEST_AGENT_DIR/go.gate ]; do sleep 0.01; done";

fn worktree_of(session: &Value) -> PathBuf {
    text(&session["cwd"]).into()
}

#[test]
fn setup_output_is_shown_as_it_comes_and_once_though_the_hub_is_killed() {
    let world = World::with_repository("");
    let new =
        world.start(&["new", "api", "--worktree", "--setup", &format!("echo first; {AWAIT_GO}; printf last >&2")]);
    new.await_output("first");
    kill_at_once(&[world.hub()]);
    world.open("go");
    let stderr = new.wait().exits(Exit::Success).stderr;
    assert!(stderr.starts_with("first\nlast\n"), "{stderr}");
}

#[test]
fn a_flood_from_setup_keeps_its_start_and_its_end() {
    let world = World::with_repository("");
    let stderr = world.run(&["new", "api", "--worktree", "--setup", "seq 500000; exit 1"]).exits(Exit::Failure).stderr;
    assert!(stderr.starts_with("1\n2\n") && stderr.contains("bytes are left out]") && stderr.contains("\n500000\n"));
    assert!(stderr.len() < 1 << 20);
}

#[test]
fn a_server_that_setup_starts_lives_on_only_if_the_session_starts() {
    let world = World::with_repository("");
    let server = format!("({AWAIT_GO}; echo noise; touch $TEST_AGENT_DIR/served) & echo $! >$TEST_AGENT_DIR/server");
    for failing in [&[&*format!("{server}; false")][..], &[&server, "--", "false"]] {
        world.run(&[&["new", "api", "--worktree", "--setup"], failing].concat()).exits(Exit::Failure);
        assert!(!is_alive(fs::read_to_string(world.path("agent/server")).unwrap().trim().parse().unwrap()));
    }

    world.run(&["new", "api", "--worktree", "--setup", &server]).exits(Exit::Success);
    world.open("go");
    eventually("the server has written and gone on", || world.path("agent/served").exists().then_some(()));
}

#[test]
fn a_setup_whose_keeper_is_killed_is_not_run_again_and_leaves_nothing() {
    let world = World::with_repository("");
    let setup = "echo >>$TEST_AGENT_DIR/setups; echo begun; sleep 600";
    let new = world.start(&["--json", "new", "api", "--worktree", "--setup", setup]);
    new.await_output("begun");
    kill_at_once(&world.processes_named("lanemux-keeper"));
    assert!(text(&new.wait().exits(Exit::Failure).error()["message"]).contains("its keeper was killed"));
    assert_eq!(fs::read_to_string(world.path("agent/setups")).unwrap(), "\n");
    assert_eq!((world.branches(), world.worktrees()), ("main".into(), vec![]));
}

#[test]
fn hub_stop_takes_back_a_worktree_that_is_being_made() {
    let world = World::with_repository("");
    let new = world.start(&["new", "api", "--worktree", "--setup", "echo begun; sleep 600"]);
    new.await_output("begun");
    world.run(&["hub", "stop"]).exits(Exit::Success);
    assert_eq!((world.branches(), world.worktrees()), ("main".into(), vec![]));
    new.wait().exits(Exit::Failure);
}

#[test]
fn a_command_in_an_agents_setup_runs_as_that_agent() {
    let world = World::with_repository("");
    world.session("other");
    world.run(&["new", "lead", "--policy", "all"]).exits(Exit::Success);
    let reply = world.ask("lead", "@sh lanemux new kid --worktree --setup 'lanemux stop other'", Exit::Success);
    assert!(text(&reply["reply"]).contains("runs as the agent `lead`"), "{reply}");
    assert_eq!(world.listed("other")["state"], "idle");
}

#[test]
fn a_slow_rm_touches_only_what_it_removed() {
    let world = World::with_repository("");
    world.run(&["new", "b", "--worktree"]).exits(Exit::Success);
    let [keeper_of_b] = world.processes_named("lanemux-keeper")[..] else { panic!("there is not just one keeper") };
    world.run(&["new", "a", "--worktree"]).exits(Exit::Success);
    kill(keeper_of_b, "STOP");
    let rm = world.start(&["rm", "-f", "a", "b"]);
    eventually("a is gone", || world.listed("a").is_null().then_some(()));

    let work = worktree_of(&world.json(&["new", "a", "--worktree"], Exit::Success)).join("work");
    fs::write(&work, "new work").unwrap();
    kill(keeper_of_b, "CONT");
    rm.wait().exits(Exit::Success);
    assert!(work.exists());
    assert_eq!(world.branches(), "lanemux/a main");
}

#[test]
fn ctrl_c_during_rm_lets_the_removal_finish_and_frees_the_name() {
    let world = World::with_repository("");
    world.run(&["new", "api", "--worktree", "@wait never"]).exits(Exit::Success);
    world.post("api", "queued");
    let [keeper] = world.processes_named("lanemux-keeper")[..] else { panic!("there is not just one keeper") };
    kill(keeper, "STOP");
    let rm = world.start(&["rm", "--force", "api"]);
    world.await_listed("api", "queued", 0);
    kill(rm.pid(), "INT");
    rm.wait().exits(Exit::Interrupted);
    kill(keeper, "CONT");

    eventually("the session is gone", || world.listed("api").is_null().then_some(()));
    assert!(worktree_of(&world.json(&["new", "api", "--worktree"], Exit::Success)).join("README").exists());
}

#[test]
fn a_new_that_waits_for_a_name_goes_on_when_the_one_before_it_fails() {
    let world = World::with_repository("");
    let first = world.start(&["new", "api", "--worktree", "--setup", &format!("echo begun; {AWAIT_GO}; false")]);
    first.await_output("begun");
    let second = world.start(&["new", "api", "--worktree"]);
    world.run(&["ls"]).exits(Exit::Success);
    world.open("go");
    first.wait().exits(Exit::Failure);
    second.wait().exits(Exit::Success);
}

#[test]
fn a_killed_new_is_taken_back_also_while_its_setup_prints() {
    let world = World::with_repository("");
    let new = world.start(&["new", "api", "--worktree", "--setup", "seq 50000; sleep 600"]);
    new.await_output("1\n");
    kill_at_once(&[new.pid()]);
    world.await_no_worktrees();
}

#[test]
fn commits_made_by_hand_in_a_worktree_that_a_reboot_cut_short_are_kept() {
    let world = World::with_repository("");
    let new = world.start(&["new", "api", "--worktree", "--setup", "echo begun; sleep 600"]);
    new.await_output("begun");
    world.reboot();
    world.sh_in(&world.home().join("state/worktrees/api"), "echo work >a; commit 'by hand'");
    world.run(&["hub", "restart"]).exits(Exit::Success);
    world.run(&["hub", "stop"]).exits(Exit::Success);
    assert_eq!(world.worktrees(), [""; 0]);
    assert_eq!(world.sh("git log -1 --format=%s lanemux/api"), "by hand");
}

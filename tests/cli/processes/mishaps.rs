//! What the machine around a hub may do to it: take its files away, run out of them, or freeze a process.

use std::fs;
use std::os::unix::net::UnixStream;

use crate::support::*;

#[test]
fn more_clients_than_the_hub_has_files_for_are_refused_and_cost_no_turn() {
    let world = World::new();
    let mut limited = world.program("sh");
    Running::spawn(limited.args(["-c", &format!("ulimit -n 128; exec {LANEMUX} ls")]), b"").wait().exits(Exit::Success);
    world.session("api");
    let send = world.start(&["send", "api", "@part begun \n@wait go\n@say ended\n@done ok"]);
    send.await_output("begun");
    let crowd: Vec<_> = (0..128).map(|_| UnixStream::connect(world.home().join("state/hub.sock")).unwrap()).collect();
    assert_eq!(world.error(&["harvest", "api", "--wait", "--timeout", "20s"], Exit::Usage)["code"], "limit.exceeded");
    world.open("go");
    assert_eq!(send.wait().exits(Exit::Success).stdout, "begun ended\n");
    drop(crowd);
    eventually("there is room again", || world.run(&["ls"]).stdout.contains("api").then_some(()));
}

#[test]
fn the_hub_of_a_deleted_home_ends_its_agents_and_leaves_the_new_home_alone() {
    let world = World::new();
    world.session("old");
    world.occupy("old", "go", "@done ok");
    let before = world.processes();
    fs::remove_dir_all(world.home().join("state")).unwrap();
    world.session("new");
    let agent = world.listed("new")["pid"].take();
    world.open("go");
    eventually("the old home's processes are gone", || before.iter().all(|(pid, _)| !is_alive(*pid)).then_some(()));
    world.ask("new", "@done ok", Exit::Success);
    assert_eq!(world.listed("new")["pid"], agent);
}

#[test]
fn hub_stop_ends_an_agent_that_has_lost_both_its_keeper_and_its_hub() {
    let world = World::new();
    world.session_with("api", &["--stubborn"]);
    let (agent, hub) = (world.listed("api")["pid"].as_i64().unwrap(), world.hub());
    let keeper = world.processes_named("lanemux-keeper")[0];
    kill(hub, "STOP");
    for victim in [keeper, hub] {
        kill(victim, "KILL");
        eventually("it is dead", || (!is_alive(victim)).then_some(()));
    }
    world.run(&["hub", "stop"]).exits(Exit::Success);
    eventually("the agent is gone", || (!is_alive(agent)).then_some(()));
}

#[test]
fn stop_ends_an_agent_whose_keeper_is_frozen() {
    let world = World::new();
    world.session("api");
    let (agent, keeper) = (world.listed("api")["pid"].as_i64().unwrap(), world.processes_named("lanemux-keeper")[0]);
    kill(keeper, "STOP");
    world.run(&["stop", "api"]).exits(Exit::Success);
    eventually("the agent is gone", || (!is_alive(agent)).then_some(()));
    kill(keeper, "CONT");
    eventually("the keeper is gone", || (!is_alive(keeper)).then_some(()));
    world.ask("api", "@done ok", Exit::Success);
}

#[test]
fn a_timeout_covers_a_long_message_to_a_frozen_hub() {
    let world = World::new();
    world.session("api");
    let hub = world.hub();
    kill(hub, "STOP");
    let mut send = Running::spawn(&mut world.command(&["send", "api", "--timeout", "1ms", "-"]), &vec![b'x'; 4 << 20]);
    let sent = send.try_wait();
    kill(hub, "CONT");
    sent.unwrap().exits(Exit::Unfinished);
    assert_eq!(world.listed("api")["status"], "none");
}

#[test]
fn new_fails_if_its_agent_is_stopped_before_it_is_ready() {
    for stop in [["stop", "api"], ["hub", "stop"]] {
        let world = World::new();
        let new = world.start(&["--json", "new", "api", "a task", "--", AGENT.to_str().unwrap(), "--gate=session/new"]);
        eventually("it is starting", || world.frames("api").into_iter().find(|sent| sent["method"] == "session/new"));
        world.run(&stop).exits(Exit::Success);
        assert_eq!(new.wait().exits(Exit::Failure).error()["code"], "session.stopped");
    }
}

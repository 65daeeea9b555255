//! Agents can be stopped when the hub can store nothing, cannot start, or has no file left.

use std::fs;
use std::os::unix::net::UnixStream;

use crate::support::*;

fn agents(world: &World) -> Vec<i64> {
    each(&world.json(&["ls"], Exit::Success), "pid").into_iter().filter_map(Value::as_i64).collect()
}

fn await_no_processes(world: &World) {
    eventually("no process is left", || world.processes().is_empty().then_some(()));
}

fn start_hub_with_64_files(world: &World) {
    let mut limited = world.program("sh");
    Running::spawn(limited.args(["-c", r#"ulimit -n 64; exec "$0" ls"#, LANEMUX]), b"").wait().exits(Exit::Success);
}

#[test]
fn hub_stop_ends_the_agents_of_a_damaged_database() {
    let world = World::new();
    world.session_with("api", &["--stubborn"]);
    world.session("ui");
    world.occupy("ui", "never", "");
    let agents = agents(&world);
    let keepers = world.processes_named("lanemux-keeper");
    keepers.iter().for_each(|keeper| kill(*keeper, "STOP"));
    kill_at_once(&[world.hub()]);
    let database = world.home().join("state/lanemux.db");
    let damage = b"not a database".repeat(100);
    fs::remove_file(database.with_extension("db-wal")).unwrap();
    fs::write(&database, &damage).unwrap();
    keepers.iter().for_each(|keeper| kill(*keeper, "CONT"));

    assert_eq!(world.error(&["--from", "other", "hub", "stop"], Exit::Failure)["code"], "store.damaged");
    assert!(agents.iter().all(|agent| is_alive(*agent)));
    assert!(world.run(&["hub", "stop"]).exits(Exit::Success).stderr.contains("lanemux.db is damaged"));
    assert!(!agents.iter().any(|agent| is_alive(*agent)));
    await_no_processes(&world);
    assert!(fs::read(&database).unwrap() == damage);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs prlimit")]
fn agents_are_stopped_by_a_hub_that_can_write_nothing() {
    let world = World::new();
    for name in ["api", "ui"] {
        world.session(name);
        world.occupy(name, "never", "");
    }
    let queued = world.post("ui", "@done later");
    let [api, ui] = agents(&world)[..] else { panic!("there are not just two agents") };
    let limited = world.program("prlimit").args([&format!("--pid={}", world.hub()), "--fsize=0:"]).status();
    assert!(limited.unwrap().success());

    let error = world.error(&["stop", "api"], Exit::Failure);
    assert!(text(&error["message"]).contains("`api` is being stopped all the same"), "{error}");
    eventually("that agent is gone", || (!is_alive(api)).then_some(()));
    assert!(is_alive(ui));
    world.run(&["hub", "stop"]).exits(Exit::Success);
    await_no_processes(&world);

    assert_eq!(world.harvest("api", Exit::Failure)["error"]["code"], "agent.exited");
    assert_eq!(world.result_of(&queued, Exit::NeedsYou)["status"], "held");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs prlimit")]
fn an_rm_that_the_store_fails_half_way_says_so_and_is_finished_later() {
    let world = World::new();
    world.session("api");
    let hub = world.hub();
    let limit = |bytes: &str| {
        let limited = world.program("prlimit").args([format!("--pid={hub}"), format!("--fsize={bytes}:")]).status();
        assert!(limited.unwrap().success());
    };
    let keeper = world.processes_named("lanemux-keeper")[0];
    world.occupy("api", "never", "");
    world.post("api", "@done later");
    kill(keeper, "STOP");
    let rm = world.start(&["--json", "rm", "--force", "api"]);
    world.await_listed("api", "queued", 0);
    limit("0");
    kill(keeper, "CONT");
    assert!(text(&rm.wait().exits(Exit::Failure).error()["hint"]).contains("the removal goes on"));
    limit("unlimited");
    eventually("the session is gone", || world.listed("api").is_null().then_some(()));
}

#[test]
fn a_hub_with_all_the_sessions_that_it_has_files_for_still_lists_and_stops_them() {
    let world = World::new();
    start_hub_with_64_files(&world);
    let attempts = (0..64).map(|number| world.run(&["--json", "new", &format!("s{number}")]));
    let (admitted, refused) = attempts.enumerate().find(|(_, ran)| ran.code != Exit::Success.code()).unwrap();
    assert_eq!(refused.error()["code"], "limit.exceeded");
    assert!(admitted >= 2);
    assert_eq!(agents(&world).len(), admitted);
    world.run(&["stop", "s0"]).exits(Exit::Success);
    let has_resumed = || world.run(&["resume", "s0"]).code == Exit::Success.code();
    eventually("the hub has closed that agent's files", || has_resumed().then_some(()));
    world.run(&["hub", "stop"]).exits(Exit::Success);
    await_no_processes(&world);
}

#[test]
fn hub_stop_ends_the_agents_of_a_hub_that_lets_no_command_in() {
    let world = World::new();
    start_hub_with_64_files(&world);
    let names: Vec<_> = (0..18).map(|number| format!("s{number}")).collect();
    for name in &names {
        world.session(name);
        world.run(&["stop", name]).exits(Exit::Success);
    }
    let resume: Vec<_> = ["resume"].into_iter().chain(names.iter().map(String::as_str)).collect();
    world.run(&resume).exits(Exit::Success);
    let crowd: Vec<_> = (0..2).map(|_| UnixStream::connect(world.home().join("state/hub.sock")).unwrap()).collect();
    assert_eq!(world.error(&["ls"], Exit::Usage)["code"], "limit.exceeded");
    world.run(&["hub", "stop"]).exits(Exit::Success);
    drop(crowd);
    await_no_processes(&world);
}
